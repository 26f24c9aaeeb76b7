"""`doctor`'s view of an Airflow's files, against a stand-in held to Airflow's OpenAPI document."""

from importlib import metadata
from urllib.parse import parse_qsl, urlsplit

import jsonschema
import pytest
import yaml

from audition.errors import PlatformError
from audition.lifecycle.airflow_api import AirflowApi
from audition.schemas.flow import DAG_IDS
from audition.stack.airflow_versions import check_dag_files, check_library, check_plugins
from audition.stack.project import project_folder
from audition.system.version import VERSION
from tests.support.servers import Handler, Server

PAGE = 2
OLD_IMPORT = "ModuleNotFoundError: No module named 'audition.submission'"


@pytest.fixture(scope="module")
def openapi():
    file = "airflow/api_fastapi/core_api/openapi/v2-rest-api-generated.yaml"
    text = metadata.distribution("apache-airflow-core").locate_file(file).read_text("utf-8")
    return yaml.load(text, yaml.CSafeLoader)


class Airflow:
    def __init__(self):
        self.dags, self.sources, self.errors, self.plugin_errors = {}, {}, [], []
        for dag_id in DAG_IDS:
            file = f"{dag_id.removeprefix('audition_')}.py"
            self.sources[dag_id] = (project_folder() / "dags" / file).read_text("utf-8")
            self.dags[dag_id] = {
                "is_stale": False,
                "bundle_name": "dags-folder",
                "relative_fileloc": file,
            }
            self.tag(dag_id, "audition", "audition-mine", f"audition-{VERSION}")

    def tag(self, dag_id, *names):
        ids = {"dag_id": dag_id, "dag_display_name": dag_id}
        self.dags[dag_id]["tags"] = [{"name": name, **ids} for name in names]

    def fail(self, file, cause, bundle="dags-folder"):
        self.errors.append(
            {
                "import_error_id": len(self.errors),
                "timestamp": "2026-01-01T00:00:00Z",
                "filename": file,
                "bundle_name": bundle,
                "stack_trace": f"Traceback (most recent call last):\n  File {file!r}\n{cause}\n",
            }
        )

    def get(self, path, offset):
        """The route's name in the OpenAPI document, and the answer."""
        match path.split("/"):
            case ["dags", dag_id]:
                return "dags/{dag_id}", self.dags.get(dag_id)
            case ["dagSources", dag_id]:
                return "dagSources/{dag_id}", {"content": self.sources[dag_id]}
            case ["importErrors"]:
                return path, {"import_errors": self.errors[offset : offset + PAGE]}
            case ["plugins", "importErrors"]:
                return path, {"import_errors": self.plugin_errors}


@pytest.fixture
def airflow(openapi):
    class Strict(Handler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.answer(201, {"access_token": "token"})

        def do_GET(self):
            url = urlsplit(self.path)
            query = dict(parse_qsl(url.query))
            route, body = state.get(url.path.removeprefix("/api/v2/"), int(query.get("offset", 0)))
            described = openapi["paths"][f"/api/v2/{route}"]["get"]
            assert query.keys() <= {each["name"] for each in described.get("parameters", [])}
            reference = described["responses"]["200"]["content"]["application/json"]["schema"]
            schema = openapi["components"]["schemas"][reference["$ref"].rpartition("/")[2]]
            some_fields = {"properties": schema["properties"], "additionalProperties": False}
            jsonschema.validate(body or {}, some_fields | {"components": openapi["components"]})
            self.answer(200 if body else 404, body or {"detail": "Not Found"})

    state = Airflow()
    with Server(Strict) as server:
        state.api = AirflowApi(server.url, "admin", "password")
        yield state


def problem(check, airflow):
    with pytest.raises(PlatformError) as raised:
        check(airflow.api)
    return str(raised.value)


def test_this_versions_files_pass_beside_the_broken_ones_of_others(airflow):
    airflow.dags["audition_teardown"]["relative_fileloc"] = "contest/renamed.py"
    airflow.fail("billing.py", "ImportError: cannot import name 'Nothing' from 'audition'")
    airflow.fail("submission.py", "SyntaxError: invalid syntax", bundle="another-team")
    airflow.plugin_errors.append({"source": "/opt/audition_home/plugins/theirs.py", "error": "no"})
    assert check_dag_files(airflow.api) == f"those of {VERSION}"
    assert check_plugins(airflow.api) == "none of Audition's fails to import"
    assert check_library(airflow.api) == f"Airflow parsed the DAGs with {VERSION}"


def test_each_file_of_another_version_is_named_with_its_cause(airflow):
    for number in range(2 * PAGE):
        airflow.fail(f"theirs_{number}.py", "SyntaxError: invalid syntax")
    airflow.dags["audition_submission"] |= {"is_stale": True, "relative_fileloc": "renamed.py"}
    airflow.fail("renamed.py", OLD_IMPORT)
    del airflow.dags["audition_deactivation"]  # it has never parsed
    airflow.fail("contest/deactivation.py", OLD_IMPORT)
    airflow.sources["audition_evaluation"] += "older = True\n"
    airflow.dags["audition_teardown"]["is_stale"] = True
    assert problem(check_dag_files, airflow).split("; ") == [
        f"renamed.py does not import ({OLD_IMPORT})",
        f"contest/deactivation.py does not import ({OLD_IMPORT})",
        f"evaluation.py differs from that of {VERSION}",
        "no file defines audition_teardown",
    ]


def test_a_plugin_that_does_not_import_is_named(airflow):
    airflow.plugin_errors.append({"source": "/plugins/audition_console.py", "error": "No module"})
    found = problem(check_plugins, airflow)
    assert found == "/plugins/audition_console.py does not import (No module)"


@pytest.mark.parametrize(
    ("tags", "version"), [(["audition"], "0.1.0"), (["audition-99.1"], "99.1")]
)
def test_another_library_is_told_by_the_tag_that_it_set(airflow, tags, version):
    airflow.tag("audition_evaluation", *tags)
    assert f"with {version}, and this command is {VERSION}" in problem(check_library, airflow)


def test_a_stale_dag_says_nothing_of_todays_library(airflow):
    for dag in airflow.dags.values():
        dag["is_stale"] = True
    assert "is unknown" in problem(check_library, airflow)
