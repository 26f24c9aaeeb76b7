"""Character cards, as JSON and inside PNG files that are put together here."""

import base64
import io
import json
import random
import struct
import tracemalloc
import zipfile
import zlib

import pytest

from audition.errors import InputError
from audition.personas import card_file, png
from audition.personas.macros import Macros
from audition.personas.persona import Persona
from audition.personas.reading import read_personas

V1 = {
    "name": "Zoë",
    "description": "{{char}} keeps bees.\r\n<BOT> likes {{User}}.",
    "personality": " Dry. ",
    "scenario": "<user> visits.",
    "first_mes": "Hello, {{user}}!",
    "mes_example": "<START>\n{{user}}: Hi\n{{char}}: Hm.\n<start>\n{{user}}: Bye",
}
EXTRAS = {"creator_notes": "Unsaid", "tags": ["unsaid"], "nickname": None, "extensions": {"a": 1}}
V2 = {"spec": "chara_card_v2", "name": "Stale", "data": V1 | EXTRAS}
V3 = {"spec": "chara_card_v3", "data": V1 | EXTRAS | {"name": "Zoë | v2", "nickname": "Zoë"}}
ZOE = Persona(
    name="Zoë",
    memory="Zoë keeps bees.\nZoë likes User.\nDry.",
    prompt="User visits.\nUser: Hi\nZoë: Hm.\nUser: Bye",
    greeting="Hello, User!",
)


def chunk(kind, body=b""):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def picture(*chunks):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
    pixel = chunk(b"IDAT", zlib.compress(b"\0\0"))
    return b"\x89PNG\r\n\x1a\n" + header + pixel + b"".join(chunks) + chunk(b"IEND")


def dumped(card, encoding="utf-8"):
    return json.dumps(card, ensure_ascii=False, indent=1).encode(encoding)


def text(card, keyword=b"chara"):
    return chunk(b"tEXt", keyword + b"\0" + base64.b64encode(dumped(card)))


def charx(data, name="card.json"):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return packed.getvalue()


AGNAI = {
    "kind": "character",
    "name": "Zoë",
    "description": "Unsaid",
    "persona": {"kind": "text", "attributes": {"text": [V1["description"], "Dry."], "a": ["b"]}},
    "scenario": V1["scenario"],
    "greeting": V1["first_mes"],
    "sampleChat": V1["mes_example"],
}
WRAPPED = base64.encodebytes(dumped(V2))
GOOD = {
    "v1.json": dumped(V1),
    "v2.JSON": dumped(V2, "utf-8-sig").replace(b"\n", b"\r\n"),
    "v3.json": dumped(V3, "utf-16"),
    "half-an-emoji.json": json.dumps(V1 | {"personality": "Dry.\ud83d\0"}).encode(),
    "pasted.json": dumped(V1 | {"first_mes": "\x1b[32mHello,\xa0{{user}}!\x1b[0m"}),
    "fenced.json": b"```json\r\n" + dumped(V1) + b"\r\n```\r\n",
    "from-a-mac.json": dumped(V1 | {"name": "Zoe\u0308"}),
    "older.json": dumped(V1 | {"name": None, "char_name": "Zoë"}),
    "agnai.json": dumped(AGNAI),
    "agnai.png": picture(text(AGNAI | {"kind": None})),
    "alternate.json": dumped(V1 | {"first_mes": "", "alternate_greetings": [" ", V1["first_mes"]]}),
    "v3.charx": charx(dumped(V3)),
    "v1.PNG": picture(chunk(b"tEXt", b"Software\0An editor"), text(V1, b"Chara")),
    "ccv3-last.png": picture(text(V1 | {"name": "Stale"}), text(V3, b"ccv3")),
    "ccv3-first.png": picture(text(V3, b"ccv3"), text(V1 | {"name": "Stale"})) + b"trailing",
    "ztxt.png": picture(chunk(b"zTXt", b"chara\0\0" + zlib.compress(WRAPPED))),
    "itxt.png": picture(chunk(b"iTXt", b"chara\0\0\0en\0\0" + WRAPPED.rstrip(b"=\n"))),
    "bare.png": picture(chunk(b"tEXt", b"chara\0" + dumped(V2))),
    "other-text-corrupt.png": picture(chunk(b"zTXt", b"Comment\0\7junk"), text(V1)),
    "inflates-to-2-mb.png": picture(
        chunk(b"zTXt", b"chara\0\0" + zlib.compress(WRAPPED + b" " * 2_000_000))
    ),
    "itxt-packed.png": picture(chunk(b"iTXt", b"chara\0\1\0\0\0" + zlib.compress(dumped(V2)))),
}


@pytest.fixture
def read(tmp_path):
    def read(name, data):
        (tmp_path / name).write_bytes(data)
        return read_personas(tmp_path / name)[0].persona

    return read


@pytest.mark.parametrize("name", GOOD)
def test_every_form_gives_the_same_persona(read, name):
    assert read(name, GOOD[name]) == ZOE


def test_a_card_of_several_megabytes_with_little_in_it(read):
    data = dict.fromkeys(V1) | {"name": 47, "description": "A spy.", "assets": ["x" * 3_000_000]}
    big = picture(chunk(b"IDAT", bytes(3_000_000)), text({"data": data}))
    assert read("big.png", big) == Persona(name="47", memory="A spy.")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("{{random:a\\,b,c}} {{pick::{{char}}::d}} {{Random: e, f}}", r"a,b A\1 e"),
        ("{{roll:d6}} {{roll:20}} {{roll:x}} {{reverse:abc}}", "3 10 {{roll:x}} cba"),
        ("a{{// on {{user}} }}{{comment: b}}{{hidden_key:c}} {{mood}}", "a {{mood}}"),
        ("{{roll:3d6}} {{roll 1d12}} {{ROLL::2d4+3}} {{roll: d8 - 1}}", "10 6 8 3"),
        ("a{{newline}}b{{newline::2}}c{{space}}d{{noop}}", "a\nb\n\nc d"),
        ("a\n\n{{trim}}{{newline}}\n b\n{{Trim}}", "a b"),
        ("{{random {{pick::x::y}},z}} {{{user}}} <GROUP> {{ char }}", r"x {User} A\1 A\1"),
        ("{{setvar::pet::{{user}}'s eel}}{{getvar::pet}}{{getvar::none}}", "User's eel"),
        ("a{{//}}\nlong {{char}}\n{{///}}b{{//c}}", "ab"),
        ("{{weekday}}, {{date}} at {{time}}", "Monday, June 2, 2025 at 12:00 PM"),
        ("}} {{ {{char}} {{user is tall}} {{", r"}} {{ A\1 {{user is tall}} {{"),
    ],
)
def test_macros(written, meant):
    assert Macros(r"A\1").expand(written) == meant


def test_a_macro_may_name_another_field_or_its_own(read):
    card = {"name": "A", "description": "Tall. {{scenario}}", "scenario": "{{char}}{{scenario}}."}
    assert read("a.json", dumped(card)).memory == "Tall. A."


@pytest.mark.parametrize("kind", ["wpp", "sbf", "boostyle", "attributes"])
def test_agnais_attributes(read, kind):
    attributes = {"trade": ["cooper"], "fears": ["geese", " {{user}}"], "pet": [""], "age": 40}
    card = AGNAI | {"persona": {"kind": kind, "attributes": attributes}}
    assert read("a.json", dumped(card)).memory == "trade: cooper\nfears: geese, User\nage: 40"


@pytest.mark.parametrize(
    ("fields", "memory", "prompt"),
    [
        ({"scenario": "{{user}} is lost.", "mes_example": "Hm"}, "User is lost.", "Hm"),
        ({"system_prompt": "{{original}} Narrate a heist."}, "Narrate a heist.", ""),
        ({}, "Maze", ""),
    ],
)
def test_a_card_with_no_description(read, fields, memory, prompt):
    card = {"data": {"name": "Maze", "description": " ", "first_mes": "Go."} | fields}
    meant = Persona(name="Maze", memory=memory, prompt=prompt, greeting="Go.")
    assert read("a.json", dumped(card)) == meant


LORE = [
    {"content": "Second.", "constant": True, "insertion_order": 10, "use_regex": True},
    {
        "content": "@@depth 4\r\n@@@role user\n{{char}} is first.",
        "constant": True,
        "insertion_order": 9,
    },
    {"content": "Disabled.", "constant": True, "enabled": False},
    {"content": "@@dont_activate\nOff.", "constant": True},
    {"content": "Keyed.", "keys": ["well"], "enabled": True, "constant": False},
    {"content": "Named.", "keys": ["ivo"], "enabled": True, "constant": None},
]
AGNAI_LORE = [
    {"entry": "Named.", "keywords": ["Ivo Brandt"], "weight": 11, "enabled": True},
    {"entry": "{{char}} is first.\nSecond.", "constant": True, "weight": 2, "enabled": True},
    {"entry": "Keyed.", "keywords": ["well"], "enabled": True},
]
WORLD_INFO = {
    "0": {"content": "Disabled.", "constant": True, "disable": True},
    "1": {"content": "{{char}} is first.\nSecond.\nNamed.", "constant": True, "disable": False},
    "2": {"content": "Keyed.", "key": ["Ivo"], "selective": True, "keysecondary": ["well"]},
}


@pytest.mark.parametrize(
    "card",
    [
        {"personality": "Shy.", "character_book": {"entries": LORE}},
        {"personality": "Shy.", "character_book": {"entries": WORLD_INFO}},
        {"persona": {"kind": "text", "text": "Shy."}, "characterBook": {"entries": AGNAI_LORE}},
    ],
)
def test_a_lorebook_gives_what_always_applies(tmp_path, card):
    (tmp_path / "a.json").write_bytes(dumped(card | {"name": "Ivo Brandt"}))
    (entry,) = read_personas(tmp_path / "a.json")
    assert entry.persona.memory == "Shy.\nIvo Brandt is first.\nSecond.\nNamed."
    (warning,) = entry.warnings()
    assert "wait for a keyword are left out: 1." in warning


def test_a_lorebook_of_any_length_is_no_reason_to_refuse_its_card(read):
    book = {"entries": [{"content": "{{char}} hums. " * 100, "constant": True}] * 100}
    assert (
        len(read("a.json", dumped(V1 | {"name": "Z" * 50, "character_book": book})).memory) > 49_000
    )


@pytest.mark.parametrize(
    ("description", "warning"),
    [
        ("He rows a boat. " * 40, None),
        ("He rows a boat. " * 100, "cut after about 180 of its 400 words, near"),
        ("船" * 900, "cut after about 220 of its 900 characters"),
        ("{{char}} is {{mood}}.", "reach the model as written: {{mood}}"),
    ],
    ids=range(4),
)
def test_what_will_not_reach_a_model_as_meant_gets_a_warning(tmp_path, description, warning):
    (tmp_path / "a.json").write_bytes(dumped({"name": "A", "description": description}))
    warnings = read_personas(tmp_path / "a.json")[0].warnings()
    assert [warning in each for each in warnings] == ([True] if warning else [])


DOUBLING = "{{setvar::a::x}}" + "{{setvar::a::{{getvar::a}}{{getvar::a}}}}" * 60
BAD = [
    ("a.json", dumped(V1 | {"name": " "}), "name: should not be empty"),
    ("a.json", dumped({"name": "A"}), "description and personality: should not be empty"),
    ("a.json", dumped(V1 | {"first_mes": ["Hi"]}), "first_mes: should be text, not list"),
    ("a.json", dumped(V1 | {"scenario": "x" * 50_001}), "scenario: should have at most 50,000"),
    ("a.json", dumped({"spec": "chara_card_v2", "data": None}), "data: should be an object"),
    ("a.json", dumped({"name": "A", "memory": "B"}), "end in .yaml"),
    ("a.json", dumped({"spec": "lorebook_v3", "data": {"entries": []}}), "a lorebook alone"),
    ("a.json", dumped(V1 | {"character_book": {"entries": ["x"]}}), "a list of objects"),
    ("a.json", dumped(AGNAI | {"persona": {"attributes": {"a": [{"b": 1}]}}}), "attributes.a"),
    ("a.json", dumped(V1 | {"scenario": DOUBLING}), "macros come to over 1,000,000"),
    ("a.charx", charx(b"", "icon.png"), "no card.json"),
    ("a.charx", charx(dumped(V3))[:-30], "Download or export it again"),
    ("a.json", b"\n", "it is empty"),
    ("a.json", dumped([V1]), "one JSON object"),
    ("a.json", dumped(V1, "latin-1"), "not UTF-8"),
    ("a.json", b'{"name": ', "not valid JSON at line 1"),
    ("a.json", b"[" * 100_000, "nested too deeply"),
    ("a.json", b"[" + b"[]," * 300_000, "over 500,000 commas"),
    ("a.png", b"RIFF....WEBP", "not a PNG"),
    ("a.png", picture(), "only a picture"),
    ("a.png", picture(text(V1))[:-30], "cut short"),
    ("a.png", picture(text(V1)).replace(b"chara\0e", b"chara\0f"), "checksum"),
    ("a.png", picture(chunk(b"tEXt", b"chara\0!?")), "not base64"),
    ("a.png", picture(chunk(b"zTXt", b"chara\0\0junk")), "does not inflate"),
    ("a.png", picture(chunk(b"IDAT") * png.MAX_CHUNKS), "over 100,000 chunks"),
]


@pytest.mark.parametrize(("name", "data", "cause"), BAD, ids=[cause for *_, cause in BAD])
def test_a_bad_card_names_its_file_and_the_cause(read, name, data, cause):
    with pytest.raises(InputError, match=f"(?s){name} is not a valid character card.*{cause}"):
        read(name, data)


def test_what_is_past_the_limit_is_never_held(read, monkeypatch):
    monkeypatch.setattr(card_file, "MAX_CARD_BYTES", 100_000)
    huge = bytes(10_000_000)
    for name, data in (
        ("a.json", huge),
        ("a.charx", charx(huge)),
        ("a.png", picture(chunk(b"tEXt", b"chara\0" + huge))),
        ("a.png", picture(chunk(b"zTXt", b"chara\0\0" + zlib.compress(huge)))),
    ):
        tracemalloc.start()
        try:
            with pytest.raises(InputError, match="over 100,000 bytes"):
                read(name, data)
            assert tracemalloc.get_traced_memory()[1] < 1_000_000
        finally:
            tracemalloc.stop()


def test_corrupt_cards_raise_nothing_but_input_errors(read):
    chance, outcomes = random.Random(0), set()
    odd = [None, True, 1e400, "", "\udc00", "{{roll:0}}{{", [], [[]], {}, {"data": {}}, "x" * 201]

    def corrupt(data):
        start = chance.randrange(len(data))
        end = start + chance.choice((0, 1, 1, 4, 50))
        return data[:start] + chance.randbytes(chance.choice((0, 1, 1, 4))) + data[end:]

    for _ in range(300):
        name = chance.choice(list(GOOD))
        kind, body = chance.choice(
            [
                (b"tEXt", b"chara\0" + WRAPPED),
                (b"zTXt", b"ccv3\0\0" + zlib.compress(WRAPPED)),
                (b"iTXt", b"ccv3\0\1\0\0\0" + zlib.compress(WRAPPED)),
            ]
        )
        strange = V1 | {
            chance.choice([*V1, "data", "spec", "persona", "character_book"]): chance.choice(odd)
        }
        for case in (
            (name, corrupt(GOOD[name])),
            (
                "checksum-intact.png",
                picture(chunk(kind, corrupt(body)[: chance.choice((8, 9999))])),
            ),
            ("strange.json", json.dumps(strange).encode()),
        ):
            try:
                outcomes.add(type(read(*case)))
            except InputError:
                outcomes.add(InputError)
    assert outcomes == {Persona, InputError}


def test_text_generation_webuis_yaml_is_a_card(tmp_path):
    (file := tmp_path / "Zoë.yaml").write_text(
        "name: Zoë\nyour_name: Sam\ngreeting: Hello, {{user}}!\n"
        "context: |-\n  {{char}} keeps bees.\n  <BOT> likes {{user}}.\n  Dry.\n"
        "example_dialogue: |-\n  {{user}}: Hi\n"
    )
    (read,) = read_personas(file)
    assert read.persona == ZOE.model_copy(update={"prompt": "User: Hi"})


def test_a_card_of_only_closing_instructions_has_them_as_its_memory(tmp_path):
    card = {"name": "Zoë", "post_history_instructions": "{{char}} narrates."}
    (file := tmp_path / "card.json").write_text(json.dumps(card))
    assert read_personas(file)[0].persona.memory == "Zoë narrates."
