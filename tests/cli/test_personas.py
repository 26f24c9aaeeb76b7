"""The personas that the commands use, on the server and as a gateway's client."""

import pytest

from audition.cli.chat import Conversation
from audition.errors import InputError
from audition.settings import Settings
from tests.support.gateway import Gateway

ANN = "name: Ann\nmemory: '[red]Sails.'\nprobes: [{id: a, question: Q, fact: F, decoy: D}]"


@pytest.fixture
def file(home):
    (home / "personas").mkdir(parents=True)
    (home / "personas/ann.yaml").write_text(ANN)
    return home / "personas/ann.yaml"


def test_listing_and_checking(run, file):
    file.with_name("bob.webp").touch()
    file.with_name("cy.json").write_text("{")
    file.with_name("di.yaml").write_text("name: Di\nmemory: " + "Digs. " * 200)
    done = run("personas")
    assert done.stdout.splitlines()[1].split() == ["Ann", "1", "ann.yaml", "[red]Sails."]
    assert "bob.webp is not read" in done.stderr
    assert "Warning: cy.json is left out" in done.stderr
    assert "di.yaml: Its memory will be cut" in done.stderr
    ann, _, packaged, *_ = run.json("personas")
    assert (ann["file"], ann["probes"][0]["fact"], packaged["file"]) == (str(file), "F", None)
    assert run.json("personas", file) == [ann]
    with pytest.raises(InputError, match=r"should end in one of \.yaml"):
        run("personas", file.with_name("bob.webp"))
    with pytest.raises(InputError, match="Did you mean ann"):
        run("chat", "any_v1", "--persona", "Anne")


def test_a_client_meets_the_gateways_personas_and_is_told_no_probe(
    run, file, tmp_path, monkeypatch
):
    with Gateway(Settings(personas={"packaged": False})) as gateway:
        monkeypatch.setenv("AUDITION_HOME", str(tmp_path / "laptop"))
        monkeypatch.setenv("AUDITION_URL", gateway.url)
        monkeypatch.setenv("AUDITION_KEY", gateway.key("vic", "voter"))
        ann = {"name": "Ann", "memory": "[red]Sails.", "prompt": "", "greeting": ""}
        assert gateway.call("vic", "GET", "/api/v1/personas").json()["items"] == [ann]
        assert run.json("personas") == [ann]
        request = Conversation(None).request("Hi")
    assert (request.bot_name, [turn.message for turn in request.chat_history]) == ("Ann", ["Hi"])
