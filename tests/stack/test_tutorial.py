"""The tutorial's commands, as they stand in the page, on a real stack in a home of its own.

To keep it short, the Hub's stand-in serves a tiny random model under the real model's name, the
judges are stand-ins, and any M-Eval score passes. The block that installs Audition is left out.
"""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.commands import Shell
from tests.support.real_models import DEMO_MODEL

pytestmark = [pytest.mark.stack, pytest.mark.xdist_group("stack")]

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/tutorial.md").read_text()
FINE_TUNE = "local-my-lora_v1"


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def side_of_the_fine_tune(home):
    """The tutorial's reader knows it by its style, which a random model does not have."""
    with closing(sqlite3.connect(home / "registry.db")) as registry:
        (left,) = registry.execute(
            "SELECT submission_id FROM battles JOIN entries ON entries.id = left_entry"
            " ORDER BY expires_at DESC"
        ).fetchone()
    return "l" if left == FINE_TUNE else "r"


def follow(script, env, home):
    """Runs the script, votes in each battle, and gives all that was printed."""
    printed = []
    with subprocess.Popen(
        ["timeout", "900", "bash", "-e", "-c", script],
        cwd=ROOT,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as shell:
        for line in shell.stdout:
            printed.append(line)
            if line.startswith("Right: "):
                print(side_of_the_fine_tune(home), file=shell.stdin, flush=True)
    assert shell.returncode == 0, "".join(printed)
    return "".join(printed)


def test_the_tutorial_ends_in_the_verdict_that_it_shows(hub, zoo, endpoints, tmp_path):
    hub.publish(DEMO_MODEL, zoo / "llama")
    stack = Shell(
        tmp_path / "audition-tutorial",
        HOME=str(tmp_path),
        PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        HF_HOME=str(tmp_path / "huggingface"),
        HF_ENDPOINT=hub.url,
        AUDITION_REWARD_REPO="tiny/reward",
        AUDITION_GATES__CHARACTER_MINIMUM="0",
        **{f"AUDITION_{name.upper()}": json.dumps(group) for name, group in endpoints.items()},
    )
    env = {name: value for name, value in stack.env.items() if name != "AUDITION_HOME"}
    install, *steps = blocks("sh")
    assert install.startswith("make install\n")

    try:
        printed = follow("".join(steps), env, stack.home)
        assert stack.processes() == []
    finally:
        stack.run("down")

    (verdict,) = blocks("text")
    before, found, after = printed.partition(verdict)
    assert found, printed
    assert f"Undecided: {FINE_TUNE} wins 100% of 20 battles" in before
    assert "audition serve" in after
    assert after.count("/console/sign-in?link=") == 2
    assert FINE_TUNE in (tmp_path / "report.html").read_text()
