import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from audition.registry import runs, submissions, tokens
from audition.schemas.flow import Flow
from tests.support.driver import QUICK
from tests.support.endpoint import files_holding
from tests.support.servers import eventually

SUBMIT = "/api/v1/submissions"
SPEC = {"model_repo": "tiny/llama", **QUICK}
ID = "tiny-llama_v1"
RUN = ("audition_submission", f"{ID}__attempt_1", {"submission_id": ID})
TOKEN = "hf_" + "planted" * 5


def log(gateway, **query):
    return gateway.call("ada", "GET", f"{SUBMIT}/{ID}/logs", 200, params=query).json()


def current_run(gateway, id_=ID):
    with gateway.state.registry.read() as session:
        return runs.current(session, Flow.SUBMISSION, submissions.get(session, id_))


def test_a_submission_is_registered_and_then_started(gateway):
    answer = gateway.call("ada", "POST", SUBMIT, 202, json=SPEC)
    record = gateway.call("ada", "GET", answer.headers["Location"], 200).json()
    assert (record["submission_id"], record["developer_uid"]) == (ID, "ada")
    assert record["reward_repo"] == "tiny/reward"
    assert record["preference_data_url"] == f"{gateway.url}{SUBMIT}/{ID}/preferences"
    assert eventually(lambda: gateway.airflow.runs) == [RUN]
    first, second = log(gateway)
    assert (log(gateway, limit=1), log(gateway, after=first["number"])) == ([first], [second])


def test_one_accepted_while_airflow_is_down_starts_when_it_is_back(gateway):
    gateway.airflow.down = True
    gateway.call("ada", "POST", SUBMIT, 202, json=SPEC)
    eventually(lambda: "Airflow is unavailable" in log(gateway)[-1]["entry"])
    gateway.airflow.down = False
    assert eventually(lambda: gateway.airflow.runs) == [RUN]
    assert sum("unavailable" in line["entry"] for line in log(gateway)) == 1


def test_the_next_gateway_starts_what_the_last_could_not(gateway, start_gateway):
    gateway.airflow.down = True
    for _ in range(2):
        gateway.call("ada", "POST", SUBMIT, 202, json=SPEC)
    gateway.call("ada", "POST", f"{SUBMIT}/tiny-llama_v2/deactivate", 200)
    later = start_gateway()
    assert eventually(lambda: later.airflow.runs) == [RUN]


def test_an_idempotency_key_submits_once_however_it_is_raced(gateway):
    def submit(name="ada", spec=SPEC):
        return gateway.call(name, "POST", SUBMIT, headers={"Idempotency-Key": "k"}, json=spec)

    gateway.key("ada")
    with ThreadPoolExecutor(6) as pool:
        assert {answer.json()["submission_id"] for answer in pool.map(submit, ["ada"] * 6)} == {ID}
    assert submit(spec=SPEC | {"top_k": 1}).status_code == 409
    assert submit("bob").json()["submission_id"] == "tiny-llama_v2"


def test_the_quota_counts_what_is_live(start_gateway):
    gateway = start_gateway(live_submissions=1)
    gateway.call("ada", "POST", SUBMIT, 202, json=SPEC)
    assert "quota of 1" in gateway.call("ada", "POST", SUBMIT, 429, json=SPEC).text
    for action, status in (("deactivate", 200), ("redeploy", 202), ("deactivate", 200)):
        gateway.call("ada", "POST", f"{SUBMIT}/{ID}/{action}", status)
    gateway.call("ada", "POST", SUBMIT, 202, json=SPEC)
    for action in ("redeploy", "evaluate"):
        gateway.call("ada", "POST", f"{SUBMIT}/{ID}/{action}", 429)
    gateway.call("bob", "POST", SUBMIT, 202, json=SPEC)


def test_asking_again_starts_no_more_runs(gateway):
    gateway.call("ada", "POST", SUBMIT, 202, json=SPEC)
    gateway.call("ada", "POST", f"{SUBMIT}/{ID}/redeploy", 409)
    for _ in range(2):
        gateway.call("ada", "POST", f"{SUBMIT}/{ID}/teardown", 202)
    assert sum("is starting" in line["entry"] for line in log(gateway)) == 2


def test_the_original_client_is_told_of_a_teardown_only_after_its_next_poll(gateway, driver):
    gateway.call("ada", "POST", SUBMIT, 202, json=SPEC)
    assert driver.teardown(ID).status == "torndown"
    assert gateway.call("ada", "GET", f"/models/{ID}").json()["status"] == "inactive"
    driver.let_pass(15)
    assert gateway.call("ada", "GET", f"/models/{ID}").json()["status"] == "torndown"


def test_pages_lead_to_each_other(gateway):
    for _ in range(3):
        gateway.call("ada", "POST", SUBMIT, 202, json=SPEC)
    first = gateway.call("ada", "GET", f"{SUBMIT}?limit=2").json()
    last = gateway.call("ada", "GET", f"{SUBMIT}?limit=2&offset={first['next_offset']}").json()
    assert [r["submission_id"][-2:] for r in first["items"] + last["items"]] == ["v3", "v2", "v1"]
    assert last["next_offset"] is None
    assert gateway.call("ada", "GET", f"{SUBMIT}?status=failed").json()["items"] == []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"json": {"model_repo": "/etc"}}, "only the embedded CLI takes local folders"),
        ({"json": SPEC | {"reward_repo": "/etc"}}, "only the embedded CLI takes local folders"),
        ({"json": SPEC | {"hub_conn_id": "audition_hub"}}, "hub_conn_id: unknown key"),
        ({"json": SPEC | {"temprature": 1}}, "Did you mean temperature?"),
        ({"json": SPEC | {"hub_token": f"{TOKEN}\nHost: x"}}, "one word of ASCII"),
        ({"json": SPEC | {"model_name": "\ud800"}}, "model_name"),
        ({"json": SPEC | {"formatter": {"response_template": "\ud800"}}}, "response_template"),
        ({"json": SPEC | {"revision": "\ud800", "\ud800": 1}}, "not valid"),
        ({"json": SPEC | {"stopping_words": "[" + "," * 400_000}}, "at most"),
        ({"json": SPEC | {"formatter": '{"a":' + "[" * 9000}}, "nested more than 32 deep"),
        ({"json": SPEC | {f"key{n}": 1 for n in range(1030)}}, "and 1000 more"),
        ({"json": [TOKEN]}, "not valid"),
        ({"data": "{", "headers": {"Content-Type": "application/json"}}, "JSON"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_leaves_nothing(gateway, body, message):
    answer = gateway.call("ada", "POST", SUBMIT, 400, **body)
    assert message in answer.json()["error"]["message"]
    assert "planted" not in answer.text
    assert gateway.call("ada", "GET", SUBMIT).json()["items"] == []


def test_an_admins_token_never_serves_anothers_redeploy(gateway):
    gateway.key("admin", "admin")
    id_ = gateway.call("bob", "POST", SUBMIT, 202, json=SPEC).json()["submission_id"]
    for caller, kept in (("admin", False), ("bob", True)):
        gateway.call("bob", "POST", f"{SUBMIT}/{id_}/deactivate", 200)
        gateway.call(caller, "POST", f"{SUBMIT}/{id_}/redeploy", 202, json={"hub_token": TOKEN})
        with gateway.state.registry.read() as session:
            assert bool(submissions.get(session, id_).hub_token) == kept


def test_a_hub_token_serves_its_own_download_and_is_then_gone(
    gateway, driver, hub, zoo, home, monkeypatch
):
    monkeypatch.setenv("HF_TOKEN", TOKEN)  # the operator's, which must serve nobody here
    spec = SPEC | {"model_repo": hub.publish("tiny/private", zoo / "second", token=TOKEN)}
    assert "is private" in gateway.call("bob", "POST", "/api/v1/checks", 400, json=spec).text
    own = gateway.call("ada", "POST", SUBMIT, 202, json=spec | {"hub_token": TOKEN})
    other = gateway.call("bob", "POST", SUBMIT, 202, json=spec)
    on_disk = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert TOKEN not in own.text
    assert TOKEN.encode() not in on_disk

    assert driver.deploy(current_run(gateway, own.json()["submission_id"]))
    assert not driver.build(current_run(gateway, other.json()["submission_id"]))
    with gateway.state.registry.read() as session:
        assert submissions.get(session, own.json()["submission_id"]).hub_token is None
    assert TOKEN not in repr(gateway.airflow.runs)


def test_the_originals_token_and_platform_are_taken_on_every_route(gateway, hub, zoo, home):
    token = "unlike-any-pattern"
    repo = hub.publish("tiny/private", zoo / "second", token=token)
    spec = SPEC | {"model_repo": repo, "hf_token": token, "platform": "vllm"}
    said = gateway.call("ada", "POST", "/api/v1/checks", 200, json=spec).text
    for path, status in ((SUBMIT, 202), ("/models/submit", 200)):
        answer = gateway.call("ada", "POST", path, status, json=spec | {"temperature": status})
        with gateway.state.registry.read() as session:
            sealed = submissions.get(session, answer.json()["submission_id"]).hub_token
            assert tokens.unseal_in(session, sealed) == token
        said += answer.text
    for mistake, problem in (
        ({"hub_token": "another"}, "hub_token and hf_token hold different"),
        ({"hf_token": [token]}, "should be one word"),
        ({"hf-token": token}, "hf-token: unknown key. Did you mean hf_token?"),
        ({"engine": "vllm"}, "engine: unknown key"),
    ):
        said += (refusal := gateway.call("ada", "POST", SUBMIT, 400, json=spec | mistake).text)
        assert problem in refusal
    first = {"hf_token": token} | spec
    for body in (
        {"json": [first]},
        {"json": json.dumps(first)},
        {"json": {"model_repo": first}},
        {"data": first},
    ):
        said += gateway.call("ada", "POST", SUBMIT, 400, **body).text
    assert token not in said + repr(gateway.airflow.runs)
    assert files_holding(token, home) == []
