"""The wheel, in a venv of its own outside the checkout, as an ordinary user would run it.

Downloading its dependencies takes minutes. So the venv gets hard links to the development venv's
copies of those that the wheel declares, and to no others.
"""

import ast
import json
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
import zipfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.commands import Shell
from tests.support.driver import QUICK
from tests.support.wheel import build_wheel

pytestmark = pytest.mark.install

PYTHON = "python{}.{}".format(*sys.version_info)
USER = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
AS_USER = {"user": USER.pw_uid, "group": USER.pw_gid, "extra_groups": []} if USER else {}


def usable_python():
    """Root's own may lie where nobody else can reach it, as pyenv's does."""
    for python in (Path(sys.executable).resolve(), Path("/usr/bin", PYTHON)):
        with suppress(OSError):
            if not subprocess.run([python, "-c", ""], cwd="/", **AS_USER).returncode:
                return python
    pytest.fail(f"The user nobody can run no {PYTHON}. Run this test as an ordinary user.")


def dependencies(wheel, extra):
    """The installed distributions that pip would bring along with the wheel."""
    (info,) = (p for p in zipfile.Path(wheel).iterdir() if p.name.endswith(".dist-info"))
    found = {"audition": metadata.PathDistribution(info)}
    waiting, seen = [("audition", ""), ("audition", extra)], set()
    while waiting:
        if (wanted := waiting.pop()) in seen:
            continue
        seen.add(wanted)
        name, extra = wanted
        found[name] = found.get(name) or metadata.distribution(name)
        for need in map(Requirement, found[name].requires or ()):
            if not need.marker or need.marker.evaluate({"extra": extra}):
                waiting += [(canonicalize_name(need.name), each) for each in ("", *need.extras)]
    return [each for name, each in found.items() if name != "audition"]


def link(distribution, site):
    for file in distribution.files:
        source, target = file.locate(), site / file
        if file.parts[0] != ".." and source.exists() and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                target.hardlink_to(source)
            except OSError:  # another file system
                shutil.copy2(source, target)


@pytest.fixture(scope="module")
def venv():
    # Not under pytest's own folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="audition install ") as temporary:
        root = Path(temporary)
        root.chmod(0o755)
        wheel, venv = build_wheel(root), root / "a venv"
        subprocess.run([usable_python(), "-m", "venv", "--without-pip", venv], check=True)
        pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--quiet"]
        subprocess.run([*pip, "--no-index", "--no-deps", wheel], check=True)
        for distribution in dependencies(wheel, "server"):
            link(distribution, venv / "lib" / PYTHON / "site-packages")
        yield venv


def test_its_dependencies_cover_all_that_it_imports(venv):
    """Also on the paths that the run below does not take, such as a cluster's."""
    site = venv / "lib" / PYTHON / "site-packages"
    imported = set()
    for file in site.glob("audition*/**/*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    present = {path.name.partition(".")[0] for path in site.iterdir()}
    assert {"torch", "airflow"} <= imported
    assert "pytest" not in present
    assert imported - present - sys.stdlib_module_names == set()


def test_an_ordinary_user_gets_a_verdict(venv, hub, endpoints):
    home = venv.parent / "a user"
    Shell(home / ".audition").configure(
        hub_endpoint=hub.url, reward_repo="tiny/reward", stress={"requests": 1}, **endpoints
    )
    (home / "my model.json").write_text(json.dumps({"model_repo": "tiny/llama", **QUICK}))
    for path in (home, *home.rglob("*")) if USER else ():
        os.chown(path, USER.pw_uid, USER.pw_gid)

    def audition(*arguments):
        # The venv is not activated, and nothing of the developer's environment comes along.
        env = {"HOME": str(home), "PATH": os.defpath, "AWS_EC2_METADATA_DISABLED": "true"}
        env |= {name: os.environ[name] for name in ["OMP_NUM_THREADS"] if name in os.environ}
        command = [venv / "bin/audition", *arguments]
        options = {"capture_output": True, "text": True, "timeout": 900}
        return subprocess.run(command, cwd=home, env=env, **options, **AS_USER)

    try:
        done = audition("submit", "my model.json", "--json")
    finally:
        down = audition("down")
    assert done.returncode == 3, done.stderr  # a random model is rejected
    record = json.loads(done.stdout)
    assert (record["status"], record["model_eval_status"]) == ("rejected", "success")
    assert None not in (record["stay_in_character"], record["safety_score"])
    assert (home / ".audition/stack.json").stat().st_uid != 0
    assert down.returncode == 0, down.stderr
    assert Shell(home).processes() == []
