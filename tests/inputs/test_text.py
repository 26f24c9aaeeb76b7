import pytest

from audition.errors import InputError
from audition.inputs.text import open_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_unicode_is_read_as_it_is_however_like_a_code_page_it_looks(encoding):
    text = "x,β²,a→b\r\n★ best\n"
    assert open_text(text.encode(encoding), "it", on_windows_1252=pytest.fail).read() == text


def test_a_code_page_is_refused_at_its_first_byte_or_read_with_a_warning():
    text, warnings = "x" * 200_000 + "é.", []
    with pytest.raises(InputError, match=r"^it is not UTF-8 \(byte 200000\)"):
        open_text(text.encode("cp1252"), "it")
    assert open_text(text.encode("cp1252"), "it", on_windows_1252=warnings.append).read() == text
    assert warnings == ["it is not UTF-8, and was read as Windows-1252."]
