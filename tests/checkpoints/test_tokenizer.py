import json
from base64 import b64encode

import pytest
import sentencepiece
from transformers import AutoTokenizer

from audition.checkpoints.damage import chat_text
from audition.checkpoints.folders import quantize_into
from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.prompts.rendering import render
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.formatter import Formatter
from tests.support.models import edit_json, save_tokenizer
from tests.support.serving import served_kl


def test_there_is_exactly_one_bos(llama):
    tokenizer = ChatTokenizer(FolderSource(llama))
    assert tokenizer.encode("<s>hello") == tokenizer.encode("hello")
    assert tokenizer.encode("hello").count(0) == 1


def test_every_eos_stops_and_so_does_a_special_stopping_word(llama):
    edit_json(llama / "generation_config.json", eos_token_id=[1, 77])
    tokenizer = ChatTokenizer(FolderSource(llama))
    assert tokenizer.stop_ids(["\n", "<|im_end|>"]) == {1, 77, 3}


def test_ids_ids_without_embedding_never_reach_the_model(llama):
    assert max(ChatTokenizer(FolderSource(llama)).encode("the ferry leaves")) >= 270
    edit_json(llama / "config.json", vocab_size=270)
    assert max(ChatTokenizer(FolderSource(llama)).encode("the ferry leaves")) < 270


@pytest.mark.parametrize("limit", [40, 512], ids=["truncated", "whole"])
@pytest.mark.parametrize("named", [True, False], ids=["BOS in the config", "in no config"])
def test_templates_that_write_bos_still_give_one(llama, limit, named):
    if not named:
        (llama / "tokenizer_config.json").unlink()
    tokenizer = ChatTokenizer(FolderSource(llama))
    formatter = Formatter(memory_template=" <s>{memory}", user_template="<s>{message}")
    chat = ChatRequest(chat_history=[Turn(sender="User", message="the ferry leaves")] * 20)
    text = render(chat, formatter, tokenizer, limit)
    for ids in (tokenizer.encode(text), tokenizer.encode_pair(text, "Yes.")[0]):
        assert (ids[0], ids.count(0)) == (0, 1)


def test_a_bos_that_also_opens_turns_or_ends_them_is_kept(tmp_path):
    opens = save_tokenizer(tmp_path / "a", single="$A", bos_token="<|im_start|>")
    assert ChatTokenizer(FolderSource(opens)).encode("<|im_start|>a<|im_start|>").count(2) == 2
    ends = save_tokenizer(tmp_path / "b", eos_token="<s>")
    assert ChatTokenizer(FolderSource(ends)).encode("<s><s>a<s>").count(0) == 2


def test_an_eos_in_any_of_the_four_files_stops(llama):
    edit_json(llama / "config.json", eos_token_id=50)
    edit_json(llama / "generation_config.json", eos_token_id=[60, 9999])
    (llama / "special_tokens_map.json").write_text('{"eos_token": {"content": "<|im_end|>"}}')
    assert ChatTokenizer(FolderSource(llama)).stop_ids([]) == {1, 3, 50, 60}


def test_a_pair_has_no_id_ids_without_embedding_either(llama):
    edit_json(llama / "config.json", vocab_size=270)
    ids, types = ChatTokenizer(FolderSource(llama)).encode_pair("the ferry", "leaves")
    assert max(ids) < 270
    assert len(ids) == len(types)


def test_a_sentencepiece_model_alone_is_converted_with_its_template(llama, tmp_path):
    (llama / "tokenizer.json").unlink()
    with (llama / "tokenizer.model").open("wb") as sink:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(chat_text().splitlines()),
            model_writer=sink,
            model_type="bpe",
            vocab_size=400,
            byte_fallback=True,
            minloglevel=2,
        )
    settings = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True, "chat_template": "hi"}
    edit_json(llama / "tokenizer_config.json", **settings)
    assert served_kl(llama, tmp_path / "out") < 1e-3
    original = sentencepiece.SentencePieceProcessor(model_file=str(llama / "tokenizer.model"))
    text = "Sit by the oven."
    converted = ChatTokenizer(FolderSource(tmp_path / "out"))
    assert converted.encode(text) == original.encode(text, add_bos=True)
    assert AutoTokenizer.from_pretrained(tmp_path / "out").chat_template == "hi"


def test_mistrals_tekken_file_alone_is_converted(llama, tmp_path):
    for file in llama.glob("tokenizer*"):
        file.unlink()
    pieces = [*(bytes([byte]) for byte in range(256)), b"ab"]
    special = ["<unk>", "<s>", "</s>", "[INST]", "[/INST]", "<pad>"]
    tekken = {
        "config": {
            "pattern": r"\s*\S+",
            "default_vocab_size": 267,
            "default_num_special_tokens": 10,
        },
        "vocab": [{"rank": n, "token_bytes": b64encode(p).decode()} for n, p in enumerate(pieces)],
        "special_tokens": [{"rank": n, "token_str": token} for n, token in enumerate(special)],
    }
    (llama / "tekken.json").write_text(json.dumps(tekken))
    (llama / "consolidated.safetensors").write_text("Mistral's own copy, which is never read.")
    assert served_kl(llama, tmp_path / "out") < 1e-3
    converted = ChatTokenizer(FolderSource(tmp_path / "out"))
    assert converted.encode("[INST]abc") == [1, 3, 10 + 256, 10 + ord("c")]
    assert 2 in converted.stop_ids([])
    assert not (tmp_path / "out/tekken.json").exists()


def test_a_tokenizer_class_from_the_repos_code_is_replaced(llama, tmp_path):
    own = {"auto_map": {"AutoTokenizer": ["mine.Mine", None]}, "tokenizer_class": "Mine"}
    edit_json(llama / "tokenizer_config.json", **own)
    quantize_into(FolderSource(llama), tmp_path / "out", "cpu")
    assert "Mine" not in (tmp_path / "out/tokenizer_config.json").read_text()
    loaded = AutoTokenizer.from_pretrained(tmp_path / "out", trust_remote_code=False)
    assert loaded.encode("the ferry") == ChatTokenizer(FolderSource(llama)).encode("the ferry")
