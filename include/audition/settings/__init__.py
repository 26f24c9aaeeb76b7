"""Settings, from AUDITION_* variables and then audition.toml in the home."""

import difflib
import os
import re
import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from audition.errors import InputError, list_problems
from audition.files import read_text
from audition.settings.arena import Arena, Retirement
from audition.settings.cluster import Airflow, Cluster
from audition.settings.gates import Endpoint, Gates, Personas
from audition.settings.gateway import Gateway
from audition.settings.group import Group
from audition.settings.pipeline import Capacity, Deadlines, Limits, Serving, Stress
from audition.settings.sweep import Sweep


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="AUDITION_", env_nested_delimiter="__", env_ignore_empty=True, frozen=True
    )

    home: Path = Field(Path("~/.audition"), description="Holds all state. Variable only.")
    mode: Literal["embedded", "cluster"] = Field(
        "embedded", description="`cluster` moves every part to Kubernetes, S3 and PostgreSQL."
    )
    url: str | None = Field(
        None, description="A gateway's. With it, the CLI is that gateway's client."
    )
    key: SecretStr | None = Field(None, description="The key that the CLI sends to `url`.")
    database_url: SecretStr | None = Field(
        None, description="The registry, as a SQLAlchemy URL. Unset: SQLite in the home."
    )
    secret_key: SecretStr | None = Field(
        None, description="The Fernet key that encrypts Hub tokens. Unset: one made in the home."
    )
    hub_endpoint: str = Field(
        default_factory=lambda: os.environ.get("HF_ENDPOINT") or "https://huggingface.co",
        description="Where submitted repos come from. Unset: `HF_ENDPOINT`, else the Hub.",
    )
    reward_repo: str | None = Field(
        None, description="For submissions that name none. Unset: see Submitting."
    )
    limits: Limits = Limits()
    capacity: Capacity = Capacity()
    deadlines: Deadlines = Deadlines()
    serving: Serving = Serving()
    stress: Stress = Stress()
    gates: Gates = Gates()
    large_judge: Endpoint = Endpoint()
    moderation: Endpoint = Endpoint()
    personas: Personas = Personas()
    arena: Arena = Arena()
    retirement: Retirement = Retirement()
    sweep: Sweep = Sweep()
    gateway: Gateway = Gateway()
    airflow: Airflow = Airflow()
    cluster: Cluster = Cluster()

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("database_url")
    @classmethod
    def _not_relative(cls, url: SecretStr | None) -> SecretStr | None:
        if url and re.match(r"sqlite:///(?!/)", url.get_secret_value()):
            raise ValueError("needs an absolute path, as in sqlite:////srv/registry.db")
        return url

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings  # the file arrives as arguments; variables win


def load_settings() -> Settings:
    file = Path(os.environ.get("AUDITION_HOME") or "~/.audition").expanduser() / "audition.toml"
    _refuse_unknown_variables()
    try:
        return Settings(**_read(file))
    except SettingsError as error:
        raise InputError(f"An AUDITION_ variable is not valid: {error}.") from None
    except ValidationError as error:
        known = [*Settings.model_fields]
        known += [key for group in Group.__subclasses__() for key in group.model_fields]
        raise InputError(
            f"The settings in {file} or in AUDITION_ variables are not valid:\n"
            + list_problems(error, known)
        ) from None


def setting_names() -> list[str]:
    names = []
    for name, field in Settings.model_fields.items():
        keys = type(field.default).model_fields if isinstance(field.default, Group) else None
        names += [f"{name}.{key}" for key in keys] if keys is not None else [name]
    return names


def _refuse_unknown_variables() -> None:
    """Only near misses: Kubernetes and other tools also make variables that start like ours."""
    known = [f"AUDITION_{name.replace('.', '__').upper()}" for name in setting_names()]
    for name in os.environ:
        if name.startswith("AUDITION_") and name not in known:
            for close in difflib.get_close_matches(name, known, n=1, cutoff=0.92):
                raise InputError(f"There is no setting {name}. Did you mean {close}?")


def _read(file: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(read_text(file)) if file.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{file} is not valid TOML: {error}.") from None
    if "home" in values:
        raise InputError(f"{file} cannot set `home`. Set the variable AUDITION_HOME.")
    return values
