"""Whether an Airflow has this version's DAG files, plugins and library, asked over REST.

Each check returns what it found, or raises what is wrong.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from audition.errors import PlatformError
from audition.lifecycle.airflow_api import AirflowApi
from audition.schemas.flow import DAG_IDS
from audition.stack.project import project_folder
from audition.system.version import VERSION, VERSION_TAG_PREFIX


def check_dag_files(api: AirflowApi) -> str:
    packaged = {
        file.name: file.read_text(encoding="utf-8").strip()
        for file in project_folder().glob("dags/*.py")
    }
    dags = {dag_id: dag for dag_id in DAG_IDS if (dag := api.get("dags", dag_id))}
    files = {(dag["bundle_name"], dag["relative_fileloc"]): id_ for id_, dag in dags.items()}
    problems, explained = [], set()
    for error in _import_errors(api):
        name, trace = error["filename"], error["stack_trace"].strip()
        dag_id = files.get((error["bundle_name"], name))
        # A file that has never parsed has no DAG to tell whose it is.
        if dag_id or (PurePosixPath(name).name in packaged and "audition" in trace):
            cause = trace.rpartition("\n")[2]
            problems.append(f"{name} does not import ({cause:.200})")
            explained.add(dag_id or f"audition_{PurePosixPath(name).stem}")
    for dag_id in (dag_id for dag_id in DAG_IDS if dag_id not in explained):
        if dag_id not in dags or dags[dag_id]["is_stale"]:
            problems.append(f"no file defines {dag_id}")
        elif _source(api, dag_id) not in packaged.values():
            problems.append(f"{dags[dag_id]['relative_fileloc']} differs from that of {VERSION}")
    if problems:
        raise PlatformError("; ".join(problems))
    return f"those of {VERSION}"


def check_plugins(api: AirflowApi) -> str:
    """Airflow does not give a plugin's source, so one that imports is taken to be right."""
    errors = (api.get("plugins", "importErrors") or {}).get("import_errors", [])
    problems = [
        f"{error['source']} does not import ({error['error']:.200})"
        for error in errors
        if PurePosixPath(error["source"]).match("audition_*.py")
    ]
    if problems:
        raise PlatformError("; ".join(problems))
    return "none of Audition's fails to import"


def check_library(api: AirflowApi) -> str:
    dags = (api.get("dags", dag_id) for dag_id in DAG_IDS)
    versions = {_parsed_by(dag) for dag in dags if dag and not dag["is_stale"]}
    if not versions:
        raise PlatformError("is unknown until Airflow has parsed one of Audition's DAGs")
    if others := sorted(versions - {VERSION}):
        raise PlatformError(
            f"Airflow parsed the DAGs with {' and '.join(others)}, and this command is {VERSION}"
        )
    return f"Airflow parsed the DAGs with {VERSION}"


def _parsed_by(dag: dict[str, Any]) -> str:
    for tag in dag["tags"]:
        if found := re.fullmatch(rf"{VERSION_TAG_PREFIX}(\d.*)", tag["name"]):
            return found[1]
    return "0.1.0"  # the only version that set no tag


def _source(api: AirflowApi, dag_id: str) -> str:
    return str((api.get("dagSources", dag_id) or {}).get("content") or "").strip()


def _import_errors(api: AirflowApi) -> Iterator[dict[str, Any]]:
    offset = 0
    while page := (api.get("importErrors", offset=offset) or {}).get("import_errors"):
        yield from page
        offset += len(page)
