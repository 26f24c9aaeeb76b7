"""The `audition` command, run as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil

AUDITION = str(Path(sys.executable).with_name("audition"))


class Shell:
    def __init__(self, home, **env):
        self.home = home
        self.env = os.environ | {"AUDITION_HOME": str(home), "COLUMNS": "200"} | env

    def configure(self, **settings):
        def lines(values):
            return [f"{k} = {json.dumps(v)}" for k, v in values.items() if not isinstance(v, dict)]

        text = lines(settings)
        for name, group in settings.items():
            text += [f"[{name}]", *lines(group)] if isinstance(group, dict) else []
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "draft.toml").write_text("\n".join(text))
        (self.home / "draft.toml").replace(self.home / "audition.toml")

    def run(self, *arguments, expect=0, stdin=""):
        command = [AUDITION, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.env, input=stdin, capture_output=True, text=True, timeout=900
        )
        assert done.returncode in (expect if isinstance(expect, tuple) else [expect]), (
            done.stdout + done.stderr
        )
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments, expect=0):
        return json.loads(self.run(*arguments, "--json", expect=expect).stdout)

    def processes(self):
        """Every process that works in this home."""
        everyone = psutil.process_iter(["cwd", "cmdline"])
        # One that ended between the two readings lacks either.
        running = (p for p in everyone if None not in p.info.values())
        return [p for p in running if p.info["cwd"].startswith(f"{self.home}/")]
