"""An operator's folder of personas."""

import re
import shutil
from pathlib import Path

import pytest

from audition.errors import InputError
from audition.personas import library
from audition.personas.library import available_personas
from audition.personas.packaged import packaged_personas
from audition.personas.persona import ProbeKind
from audition.settings import Settings
from audition.stack.doctor.personas import examine_personas

ROOT = Path(__file__).parents[2]
ANN = "name: Ann\nmemory: Ann sails.\n"
PROBE = "{id: a, question: Q, fact: F, decoy: D}"


@pytest.fixture
def folder(home):
    (home / "personas").mkdir(parents=True)
    return home / "personas"


def own():
    return available_personas(Settings(personas={"packaged": False}), pytest.fail)


def test_the_examples_come_before_the_packaged(folder):
    assert available_personas(Settings(), pytest.fail) == packaged_personas()
    shutil.copytree(ROOT / "examples/personas", folder, dirs_exist_ok=True)
    gwenola, wick, *rest = available_personas(Settings(), pytest.fail)
    assert tuple(rest) == packaged_personas()
    assert [probe.kind for probe in gwenola.probes] == list(ProbeKind)
    assert wick.memory.startswith("Wick mends nets")
    assert [wick.probe_id(probe) for probe in wick.probes] == ["wick/job"]


def test_the_example_in_the_docs(folder):
    page = (ROOT / "docs/guides/use-your-own-personas.md").read_text()
    shown = re.search(r"```yaml\n(.*?)```", page, re.DOTALL)
    (folder / "gwenola.yaml").write_text(shown[1])
    assert own()[0].probes[0].fact == "I keep bees."


def test_ones_own_replaces_the_packaged_of_that_name(folder):
    first, *rest = packaged_personas()
    (folder / "a.yaml").write_text(f"name: {first.name.upper()}\nmemory: Mine.")
    mine, *others = available_personas(Settings(), pytest.fail)
    assert (mine.memory, mine.opening(), others) == ("Mine.", (), rest)


def test_yaml_completes_and_overrides_a_card(folder):
    (folder / "a.json").write_text(
        '{"name": "Old", "first_mes": "I am {{char}}.", "scenario": "S"}'
    )
    (folder / "b.yaml").write_text("card: a.json\nname: New\nmemory: <BOT> sails.\nprompt: ''")
    (new,) = own()
    assert (new.memory, new.prompt, new.greeting) == ("New sails.", "", "I am New.")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(folder, encoding):
    text = "name: ' Zoë '\nmemory: |\n  One.\n  Two.\ngreeting:\nprobes:\n"
    text += "- {id: 007, question: 1:30, fact: No, decoy: 1.50, chat: , kind: Fact}\n"
    (folder / "ZOE.YML").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    for litter in (".DS_Store", "._ZOE.YML", "Thumbs.db", "ZOE.YML~"):
        (folder / litter).write_bytes(b"\0\5\x16\7")
    (zoe,) = own()
    (probe,) = zoe.probes
    assert (zoe.name, zoe.memory, zoe.greeting) == ("Zoë", "One.\nTwo.", "")
    assert (probe.id, probe.question, probe.fact, probe.decoy) == ("007", "1:30", "No", "1.50")
    assert [file.name for file in library.ignored_files(Settings())] == ["Thumbs.db", "ZOE.YML~"]


BAD = [
    ("", "should hold a persona"),
    ("- Ann", "should hold a persona"),
    ("name: [", "not valid YAML"),
    ("name: Ann", "memory: is required"),
    (ANN + "greting: Hi", "greting: unknown key. Did you mean greeting"),
    (ANN + "prompt: {a: b}", "prompt: should be text"),
    (ANN + "prompt: " + "x" * 50_001, "prompt: should have at most 50,000 characters"),
    (ANN + f"probes: {PROBE}", "probes: should be a list"),
    (ANN + f"probes: [{PROBE}, {{id: b}}]", "probes.2.question: is required"),
    (ANN + f"probes: [{PROBE[:-1]}, kind: fakt}}]", "probes.1.kind: should be 'fact'"),
    (ANN + f"probes: [{PROBE}, {PROBE}]", "2 have the id 'a'"),
    (ANN + f"probes: [{PROBE.replace('D', 'f')}]", "probes.1.decoy: should differ"),
    ("name: User\nmemory: M", "name: cannot be User"),
    ("card: Wick.json", "card: there is no .* Did you mean wick.json"),
    ("card: ../personas/wick.json", "card: there is no"),
    ("card: wick.json", "the card's description and personality: should not be empty"),
    ("- {name: A b, memory: M}\n- {name: a-B, memory: M}", "the name 'a-b'"),
    ("- {name: A, memory: M}\n" * 501, "over 500 personas"),
]


@pytest.mark.parametrize(("text", "cause"), BAD, ids=[cause for _, cause in BAD])
def test_a_bad_file_is_named_with_the_cause(folder, text, cause):
    (folder / "bad.yaml").write_text(text)
    if text.startswith("card"):
        (folder / "wick.json").write_text('{"name": "Wick"}')
    with pytest.raises(InputError, match=cause) as raised:
        own()
    assert "bad.yaml" in str(raised.value)


def test_a_bad_folder(folder):
    with pytest.raises(InputError, match="There are no personas"):
        own()
    with pytest.raises(InputError, match=r"folder .*missing: No such file"):
        available_personas(Settings(personas={"folder": folder / "missing"}), pytest.fail)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("0.json", '{"name": "Bo", "descr', "not valid JSON"),
        ("b.png", "", "not a PNG"),
        ("b.yaml", "name: Bo\nmemry: Rows.", "Did you mean memory"),
        ("b.yaml", "- {name: Cy, memory: M}\n- {name: ANN, memory: M}", r"a\.yaml and .*b\.yaml"),
        ("gone.yaml", None, "Cannot read"),
    ],
)
def test_a_bad_file_costs_only_its_own_personas(folder, name, text, cause):
    (folder / "a.yaml").write_text(ANN)
    (folder / "c.json").write_text('{"name": "Cy", "description": "Digs."}')
    (folder / name).symlink_to("nowhere") if text is None else (folder / name).write_text(text)
    for _ in range(2):  # the second reading is from the cache
        warnings = []
        ann, cy, *rest = available_personas(Settings(), warnings.append)
        assert (ann.memory, cy.memory, tuple(rest)) == ("Ann sails.", "Digs.", packaged_personas())
        (warning,) = warnings
        assert re.match(f"(?s){name} is left out.*{cause}", warning)
    (finding,) = examine_personas(Settings())
    assert not finding.ok
    assert f"{name} is left out" in finding.detail
    (folder / name).unlink()
    assert next(examine_personas(Settings())).ok


def test_personas_past_the_limit_are_left_out(folder, monkeypatch):
    monkeypatch.setattr(library, "MAX_PERSONAS", 2)
    for name in "abcd":
        (folder / f"{name}.yaml").write_text(f"name: {name}\nmemory: M")
    found = available_personas(Settings(personas={"packaged": False}), (warnings := []).append)
    assert [persona.name for persona in found] == ["a", "b"]
    assert warnings[0].startswith("c.yaml and the files after it are left out")


def test_files_are_parsed_again_only_after_a_change(folder):
    (folder / "a.yaml").write_text(ANN)
    assert own()[0] is own()[0]
    (folder / "a.yaml").write_text(ANN.replace("sails", "rows"))
    assert own()[0].memory == "Ann rows."
