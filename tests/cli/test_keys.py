import csv
import io
from datetime import timedelta

import pytest

from audition import Client, ErrorCode, InputError, KeyRequest, Role
from audition.registry import keys
from audition.registry.tables import now
from audition.settings import Settings
from tests.support.browser import Visitor
from tests.support.gateway import Gateway


def test_a_key_works_from_its_creation_to_its_revocation(run):
    assert run.json("keys", "list") == []
    secret = run.json("keys", "create", "ann")["key"]
    voters = run("keys", "create", "vic", "--role", "voter").stdout
    with Gateway(Settings()) as gateway:
        ann, vic = Client(gateway.url, secret), Client(gateway.url, voters)
        assert ann.records() == vic.leaderboard() == []
        run("keys", "revoke", "ann")
        with pytest.raises(InputError, match="was revoked"):
            ann.records()
    listed = [(k["name"], k["role"], bool(k["revoked_at"])) for k in run.json("keys", "list")]
    assert listed == [("ann", "developer", True), ("vic", "voter", False)]
    table = run("keys", "list").stdout
    assert "developer" in table
    assert "aud_" not in table


def test_mistakes(run, tmp_path):
    run("keys", "create", "ann")
    run("keys", "create", "bob", "--role", "king", expect=2)
    with pytest.raises(InputError, match="has a key already"):
        run("keys", "create", "ann")
    (workbook := tmp_path / "people.xlsx").write_bytes(b"PK\x03\x04")
    with pytest.raises(InputError, match="is a workbook"):
        run("keys", "import", workbook)
    with pytest.raises(InputError, match="Did you mean ann"):
        run("keys", "revoke", "anne")


@pytest.fixture
def gateway():
    with Gateway(Settings()) as gateway:
        yield gateway


@pytest.fixture(params=["on the server", "remote"])
def env(request, gateway):
    remote = {"AUDITION_URL": gateway.url, "AUDITION_KEY": gateway.key("root", "admin")}
    return remote if request.param == "remote" else {"AUDITION_GATEWAY__URL": gateway.url}


def click(gateway, link, expect):
    visitor = Visitor(gateway)
    visitor.call("GET", link.removeprefix(f"{gateway.url}/console"), 200)  # as a mail scanner does
    page = visitor.call("POST", "/sign-in", expect, data={"link": link.partition("=")[2]})
    return visitor, page.text


def test_from_a_spreadsheet_to_invitations(run, gateway, env, tmp_path):
    people, out = tmp_path / "people.csv", tmp_path / "invitations.csv"
    importing = ("keys", "import", people, "--links", "--expires", "30d", "--csv", out)
    rows = "Name;E-mail;Role\nZoë;z@example.com;\nmal;m@example.com;Admin\n"
    people.write_text(f"{rows}ROOT;r@example.com;\n", "utf-8")
    with pytest.raises(InputError, match="Line 4: root has a key already"):
        run(*importing, env=env)
    assert not out.exists()

    done = run(*importing, "--skip-existing", env=env)
    assert "The list gave the role admin to: mal" in done.stderr
    assert "aud_" not in done.output
    assert out.stat().st_mode & 0o777 == 0o600
    zoe, _ = csv.DictReader(io.StringIO(out.read_text("utf-8-sig")))
    assert (zoe["name"], zoe["role"], zoe["E-mail"]) == ("Zoë", "developer", "z@example.com")
    assert Client(gateway.url, zoe["key"]).records() == []
    visitor, _ = click(gateway, zoe["link"], 303)
    assert ">Zoë<" in visitor.call("GET", "", 200).text
    click(gateway, zoe["link"], 401)
    click(gateway, run("keys", "link", "ZOË", env=env).stdout.strip(), 303)

    with pytest.raises(InputError, match="may hold earlier keys"):
        run("keys", "create", "late", "--csv", out, env=env)
    listed = run.json("keys", "list", env=env)
    assert {k["name"] for k in listed if k["expires_at"]} == {"Zoë", "mal"}
    assert len(listed) == 3
    for search, found in (("OË", ["Zoë"]), ("o", ["Zoë", "root"]), ("%", [])):
        matching = run.json("keys", "list", "--search", search, env=env)
        assert sorted(k["name"] for k in matching) == found


def test_several_names_at_once(run, gateway, env):
    made = run.json("keys", "create", "ann", "bo", "--role", "monitor", env=env)
    assert [(each["name"], each["role"]) for each in made] == [
        (name, "monitor") for name in ("ann", "bo")
    ]
    _, *lines = run("keys", "create", "cy", "di", env=env).stdout.splitlines()
    assert [Client(gateway.url, line.split()[-1]).records() for line in lines] == [[], []]
    assert run.json("keys", "expiry", "cy", "--expires", "12h", env=env)[0]["expires_at"]
    assert [k["name"] for k in run.json("keys", "revoke", "ANN", "Bo", env=env)] == ["ann", "bo"]


def test_everywhere_an_expired_key_says_so(gateway, monkeypatch):
    root = Client(gateway.url, gateway.key("root", "admin"))
    (ann,) = root.create_keys([KeyRequest(name="ann", role=Role.VOTER, expires="1d")], links=True)
    visitor, _ = click(gateway, ann.link, 303)
    (unused,) = root.create_links(["ann"])
    visitor.call("GET", "", 200)
    monkeypatch.setattr(keys, "now", lambda: now() + timedelta(days=2))
    with pytest.raises(InputError, match="Your key expired at") as raised:
        Client(gateway.url, ann.key).leaderboard()
    assert raised.value.code == ErrorCode.KEY_EXPIRED
    visitor.call("GET", "", 303)
    for page in (
        visitor.call("GET", "/sign-in", 200).text,
        click(gateway, unused.link, 401)[1],
        Visitor(gateway).call("POST", "/sign-in", 401, data={"key": ann.key}).text,
    ):
        assert "Your key expired at" in page


def test_the_api(gateway):
    root = Client(gateway.url, gateway.key("root", "admin"))
    answer = gateway.call("root", "POST", "/api/v1/keys", 201, json={"keys": [{"name": "ann"}]})
    assert answer.headers["Cache-Control"] == "no-store"
    assert "aud_" not in gateway.call("root", "GET", "/api/v1/keys", 200).text
    for names, status in ((["bo"], 404), (["Root"], 409), ([], 400), (["a\0\ud800"], 404)):
        gateway.call("root", "POST", "/api/v1/keys/revoke", status, json={"names": names})
    with pytest.raises(InputError, match="Give a list"):
        root.create_keys("bo")


def test_a_backend_is_named_in_any_case_and_its_users_exactly(run, gateway):
    shop = Client(gateway.url, gateway.key("shop", "backend"))
    root = Client(gateway.url, gateway.key("root", "admin"))
    shop.set_sharing(True, user="zed")
    found = shop.find_user("zed")
    assert shop.find_user("zed", backend="Shop") == root.find_user("zed", backend="SHOP") == found
    assert run.json("voters", "--user", "zed", "--backend", "Shop")[0]["name"] == found.name
    with pytest.raises(InputError, match="no user of that name"):
        shop.find_user("Zed")
    assert run.json("erase", "zed", "--backend", "SHOP")["found"]


def test_a_voter_on_the_server_is_the_keys_holder_in_any_case(run, gateway):
    ann = Client(gateway.url, gateway.key("ann"))
    run("sharing", "yes", "--voter", "Ann")
    assert ann.sharing() is True
