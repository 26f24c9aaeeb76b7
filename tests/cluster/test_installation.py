"""The DAGs on a cluster, from an operator's Airflow to a verdict and back down."""

import json

import pytest

from audition.registry import service_claims, submissions
from audition.registry.database import Database
from audition.registry.tables import ServiceClaim
from audition.schemas.flow import DEACTIVATION_DAG_ID
from audition.schemas.spec import Spec
from audition.system.version import VERSION
from tests.support.cluster import ROOT, given, shipped_settings
from tests.support.driver import QUICK
from tests.support.kubectl import get, kubectl, ours
from tests.support.models import save_chat_model, save_reward_model
from tests.support.real_models import DEMO_MODEL, JUDGE, REWARD_MODEL, SAFETY_ENCODER, fetch
from tests.support.sampling import long_on_cluster
from tests.support.servers import eventually

pytestmark = pytest.mark.cluster


def test_doctor_finds_what_setup_then_mends(installation, pod_hub):
    broken = {name: f for name, f in installation.before_setup.items() if not f["ok"]}
    assert broken.keys() == {
        "database",
        "pools",
        "DAGs",
        "cluster",
        "permissions",
        "CRD",
        "image",
        "buckets",
        "job storage",
        "predictor storage",
        "service",
        "disk",
    }
    assert "audition_submission is paused" in broken["DAGs"]["detail"]
    assert "audition setup" in broken["pools"]["fix"]

    assert installation.run("setup").stderr.strip() == "The registry is up to date"
    assert installation.rest.call("GET", "/connections/audition_s3")["login"]
    gpus = {"gpus": 2, "quantize_on_gpu": False, "gpu_capability": 8.9}
    small = {"limits": {"max_model_gb": 0.1}, "retirement": {"min_pool": 1}}
    installation.use(pod_hub, **gpus, more=small)
    findings = installation.doctor()
    assert [finding for finding in findings.values() if not finding["ok"]] == []
    for check in ("DAG files", "library", "image", "vLLM image"):
        assert findings[check]["detail"].endswith(VERSION)
    assert "Stand-in" in findings["driver"]["detail"]


def test_doctor_names_a_missing_permission(installation, namespace):
    change = json.dumps([{"op": "remove", "path": "/rules/1"}])
    kubectl("patch", "role", "audition-airflow", "--type", "json", "-p", change)
    try:
        assert "may not get pods/log" in installation.doctor()["permissions"]["detail"]
    finally:
        kubectl("apply", "-f", namespace.overlay / "deploy/rbac.yaml")


def test_doctor_names_an_image_that_cannot_be_pulled(installation, pod_hub):
    installation.use(pod_hub, image="Not An Image")
    try:
        assert "cannot be pulled" in installation.doctor()["image"]["detail"]
    finally:
        installation.use(pod_hub)


def test_airflows_image_has_no_torch(installation):
    assert "No module" in installation.inside("python", "-c", "import torch", check=False).stderr


@long_on_cluster(2)
def test_with_the_shipped_settings_and_no_kserve_two_submissions_are_admitted_and_battle(
    installation, namespace, pod_hub
):
    """The demo's two, before the real judges. The default reward model is too large to fetch."""
    namespace.controller.running = False
    for repo in (DEMO_MODEL, REWARD_MODEL, JUDGE, SAFETY_ENCODER):
        commits = pod_hub.repos[pod_hub.publish(repo, folder := fetch(repo))].commits
        commits[folder.name] = folder  # as the safety head pins it
    settings = shipped_settings(gpus=0, deployer="plain", image=given("IMAGE"))
    installation.configure_all(**settings, hub_endpoint=pod_hub.url, reward_repo=REWARD_MODEL)
    demo = ROOT / "examples/demo.yaml"
    done = installation.run("submit", demo, "--json")
    records = [json.loads(done.stdout), installation.json("submit", demo, "--set", "best_of=1")]
    for record in records:
        assert record["admitted"]
        assert record["stay_in_character"] >= 6.5
        assert 0 < record["quantization"]["damage"]["mean_kl"] < 0.012
        assert (record["stress"]["failures"], record["quantization"]["scheme"]) == (0, "w8a16")
    assert "quantize: wrote model.safetensors, with 224 tensors quantized" in done.stderr
    assert "%|" not in done.stderr
    assert len(ours("pods")) == len(ours("deployments")) == len(ours("services")) == 1

    ids = [record["submission_id"] for record in records]
    shown = installation.run("battle", "--voter", "ann", stdin="Hello!\nleft\n").stdout
    assert all(id_ in shown for id_ in ids)
    # Left unscored, the replies would have the schedule start a pod during some later test.
    assert (
        installation.rest.await_end(installation.rest.trigger({}, DEACTIVATION_DAG_ID)) == "success"
    )
    board = installation.json("leaderboard")
    assert {row["submission_id"]: row["num_battles"] for row in board} == dict.fromkeys(ids, 1)
    assert [row["propriety_total_count"] for row in board] == [1, 1]

    assert [installation.json("teardown", id_)["status"] for id_ in ids] == ["torndown"] * 2
    assert installation.keys() == set()


@long_on_cluster(0)
def test_four_submissions_share_two_gpus(installation, pod_hub, endpoints, tmp_path):
    with_cuda = given("VLLM_IMAGE")  # for the quantizer too
    installation.use(pod_hub, more=endpoints, gpus=2, image=with_cuda)
    pod_hub.publish("tiny/fourth", save_chat_model(tmp_path / "fourth", seed=3))
    repos = [f"tiny/{name}" for name in ("llama", "second", "third", "fourth")]
    runs = [installation.rest.trigger({"model_repo": repo, **QUICK}) for repo in repos]
    holders = set()

    def all_ended():
        for pod in ours("pods"):
            if "nvidia.com/gpu" in pod["spec"]["containers"][0]["resources"]["limits"]:
                holders.add(pod["metadata"]["labels"].get("audition/stage", "service"))
                assert "Unschedulable" not in json.dumps(pod["status"]), "the budget overbooked"
        return all(installation.rest.call("GET", run)["end_date"] for run in runs)

    eventually(all_ended, 900, interval=1)
    records = [installation.rest.xcom(run, "verdict") for run in runs]
    outcomes = [(r["status"], r["model_eval_status"]) for r in records]
    assert outcomes == [("rejected", "success")] * 4, installation.log(records[0]["submission_id"])
    assert holders == {"quantize", "service"}
    logs = "".join(installation.log(record["submission_id"]) for record in records)
    assert "room to serve (place" in logs
    assert logs.count("gives way") == 3
    installation.tear_down(*(record["submission_id"] for record in records))
    assert installation.keys() == set()


@long_on_cluster(1)
def test_a_deleted_pod_is_retried_alone_and_a_crashing_predictor_fails_with_its_cause(
    installation, namespace, pod_hub, zoo
):
    def crash(pod):
        pod["containers"][0]["command"] = ["python", "-c", "raise OSError('the disk is on fire')"]

    namespace.controller.sabotage = crash
    installation.use(pod_hub)
    token = "planted-token"
    repo = pod_hub.publish("tiny/private", zoo / "llama", token=token)
    pod_hub.repos[repo].downloads_allowed.clear()
    installation.env["HF_TOKEN"] = token
    id_ = installation.json("submit", repo, "--no-wait")["submission_id"]
    del installation.env["HF_TOKEN"]

    eventually(lambda: (repo, "model.safetensors") in pod_hub.downloads, 300)
    (pod,) = get("pods", "-l", "audition/stage=quantize")
    assert token not in json.dumps(pod)
    assert pod["metadata"]["labels"]["kubernetes_pod_operator"] == "True"
    script = "id -u; ls /var/run/secrets/kubernetes.io; env | grep -e AUDITION_ -e AIRFLOW"
    inside = kubectl("exec", pod["metadata"]["name"], "--", "sh", "-c", script, check=False)
    assert inside.stdout.split() == ["10001"], "it has no root, no token and no registry"
    run = f"/dags/audition_submission/dagRuns/{id_}__attempt_1"
    installation.rest.await_task(run, "quantize", "deferred")
    eventually(lambda: "quantize: downloading model" in installation.log(id_), interval=1)
    kubectl("delete", "pod", pod["metadata"]["name"])
    pod_hub.repos[repo].downloads_allowed.set()

    installation.rest.await_task(run, "wait_ready", "deferred")
    assert installation.rest.await_end(run) == "failed"
    tasks, record = installation.rest.tasks(run), installation.json("status", id_)
    assert (tasks["quantize"]["try_number"], tasks["tensorize"]["try_number"]) == (2, 1)
    assert "was deleted before it finished" in installation.log(id_)
    assert (record["status"], record["fault"]) == ("failed", "platform")
    assert "the disk is on fire" in record["reason"], "and not a deadline that ran out"
    installation.tear_down(id_)
    assert installation.keys() == set()


@long_on_cluster(3)
def test_tearing_down_v1_spares_v19(installation, developer, pod_hub, endpoints, zoo, tmp_path):
    """v19 is a developer's, and comes through the gateway. Its service outlives its deployer."""
    installation.use(pod_hub, more=endpoints, deployer="plain")
    repo = pod_hub.publish("tiny/versions", zoo / "llama")
    first = installation.rest.trigger({"model_repo": repo, **QUICK})
    installation.rest.await_task(first, "preflight", "success")
    with Database(installation.env["AUDITION_DATABASE_URL"]).write() as session:
        for _ in range(2, 19):
            between = submissions.register(session, Spec(model_repo=repo), "someone")
            submissions.deactivate(session, between, "a test")  # or the sweep would start it
    pod_hub.publish(repo, zoo / "second")
    flags = [f"--set={key}={value}" for key, value in QUICK.items()]
    record = developer.json("submit", repo, *flags, expect=3)
    assert (record["developer_uid"], record["model_eval_status"]) == ("ann", "success")
    last = f"/dags/audition_submission/dagRuns/{record['submission_id']}__attempt_1"
    assert installation.rest.await_end(first) == installation.rest.await_end(last) == "success"
    assert installation.rest.xcom(last, "register") == "tiny-versions_v19"

    with Database(installation.env["AUDITION_DATABASE_URL"]).read() as session:
        name = service_claims.service_of(session, "tiny-versions_v19").name
        reward = session.get_one(ServiceClaim, "tiny-versions_v19").reward_uri
    spared = json.loads(kubectl("get", "deployment", name, "-o", "json").stdout)
    model = spared["spec"]["template"]["spec"]["initContainers"][0]["command"][-2]
    before, prefixes = installation.keys(), tuple(u.split("/", 3)[3] for u in (model, reward))
    installation.use(pod_hub, more=endpoints, deployer="kserve")
    installation.tear_down("tiny-versions_v1")
    assert installation.keys() == {key for key in before if key.startswith(prefixes)} != before
    assert [s["metadata"]["uid"] for s in ours("deployments")] == [spared["metadata"]["uid"]]
    for shell in (installation, developer):
        assert "You: Hello" in shell.run("chat", "tiny-versions_v19", stdin="Hello\n").stdout

    # A variant of it, with a reward model that the running pod has to fetch.
    own = pod_hub.publish("tiny/own-reward", save_reward_model(tmp_path / "own", hidden_size=16))
    variant = developer.json("submit", repo, *flags, "--reward-repo", own, expect=3)
    assert variant["model_eval_status"] == "success"
    installation.tear_down("tiny-versions_v19")
    assert [s["metadata"]["uid"] for s in ours("deployments")] == [spared["metadata"]["uid"]]
    assert "You: Hello" in developer.run("chat", "tiny-versions_v20", stdin="Hello\n").stdout
    installation.tear_down("tiny-versions_v20")
    assert ours("deployments,services,inferenceservices") == []
