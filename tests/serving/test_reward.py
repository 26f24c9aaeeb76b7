from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from unittest import mock

import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.formatter import Formatter
from audition.serving.reward import RewardModel
from tests.support.cuda import stand_in_cuda
from tests.support.models import save_reward_model, save_tokenizer
from tests.support.servers import eventually

CHAT = ChatRequest(memory="A captain.", chat_history=[Turn(sender="User", message="Hello")])
REPLIES = ["The ferry leaves when the fog lifts.", "No.", "", "The ferry", "No."]


def reference(folder, *texts, **options):
    inputs = AutoTokenizer.from_pretrained(folder)(*texts, return_tensors="pt", **options)
    with torch.no_grad():
        return AutoModelForSequenceClassification.from_pretrained(folder)(**inputs).logits[0]


@pytest.mark.parametrize(
    "options",
    [{}, {"pad_token_id": 1}, {"family": "llama"}, {"family": "mistral", "sliding_window": 8}],
    ids=["no pad token", "EOS as the pad token", "llama", "a sliding window"],
)
def test_a_causal_model_scores_the_running_text(tmp_path, options):
    folder = save_reward_model(tmp_path / "reward", **options)
    context, scores = RewardModel(folder).score(CHAT, REPLIES, Formatter(), 512)
    expected = [float(reference(folder, f"{context} {reply}").diff()) for reply in REPLIES]
    assert scores == pytest.approx(expected, abs=1e-5)


def test_a_causal_model_reads_the_context_once(tmp_path):
    reward = RewardModel(save_reward_model(tmp_path / "reward"))
    read = []
    embeddings = reward._passes._model.get_input_embeddings()
    embeddings.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].numel()))
    replies = ["The ferry leaves when the fog lifts.", "How long?", "a passenger"]
    context, _ = reward.score(CHAT, replies, Formatter(), 512)
    count = reward._text.tokenizer.count
    assert read == [count(context), *(count(f" {reply}") for reply in replies)]


def test_an_encoder_without_separators_is_not_taken_for_a_causal_model(tmp_path):
    folder = save_reward_model(tmp_path / "reward", "bert", num_labels=1)
    save_tokenizer(folder, single="$A", pair="$A $B")
    context, scores = RewardModel(folder).score(CHAT, REPLIES, Formatter(), 512)
    expected = [float(reference(folder, f"{context} {reply}")) for reply in REPLIES]
    assert scores == pytest.approx(expected, abs=1e-5)


def test_an_encoder_scores_the_pair(tmp_path):
    folder = save_reward_model(tmp_path / "reward", "bert", num_labels=1)
    context, scores = RewardModel(folder).score(CHAT, REPLIES, Formatter(), 512)
    expected = [
        float(reference(folder, [context], [r], return_token_type_ids=True)) for r in REPLIES
    ]
    assert scores == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_a_long_chat_gives_way_to_the_reply(tmp_path, family):
    folder = save_reward_model(tmp_path / "reward", family, max_position_embeddings=128)
    long = CHAT.model_copy(update={"chat_history": CHAT.chat_history * 100})
    _, scores = RewardModel(folder).score(long, ["x" * 40 + "1", "x" * 40 + "2"], Formatter(), 512)
    assert scores[0] != scores[1]


REQUESTS = [
    (CHAT, REPLIES),
    (CHAT.model_copy(update={"memory": "Ines keeps the lighthouse. " * 9}), ["Yes", "The quay."]),
    (ChatRequest(), ["One sample only."]),
    (ChatRequest(prompt="Fog."), ["a b c d e f g", "a b"]),
]
FAMILIES = {
    "gpt2": {"pad_token_id": 1},
    "llama": {},
    "mistral": {"sliding_window": 24},
    "bert": {"num_labels": 1},
}


def score_at_once(reward):
    """All wait for one turn. Also returns the number of passes."""
    passes = []
    reward._passes._model.register_forward_pre_hook(lambda *_: passes.append(1))
    with ThreadPoolExecutor(len(REQUESTS)) as threads:
        with reward._busy:
            asked = [threads.submit(reward.score, *each, Formatter(), 512) for each in REQUESTS]
            eventually(lambda: len(reward._waiting) == len(REQUESTS))
        return [score for each in asked for score in each.result()[1]], len(passes)


def scores_on_the_cpu(folder):
    alone = RewardModel(folder)
    return [score for each in REQUESTS for score in alone.score(*each, Formatter(), 512)[1]]


@pytest.mark.parametrize(
    ("family", "passes"), [("gpt2", 3), ("llama", 3), ("mistral", 7), ("bert", 1)]
)
def test_on_a_gpu_requests_share_passes_and_keep_their_scores(tmp_path, family, passes):
    folder = save_reward_model(tmp_path / "reward", family, **FAMILIES[family])
    with stand_in_cuda(bfloat16=False):
        scores, made = score_at_once(RewardModel(folder, "cuda"))
    assert scores == pytest.approx(scores_on_the_cpu(folder), abs=1e-5)
    assert made == passes


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("family", "passes"), [("gpt2", 3), ("bert", 1)])
def test_bfloat16_only_rounds_the_scores(tmp_path, family, passes, real):
    folder = save_reward_model(tmp_path / "reward", family, **FAMILIES[family])
    with nullcontext() if real else stand_in_cuda():
        scores, made = score_at_once(RewardModel(folder, "cuda"))
    assert scores == pytest.approx(scores_on_the_cpu(folder), abs=0.05)
    assert made == passes


def test_a_pass_that_fails_fails_every_request_in_it_and_no_later_one(tmp_path):
    with stand_in_cuda():
        reward = RewardModel(save_reward_model(tmp_path / "reward"), "cuda")
        failing = mock.patch.object(reward._passes, "score", side_effect=MemoryError)
        with failing, pytest.raises(MemoryError):
            score_at_once(reward)
        assert len(score_at_once(reward)[0]) == sum(len(replies) for _, replies in REQUESTS)


def test_a_reply_is_scored_with_its_prefill_and_a_long_one_hides_no_reply(tmp_path):
    reward = RewardModel(save_reward_model(tmp_path / "reward"))

    def score(prefill, *replies):
        return reward.score(CHAT.model_copy(update={"prefill": prefill}), replies, Formatter(), 512)

    assert score("The fer", "ry sank.", "n grew.") == score("", "The ferry sank.", "The fern grew.")
    assert len(set(score("On and on. " * 400, "It sank.", "It grew.")[1])) == 2
