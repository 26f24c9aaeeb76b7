"""Which version of Audition `cluster.image` holds. Its tag may say anything, so a pod is asked."""

import math
import secrets
import time
from datetime import UTC, datetime

from audition.deploy import pods
from audition.deploy.kube import Kube, Object, await_gone
from audition.errors import PlatformError
from audition.settings.cluster import Cluster
from audition.system.version import VERSION

POLL_SECONDS = 0.5

_LABELS = pods.MANAGED | {pods.COMPONENT: "doctor"}
_POD = "audition/pod"
_CONTAINER = "version"
# It imports nothing of ours, so that an image of any version can run it.
_COMMAND = ["python", "-c", "from importlib.metadata import version; print(version('audition'))"]


def check_image(kube: Kube, cluster: Cluster, pull_seconds: float) -> str:
    found = _image_version(kube, cluster, cluster.schedule_seconds + pull_seconds)
    if found != VERSION:
        raise PlatformError(f"{cluster.image} holds {found:.80}, and this command is {VERSION}")
    return f"{cluster.image} holds {VERSION}"


def _image_version(kube: Kube, cluster: Cluster, seconds: float) -> str:
    _delete_abandoned(kube)
    name = f"audition-doctor-{secrets.token_hex(4)}"
    labels = _LABELS | {_POD: name}
    try:
        kube.create_pod(_version_pod(cluster, name, labels, seconds))
        _await_success(kube, labels, cluster.schedule_seconds, seconds)
        if not (words := kube.log(name, _CONTAINER, previous=False).split()):
            raise PlatformError(f"The pod {name} ran, but its node does not give its log.")
        return words[-1]
    finally:
        kube.delete_pods(labels)
        await_gone(f"The pod {name}", lambda: kube.pods(labels))


def _version_pod(cluster: Cluster, name: str, labels: dict[str, str], seconds: float) -> Object:
    small = cluster.model_copy(update={"cpu_request": 0.1})  # to fit beside running jobs
    container = pods.container(small, _CONTAINER, _COMMAND, {}, memory_gb=0.128)
    spec = pods.pod_spec(cluster, "audition-job", [container], gpus=0)
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": labels},
        "spec": spec | {"restartPolicy": "Never", "activeDeadlineSeconds": math.ceil(seconds)},
    }


def _await_success(
    kube: Kube, labels: dict[str, str], schedule_seconds: float, seconds: float
) -> None:
    name, deadline = labels[_POD], time.monotonic() + seconds
    while found := kube.pods(labels):
        if found[0].get("status", {}).get("phase") == "Succeeded":
            return
        if error := pods.pod_error(kube, found[0], schedule_seconds):
            raise error
        if time.monotonic() > deadline:
            raise PlatformError(
                f"The pod {name} did not finish in {seconds:g} s. If its node is still pulling "
                "the image, run this again."
            )
        time.sleep(POLL_SECONDS)
    raise PlatformError(f"The pod {name} was deleted before it finished.")


def _delete_abandoned(kube: Kube) -> None:
    """Those of a command that was killed. One within its deadline may be another's."""
    for pod in kube.pods(_LABELS):
        age = datetime.now(UTC) - datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
        if age.total_seconds() > pod["spec"]["activeDeadlineSeconds"]:
            kube.delete_pods(pod["metadata"]["labels"])
