import csv
import io

import pytest

from audition.errors import InputError
from audition.schemas.key_list import parse_people
from audition.schemas.keys import MAX_KEYS_AT_ONCE, IssuedKey
from audition.schemas.mail_merge import mail_merge_csv
from audition.schemas.role import Role

TABLE = "name,role,expires\nann,,\nZoë,voter,30d\nbo,,\n"
LIST = "ann\nZoë\nbo\n"
FORM = """\
"Timestamp","Email Address","What is your name?","Anything else?"
"2027/01/05 9:01:12 AM GMT+1","ada@example.com","Ada Lovelace","One line,
and another"
"2027/01/05 9:14:40 AM GMT+1","sean@example.com"," Seán O'Brien ",""
"""


@pytest.fixture
def read():
    def read(text, encoding="utf-8", name_column=None):
        data = text.encode(encoding)
        return parse_people(
            data, "people.csv", Role.DEVELOPER, None, name_column, read.warnings.append
        )

    read.warnings = []
    return read


def names(people):
    return [each.request.name for each in people]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TABLE, "utf-8-sig"),
        (TABLE.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        ("sep=;\n" + TABLE.replace(",", ";"), "cp1252"),
        ("Entrants,,\n,,\n" + TABLE + ",,\n" + "name,role,expires\n", "utf-8"),
        ("Expiry date | Role | Name\n||ann\n30d | Voter | Zoe\u0308\n||bo", "utf-8"),
        ("sep=;\nann\nZoë; 30d; VOTER\nbo\n", "utf-8"),
    ],
)
def test_a_table_however_it_was_saved(read, text, encoding):
    found = [(p.request.name, p.request.role, p.request.expires) for p in read(text, encoding)]
    assert found == [("ann", "developer", None), ("Zoë", "voter", "30d"), ("bo", "developer", None)]


@pytest.mark.parametrize(
    "text",
    [
        LIST,
        "Username\n" + LIST,
        "Entrants\nName\n" + LIST,
        "Spring contest\nname\n" + LIST,
        "Spring contest\n\n" + LIST,
        "# Spring\n- ann\n\n- Zoë\n3. bo",
        "ann <ann@example.com>,\nZoë <z@example.com>,\nbo\n",
    ],
)
def test_a_plain_list(read, text):
    assert names(read(text)) == ["ann", "Zoë", "bo"]


def test_a_name_that_could_head_a_column_hides_nobody(read):
    assert names(read("ann\nuser\nbo\n")) == ["ann", "user", "bo"]
    assert names(read("ann,voter\nuser,voter\n")) == ["ann", "user"]
    assert names(read("name\nAnn Lee\nuser\n")) == ["Ann_Lee", "user"]


@pytest.mark.parametrize(
    "header",
    [
        "Participant Name,User role,Access expires,Email",
        "Hugging Face username,Key role,Valid to,Email Address",
        "GitHub handle,Roles,End date,Model name",
    ],
)
def test_headings_in_an_organizers_own_words(read, header):
    (person,) = read(f"{header}\nann,voter,30d,ann@example.com\n")
    assert (person.request.name, person.request.role, person.request.expires) == (
        "ann",
        Role.VOTER,
        "30d",
    )


@pytest.mark.parametrize("heading", ["Entrant name", "GitHub username", "People", "developer"])
def test_a_lone_heading_gets_no_key(read, heading):
    assert names(read(f"{heading}\n{LIST}")) == ["ann", "Zoë", "bo"]


def test_a_surname_is_part_of_the_name(read):
    assert names(read("Name,Surname,Email\nAda,Lovelace,a@b.c\n")) == ["Ada_Lovelace"]
    assert names(read('name\n"Lee, Ann"\n')) == ["Lee_Ann"]


def test_a_sign_up_form(read):
    people = read(FORM)
    assert [(p.request.name, p.request.line) for p in people] == [
        ("Ada_Lovelace", 2),
        ("Seán_OBrien", 4),
    ]
    assert people[1].other_cells["Email Address"] == "sean@example.com"
    assert people[1].other_cells["name_as_written"] == "Seán O'Brien"
    assert "'Ada Lovelace' is Ada_Lovelace" in read.warnings[-1]
    assert names(read(FORM, name_column="email address")) == ["ada@example.com", "sean@example.com"]
    assert "Everyone with a key sees" in read.warnings[-1]
    assert names(read("First name,Last name,E-mail\nAda,Lovelace,a@b.c\n")) == ["Ada_Lovelace"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no names"),
        ("name,role\nann,votr\n,voter\n", "Line 2: .* Did you mean voter.*\n  Line 3: It has no"),
        ("Spring contest\n" + LIST, "line 1: 'Spring contest' could be a title"),
        ("ann, bo, cy\n", "line 1: 'bo' is not this person's role"),
        ("ann voter\nbo admin\n", "Line 1: 'ann voter' ends in a role"),
        ("name,Name\nann,bo\n", "the column name twice"),
        ('name\nann\n"bo\ncy\n', "line 3: its quotes do not pair up"),
        pytest.param("ann\n" * (MAX_KEYS_AT_ONCE + 1), "over 3,000 names", id="long"),
    ],
)
def test_what_is_unclear_is_refused_with_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_no_cell_of_the_mail_merge_can_be_a_formula():
    typed = ("=1+1", " +1", "-1", "@SUM(A1)", "\t=1", "\uff1d1", "a;=1", 'a;"=1', "a\n=1", "\0=1")
    cells = {f"={n}": cell for n, cell in enumerate(typed)} | {"Key": "a+b@example.com"}
    issued = IssuedKey(name="ann", role=Role.VOTER, expires_at=None, key="aud_-x")
    text = mail_merge_csv([issued], {"Ann": cells})
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(text), delimiter=separator):
            assert not [cell for cell in row if cell.lstrip(' "').startswith(tuple("=+-@\uff1d"))]
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["key"], row["Key (given)"], row["'=0"]) == ("aud_-x", "a+b@example.com", "'=1+1")
