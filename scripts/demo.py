"""`make demo`: take one real model to its verdict, with the commands that a user would type."""

import json
import os
import subprocess
import sys
from pathlib import Path

from audition.cli.output import Exit, complain, out, show_record
from audition.errors import describe
from audition.gateway.console.signing_in import admin_link
from audition.personas.library import available_personas
from audition.registry import open_registry
from audition.schemas.record import Record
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


def console_link() -> str:
    url = json.loads(subprocess.check_output([AUDITION, "up", "--json"]))["gateway_url"]
    return admin_link(open_registry(load_settings()), url, VISITOR)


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

    heading("audition submit examples/demo.yaml")
    submit = [AUDITION, "submit", "examples/demo.yaml", "--json"]
    done = subprocess.run(submit, stdout=subprocess.PIPE, text=True)
    if not done.stdout:
        return done.returncode
    record = Record.model_validate(json.loads(done.stdout))
    heading("The verdict")
    show_record(record, as_json=False)

    if done.returncode in (Exit.GOOD, Exit.REJECTED):
        heading(f"A few replies, in the role of {available_personas(load_settings())[0].name}")
        audition("chat", record.submission_id, stdin="\n".join(MESSAGES))

    heading("Airflow and the console are still running")
    audition("up")
    heading(
        "To enter the console, open this link and click Sign in. It works once, within the hour"
    )
    out.print(console_link(), soft_wrap=True)
    out.print(f"\nTo chat:  {AUDITION} chat {record.submission_id}", soft_wrap=True)
    out.print(f"To stop:  {AUDITION} down", soft_wrap=True)
    return done.returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(f"\nWhat had started is still running. To stop it: {AUDITION} down")
    except Exception as error:
        complain(describe(error))
        sys.exit(Exit.FAILED)
