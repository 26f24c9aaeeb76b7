"""Character cards, as JSON and inside PNG files that are put together here."""

import base64
import json
import random
import struct
import tracemalloc
import zlib

import pytest

from audition.errors import InputError
from audition.personas import cards, png
from audition.personas.macros import expand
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


WRAPPED = base64.encodebytes(dumped(V2))
GOOD = {
    "v1.json": dumped(V1),
    "v2.JSON": dumped(V2, "utf-8-sig").replace(b"\n", b"\r\n"),
    "v3.json": dumped(V3, "utf-16"),
    "half-an-emoji.json": json.dumps(V1 | {"personality": "Dry.\ud83d\0"}).encode(),
    "pasted.json": dumped(V1 | {"first_mes": "\x1b[32mHello,\xa0{{user}}!\x1b[0m"}),
    "fenced.json": b"```json\r\n" + dumped(V1) + b"\r\n```\r\n",
    "older.json": dumped(V1 | {"name": None, "char_name": "Zoë"}),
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
        ("a{{// on {{user}} }}{{comment: b}}{{hidden_key:c}} {{time}}", "a {{time}}"),
    ],
)
def test_macros(written, meant):
    assert expand(written, r"A\1") == meant


BAD = [
    ("a.json", dumped(V1 | {"name": " "}), "name: should not be empty"),
    ("a.json", dumped({"name": "A"}), "description and personality: should not be empty"),
    ("a.json", dumped(V1 | {"first_mes": ["Hi"]}), "first_mes: should be text, not list"),
    ("a.json", dumped(V1 | {"scenario": "x" * 50_001}), "scenario: should have at most 50,000"),
    ("a.json", dumped({"spec": "chara_card_v2", "data": None}), "data: should be an object"),
    ("a.json", dumped({"name": "A", "memory": "B"}), "end in .yaml"),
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
    monkeypatch.setattr(cards, "MAX_CARD_BYTES", 100_000)
    huge = bytes(10_000_000)
    for name, data in (
        ("a.json", huge),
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
        strange = V1 | {chance.choice([*V1, "data", "spec", "nickname"]): chance.choice(odd)}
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
