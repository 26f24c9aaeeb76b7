import os
import sys

from audition.system import processes
from tests.support.servers import eventually

_PARENT = """
import subprocess
child = subprocess.Popen(["sleep", "600"])
print("started", flush=True)
child.wait()
"""


def test_the_children_of_a_process_that_died_are_stopped_too(tmp_path):
    parent = processes.start_detached([sys.executable, "-c", _PARENT], os.environ, tmp_path / "log")
    eventually(lambda: processes.tail(tmp_path / "log"))
    parent.find().kill()
    eventually(lambda: not parent.find())
    assert len(parent.family()) == 1
    processes.stop([parent], grace=0.1)
    eventually(lambda: not parent.family())


def test_a_reused_id_is_not_ours(tmp_path):
    real = processes.start_detached(["sleep", "600"], os.environ, tmp_path / "log")
    earlier = real.model_copy(update={"started": real.started - 60, "folder": "/elsewhere"})
    processes.stop([earlier], grace=0.1)
    assert real.find()
    processes.stop([real])
    assert not real.find()
