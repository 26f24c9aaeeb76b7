"""The checks of the cluster and its storage, each with what to change if it fails."""

from collections.abc import Callable
from functools import cache
from typing import Any

from audition.deploy.kube import Kube
from audition.settings import Settings
from audition.stack.doctor import disk, gpus, images, permissions, service, storage
from audition.stack.doctor.check import Check
from audition.stack.doctor.trial_pods import TrialPods
from audition.system.version import VERSION

_BUILD = (
    f"Build the Dockerfile's `{{}}` target from Audition {VERSION}, push it under a new tag that "
    "the nodes can pull, and name it in cluster.{}."
)
_OR_PLAIN = "Or set cluster.deployer to `plain`, which needs no KServe."
_POLICY = "For a store on a private network, add a rule to deploy/network-policy.yaml."
_SMALLER = "If your contestants are smaller, say so in limits.max_model_gb."


def cluster_checks(
    settings: Settings, connect_kube: Callable[[], Kube], connect_s3: Callable[[], Any]
) -> list[Check]:
    cluster, kube, s3 = settings.cluster, cache(connect_kube), cache(connect_s3)
    with_kserve = cluster.deployer == "kserve"

    @cache
    def trials() -> TrialPods:
        print("Starting trial pods. Their nodes may have to start, and to pull the images.")
        return TrialPods(kube(), cluster, settings.deadlines.ready_seconds)

    crd = Check(
        "CRD",
        lambda: service.check_crd(kube(), settings),
        f"Install KServe 0.20 or newer, and create the namespace. {_OR_PLAIN}",
        ["permissions"],
    )
    return [
        Check(
            "cluster",
            lambda: f"Kubernetes {kube().version()}",
            "Run this where Airflow's triggerer runs, and check cluster.kubernetes_conn_id.",
        ),
        Check(
            "permissions",
            lambda: permissions.check_permissions(kube(), cluster),
            "Apply deploy/rbac.yaml, and bind its role to Airflow's service account.",
            ["cluster"],
        ),
        *([crd] if with_kserve else []),
        Check(
            "image",
            lambda: images.check_image(trials()),
            _BUILD.format("models", "image"),
            ["permissions"],
        ),
        Check(
            "buckets",
            lambda: storage.check_buckets(cluster, s3()),
            "Check cluster.s3_conn_id, and that it may create, read, write and delete in both.",
        ),
        Check(
            "job storage",
            lambda: storage.check_jobs(trials(), s3()),
            f"Give cluster.s3_conn_id an endpoint that pods can reach. {_POLICY}",
            ["image", "buckets"],
        ),
        Check(
            "predictor storage",
            lambda: storage.check_predictors(trials(), s3()),
            "Put a key that may list and read both buckets in the Secret audition-storage-read, "
            "and the store's address and region in audition-storage. On AWS, deploy/aws-roles.yaml "
            f"gives predictors a role instead. A node's own role is never used. {_POLICY}",
            ["image", "buckets"],
        ),
        Check(
            "service",
            lambda: service.check_service(trials(), settings, s3()),
            "Run KServe's controller at 0.20 or newer, with `Standard` as its "
            "defaultDeploymentMode. Its downloader needs each Secret that the account "
            "audition-predictor lists, and the store's address in that Secret's annotations. With "
            f"a role in place of a key, apply deploy/aws-roles.yaml. {_OR_PLAIN}"
            if with_kserve
            else "Check the namespace's quotas and policies, and that Airflow can reach its "
            "Services: from another namespace, that takes the label audition/client=true.",
            ["predictor storage", *(["CRD"] if with_kserve else [])],
        ),
        *(_gpu_checks(settings, trials) if cluster.gpus else []),
        Check(
            "disk",
            lambda: disk.check_disk(trials(), settings),
            "Give the nodes larger disks, or choose others with cluster.node_selector and "
            f"cluster.gpu_node_selector. An EKS node has only 20 GB by default. {_SMALLER}",
            ["image", *(["vLLM image"] if cluster.gpus else [])],
        ),
    ]


def _gpu_checks(settings: Settings, trials: Callable[[], TrialPods]) -> list[Check]:
    return [
        Check(
            "GPU budget",
            lambda: gpus.check_budget(settings),
            "Raise cluster.gpus, or free one by turning cluster.quantize_on_gpu off. With 0, "
            f"models are served on CPUs. {_SMALLER}",
        ),
        Check(
            "GPUs",
            lambda: gpus.check_nodes(trials(), settings),
            "Add GPU nodes with that much beside each GPU, or lower cluster.gpus. Check NVIDIA's "
            "device plugin, cluster.gpu_resource, cluster.gpu_node_selector and "
            "cluster.gpu_tolerations.",
            ["permissions"],
        ),
        Check(
            "vLLM image",
            lambda: images.check_vllm_image(trials()),
            _BUILD.format("vllm", "vllm_image"),
            ["GPUs"],
        ),
        Check(
            "driver",
            lambda: gpus.check_driver(trials(), settings),
            "If the GPU is not the one in the settings, change them. Otherwise upgrade the nodes' "
            "NVIDIA driver: an image with CUDA 13 needs R580 or newer. On a data-centre GPU, "
            "gpu.vllm_env can choose the image's compatibility libraries instead: see "
            "docs/reference/cluster.md. cluster.image needs CUDA only with "
            "cluster.quantize_on_gpu.",
            ["image", "vLLM image"],
        ),
    ]
