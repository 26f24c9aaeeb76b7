import pytest

from audition.checkpoints import tokenizer_check
from audition.errors import InputError
from tests.support.models import edit_json
from tests.support.serving import check


@pytest.mark.parametrize(
    ("limit", "value", "steps"),
    [
        ("MEMORY_BYTES", 4 * 10**8, [("a", "a" * 1000)] * 4),
        ("CPU_SECONDS", 1, [("a", "a" * 300)] * 2 + [("a", "a")] * 3000),
    ],
)
def test_a_costly_tokenizer_ends_only_its_own_process(llama, monkeypatch, limit, value, steps):
    monkeypatch.setattr(tokenizer_check, limit, value)
    steps = [{"type": "Replace", "pattern": {"String": old}, "content": new} for old, new in steps]
    edit_json(llama / "tokenizer.json", normalizer={"type": "Sequence", "normalizers": steps})
    with pytest.raises(InputError, match=r"tokenizer\.json .* takes more than"):
        check(llama)
