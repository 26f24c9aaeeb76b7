"""The surface that shows only in use: exit statuses, answers, errors, exports, metrics and DAGs."""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.support.arena import ArenaBuilder
from tests.support.commands import AUDITION, Shell
from tests.support.driven_gateway import FAILING, PASSING
from tests.support.driver import QUICK
from tests.support.gateway import Gateway
from tests.support.servers import eventually

_HELLO = {"chat_history": [{"sender": "User", "message": "Hello"}]}


def keys_of(owner, value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from keys_of(owner, item, f"{path}[]")
    elif isinstance(value, dict):
        for key, inner in value.items():
            field = f"{path}.{key}".lstrip(".")
            yield f"{owner} | {field}"
            # A record is spelled out once, for the client.
            if "model_eval_status" not in value:
                yield from keys_of(owner, inner, field)


def contest(gateway, folder):
    """Two models are admitted and battle, and then all that there is to read is read."""
    gateway.key("admin", "admin")
    remote = Shell(folder / "laptop", AUDITION_URL=gateway.url, AUDITION_KEY=gateway.key("admin"))
    yield from _exit_statuses(gateway, remote)
    first, second = "tiny-llama_v1", "tiny-second_v1"
    ArenaBuilder(gateway.state.registry).battle(first, second, "left", times=3)
    yield from _answers(gateway, first)
    yield from _exports(gateway, first)

    (folder / "votes.csv").write_text(gateway.call("admin", "GET", "/api/v1/votes").text)
    server = Shell(gateway.state.settings.home)
    for shell, command, *arguments in (
        (remote, "check", "tiny/llama"),
        (remote, "baseline"),
        (remote, "voters"),
        (remote, "metrics", first),
        (server, "rate", folder / "votes.csv"),
        (server, "keys create", "zoe"),
    ):
        yield from keys_of(f"{command} --json", shell.json(*command.split(), *arguments))
    yield from _submission_fields(gateway)
    yield from _errors(gateway, first)


def _exit_statuses(gateway, remote):
    quick = [f"--set={key}={value}" for key, value in QUICK.items()]
    for case, score, repo, flags in (
        ("admitted", PASSING, "tiny/llama", ["--json"]),
        ("not waited for", PASSING, "tiny/second", ["--no-wait"]),
        ("rejected", FAILING, "tiny/llama", []),
        ("bad input", PASSING, "tiny/llama", ["--set=best_of=0"]),
    ):
        if case == "rejected":
            remote.run("logs", "tiny-second_v1", "-f")
        gateway.airflow.score = score
        done = remote.run("submit", repo, *quick, *flags, expect=(0, 1, 2, 3))
        yield f"submit, {case} | exit {done.returncode}"
        yield from keys_of("submit --json", json.loads(done.stdout) if "--json" in flags else None)
    gateway.airflow.before_verdict = lambda: gateway.driver.deactivate("tiny-llama_v3")
    done = remote.run("submit", "tiny/llama", *quick, expect=(0, 1, 2, 3))
    yield f"submit, cancelled | exit {done.returncode}"


def _answers(gateway, id_):
    """Of the routes that have no schema."""
    question = {"model": id_, "messages": [{"role": "user", "content": "Hello"}]}
    chat = _HELLO | {"memory": "", "prompt": "", "bot_name": "Bot", "user_name": "User"}
    for method, path, body in (
        ("GET", "/v1/models", None),
        ("POST", "/v1/chat/completions", question),
        ("GET", "/models/ID", None),
        ("POST", "/models/ID/chat", chat),
        ("GET", "/feedback/ID", None),
        ("GET", "/leaderboard", None),
    ):
        answer = gateway.call("admin", method, path.replace("ID", id_), 200, json=body)
        yield from keys_of(f"{method} {path}", answer.json())


def _submission_fields(gateway):
    """An unknown key is refused, so an answer of 200 shows that each is known."""
    templates = {
        "memory_template": "{memory}",
        "prompt_template": "{prompt}",
        "bot_template": "{bot_name}: {message}",
        "user_template": "{user_name}: {message}",
        "response_template": "{bot_name}:",
        "truncate_by_message": True,
    }
    fields = {"revision": "main", "reward_repo": "tiny/reward", "model_name": "A name"}
    for case in (
        fields | {"formatter": "pygmalion", "generation_params": {"temperature": 0.3}},
        {"formatter": "vicuna", "reward_formatter": "chatml", "scheme": "fp8"},
        {"formatter": "llama3", "reward_formatter": templates, "scheme": "w8a16"},
        {"hub_token": "unused"},
    ):
        body = {"model_repo": "tiny/llama", "max_input_tokens": 256, **case}
        answer = gateway.call("admin", "POST", "/api/v1/checks", json=body)
        yield f"a submission with {json.dumps(case)} | answers {answer.status_code}"


def _exports(gateway, id_):
    def lines(path):
        return gateway.call("admin", "GET", f"/api/v1/{path}", 200).text.splitlines()

    for place, column in enumerate(lines("votes")[0].split(","), 1):
        yield f"export votes | column {place} is {column}"
    yield from keys_of("export preferences", json.loads(lines(f"submissions/{id_}/preferences")[0]))
    for family in text_string_to_metric_families("\n".join(lines("metrics"))):
        for sample in family.samples:
            quantile = sample.labels.get("quantile")
            yield f"metric {sample.name} | is a {family.type}"
            yield from (f"metric {sample.name} | label {label}" for label in sample.labels)
            yield from [f"metric {sample.name} | quantile {quantile}"] if quantile else []


def _errors(gateway, id_):
    def error(case, answer):
        yield f"error, {case} | {answer.status_code} {answer.json()['error']['code']}"
        yield from keys_of("error", answer.json())

    submissions, again = "/api/v1/submissions", {"Idempotency-Key": "once"}
    yield from error("bad input", gateway.call("ann", "POST", submissions, json={}))
    yield from error("no key", gateway.call(None, "GET", submissions))
    yield from error("not yours", gateway.call("ann", "GET", f"{submissions}/{id_}"))
    yield from error("unknown id", gateway.call("ann", "GET", f"{submissions}/none_v1"))
    yield from error("too large", gateway.call("ann", "POST", submissions, data=b" " * 500_001))
    gateway.airflow.down = True
    for repo in ("tiny/llama", "tiny/second"):
        answer = gateway.call("ann", "POST", submissions, headers=again, json={"model_repo": repo})
    yield from error("idempotency key reused", answer)
    gateway.driver.platform.deployer.delete(gateway.driver.service("tiny-llama_v1"), 99)
    chat = gateway.call("ann", "POST", f"{submissions}/{id_}/chat", json=_HELLO)
    yield from error("model down", chat)
    settings = gateway.state.settings
    limits = settings.gateway.model_copy(update={"requests_per_minute": 1})
    with Gateway(settings.model_copy(update={"gateway": limits})) as strict:
        answers = [strict.call("hasty", "GET", submissions) for _ in range(2)]
    yield from error("too many requests", answers[-1])


def predictor(artifact):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}/v1/models/model"

    def ready():
        with suppress(requests.ConnectionError):
            return requests.get(url, timeout=60)

    with subprocess.Popen([AUDITION, "serve", artifact, "--port", str(port)]) as server:
        try:
            yield from keys_of("GET /v1/models/NAME", eventually(ready, 300, interval=0.2).json())
            for body in ({"instances": [_HELLO]}, {}):
                answer = requests.post(f"{url}:predict", json=body, timeout=60)
                yield from keys_of(f"POST :predict, {answer.status_code}", answer.json())
        finally:
            server.terminate()


def dags(gateway, folder):
    """Airflow is imported in a process of its own."""
    arena = ArenaBuilder(gateway.state.registry)
    for name in "abcde":
        arena.admit(name)
    env = os.environ | {
        "AIRFLOW_HOME": str(folder),
        "AIRFLOW_CONN_AUDITION_HUB": "generic://",
        "AUDITION_HOME": str(gateway.state.settings.home),
        "AUDITION_RETIREMENT__MAX_POOL": "4",
    }
    script = Path(__file__).with_name("dag_tasks.py")
    output = subprocess.check_output([sys.executable, "-P", script], env=env)
    found = json.loads(output.splitlines()[-1])
    for dag_id, dag in found["dags"].items():
        yield from (f"{dag_id} | task {task}" for task in dag["tasks"])
        yield from (f"{dag_id} | conf {key}" for key in dag["conf"])
    for task, value in found["xcoms"].items():
        yield f"XCom of {task} | is a {type(value).__name__}"
        yield from keys_of(f"XCom of {task}", value)
