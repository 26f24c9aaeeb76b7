"""Where a turn ends and what is a thought, in every engine."""

from contextlib import ExitStack
from itertools import pairwise

import pytest
import torch
from tokenizers import Tokenizer

from audition.checkpoints.folders import quantize_into
from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.prompts.thoughts import Start
from audition.schemas.chat import ChatRequest
from audition.schemas.formatter import Formatter
from audition.serving.config import PredictorConfig
from audition.serving.predictor import Predictor, load_predictor
from audition.serving.protocol import Variant
from audition.serving.transformers_engine import TransformersEngine
from audition.serving.vllm_engine import VllmEngine
from audition.serving.vllm_server import connect
from tests.support import vllm
from tests.support.models import edit_json, edit_tensors, save_chat_model, save_tokenizer
from tests.support.serving import check

SPECIAL, PLAIN = ["<stop>", "[THINK]", "[/THINK]"], ["<over>", "<think>", "</think>", "\n\n", " \n"]
# What the model says after a prompt that ends in the first token. Then it says its EOS.
SCRIPTS = {
    "1": ["a", "<stop>", "b", "<over>", "c", "<|im_start|>", "d"],
    "2": ["<think>", "\n", "e", "</think>", "\n\n", "f", " \n", "g"],
    "3": ["[THINK]", "h", "[/THINK]", "i"],
    "4": ["j", "\n", "e", "</think>", "\n\n", "f", " \n", "g"],
    "5": ["k", " \n", "g"],
}


@pytest.fixture(scope="module")
def artifact(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scripted")
    source = save_chat_model(folder / "source", hidden_size=64, vocab_size=416)
    words = Tokenizer.from_file(str(source / "tokenizer.json"))
    words.add_special_tokens(SPECIAL)
    words.add_tokens(PLAIN)
    words.save(str(source / "tokenizer.json"))
    following = {}
    for first, said in SCRIPTS.items():
        ids = [words.encode(text, add_special_tokens=False).ids[0] for text in (first, *said)]
        following |= pairwise([*ids, 1])

    def script(tensors):
        for name, tensor in tensors.items():  # so that the last token alone decides the next
            if name.endswith(("o_proj.weight", "down_proj.weight", "lm_head.weight")):
                tensor.zero_()
        for axis, (token, then) in enumerate(following.items()):
            tensors["model.embed_tokens.weight"][token] = torch.eye(64)[axis]
            tensors["lm_head.weight"][then, axis] = 8

    edit_tensors(source, script)
    quantize_into(FolderSource(source), folder / "artifact", "cpu")
    return folder / "artifact"


@pytest.fixture(scope="module", params=["onnx", "transformers", "vllm"])
def service(request, artifact):
    """One for all formatters, as submissions share it."""
    config = PredictorConfig(model=str(artifact))
    tokenizer, model = ChatTokenizer(FolderSource(artifact)), vllm.Model(artifact, "model", 999)
    with ExitStack() as stack:
        if request.param == "onnx":
            engine = load_predictor(config).engine
            assert engine.name == "ONNX Runtime"
        elif request.param == "transformers":
            engine = TransformersEngine(artifact, tokenizer, config.serving)
        else:
            socket = stack.enter_context(vllm.serving(model))
            engine = VllmEngine(connect(socket), "model", tokenizer)
        yield config, tokenizer, engine, model


@pytest.fixture(params=["streamed", "best of 3"])
def reply(request, service):
    config, tokenizer, engine, model = service

    def reply(response, start=Start.REPLY, longest=64, shortest=0, **templates):
        model.script = [*tokenizer.encode("".join(SCRIPTS[response[-1]]))[1:], 1]
        params = {"best_of": 1 if request.param == "streamed" else 3, "max_output_tokens": longest}
        params["min_output_tokens"] = shortest
        formatter = Formatter(response_template=response, **templates)
        variant, pieces = Variant(formatter=formatter, generation_params=params), []
        predictor = Predictor(config, tokenizer, engine, None, start)
        prediction = predictor.predict_as(variant, None, ChatRequest(), pieces.append)
        assert {each.text for each in prediction.candidates} == {"".join(pieces)}
        return prediction.model_output

    return reply


def test_the_token_that_ends_the_bots_turn_stops_a_reply(reply):
    assert reply("1") == "ab<over>cd"
    assert reply("1", bot_template="<|im_start|>{message} <stop>\n") == "a"
    assert reply("1", bot_template="{message}<over>") == "ab"
    assert reply("1", user_template="<|im_start|>user\n{message}") == "ab<over>c"


def test_a_tag_that_ends_a_turn_is_never_text_even_below_the_minimum(artifact):
    tokenizer = ChatTokenizer(FolderSource(artifact))
    added = tokenizer.stop_ids(["<over>", "\n\n", "<absent>"]) - tokenizer.stop_ids([])
    assert added == {tokenizer.backend.token_to_id("<over>")}


def test_the_end_of_gpt_oss_thought_is_not_the_end_of_its_turn(tmp_path):
    words = Tokenizer.from_file(str(save_tokenizer(tmp_path) / "tokenizer.json"))
    words.add_special_tokens(["<|start|>", "<|channel|>", "<|message|>", "<|end|>"])
    words.save(str(tmp_path / "tokenizer.json"))
    final = "<|start|>assistant<|channel|>final<|message|>"
    thinks, replies = (
        Formatter(bot_template=final + "{message}<|end|>", response_template=response)
        for response in ("<|start|>assistant", final)
    )
    tokenizer = ChatTokenizer(FolderSource(tmp_path))
    assert (tokenizer.turn_ends(thinks), tokenizer.turn_ends(replies)) == ([], ["<|end|>"])


def test_no_reply_holds_a_thought(reply):
    assert reply("2") == "f"
    assert reply("3") == "i"
    assert reply("<think>4") == "f"
    assert reply("2", longest=3) == reply("<think>4", longest=3) == ""


def test_a_model_whose_template_opens_the_block_may_think_without_a_tag(reply):
    assert reply("4", Start.EITHER) == "f"
    assert reply("5", Start.EITHER) == "k"
    assert reply("5", Start.EITHER, shortest=2) == "k \ng"
    assert reply("<think></think>4", Start.EITHER) == "j"


def test_a_service_learns_that_from_its_artifact(artifact, tmp_path):
    source = artifact.with_name("source")
    assert "has the tag <think>, so it may think" in check(source).warnings[-1]
    template = "{{ messages[0].content }}{{ '<think>' if enable_thinking else '<think></think>' }}"
    edit_json(source / "tokenizer_config.json", chat_template=template)
    quantize_into(FolderSource(source), tmp_path / "out", "cpu")
    config = PredictorConfig(model=str(tmp_path / "out"), formatter={"response_template": "4"})
    assert load_predictor(config).predict(ChatRequest()).model_output == "f"
