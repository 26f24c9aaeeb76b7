"""What a home remembers of its embedded stack, in stack.json."""

import base64
import os
import secrets
from pathlib import Path
from typing import Any, Self

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError, model_validator

from audition.errors import PlatformError
from audition.system import processes
from audition.system.files import write_private

USER = "admin"


class UnreadableState(PlatformError):
    pass


class State(BaseModel):
    api_port: int = 0
    execution_port: int = 0
    gateway_port: int = 0
    public_url: str | None = None  # the setting gateway.url, when the stack started
    password: str = Field(default_factory=lambda: secrets.token_hex(8))
    secret: str = Field(default_factory=lambda: secrets.token_hex(64))
    fernet_key: str = Field(
        default_factory=lambda: base64.urlsafe_b64encode(os.urandom(32)).decode()
    )
    version: str = ""  # of the Audition that started it
    migrated_for: str = ""
    variables: list[str] = []  # digests of the AUDITION_ variables that it was started with
    ready: bool = False  # `up` has finished, so whatever ends from now on is restarted
    running: dict[str, processes.Process] = {}

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """0.1.0 stored the gateway's process apart."""
        gateway = stored.get("gateway", {}).get("running", {})
        return stored | {"running": stored.get("running", {}) | gateway}

    @classmethod
    def load(cls, home: Path) -> Self:
        try:
            state = cls.model_validate_json((home / "stack.json").read_bytes())
        except FileNotFoundError:
            return cls()
        except (ValidationError, AttributeError):
            raise UnreadableState(
                f"{home / 'stack.json'} is corrupt. Run `audition down`, and restore the file or "
                "delete it. Without it, the passwords of Airflow's connections must be set again."
            ) from None
        # A copy of a home names the original's processes.
        state.running = {name: p for name, p in state.running.items() if p.belongs_to(home)}
        return state

    def save(self, home: Path) -> None:
        write_private(home / "stack.json", self.model_dump_json(indent=2))

    @property
    def api_url(self) -> str:
        return f"http://127.0.0.1:{self.api_port}"

    @property
    def execution_url(self) -> str:
        return f"http://127.0.0.1:{self.execution_port}/execution/"

    @property
    def gateway_url(self) -> str:
        return f"http://127.0.0.1:{self.gateway_port}"


def lock(home: Path) -> FileLock:
    """Held by whoever starts or stops a component."""
    return FileLock(home / "stack.lock")
