"""Commands for an operator of a cluster."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict

import typer
import yaml
from rich.text import Text

from audition.cli import options
from audition.cli.output import Exit, out, printable, say, show_json
from audition.cli.source import spec_and_hub_token
from audition.schemas import names
from audition.schemas.resolving import resolved_spec
from audition.settings import load_settings


def setup() -> None:
    """Migrate the registry, create Airflow's pools and unpause the DAGs. Safe to repeat."""
    settings = options.server_settings("setup")

    from audition.stack.setup import set_up

    set_up(settings, say)


def doctor(as_json: options.Json = False) -> None:
    """Check this machine's GPUs, or a cluster and all that it needs, and say what to mend."""
    settings = options.server_settings("doctor")

    from audition.stack.doctor import examine
    from audition.stack.doctor.personas import examine_personas
    from audition.stack.hardware_checks import examine_hardware

    with redirect_stdout(sys.stderr):  # Airflow logs to standard output once it is imported
        findings = list((examine if settings.mode == "cluster" else examine_hardware)(settings))
    findings += examine_personas(settings)
    if as_json:
        show_json([asdict(finding) for finding in findings])
    for finding in () if as_json else findings:
        mark = ("ok    ", "green") if finding.ok else ("FAILED", "red")
        text = f"  {finding.check}: {printable(finding.detail)}"
        fix = f"\n        To fix: {finding.fix}" if finding.fix else ""
        out.print(Text.assemble(mark, text, fix), soft_wrap=True)
    if not all(finding.ok for finding in findings):
        raise typer.Exit(Exit.FAILED)


def render(
    source: options.Source,
    reward_repo: options.RewardRepo = None,
    formatter: options.Formatter = None,
    assignments: options.Set = None,
) -> None:
    """Print a submission's InferenceService on the cluster, or its Deployment and Service."""
    settings = load_settings().model_copy(update={"mode": "cluster"})
    spec, hub_token = spec_and_hub_token(
        source, settings, assignments, folders=False, reward_repo=reward_repo, formatter=formatter
    )

    from audition.artifacts.manifest import artifact_key
    from audition.checkpoints.hub import callers_hub
    from audition.checkpoints.preflight import preflight
    from audition.deploy.cluster import render_service
    from audition.deploy.service_pod import require_supported
    from audition.lifecycle.default_reward import with_default_reward
    from audition.services.specs import service_spec
    from audition.serving.memory import reward_memory_gb

    spec = with_default_reward(spec, settings)
    hub = callers_hub(settings, hub_token)
    found = preflight(spec, hub, limits=settings.limits, arena=settings.arena)
    assert found.model  # `spec_and_hub_token` takes only a repo
    spec = resolved_spec(spec, found)
    require_supported(settings.cluster, spec.generation_params, found.model)
    service = service_spec(
        settings,
        names.service_name("install", artifact_key(found.model, spec.scheme)),
        f"s3://{settings.cluster.model_bucket}/INSTALLATION/ARTIFACT/",
        found.model,
        [spec.generation_params],
        reward_memory_gb(found.reward) if found.reward else 0,
    )
    definition = render_service(settings, service, "INSTALLATION")
    print(yaml.safe_dump(definition, sort_keys=False), end="")
