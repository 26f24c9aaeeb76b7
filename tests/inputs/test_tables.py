import pytest

from audition.errors import InputError
from audition.inputs.tables import read_table


def rows(tmp_path, text):
    (tmp_path / "pets.csv").write_text(text)
    layouts = [("pet_name", "kind"), ("name", "kind", "age")]
    return list(read_table(tmp_path / "pets.csv", "pets", layouts, pytest.fail, ["note", "owner"]))


def test_cells_come_in_the_order_asked_for_with_their_line(tmp_path):
    header = "Owner;Kind;Pet name\n"
    text = f'Pets, 2026\n\n{header}Al;"sea\nlion";Bo\n;;\n{header}Cy;cat\nDi;dog;pet name\n'
    assert rows(tmp_path, text) == [
        (4, ("Bo", "sea\nlion", "", "Al")),
        (8, ("", "cat", "", "Cy")),
        (9, ("pet name", "dog", "", "Di")),
    ]


def test_a_missing_header_names_every_layout(tmp_path):
    with pytest.raises(InputError, match="columns pet_name and kind, or name, kind and age"):
        rows(tmp_path, "name,kind\n")
