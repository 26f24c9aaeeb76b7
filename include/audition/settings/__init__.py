"""Settings, from AUDITION_* variables and then audition.toml in the home."""

import difflib
import os
import re
import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from audition.errors import InputError, list_problems, suggest
from audition.inputs.repo_names import is_hub_url, parse_repo, plain_reward
from audition.inputs.text import point_out_odd_space, read_text
from audition.settings.arena import Arena, Retirement
from audition.settings.cluster import Airflow, Cluster
from audition.settings.endpoints import Endpoints
from audition.settings.gates import Gates, JudgeEndpoint, ModerationEndpoint, Personas
from audition.settings.gateway import Gateway
from audition.settings.gpu import Gpu
from audition.settings.group import Group, tidied
from audition.settings.home import home_folder
from audition.settings.live import Live
from audition.settings.pipeline import Capacity, Deadlines, Limits, Serving, Stress
from audition.settings.report import Reporting
from audition.settings.rewards import RewardTraining
from audition.settings.sweep import Sweep


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="AUDITION_", env_nested_delimiter="__", env_ignore_empty=True, frozen=True
    )

    home: Path = Field(
        Path("~/.audition"),
        description="The folder that holds all state. Only the variable can set it.",
    )
    mode: Literal["embedded", "cluster"] = Field(
        "embedded",
        description="`embedded` runs everything on this machine. `cluster` uses Kubernetes, S3 "
        "and PostgreSQL.",
    )
    url: str | None = Field(
        None,
        description="The address of a gateway. When it is set, the CLI acts through that gateway.",
    )
    key: SecretStr | None = Field(None, description="The key that the CLI sends to `url`.")
    database_url: SecretStr | None = Field(
        None,
        description="The registry's SQLAlchemy URL. If unset, the registry is SQLite in the home.",
    )
    secret_key: SecretStr | None = Field(
        None,
        description="Encrypts stored tokens, keys and secrets. If unset, one is made in the home.",
    )
    hub_endpoint: str = Field(
        default_factory=lambda: os.environ.get("HF_ENDPOINT") or "https://huggingface.co",
        description="The Hub that submitted repos come from. If unset, it is `HF_ENDPOINT`, or "
        "else huggingface.co.",
    )
    reward_repo: str | None = Field(
        None,
        description="The reward model for submissions that name none, or `none`. If unset, "
        "Audition's default for the mode is used.",
    )
    limits: Limits = Limits()
    capacity: Capacity = Capacity()
    deadlines: Deadlines = Deadlines()
    serving: Serving = Serving()
    gpu: Gpu = Gpu()
    endpoints: Endpoints = Endpoints()
    stress: Stress = Stress()
    gates: Gates = Gates()
    large_judge: JudgeEndpoint = JudgeEndpoint()
    moderation: ModerationEndpoint = ModerationEndpoint()
    personas: Personas = Personas()
    arena: Arena = Arena()
    retirement: Retirement = Retirement()
    live: Live = Live()
    report: Reporting = Reporting()
    reward_training: RewardTraining = RewardTraining()
    sweep: Sweep = Sweep()
    gateway: Gateway = Gateway()
    airflow: Airflow = Airflow()
    cluster: Cluster = Cluster()

    @property
    def registry_file(self) -> Path:
        """Where the registry is, unless `database_url` names another."""
        return self.home / "registry.db"

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, values: Any) -> Any:
        return tidied(values)

    @field_validator("reward_repo")
    @classmethod
    def _check_reward(cls, source: str | None) -> str | None:
        if source and source.strip().lower() == "none":
            return "none"
        if source and source.startswith((".", "~")):  # jobs run in other folders
            raise ValueError("should be a Hub repo or an absolute path")
        return plain_reward(source) if source and not Path(source).is_absolute() else source

    @field_validator("gates", mode="before")
    @classmethod
    def _judges_by_url(cls, gates: Any) -> Any:
        if not isinstance(gates, dict):
            return gates
        urls = {k: v for k, v in gates.items() if isinstance(v, str) and is_hub_url(v)}
        for key, url in urls.items():
            urls[key], revision = parse_repo(url)
            if revision not in (None, "main"):
                raise ValueError(f"{key} takes no revision. Download it, and give its folder")
        return gates | urls

    @field_validator("hub_endpoint")
    @classmethod
    def _check_endpoint(cls, url: str) -> str:
        if not re.fullmatch(r"https?://[^\s/]\S*", url.strip()):
            raise ValueError("should be an address such as https://huggingface.co")
        return url.strip().rstrip("/")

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


class InvalidSettings(InputError):
    """The operator's mistake, which no submission is failed for."""


def load_settings(file: Path | None = None) -> Settings:
    try:
        return _load(file or home_folder() / "audition.toml")
    except InputError as error:
        raise InvalidSettings(str(error)) from None


def _load(file: Path) -> Settings:
    _refuse_unknown_variables()
    try:
        return Settings(**_read(file))
    except SettingsError as error:
        raise InputError(
            f"An AUDITION_ variable is not valid: {error}. Lists and tables are JSON."
        ) from None
    except ValidationError as error:
        raise InputError(
            f"The settings in {file} or in AUDITION_ variables are not valid:\n"
            + list_problems(error, dict.fromkeys([*Settings.model_fields, *setting_names()]))
        ) from None


def setting_names() -> list[str]:
    names = []
    for name, field in Settings.model_fields.items():
        keys = type(field.default).model_fields if isinstance(field.default, Group) else None
        names += [f"{name}.{key}" for key in keys] if keys is not None else [name]
    return names


def _refuse_unknown_variables() -> None:
    """Kubernetes and other tools also make variables that start like ours, but with no `__`."""
    known = [f"AUDITION_{name.replace('.', '__').upper()}" for name in setting_names()]
    for name in os.environ:
        if not name.startswith("AUDITION_") or name.upper() in known:
            continue
        table, nested, _ = name.removeprefix("AUDITION_").lower().partition("__")
        if nested and table not in Settings.model_fields:
            raise InputError(f"There is no setting {name}.{suggest(name, known)}")
        for close in difflib.get_close_matches(name, known, n=1, cutoff=0.92):
            raise InputError(f"There is no setting {name}. Did you mean {close}?")


def _read(file: Path) -> dict[str, Any]:
    text = read_text(file) if file.exists() else ""
    try:
        values = tomllib.loads(text)
    except ValueError as error:
        # tomllib's errors have no code, only words.
        unquoted = " Text needs straight quotes." if "Invalid value" in str(error) else ""
        advice = point_out_odd_space(text) or unquoted
        raise InputError(f"{file} is not valid TOML: {error}.{advice}") from None
    except RecursionError:
        raise InputError(f"{file} is nested too deeply.") from None
    if "home" in values:
        raise InputError(f"{file} cannot set `home`. Set the variable AUDITION_HOME.")
    for key in values:
        if key.startswith("_"):  # pydantic-settings would take it for an option of its own
            raise InputError(f"{file}: there is no setting {key!r:.80}.")
    return values
