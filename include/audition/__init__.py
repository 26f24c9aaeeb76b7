"""Audition: a contest of chat models, on Apache Airflow.

The supported surface is the `audition` command, the DAGs, the HTTP APIs of the gateway and the
predictor, and the client that `__all__` lists. The modules of this package are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "AuditRecord",
    "AuditionError",
    "BlindBattle",
    "Capacity",
    "ChatReply",
    "ChatRequest",
    "Client",
    "CompetitionInfo",
    "Delivery",
    "DeliveryStatus",
    "Disqualification",
    "Duplicate",
    "Erasure",
    "ErrorCode",
    "FlaggedReply",
    "InputError",
    "IssuedKey",
    "KeyInfo",
    "KeyRequest",
    "LiveMeasures",
    "LogLine",
    "Outcome",
    "PlatformError",
    "Preflight",
    "Record",
    "Report",
    "ResultSummary",
    "Role",
    "Row",
    "Rules",
    "Ruling",
    "Status",
    "Thumb",
    "Training",
    "Turn",
    "Usage",
    "VoterRow",
    "Webhook",
    "Winner",
]

if TYPE_CHECKING:
    from audition.client.api import Client
    from audition.errors import AuditionError, ErrorCode, InputError, PlatformError
    from audition.schemas.audit import AuditRecord
    from audition.schemas.capacity import Capacity
    from audition.schemas.chat import ChatRequest, Turn
    from audition.schemas.competition import CompetitionInfo, Duplicate
    from audition.schemas.disqualification import Disqualification
    from audition.schemas.erasure import Erasure
    from audition.schemas.flags import FlaggedReply, Ruling
    from audition.schemas.keys import IssuedKey, KeyInfo, KeyRequest
    from audition.schemas.live import LiveMeasures
    from audition.schemas.record import LogLine, Preflight, Record
    from audition.schemas.report import Report
    from audition.schemas.result import ResultSummary
    from audition.schemas.role import Role
    from audition.schemas.standing import Winner
    from audition.schemas.status import Status
    from audition.schemas.training import Training
    from audition.schemas.views import (
        BlindBattle,
        ChatReply,
        Outcome,
        Row,
        Rules,
        Thumb,
        Usage,
        VoterRow,
    )
    from audition.schemas.webhooks import Delivery, DeliveryStatus, Webhook
else:
    # Loaded on first use, since every process of ours imports this module.
    def __getattr__(name: str) -> object:
        if name in __all__:
            for home in (
                "errors",
                "client.api",
                "client.competitions",
                "client.audit",
                "client.disqualifications",
                "schemas.capacity",
                "schemas.chat",
                "schemas.keys",
                "schemas.webhooks",
            ):
                if found := getattr(import_module(f"audition.{home}"), name, None):
                    return found
        raise AttributeError(f"module 'audition' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


# For every process that loads a model. Libraries read these when they are imported.
MODEL_ENVIRONMENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "TQDM_DISABLE": "1",
    # OpenMP threads spin while they wait. On cores shared with other work, that made
    # generation more than ten times slower.
    "GOMP_SPINCOUNT": "10000",
    # The KV cache is reallocated at every step. These keep glibc from going to the kernel for it.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
}
