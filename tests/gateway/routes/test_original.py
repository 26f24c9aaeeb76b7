"""The original platform's own client, as it is published, against our gateway."""

import hashlib
import json
import subprocess
import sys
import time

import pytest

from audition import ChatRequest, Client, Turn
from tests.support.driven_gateway import FAILING, PASSING, driven_gateway
from tests.support.driver import QUICK
from tests.support.servers import eventually

pytestmark = pytest.mark.xdist_group("original client")  # so that one worker builds its venv

# It needs pydantic 1, so it cannot share our environment.
REQUIREMENTS = ("chai-guanaco==1.4.1", "numpy==2.4.6", "pandas==3.1.2", "pydantic==1.10.27")
PRELUDE = """
import json, sys
import chai_guanaco as chai
from chai_guanaco import chat, feedback, formatters, submit, utils
utils.BASE_URL = chat.BASE_URL = feedback.BASE_URL = sys.argv[1]
"""


@pytest.fixture(scope="session")
def python(pytestconfig):
    name = hashlib.sha256(repr((REQUIREMENTS, sys.version)).encode()).hexdigest()[:12]
    venv = pytestconfig.cache.mkdir("original-client") / name
    if not (venv / "complete").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", venv], check=True)
        pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
        subprocess.run([*pip, "install", "--quiet", "--no-compile", *REQUIREMENTS], check=True)
        (venv / "complete").touch()
    return venv / "bin/python"


@pytest.fixture
def gateway(make_driver):
    with driven_gateway(make_driver) as gateway:
        yield gateway


@pytest.fixture
def chai(python, gateway, tmp_path):
    """Runs a script as a developer. Returns what it printed, and its variable `result`."""

    def run(script, stdin="", name="ann"):
        (data := tmp_path / name).mkdir(exist_ok=True)
        (data / "developer_key.json").write_text(gateway.key(name))
        done = subprocess.run(
            [python, "-c", f"{PRELUDE}{script}\nprint('\\n', json.dumps(result))", gateway.url],
            env={"GUANACO_DATA_DIR": str(data), "PYTHONUTF8": "1"},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        printed, _, result = done.stdout.rstrip().rpartition("\n")
        return printed, json.loads(result)

    return run


SUBMIT = """
submitter = chai.ModelSubmitter(verbose=True)
submitter._sleep_time, submitter._get_request_interval = 0.05, 1  # it would poll every 10 s
id_ = submitter.submit({**%r, "formatter": formatters.VicunaFormatter()})
result = submit.get_model_info(id_), chai.get_my_submissions()
"""


@pytest.mark.parametrize(
    ("repo", "score", "status", "reason"),
    [
        ("tiny/private", PASSING, "deployed", "passing the gates"),
        ("tiny/private", FAILING, "failed", "below the minimum"),
        ("tiny/missing", PASSING, "failed", "does not exist on the Hub"),
    ],
    ids=["admitted", "rejected", "failed"],
)
def test_submit_shows_the_log_and_ends(chai, gateway, hub, zoo, repo, score, status, reason):
    hub.publish("tiny/private", zoo / "llama", token="hf_mine")
    gateway.airflow.score = score
    # Long enough for several polls of a model that is deployed and not yet judged.
    gateway.airflow.before_verdict = lambda: time.sleep(0.4)
    params = QUICK | {"temperature": 0.9, "repetition_penalty": 1.1, "stopping_words": ["\n"]}
    fields = {"model_repo": repo, "generation_params": params, "hf_auth_token": "hf_mine"}
    printed, (info, mine) = chai(SUBMIT % fields, "accept\n")

    assert mine == {info["submission_id"]: status}
    assert (info["status"], reason in info["reason"]) == (status, True)
    assert info["formatter"]["prompt_template"] == "### Input:\n{prompt}\n"
    assert ("successfully deployed" in printed) == (status == "deployed")
    assert reason in printed
    assert printed.count("preflight: started") == 1
    if repo == "tiny/private":
        assert printed.index("pending...") < printed.index(reason), "the log came as it grew"


LOOK = """
chai.SubmissionChatbot("tiny-llama_v1").chat("leo", show_model_input=True)
said = chai.get_feedback("tiny-llama_v1")
said.sample()
result = [json.loads(df.to_json(orient="records")) for df in (said.df, chai.get_leaderboard())]
"""
END = """
chai.deactivate_model("tiny-llama_v1")
result = chai.get_my_submissions()
submit.teardown_model("tiny-llama_v1")
"""


def test_chat_feedback_leaderboard_and_the_end(chai, gateway):
    ann, vic = (Client(gateway.url, gateway.key(*key)) for key in (["ann"], ["vic", "voter"]))
    id_ = ann.submit("tiny/llama", model_name="Mine", **QUICK).submission_id
    eventually(lambda: ann.record(id_).admitted)
    other = gateway.driver.awarded("tiny/second", PASSING)
    # The client's own statistics crash on fewer than three messages from users.
    talk = [("Bot", "Welcome"), ("User", "Hello"), ("Bot", "Sit by the fire"), ("User", "Thanks")]
    history = [Turn(sender=sender, message=message) for sender, message in talk]
    given = (id_, True, True), (id_, False, True), (other, True, True), (id_, True, False)
    for model, thumbs_up, share in given:
        reply = vic.chat(model, ChatRequest(chat_history=history), share=share)
        vic.give_feedback(reply.reply_id, thumbs_up=thumbs_up, comment=f"Good: {thumbs_up}")

    printed, (said, board) = chai(LOOK, "Who are you?\nAnd why?\nexit\n")
    assert printed.count("You: Who are you?\n") == 2, "each input holds the history"
    assert [(row["thumbs_up"], row["feedback"]) for row in said] == [
        (False, "Good: False"),
        (True, "Good: True"),
    ]
    assert said[0]["conversation"].startswith("".join(f"{who}: {text}\n" for who, text in talk))
    assert "vic" not in json.dumps([row["user_id"] for row in said])
    rows = {row["submission_id"]: row for row in board}
    mine = rows[id_]
    assert (mine["model_name"], mine["stay_in_character"]) == ("Mine", PASSING)
    assert (mine["total_feedback_count"], mine["thumbs_up_ratio"]) == (2, 0.5)
    assert (rows[other]["thumbs_up"], rows[other]["mcl"]) == (1, None), "its chats stay private"

    assert mine["thumbs_up"] == 2, "a thumb counts although its chat is not shared"

    assert chai(END)[1] == {id_: "inactive"}
    eventually(lambda: ann.record(id_).status == "torndown")
    assert chai("result = chai.get_my_submissions()")[1] == {id_: "torndown"}


AS_A_RIVAL = """
from chai_guanaco import metrics
chai.SubmissionChatbot("tiny-private_v1").chat("leo", show_model_input=True)
keyless = utils.get_all_historical_submissions(None)
metrics.get_all_historical_submissions = lambda _: keyless
result = json.loads(chai.get_leaderboard().to_json(orient="records"))
"""


def test_it_reads_the_answers_that_keep_a_model_private(chai, gateway, hub, zoo):
    repo = hub.publish("tiny/private", zoo / "llama", token="hf_mine")
    ann, vic = (Client(gateway.url, gateway.key(*key)) for key in (["ann"], ["vic", "voter"]))
    id_ = ann.submit(repo, hub_token="hf_mine", **QUICK).submission_id
    eventually(lambda: ann.record(id_).admitted)
    vic.give_feedback(vic.chat(id_, ChatRequest()).reply_id, thumbs_up=True)
    for name in ("bob", "ann"):
        printed, (row,) = chai(AS_A_RIVAL, "Who are you?\nexit\n", name)
        assert ("You: Who are you?" in printed) == (name == "ann")
        assert (row["submission_id"], row["thumbs_up"]) == ("entry-1", 1)
