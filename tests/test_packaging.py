import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.wheel import ROOT, build_wheel


def test_requirements_pin_everything_that_the_project_asks_for():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = {}
    for requirement in (Requirement(line) for line in lines if line and not line.startswith("#")):
        (pin,) = requirement.specifier
        assert pin.operator == "=="
        pins[canonicalize_name(requirement.name)] = pin.version
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text())
    groups = [
        pyproject["project"]["dependencies"],
        pyproject["dependency-groups"]["dev"],
        *pyproject["project"]["optional-dependencies"].values(),
    ]
    for wanted in (Requirement(line) for group in groups for line in group):
        if wanted.name != "audition":
            assert pins[canonicalize_name(wanted.name)] in wanted.specifier, wanted


def test_the_wheel_runs_without_the_checkout(tmp_path):
    site = tmp_path / "site"
    zipfile.ZipFile(build_wheel(tmp_path)).extractall(site)
    script = (
        "from audition.personas.packaged import packaged_personas; assert packaged_personas()\n"
        "from audition.registry import open_registry\n"
        "from audition.settings import load_settings; open_registry(load_settings())\n"
        "from audition.stack.project import project_folder; print(project_folder())"
    )
    env = {"PYTHONPATH": str(site), "AUDITION_HOME": str(tmp_path / "a home")}
    folder = Path(
        subprocess.check_output([sys.executable, "-c", script], env=env, text=True).strip()
    )
    assert folder.parent == site
    for files in ("dags/*.py", "plugins/*.*"):
        assert {p.name for p in folder.glob(files)} == {p.name for p in ROOT.glob(files)} != set()
