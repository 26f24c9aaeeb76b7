"""Commands that run one stage by itself."""

import json
import signal
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Literal

import typer

from audition.cli import options
from audition.cli.competition import show_competition
from audition.cli.output import (
    members_text,
    out,
    printable,
    say,
    show_fields,
    show_json,
    show_progress,
)
from audition.cli.source import SubmissionSource, spec_and_hub_token
from audition.cli.variants import check_all, parse_entry
from audition.errors import InputError
from audition.schemas.formatter import AUTO
from audition.schemas.record import Preflight
from audition.schemas.spec import Spec
from audition.settings import load_settings


def check(
    source: options.Source,
    reward_repo: options.RewardRepo = None,
    base_repo: options.BaseRepo = None,
    formatter: options.Formatter = None,
    assignments: options.Set = None,
    send_hub_token: options.SendHubToken = False,
    as_json: options.Json = False,
) -> None:
    """Run preflight alone, and show the prompt that the model would be given."""
    given = SubmissionSource(
        source, assignments, reward_repo=reward_repo, base_repo=base_repo, formatter=formatter
    )
    backend = options.submissions(send_hub_token)
    if not given.is_list:
        spec, secrets = parse_entry(backend, given)
        found = backend.check(spec, secrets)
        if as_json:
            show_json(found.model_dump(mode="json"))
        else:
            _show_preflight(spec, found)
    elif as_json:
        show_json([each.found.model_dump(mode="json") for each in check_all(backend, given)])
    else:
        for label, spec, found, _ in check_all(backend, given):
            out.rule(printable(label))
            _show_preflight(spec, found)


def _show_preflight(spec: Spec, found: Preflight) -> None:
    fields = [
        ("Members", members_text(spec.blend)) if spec.blend else ("Model", spec.language_model)
    ]
    if spec.endpoint and found.endpoint:
        unsent = ", ".join(found.endpoint.unsent_settings)
        fields += [("Endpoint", spec.endpoint.url), ("Not sent", unsent)]
    if model := found.model:
        fields += [
            ("Revision", model.revision),
            ("Base", str(model.base or "")),
            ("Architecture", model.architecture),
            ("Parameters", f"{model.distinct_parameters:,}"),
            ("Licence", ", ".join(model.licences)),
            ("Size", f"{model.bytes / 1e6:,.0f} MB"),
        ]
    show_fields([*fields, ("Reward model", spec.reward_repo)])
    if found.competition:
        out.print()
        show_competition(found.competition)
    if found.stopping_words is not None:
        words = json.dumps(found.stopping_words, ensure_ascii=False)
        out.print(printable(f"\nWith formatter auto, replies stop at {words}."), soft_wrap=True)
    if found.prompt:
        out.print(f"\nA short chat, in {found.prompt_tokens} tokens:", style="bold")
        out.print(printable(found.prompt), soft_wrap=True)
    for warning in found.warnings:
        say(f"Warning: {warning}", "yellow")


def quantize(
    source: options.Source,
    target: Annotated[Path, typer.Argument(metavar="OUT", help="A new or empty folder.")],
    scheme: options.Scheme = None,
    base_repo: options.BaseRepo = None,
    device: Annotated[
        Literal["auto", "cpu", "cuda"], typer.Option(help="auto takes a GPU if there is one.")
    ] = "auto",
) -> None:
    """Quantize a model or an adapter into a folder that transformers and vLLM can load."""
    settings = load_settings()
    spec, hub_token = spec_and_hub_token(source, settings, scheme=scheme, base_repo=base_repo)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists and is not an empty folder. Choose another.")

    from audition.checkpoints.adapters.source import AdapterSource, open_model
    from audition.checkpoints.folders import quantize_into
    from audition.checkpoints.hub import callers_hub

    show_progress()
    model = open_model(callers_hub(settings, hub_token), spec)
    manifest = quantize_into(model, target.resolve(), device, spec.scheme)
    how = "merged, " if isinstance(model, AdapterSource) else ""
    how += "unquantized" if manifest.scheme == "none" else manifest.scheme
    if manifest.scheme == "none" != spec.scheme:
        how += ": its family is served as it is"
    out.print(
        f"{target}: {manifest.source_bytes / 1e6:,.0f} MB to {manifest.bytes / 1e6:,.0f} MB, {how}",
        soft_wrap=True,
    )


def serve(
    artifact: Annotated[
        str, typer.Argument(metavar="ARTIFACT", help="What `quantize` wrote, or any SOURCE.")
    ],
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1.")] = 8080,
    reward_repo: options.RewardRepo = None,
    formatter: options.Formatter = None,
    assignments: options.Set = None,
) -> None:
    """Run the predictor alone, named `model`. With no reward model, the first sample wins."""
    settings = load_settings()
    spec, hub_token = spec_and_hub_token(
        artifact, settings, assignments, reward_repo=reward_repo, formatter=formatter
    )

    from audition.checkpoints.adapters.source import open_model
    from audition.checkpoints.chat_template import auto_formatter, read_chat_template
    from audition.checkpoints.folders import is_artifact, quantize_into, tensorize_into
    from audition.checkpoints.hub import callers_hub
    from audition.serving import app
    from audition.serving.config import PredictorConfig

    show_progress()
    hub = callers_hub(settings, hub_token)
    if spec.formatter == AUTO:
        spec = auto_formatter(spec, read_chat_template(open_model(hub, spec)))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the folder below is removed
    with tempfile.TemporaryDirectory(prefix="audition-") as temporary:
        model, reward = spec.model_repo, spec.reward_source
        if not is_artifact(model):
            source, model = open_model(hub, spec), f"{temporary}/model"
            quantize_into(source, Path(model), scheme=spec.scheme)
        if reward and not is_artifact(reward):
            tensorize_into(hub.open(reward), Path(reward := f"{temporary}/reward"))
        config = PredictorConfig.for_spec("model", spec, model, reward, settings.serving)
        app.serve(config, "127.0.0.1", port, lambda at: say(f"POST {at}/v1/models/model:predict"))
