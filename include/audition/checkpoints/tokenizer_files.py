"""Carrying a repo's tokenizer over into its artifact."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from audition.checkpoints.source import FolderSource, Source, read_json, read_whole
from audition.errors import InputError, describe, is_out_of_resources

_TEKKEN = "tekken.json"  # Mistral's. No artifact has it, since libraries would prefer it
_SLOW_VOCABULARIES = ("tokenizer.model", "spiece.model", "spm.model", "vocab.json", "vocab.txt")
_CARRIED_OVER = (
    *_SLOW_VOCABULARIES,
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "merges.txt",
    "special_tokens_map.json",
    "tokenizer.json",
)
TOKENIZER_FILES = (*_CARRIED_OVER, _TEKKEN, "tokenizer_config.json")


def has_tokenizer(source: Source) -> bool:
    return any(file in source.files for file in ("tokenizer.json", _TEKKEN, *_SLOW_VOCABULARIES))


def require_tokenizer(source: Source) -> None:
    if not has_tokenizer(source):
        raise InputError(f"{source.name} has no tokenizer. Upload its tokenizer.json.")


def copy_tokenizer(source: Source, config: dict[str, Any], out: Path) -> Iterator[Path]:
    """Write the tokenizer's files into `out`, with a tokenizer.json even where there was none."""
    require_tokenizer(source)
    files = {file: read_whole(source, file) for file in _CARRIED_OVER if file in source.files}
    settings = read_json(source, "tokenizer_config.json")
    if settings.pop("auto_map", None) and "tokenizer.json" in files:
        settings["tokenizer_class"] = "PreTrainedTokenizerFast"  # its own was in the repo's code
    files["tokenizer_config.json"] = json.dumps(settings, indent=2).encode()
    if "tokenizer.json" not in files:
        given = {**files, "config.json": json.dumps(config).encode()}
        if files.keys().isdisjoint(_SLOW_VOCABULARIES):
            given[_TEKKEN] = read_whole(source, _TEKKEN)
        files |= _convert(given, source.name)
    for file, data in files.items():
        (out / file).write_bytes(data)
        yield out / file


def _load(folder: Path) -> Any:
    from transformers import AutoTokenizer
    from transformers.integrations.mistral.tokenizer import convert_tekken_tokenizer

    if not (folder / _TEKKEN).exists():
        return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    template = read_json(FolderSource(folder), "tokenizer_config.json").get("chat_template")
    tokenizer: Any = convert_tekken_tokenizer(str(folder / _TEKKEN), template)
    tokenizer.add_bos_token = True  # as Mistral's own library does, though the file does not say so
    return tokenizer


def _convert(files: dict[str, bytes], name: str) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for file, data in files.items():
            (folder / file).write_bytes(data)
        try:
            _load(folder).save_pretrained(folder)
            made = ["tokenizer.json", "tokenizer_config.json"]
            # Saving moves a template out of the config.
            made += [path.name for path in folder.glob("chat_template.jinja")]
            return {file: (folder / file).read_bytes() for file in made}
        except Exception as error:
            if is_out_of_resources(error):
                raise
            raise InputError(
                f"The tokenizer of {name} cannot be converted ({describe(error):.200}). "
                "Upload a tokenizer.json."
            ) from None
