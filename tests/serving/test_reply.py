import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.schemas.spec import GenerationParams
from audition.serving.reply import Reply


@pytest.fixture(scope="module")
def tokenizer(zoo):
    return ChatTokenizer(FolderSource(zoo / "llama"))


@pytest.mark.parametrize(
    ("text", "params", "expected"),
    [
        ("one\ntwo", {}, "one"),
        ("one\ntwo</s>three", {"stopping_words": []}, "one\ntwo"),
        ("a ## b ### c", {"stopping_words": ["###"]}, "a ## b "),
        ("the lighthouse", {"stopping_words": ["house", "ight"]}, "the l"),
        ("one<|im_end|>two", {"stopping_words": ["<|im_end|>"]}, "one"),
        ("né 🙂 x", {"stopping_words": ["🙂"]}, "né "),
        ("1\n2345\n6", {"min_output_tokens": 3}, "1\n2345"),
        ("123456", {"max_output_tokens": 4}, "1234"),
        ("1🙂", {"max_output_tokens": 3}, "1"),
    ],
)
def test_where_a_reply_ends(tokenizer, text, params, expected):
    reply = Reply(tokenizer, GenerationParams(**params))
    tokens = iter(tokenizer.encode(text)[1:])
    while not reply.finished:
        reply.append(next(tokens))
    assert reply.sample.text == expected


def texts(**sizes):
    """Few characters, so that words recur and overlap. Some take several tokens."""
    return st.text("the #\né🙂", **sizes)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(texts(max_size=15), st.lists(texts(min_size=1, max_size=3), max_size=3))
def test_a_reply_ends_at_a_stopping_word_and_holds_none(tokenizer, text, words):
    pieces = []
    reply = Reply(tokenizer, GenerationParams(stopping_words=words), pieces.append)
    for token in tokenizer.encode(text)[1:]:
        if not reply.finished:
            reply.append(token)
    said = reply.sample.text
    assert text.startswith(said)
    assert not any(word in said for word in words)
    assert reply.finished == any(word in text for word in words)
    assert text[len(said) :].startswith(tuple(words)) if reply.finished else said == text
    reply.finish()
    assert "".join(pieces) == said
    assert all(pieces)


@pytest.mark.parametrize(
    ("text", "params", "expected"),
    [
        ("1#2###3", {"stopping_words": ["###"]}, ["1", "#2"]),
        ("1##</s>", {"stopping_words": ["###"]}, ["1", "##"]),
        ("1##", {"stopping_words": ["###"], "max_output_tokens": 3}, ["1", "##"]),
        ("1🙂2\n", {}, ["1", "🙂", "2"]),
    ],
)
def test_text_is_shown_as_soon_as_it_is_sure_to_stay(tokenizer, text, params, expected):
    pieces = []
    reply = Reply(tokenizer, GenerationParams(**params), pieces.append)
    tokens = iter(tokenizer.encode(text)[1:])
    while not reply.finished:
        reply.append(next(tokens))
    assert pieces == expected


@pytest.mark.parametrize(("token", "text"), [(1, " boat"), (2, "house")])
def test_sentencepiece_keeps_the_space_that_parts_a_reply_from_its_prefill(tmp_path, token, text):
    pieces = Tokenizer(models.Unigram([("\u2581a", -1), ("\u2581boat", -1), ("house", -1)], 0))
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    pieces.save(str(tmp_path / "tokenizer.json"))
    reply = Reply(ChatTokenizer(FolderSource(tmp_path)), GenerationParams())
    reply.append(token)
    assert reply.sample.text == text
