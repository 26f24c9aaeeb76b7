"""The commands as a gateway's client, and beside what they do on the server."""

import json
import re
import socket

import pytest
import requests
from typer.testing import CliRunner

from audition import Client, InputError, PlatformError
from audition.cli import lifecycle
from audition.cli.app import app
from tests.support.driven_gateway import FAILING, PASSING, driven_gateway
from tests.support.driver import QUICK
from tests.support.servers import eventually

FLAGS = [f"--set={key}={value}" for key, value in QUICK.items()]


@pytest.fixture
def gateway(make_driver, tmp_path, monkeypatch):
    monkeypatch.setattr(lifecycle, "POLL_SECONDS", 0.1)
    with driven_gateway(make_driver, limits={"best_of": 20}) as gateway:
        # A home of its own, so that nothing can come from the server's registry or settings.
        gateway.client = lambda name, role="developer": {
            "AUDITION_URL": gateway.url,
            "AUDITION_KEY": gateway.key(name, role),
            "AUDITION_HOME": str(tmp_path / "laptop"),
            "HF_HOME": str(tmp_path / "huggingface"),
            **dict.fromkeys(("HF_TOKEN", "HF_TOKEN_PATH", "HUGGING_FACE_HUB_TOKEN")),
        }
        yield gateway
    assert not (tmp_path / "laptop").exists()


def test_exit_statuses_follow_the_verdicts(run, gateway, hub):
    ann, id_ = gateway.client("ann"), "tiny-llama_v1"
    hub.repos["tiny/llama"].failing_downloads = 3
    assert run.json("submit", "tiny/llama", *FLAGS, env=ann, expect=1)["status"] == "failed"
    gateway.airflow.score = FAILING
    done = run("redeploy", id_, env=ann, expect=3)
    assert "status is now rejected" in done.stderr
    assert "status is now failed" not in done.stderr, "only this run's lines are shown"
    gateway.airflow.score = PASSING
    assert run.json("evaluate", id_, env=ann)["admitted"]
    assert run.json("deactivate", id_, env=ann)["status"] == "inactive"
    # An inactive one keeps its status, so its score decides, by the gateway's minimum of 5.
    for score, expected in ((6, 0), (4, 3)):
        gateway.airflow.score = score
        run("evaluate", id_, env=ann, expect=expected)
    assert run.json("teardown", id_, env=ann)["status"] == "torndown"
    with pytest.raises(InputError, match="Redeploy it"):
        run("chat", id_, env=ann)


def test_a_teardown_that_gives_up_ends_the_command(run, gateway, monkeypatch):
    def refuse(*_):
        raise PlatformError("The storage is away.")

    ann = gateway.client("ann")
    id_ = Client(gateway.url, gateway.key("ann")).submit("tiny/missing").submission_id
    eventually(lambda: gateway.driver.record(id_).status == "failed")
    monkeypatch.setattr(gateway.driver.platform.stores["model"], "delete", refuse)
    with pytest.raises(PlatformError, match="is still failed"):
        run("teardown", id_, env=ann)


# These metrics grow between the two commands.
AGE = re.compile(r"(?<=_age_seconds )[\d.]+$", re.MULTILINE)


def test_it_prints_what_the_server_prints(run, gateway, hub, monkeypatch):
    monkeypatch.setenv("AUDITION_HUB_ENDPOINT", hub.url)
    root, vic = gateway.client("root", "admin"), gateway.client("vic", "voter")
    first, second = (gateway.driver.awarded(f"tiny/{n}", PASSING) for n in ("llama", "second"))
    assert run("battle", stdin="Hi\nl\nWell?\nr\n", env=vic).stdout.count("Left was tiny-") == 2
    assert "You: Hello" in run("chat", first, stdin="Hello\n", env=vic).stdout
    assert run("baseline", second, env=root).stdout == f"{second}\n"
    assert run.json("voters", "--exclude", "vic", env=root)[0]["excluded"]
    assert not run.json("voters", "--include", "vic", env=root)[0]["excluded"]
    gateway.driver.deactivate(second)  # so that there is a warning to print
    for command in [
        "leaderboard",
        "leaderboard --json",
        "status",
        f"status {first}",
        f"logs {first} -f",
        "check tiny/llama --formatter chatml",
        "baseline --json",
        "voters",
        "export votes",
        f"export preferences {first}",
        "metrics",
        f"metrics {first}",
    ]:
        local, remote = run(*command.split()), run(*command.split(), env=root)
        assert local.stdout, command
        assert AGE.sub("", remote.stdout) == AGE.sub("", local.stdout)
        assert remote.stderr == local.stderr


@pytest.fixture
def sent(monkeypatch):
    """The paths of the requests that took the Hub login along."""
    paths, send = [], requests.Session.send

    def noting(session, request, **options):
        if b"hf_mine" in (request.body or b""):
            paths.append(request.path_url.removeprefix("/api/v1"))
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", noting)
    return paths


@pytest.fixture
def private(hub, zoo):
    return hub.publish("tiny/private", zoo / "llama", token="hf_mine")


def test_the_hub_login_never_goes_along_for_a_public_repo(run, gateway, sent):
    ann = gateway.client("ann") | {"HF_TOKEN": "hf_mine"}
    run("check", "tiny/llama", env=ann)
    assert sent == []
    with pytest.raises(InputError, match="nowhere"):
        run("check", "tiny/llama@nowhere", "--send-hub-token", env=ann)
    run("submit", "tiny/llama", *FLAGS, "--send-hub-token", env=ann)
    run("redeploy", "tiny-llama_v1", "--send-hub-token", env=ann)
    assert sent == []


def test_for_a_private_repo_it_goes_only_with_the_flag(run, gateway, private, sent, tmp_path):
    ann, id_ = gateway.client("ann"), "tiny-private_v1"
    (tmp_path / "huggingface").mkdir()
    (tmp_path / "huggingface/token").write_text("hf_mine\n")
    with pytest.raises(InputError, match=private):
        run("submit", private, stdin="yes\n", env=ann)
    assert sent == []
    assert run.json("submit", private, *FLAGS, "--send-hub-token", env=ann)["admitted"]
    assert run.json("redeploy", id_, "--send-hub-token", env=ann)["admitted"]
    assert sent == ["/checks", "/submissions", f"/submissions/{id_}/redeploy"]
    said = CliRunner().invoke(app, ["redeploy", id_], env=ann).stderr
    assert ("add --send-hub-token" in said, len(sent)) == (True, 3)


def test_a_terminal_is_asked_once_for_a_list(run, gateway, hub, zoo, sent, terminal, tmp_path):
    gated = hub.publish("tiny/gated", zoo / "llama", token="hf_mine", gated=True)
    (file := tmp_path / "list.json").write_text(json.dumps([gated, "tiny/llama", gated]))
    ann = gateway.client("ann") | {"HF_TOKEN": "hf_mine"}
    terminal()
    with pytest.raises(InputError, match="2 of 3 refused"):
        run("check", file, stdin="\n", env=ann)
    assert sent == []
    assert run("check", file, stdin="what?\ny\n", env=ann).stderr.count("Send your Hub login") == 1
    assert sent == ["/checks"] * 2


def test_it_never_goes_over_plain_http_beyond_loopback(run, gateway, private, sent, monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda _, *rest, **more: resolve("127.0.0.1", *rest, **more)
    )
    monkeypatch.setenv("no_proxy", "*")
    url = gateway.url.replace("127.0.0.1", "contest.test")
    ann = gateway.client("ann") | {"HF_TOKEN": "hf_mine", "AUDITION_URL": url}
    done = CliRunner().invoke(app, ["submit", private, "--send-hub-token"], env=ann)
    assert "never sent over plain HTTP" in done.stderr
    run("check", "tiny/llama", env=ann)
    client = Client(url, gateway.key("ann"))
    for call, named in ((client.check, private), (client.submit, private), (client.redeploy, "a")):
        with pytest.raises(InputError, match="never sent over plain HTTP"):
            call(named, hub_token="hf_mine")
    assert sent == []


@pytest.mark.parametrize("where", ["gateway", "server"])
def test_battle_asks_once_and_only_at_a_terminal(run, gateway, terminal, where):
    ann = Client(gateway.url, gateway.key("ann"))
    ids = [ann.submit(f"tiny/{name}", **QUICK).submission_id for name in ("llama", "second")]
    eventually(lambda: all(ann.record(id_).admitted for id_ in ids))
    env = gateway.client("vic", "voter") if where == "gateway" else {}

    def battle(*flags, stdin):
        return run("battle", *flags, stdin=f"{stdin}\nl\n", env=env).stderr.count("May a model's")

    def shared():
        return set(
            re.findall("Piped|Flagged|First|Second|Third", "".join(ann.export_preferences(ids[0])))
        )

    assert (battle(stdin="Piped"), shared()) == (0, set())
    assert (battle("--share", stdin="Flagged"), shared()) == (0, {"Flagged"})
    assert run.json("sharing", env=env) == {"share": None}
    terminal()
    assert (battle(stdin="yes\nFirst"), battle(stdin="Second")) == (1, 0)
    battle("--no-share", stdin="Third")
    assert shared() == {"Flagged", "First", "Second"}
    assert "not shared" in run("sharing", "no", env=env).stdout
    assert (battle(stdin="Third"), shared()) == (0, set())


def test_what_a_client_cannot_do_is_bad_input(run, gateway, zoo):
    ann = gateway.client("ann")
    for arguments, message in [
        (["submit", zoo / "llama"], "is a local folder"),
        (["check", "tiny/llama", "--reward-repo", zoo / "reward"], "is a local folder"),
        (["submit", "tiny/llama", "--set", "best_of=21"], "at most 20 here"),
        (["submit", "tiny/lama"], "does not exist"),
        (["battle", "--voter", "bob"], "your key's name"),
        (["voters"], "needs the role admin"),
        (["chat", "nobody_v1"], "no submission"),
        (["keys", "create", "ann"], "needs the role admin"),
        *(([command], "only on the server") for command in ("up", "down", "setup", "doctor")),
    ]:
        with pytest.raises(InputError, match=message):
            run(*arguments, env=ann)
    assert run.json("status", env=ann) == []
    with pytest.raises(InputError, match="set AUDITION_KEY"):
        run("status", env=ann | {"AUDITION_KEY": None})


def test_a_files_own_token_is_sent_unasked_and_shown_nowhere(run, gateway, private, sent, tmp_path):
    entries = [{"model_repo": repo, "hf_token": "hf_mine"} for repo in (private, "tiny/llama")]
    (file := tmp_path / "list.json").write_text(json.dumps(entries))
    done = run("submit", file, *FLAGS, "--json", env=gateway.client("ann"))
    assert [record["admitted"] for record in json.loads(done.stdout)] == [True, True]
    assert sent == ["/checks", "/checks", "/submissions"]
    assert "hf_mine" not in done.output + repr(gateway.airflow.runs)


def test_a_files_own_token_comes_before_the_login(run, hub, private, tmp_path):
    (file := tmp_path / "s.yaml").write_text(
        f"model_repo: {private}\nreward_repo: none\nplatform: vllm\nhf_token: hf_mine"
    )
    env = {"AUDITION_HUB_ENDPOINT": hub.url, "HF_TOKEN": "hf_other"}
    assert "hf_mine" not in run("check", file, "--json", env=env).output
    assert "hf_mine" not in run("quantize", file, tmp_path / "out", env=env).output
    assert hub.tokens_seen - {None} == {"hf_mine"}
