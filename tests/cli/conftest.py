import json
import logging
import sys

import pytest
from typer.testing import CliRunner

from audition.cli.app import app
from audition.cli.output import out


@pytest.fixture
def run(monkeypatch):
    """Commands in this process, which spares each the start of another."""
    monkeypatch.setattr(out, "_width", 200)
    logger = logging.getLogger("audition")

    def run(*arguments, stdin="", expect=0, env=None):
        words = list(map(str, arguments))
        # A command's handler would outlive its stream, as it cannot in a process of its own.
        with monkeypatch.context() as patch:
            patch.setattr(logger, "handlers", [*logger.handlers])
            done = CliRunner().invoke(app, words, stdin, env, catch_exceptions=False)
        assert done.exit_code == expect, done.output
        return done

    run.json = lambda *arguments, **options: json.loads(run(*arguments, "--json", **options).stdout)
    return run


@pytest.fixture
def terminal(monkeypatch):
    """From here on, a command's input seems to come from a terminal."""
    with CliRunner().isolation():
        stream = type(sys.stdin)
    return lambda: monkeypatch.setattr(stream, "isatty", lambda _: True, raising=False)
