"""Where things are, on a cluster."""

from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from audition.settings.group import Group


class Airflow(Group):
    """How Audition reaches Airflow on a cluster."""

    url: str | None = Field(None, description="The address of Airflow's API server.")
    username: str = Field("admin", description="An Airflow user who may trigger the DAGs.")
    password: SecretStr | None = Field(None, description="That user's password.")
    token: SecretStr | None = Field(None, description="A token to send in place of a password.")
    token_command: str | None = Field(
        None,
        description="A command that prints a fresh token, in place of a password or a fixed token.",
    )


class Cluster(Group):
    """Kubernetes and S3. They apply when `mode` is `cluster`."""

    # KServe joins a service's name and its namespace into one DNS label.
    namespace: str = Field(
        "audition",
        max_length=18,
        pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$",
        description="The namespace for jobs and services. It may have up to 18 characters.",
    )
    deployer: Literal["kserve", "plain"] = Field(
        "kserve", description="`plain` starts a Deployment and a Service, and needs no KServe."
    )
    spare_reward_gb: float = Field(
        2.5,
        ge=0,
        description="Memory that each service keeps for reward models that join it later.",
    )
    kubernetes_conn_id: str = Field(
        "audition_kubernetes", description="The Airflow connection to Kubernetes."
    )
    s3_conn_id: str = Field(
        "audition_s3", description="The Airflow connection to S3, of type `aws`."
    )
    model_bucket: str = Field(
        "audition-models", description="The bucket for quantized models and the jobs' messages."
    )
    reward_bucket: str = Field("audition-rewards", description="The bucket for reward models.")
    image: str = Field(
        "audition:0.2.0", description="The image built from the Dockerfile's `models` target."
    )
    vllm_image: str = Field(
        "audition-vllm:0.2.0", description="The image built from the Dockerfile's `vllm` target."
    )
    image_pull_secrets: list[str] = Field(
        [], description="The names of the Secrets for pulling those images."
    )
    gpus: int = Field(
        0, ge=0, description="How many GPUs Audition may use. With 0, models are served on CPUs."
    )
    gpu_memory_gb: float = Field(
        24, gt=0, description="The memory of one GPU. A larger model gets several."
    )
    gpu_capability: float | None = Field(
        None,
        ge=7.5,
        description="The GPUs' compute capability, such as 8.9. If unset, it is not checked.",
    )
    gpu_resource: str = Field(
        "nvidia.com/gpu", description="The resource name under which a pod requests a GPU."
    )
    quantize_on_gpu: bool = Field(True, description="Keep one of the GPUs free for quantizing.")
    vllm_memory_gb: float = Field(
        8,
        gt=0,
        description="The host memory that a service requests for each GPU, beyond the size of the"
        " weights.",
    )
    vllm_cpus: float = Field(
        1,
        gt=0,
        description="The cores for each of vLLM's processes. There are two, and one more for each"
        " GPU.",
    )
    cpu_request: float = Field(
        1,
        gt=0,
        description="The cores that a job or a predictor requests. vLLM's are added to them.",
    )
    cpu_limit: int = Field(
        4,
        ge=1,
        description="The most cores that a job or a predictor may use, and its number of threads.",
    )
    node_selector: dict[str, str] = Field({}, description="The node selector of every pod.")
    tolerations: list[dict[str, str | int]] = Field([], description="The tolerations of every pod.")
    gpu_node_selector: dict[str, str] = Field(
        {}, description="Added to the node selector of pods that use a GPU."
    )
    gpu_tolerations: list[dict[str, str | int]] = Field(
        [], description="Added to the tolerations of pods that use a GPU."
    )
    schedule_seconds: float = Field(300, ge=1, description="How long a pod may wait for a node.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.gpus == 1 and self.quantize_on_gpu:
            raise ValueError("quantize_on_gpu would keep the only one of `gpus`. Turn it off")
        if self.cpu_request > self.cpu_limit:
            raise ValueError("cpu_request is more than cpu_limit")
        return self
