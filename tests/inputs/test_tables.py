import pytest

from audition.errors import InputError
from audition.inputs.tables import open_table


def rows(tmp_path, text):
    (tmp_path / "pets.csv").write_text(text)
    is_header = {"petname", "kind"}.issubset
    with open_table(tmp_path / "pets.csv", "pets", is_header, "a and b", pytest.fail) as table:
        return list(table.cells(["pet_name", "kind", "note", "owner"]))


def test_cells_come_in_the_order_asked_for_with_their_line(tmp_path):
    header = "Owner;Kind;Pet name\n"
    text = f'Pets, 2026\n\n{header}Al;"sea\nlion";Bo\n;;\n{header}Cy;cat\nDi;dog;pet name\n'
    assert rows(tmp_path, text) == [
        (4, ("Bo", "sea\nlion", "", "Al")),
        (8, ("", "cat", "", "Cy")),
        (9, ("pet name", "dog", "", "Di")),
    ]


def test_a_missing_header_names_the_columns(tmp_path):
    with pytest.raises(InputError, match=r"columns a and b\. It starts with 'name,kind'"):
        rows(tmp_path, "name,kind\n")
