"""What people mean by what they type into a form's field, a shell or a line of YAML."""

import re

from pydantic import ValidationInfo

from audition.errors import UNSTORABLE, InputError
from audition.inputs.documents import parse_document
from audition.inputs.json_size import require_small_json

MAX_TYPED_LENGTH = 100_000
MAX_TYPED_VALUES = 200

_LIST_ADVICE = r"""should be a JSON list. In a shell: 'stopping_words=["\n", "###"]'"""


def typed_json(text: str) -> object:
    _require_short(text)
    try:
        require_small_json(text.encode(errors="replace"), MAX_TYPED_VALUES, "it")
        return parse_document(text, "it", "JSON")
    except InputError as error:
        raise ValueError(str(error)) from None


def require_storable(text: str, info: ValidationInfo) -> str:
    """Only of a new submission. A stored one is read without a context, and must still open."""
    if info.context and (found := UNSTORABLE.search(text)):
        what = "a NUL character" if found[0] == "\0" else "half of a surrogate pair"
        raise ValueError(f"holds {what} ({found[0]!a}), which cannot be stored. Remove it")
    return text


def with_line_breaks(text: str) -> str:
    r"""Outside double quotes, a typed \n arrives as two characters.

    They stay so only beside a real line break, since whoever wrote that knows the difference.
    """
    return text if "\n" in text else text.replace("\\n", "\n")


def typed_words(text: str) -> object:
    """A text field holds a JSON list or a single word. What could be either is refused."""
    _require_short(text)
    bare = text.strip()
    if re.match(r'\[\s*["\]]', bare):
        return typed_json(bare)
    if len(bare) > 2 and bare[0] == bare[-1] == '"':
        return typed_json(f"[{bare}]")
    bracketed = bare.startswith("[") and bare.endswith("]")
    quoted = len(bare) > 2 and bare[0] in "'\u2018\u201c" and bare[-1] in "'\u2019\u201d"
    if quoted or re.search(r"[,'\\\u2018\u201c]" if bracketed else r".,.", bare):
        raise ValueError(_LIST_ADVICE)
    return [text]


def _require_short(text: str) -> None:
    if len(text) > MAX_TYPED_LENGTH:
        raise ValueError(f"should be at most {MAX_TYPED_LENGTH:,} characters")
