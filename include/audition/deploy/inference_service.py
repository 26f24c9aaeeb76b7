"""A model artifact's KServe InferenceService: vLLM with the predictor, or the predictor alone."""

import math
from collections.abc import Mapping

from audition.deploy import pods
from audition.deploy.deployer import ServiceDefinition, ServiceSpec
from audition.deploy.kube import KSERVE, Object
from audition.errors import InputError
from audition.schemas.record import ModelFacts
from audition.schemas.spec import GenerationParams
from audition.serving.config import CONFIG_VARIABLE
from audition.serving.memory import model_memory_gb
from audition.settings.cluster import Cluster

GENERATION = "audition/generation"

_MODEL = "/mnt/models/model"
_PREDICTOR_PORT, _VLLM_PORT = 8080, 8000
_VLLM_MAX_TEMPERATURE = 2
# Of a card, what the weights may take. The rest is for the KV cache and activations.
_WEIGHT_SHARE = 0.7
_BESIDE_VLLM_GB = 0.8  # for the predictor's process
# By their Secret. They are optional, because on AWS the service account's role may stand in.
_STORAGE_VARIABLES = {
    "audition-storage-read": ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    "audition-storage": ("AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL"),
}


def service_gpus(cluster: Cluster, model: ModelFacts) -> int:
    """A power of two, because tensor parallelism must divide the attention heads."""
    if not cluster.gpus:
        return 0
    cards = _weights_gb(model) / (cluster.gpu_memory_gb * _WEIGHT_SHARE)
    return 1 << (max(1, math.ceil(cards)) - 1).bit_length()


def require_supported(cluster: Cluster, params: GenerationParams) -> None:
    if cluster.gpus and params.temperature > _VLLM_MAX_TEMPERATURE:
        raise InputError(f"vLLM takes a temperature of at most {_VLLM_MAX_TEMPERATURE}. Lower it.")


def _weights_gb(model: ModelFacts) -> float:
    # About 15% of the weights are in the embeddings and the head, which keep 16 bits.
    return model.parameters * (0.85 * model.served_bits + 0.15 * 16) / 8e9


def render_service(
    cluster: Cluster, service: ServiceSpec, owner: Mapping[str, str] = pods.MANAGED
) -> ServiceDefinition:
    config = service.predictor
    gpus = service_gpus(cluster, service.model)
    if gpus:
        # KServe finds its two containers by these names, and wants them in this order.
        containers = [_vllm(cluster, service, gpus), _predictor(cluster, service, beside_vllm=True)]
    else:
        containers = [_predictor(cluster, service, beside_vllm=False)]
    labels = {**owner, pods.COMPONENT: "predictor", GENERATION: str(service.generation)}
    spec = pods.pod_spec(cluster, "audition-predictor", containers, gpus)
    if gpus:
        spec["volumes"].append({"name": "shm", "emptyDir": {"medium": "Memory"}})
    return {
        "apiVersion": f"{KSERVE['group']}/{KSERVE['version']}",
        "kind": "InferenceService",
        "metadata": {
            "name": config.name,
            "namespace": cluster.namespace,
            "annotations": {
                "serving.kserve.io/deploymentMode": "Standard",
                "serving.kserve.io/autoscalerClass": "none",  # the budget counts one replica
            },
            "labels": {**labels, "networking.kserve.io/visibility": "cluster-local"},
        },
        "spec": {
            "predictor": {
                "minReplicas": 1,
                "labels": dict(labels),
                # The URI ends in a slash: KServe's downloader takes it as a bare prefix.
                "storageUris": [{"uri": config.model, "mountPath": _MODEL}],
                **spec,
            }
        },
    }


def _predictor(cluster: Cluster, service: ServiceSpec, *, beside_vllm: bool) -> Object:
    mounted = {
        "model": _MODEL,
        "vllm_url": f"http://127.0.0.1:{_VLLM_PORT}" if beside_vllm else None,
    }
    config = service.predictor.model_copy(update=mounted)
    own_gb = _BESIDE_VLLM_GB if beside_vllm else model_memory_gb(service.model, config.serving)
    container = pods.container(
        cluster,
        "transformer-container" if beside_vllm else "kserve-container",
        ["python", "-m", "audition.serving", "--host", "0.0.0.0", "--port", str(_PREDICTOR_PORT)],
        {CONFIG_VARIABLE: config.model_dump_json()},
        memory_gb=own_gb + service.reward_gb,
    )
    # It fetches each reward model when a submission first needs it, with the key that only reads.
    container["env"] += [
        {"name": key, "valueFrom": {"secretKeyRef": {"name": name, "key": key, "optional": True}}}
        for name, keys in _STORAGE_VARIABLES.items()
        for key in keys
    ]
    path = f"/v1/models/{config.name}"
    # The kubelet restarts one that hangs. How long it may take to start is for Audition to say.
    probes = {
        "startupProbe": _probe(_PREDICTOR_PORT, path) | {"failureThreshold": 100_000},
        "livenessProbe": _probe(_PREDICTOR_PORT, path) | {"periodSeconds": 10},
    }
    return container | _listening(_PREDICTOR_PORT, path) | probes


def _vllm(cluster: Cluster, service: ServiceSpec, gpus: int) -> Object:
    options = {
        "served-model-name": service.predictor.name,
        "host": "0.0.0.0",  # for the kubelet's probe; the network policy closes it to all else
        "port": _VLLM_PORT,
        "max-model-len": service.context,
        "tensor-parallel-size": gpus,
        # Or the repo's own generation_config.json would cap the length of every reply.
        "generation-config": "vllm",
    }
    container = pods.container(
        cluster,
        "kserve-container",
        ["vllm", "serve", _MODEL, *(f"--{name}={value}" for name, value in options.items())],
        {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1"},
        memory_gb=cluster.vllm_memory_gb * gpus + _weights_gb(service.model),
        gpus=gpus,
    )
    container["image"] = cluster.vllm_image
    container["securityContext"]["readOnlyRootFilesystem"] = False  # it compiles kernels
    container["volumeMounts"].append({"name": "shm", "mountPath": "/dev/shm"})
    return container | _listening(_VLLM_PORT, "/health")


def _listening(port: int, path: str) -> Object:
    return {
        "ports": [{"containerPort": port, "protocol": "TCP"}],
        "readinessProbe": _probe(port, path),
    }


def _probe(port: int, path: str) -> Object:
    return {"httpGet": {"path": path, "port": port}, "periodSeconds": 2, "timeoutSeconds": 10}
