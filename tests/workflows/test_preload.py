import os
import subprocess
import sys

import pytest

# As the scheduler does it: choose the start method, tell the listeners, and start a worker.
SCHEDULER = """
import multiprocessing, sys

def worker():
    print("imported:", *(name in sys.modules for name in ("audition.sweep", "this")))

if __name__ == "__main__":
    from airflow.utils.process_utils import set_component_mp_start_method
    from audition.workflows.preload import on_starting

    set_component_mp_start_method("scheduler")
    on_starting(None)
    process = multiprocessing.Process(target=worker)
    process.start()
    process.join()
"""


@pytest.mark.parametrize(
    ("method", "imported"), [("fork", "True False"), ("forkserver", "True True")]
)
def test_a_worker_starts_with_the_stages_imported(tmp_path, method, imported):
    (tmp_path / "scheduler.py").write_text(SCHEDULER)
    options = {
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__MP_START_METHOD": method,
        "AIRFLOW__CORE__MP_FORKSERVER_PRELOAD": "json, this",  # the operator's own are kept
    }
    command = [sys.executable, tmp_path / "scheduler.py", "scheduler"]
    output = subprocess.check_output(command, env=os.environ | options, text=True)
    assert f"imported: {imported}" in output
