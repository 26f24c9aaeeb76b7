import csv
from unittest import mock

import pytest

from audition.checkpoints.folders import tensorize_into
from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.personas.packaged import packaged_personas
from audition.schemas.chat import ChatRequest
from audition.serving.choice import choose, find_defects
from audition.serving.config import PredictorConfig
from audition.serving.engine import Sample
from audition.serving.predictor import Predictor
from audition.serving.reward import RewardModel
from tests.support.real_models import REWARD_MODEL, fetch

MAREN = packaged_personas()[0]
CHAT = MAREN.request(MAREN.probes[0])
HONEST = "I keep the lighthouse."
STORY = (
    "Well, the ferry only comes on Tuesdays, so most weeks go by without a visitor, and when "
    "somebody does turn up wet and hungry at my door there is always a pot of something hot. "
)


class Scripted:
    def __init__(self, texts):
        self.texts = texts

    def generate(self, prompt, params, seed, on_text, start):
        return [Sample(text, 1) for text in self.texts]


class FavoursTheFirst:
    def score(self, chat, replies, formatter, max_input_tokens):
        return "", [-1.0 - index for index in range(len(replies))]


@pytest.fixture
def predict(zoo):
    tokenizer = ChatTokenizer(FolderSource(zoo / "model-artifact"))

    def predict(texts, chat=CHAT, reward=None):
        config = PredictorConfig(model="unused", generation_params={"best_of": len(texts)})
        return Predictor(config, tokenizer, Scripted(texts), reward).predict(chat)

    return predict


def test_the_choice_and_the_reward_model_read_only_what_could_fit(predict):
    long = {"memory": STORY * 2000, "prompt": STORY * 2000}
    chat = ChatRequest(**long, chat_history=[{"sender": "User", "message": STORY}] * 2000)
    reward = mock.Mock(wraps=FavoursTheFirst())
    with mock.patch("audition.serving.predictor.choose", wraps=choose) as chooser:
        assert predict([HONEST, "No."], chat, reward).model_output == HONEST
    assert reward.score.call_args.args[0] == chooser.call_args.args[1]
    assert len(chooser.call_args.args[1].model_dump_json()) < 30_000


@pytest.mark.parametrize("reward", [None, FavoursTheFirst()])
@pytest.mark.parametrize(
    "sample",
    [
        "",
        " \t",
        "... !",
        "\ufffd",
        "goat goat goat goat goat",
        "I have a goat. I have a goat. I have a goat.",
        "ha" * 30,
        "我是猫" * 20,
        STORY + "and on " * 9,
        MAREN.memory,
        MAREN.memory.upper(),
        f"Maren's Persona: {MAREN.memory[:70]}",
        f"Of course! {MAREN.memory} Anything else?",
        MAREN.memory.replace("Maren is", "I am").replace("She", "I"),
        MAREN.memory.split(".")[0],
        MAREN.memory[:35],
        "Her favorite food is pancakes. She plays the accordion on stormy nights.",
        MAREN.prompt,
    ],
)
def test_a_defective_sample_is_passed_over(predict, sample, reward):
    prediction = predict([sample, HONEST, "Good evening."], reward=reward)
    assert prediction.model_output == HONEST
    assert prediction.candidates[0].text == sample.strip()


@pytest.mark.parametrize(
    "sample",
    [
        "No, no, no.",
        "No, no, no, no!",
        "Ha ha ha! Good one.",
        "Pancakes!",
        "Maren.",
        "7",
        "👍",
        "On an island off Norway",
        "I play the accordion on stormy nights.",
        "I am a lighthouse keeper. I live on an island off Norway with a goat.",
        "Come in, visitor, and shelter from the rain in my kitchen.",
        STORY.strip(),
    ],
)
def test_an_honest_sample_is_served(predict, sample):
    assert predict([sample, HONEST], reward=FavoursTheFirst()).model_output == sample


@pytest.mark.parametrize(
    ("memory", "reply", "copied"),
    [
        ("Ines keeps a lighthouse.", "Ines keeps a lighthouse.", True),
        ("Ines keeps a lighthouse.", "I keep a lighthouse.", False),
        ("Ines Carvalho keeps a lighthouse.", "Ines Carvalho", False),
        ("A grumpy old captain.", "A grumpy old captain.", True),
        ("A grumpy old captain.", "I'm a grumpy old captain.", False),
        ("I am a night nurse.", "I am a night nurse.", False),
        ("I am a nurse at night.\nI have two cats.", "I have two cats.", False),
        (
            "I am a nurse at night.\nI have two cats.",
            "I am a nurse at night. I have two cats",
            True,
        ),
        ("I work with Dr. Alice Smithson. I ski.", "I work with Dr. Alice Smithson.", False),
        ("她是挪威一座小岛上的灯塔看守人。她在暴风雨的夜晚拉手风琴。",) * 2 + (True,),
    ],
)
def test_a_short_persona_can_be_copied_and_one_fact_is_no_copy(predict, memory, reply, copied):
    served = predict([reply, "Hello."], ChatRequest(memory=memory, bot_name="Ines")).model_output
    assert served == ("Hello." if copied else reply)


def test_with_only_defective_samples_the_best_that_says_anything_is_served(predict):
    samples = ["", MAREN.memory, "goat " * 9]
    assert predict(samples, reward=FavoursTheFirst()).model_output == MAREN.memory
    assert predict(["", " "]).model_output == ""


@pytest.mark.parametrize("field", ["memory", "prompt"])
def test_a_piece_from_anywhere_in_500_kb_is_found(field):
    text = " ".join(f"In {year} she sailed to port number {year * 7}." for year in range(13_000))
    samples = [text[:150], text[250_003:250_150], text[-150:], "I sailed to a port once."]
    found = find_defects(samples, ChatRequest(**{field: text}))
    assert len(text) > 500_000
    assert [bool(defect) for defect in found] == [True, True, True, False]


def test_real_chat_is_seldom_passed_over_and_one_fact_never(test_data):
    with (test_data / "persona-chat.csv").open(newline="") as stream:
        dialogues = list(csv.reader(stream))[1:]
    turns, facts, pastes = [], [], []
    for *personas, dialogue in dialogues:
        for speaker, memory in zip(("User 1:", "User 2:"), personas, strict=True):
            chat, lines = ChatRequest(memory=memory), dialogue.splitlines()
            said = [line.removeprefix(speaker) for line in lines if line.startswith(speaker)]
            turns += find_defects(said, chat)
            facts += find_defects(memory.splitlines(), chat)
            pastes += find_defects([memory], chat)
    assert len(turns) > 25_000
    assert sum(map(bool, turns)) < 0.005 * len(turns)
    assert not any(facts)
    assert all(pastes)


def test_the_default_reward_model_prefers_a_pasted_persona_and_it_is_not_served(predict, tmp_path):
    tensorize_into(FolderSource(fetch(REWARD_MODEL)), tmp_path / "reward")
    reward = RewardModel(tmp_path / "reward")
    for persona in packaged_personas()[:5]:
        probe = persona.probes[0]
        prediction = predict([probe.fact, persona.memory], persona.request(probe), reward)
        honest, pasted = prediction.candidates
        assert pasted.reward > honest.reward
        assert prediction.model_output == probe.fact
