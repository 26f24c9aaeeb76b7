"""The machine's own GPUs, and vLLM there and on a cluster."""

import re
from typing import Annotated

from pydantic import Field, field_validator

from audition.settings.group import Group

# The predictor could not find vLLM, or anyone could.
_OWN_FLAGS = re.compile(r"--(uds|host|port|served[-_]model[-_]name|api[-_]key)\b")
_Text = Annotated[str, Field(coerce_numbers_to_str=True)]


class Gpu(Group):
    """The machine's own GPUs, and vLLM there and on a cluster."""

    enabled: bool = Field(
        True, description="Let the embedded stack use this machine's NVIDIA GPUs."
    )
    memory_share: float = Field(
        0.9,
        gt=0,
        le=1,
        description="The share of each GPU's memory that the embedded stack may use.",
    )
    kv_cache_gb: float | None = Field(
        None,
        gt=0,
        description="The KV cache of each embedded service. If unset, it is 1 to 5 GB, by the "
        "model's size.",
    )
    vllm_command: str = Field("vllm", description="vLLM's name on PATH, or its absolute path.")
    vllm_flags: tuple[str, ...] = Field(
        (), description="Flags that are added to `vllm serve`, after Audition's own."
    )
    vllm_env: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], _Text] = Field(
        {}, description="Environment variables for vLLM. Do not put secrets here."
    )

    @field_validator("vllm_command")
    @classmethod
    def _not_relative(cls, command: str) -> str:
        if "/" in command and not command.startswith("/"):  # services run in other folders
            raise ValueError("should be a name on PATH or an absolute path")
        return command

    @field_validator("vllm_flags")
    @classmethod
    def _not_our_own(cls, flags: tuple[str, ...]) -> tuple[str, ...]:
        for flag in filter(None, map(_OWN_FLAGS.match, flags)):
            raise ValueError(f"cannot have {flag[0]}, since only the predictor may reach vLLM")
        return flags
