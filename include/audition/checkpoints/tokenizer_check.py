"""Trying a stranger's tokenizer on a short chat, in a limited process."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from audition.checkpoints.language_model import text_config
from audition.checkpoints.limited_process import LimitedInput, answer_within_limits, run_limited
from audition.checkpoints.source import FolderSource, Source, read_whole
from audition.checkpoints.tokenizer import SETTINGS_FILES, ChatTokenizer
from audition.errors import InputError
from audition.prompts.rendering import render
from audition.prompts.thoughts import CLOSING_TAGS
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.formatter import Formatter

MEMORY_BYTES = 2 * 10**9
CPU_SECONDS = 20
_SAMPLE_CHAT = ChatRequest(
    bot_name="Ines",
    memory="Ines keeps the lighthouse on a small island.",
    prompt="A storm is coming in.",
    chat_history=(
        Turn(sender="Ines", message="Come in out of the rain."),
        Turn(sender="User", message="How long have you lived here?"),
    ),
)


class _Input(LimitedInput):
    formatter: Formatter
    max_input_tokens: int


class RenderedSample(BaseModel):
    """A sample chat, as the tokenizer and the formatter render it."""

    prompt: str
    tokens: int
    ids_without_embedding: int  # how many of the tokenizer's ids the model has no row for
    think_tag: str | None  # one that is a token


def check_tokenizer(
    source: Source, config: dict[str, Any], formatter: Formatter, max_input_tokens: int
) -> RenderedSample:
    given = _Input(
        name=source.name,
        formatter=formatter,
        max_input_tokens=max_input_tokens,
        memory_bytes=MEMORY_BYTES,
        cpu_seconds=CPU_SECONDS,
    )
    wanted = ("tokenizer.json", *SETTINGS_FILES)
    files = {file: read_whole(source, file) for file in wanted if file in source.files}
    table = (config | text_config(config)).get("vocab_size")
    files["config.json"] = json.dumps({"vocab_size": table}).encode()
    sample = run_limited(__name__, "the tokenizer", given, files, RenderedSample)
    if sample is None:
        raise _too_costly(given)
    return sample


def _too_costly(given: _Input) -> InputError:
    return InputError(
        f"tokenizer.json in {given.name} takes more than {given.memory_bytes / 1e9:g} GB or "
        f"{given.cpu_seconds} s for a short chat. Upload the base model's tokenizer."
    )


def _render_sample(given: _Input) -> RenderedSample:
    source = FolderSource(Path.cwd())
    source.name = given.name
    try:
        tokenizer = ChatTokenizer(source)
        prompt = render(_SAMPLE_CHAT, given.formatter, tokenizer, given.max_input_tokens)
        tokens = tokenizer.count(prompt)
    except InputError:
        raise
    except MemoryError:
        raise _too_costly(given) from None
    except BaseException as error:  # a panic in Rust is no Exception
        raise InputError(f"tokenizer.json in {given.name} is corrupt: {error!s:.200}.") from None
    think_tags = (tag for tag in CLOSING_TAGS if tokenizer.backend.token_to_id(tag) is not None)
    return RenderedSample(
        prompt=prompt,
        tokens=tokens,
        ids_without_embedding=tokenizer.ids_without_embedding,
        think_tag=next(think_tags, None),
    )


if __name__ == "__main__":
    answer_within_limits(_Input, _render_sample)
