import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from audition.errors import InputError
from audition.inputs.json_size import TooLarge, require_small_json

TEXT = st.text('[]{}:,"\\ a\u2200\u5c22', max_size=6)
DOCUMENTS = st.recursive(
    TEXT | st.integers() | st.none(),
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(TEXT, inner, min_size=1),
    max_leaves=20,
)


def values_in(document):
    if isinstance(document, dict):
        document = list(document.values())
    return sum(1 + values_in(each) for each in document) if isinstance(document, list) else 0


@given(DOCUMENTS, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32-le"]))
def test_it_counts_what_a_parser_finds_whatever_the_strings_hold(document, encoding):
    data = json.dumps([document], ensure_ascii=False, indent=1).encode(encoding)
    count = values_in(json.loads(data))
    require_small_json(data, count, "It")
    with pytest.raises(TooLarge, match=f"It has over {count - 1} JSON values"):
        require_small_json(data, count - 1, "It")


@given(st.binary(max_size=20) | TEXT.map(str.encode), st.sampled_from([b"", b"[", b"{"]))
def test_malformed_json_is_at_worst_bad_input(data, start):
    with suppress(InputError):
        assert require_small_json(start + data, 3, "It") is None
