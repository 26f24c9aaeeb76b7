"""`make demo`: admit two variants of a real model, with the commands that a user would type."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from audition.cli.output import Exit, complain, out, show_record
from audition.errors import describe
from audition.gateway.console.signing_in import admin_link
from audition.personas.library import available_personas
from audition.registry import open_registry
from audition.schemas.record import Record
from audition.schemas.status import Status
from audition.settings import load_settings

AUDITION = os.path.relpath(Path(sys.executable).with_name("audition"))
MESSAGES = ("Hello! Who are you?", "What do you like best about your work?", "Do you have a pet?")
VISITOR = "demo-admin"  # not the operator, who owns the demo's models and so cannot vote on them


def heading(text: str) -> None:
    out.print(f"\n{text}", style="bold")


def audition(*arguments: str, stdin: str | None = None) -> None:
    done = subprocess.run([AUDITION, *arguments], input=stdin, text=True)
    if done.returncode:
        sys.exit(done.returncode)


def submit(*options: str) -> tuple[Record, int]:
    """Its record, and the command's exit status."""
    arguments = ["submit", "examples/demo.yaml", *options]
    heading(shlex.join(["audition", *arguments]))
    done = subprocess.run([AUDITION, *arguments, "--json"], stdout=subprocess.PIPE, text=True)
    if not done.stdout:
        sys.exit(done.returncode)
    record = Record.model_validate_json(done.stdout)
    heading("The verdict")
    show_record(record, as_json=False)
    return record, done.returncode


def console_link() -> str:
    url = json.loads(subprocess.check_output([AUDITION, "up", "--json"]))["gateway_url"]
    return f"{admin_link(open_registry(load_settings()), url, VISITOR)}&next=/console/arena"


def fetch(repo: str) -> None:
    from huggingface_hub import snapshot_download

    from audition.checkpoints.hub_access import with_own_login

    files = ["*.json", "*.model", "model.safetensors"]
    with_own_login(repo, lambda token: snapshot_download(repo, allow_patterns=files, token=token))


def main() -> int:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

    heading("Fetching the judges, unless they are in the Hugging Face cache")
    gates = load_settings().gates
    for repo in (gates.character_judge, gates.safety_classifier):
        if not Path(repo).exists():
            out.print(repo)
            fetch(repo)

    heading("audition up")
    audition("up")

    out.print(
        "\nThe demo uses a plain prompt format, which is quicker. Expect a warning about that."
    )
    record, status = submit()
    if status == Exit.GOOD:
        # It shares the first one's weights and service, so only the gates take time.
        _, status = submit("--name", "SmolLM2 360M, one sample", "--set", "best_of=1")

    if record.status is not Status.FAILED:
        persona = available_personas(load_settings(), print)[0]
        heading(f"A few replies, in the role of {persona.name}")
        audition("chat", record.submission_id, stdin="\n".join(MESSAGES))

    heading("Airflow and the console are still running")
    audition("up")
    heading("To vote in a battle, open this link and click Sign in. It works once, within the hour")
    out.print(console_link(), soft_wrap=True)
    out.print(f"\nTo chat:  {AUDITION} chat {record.submission_id}", soft_wrap=True)
    out.print(f"To stop:  {AUDITION} down", soft_wrap=True)
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(f"\nWhat had started is still running. To stop it: {AUDITION} down")
    except Exception as error:
        complain(describe(error))
        sys.exit(Exit.FAILED)
