"""Installed as the test stack's `airflow_local_settings.py`, so that faults land where they should.

Each task reports to the test, and stands still until it is answered: before its work, at its job's
first line of progress, and after its work but before Airflow has heard of that.
"""

import logging
import os
import signal
from pathlib import Path

import requests

from audition.system.exit_message import PROGRESS_MARK


def task_policy(task):
    task._pre_execute_hook, task._post_execute_hook = _before, _after


def _before(context):
    if _submission_id(context):
        _report(context, "before")
        logging.getLogger("audition.jobs.runner").addHandler(_FirstProgress(context))


def _after(context, _result):
    if _submission_id(context):
        _report(context, "during")


def _submission_id(context):
    return (context["dag_run"].conf or {}).get("submission_id")


class _FirstProgress(logging.Handler):
    def __init__(self, context):
        super().__init__()
        self._context = context

    def emit(self, record):
        if self._context and record.getMessage().startswith(PROGRESS_MARK):
            context, self._context = self._context, None
            # The job runs on meanwhile, so there is no time to search all processes for it.
            job = int(Path("/proc/thread-self/children").read_text())
            os.kill(job, signal.SIGSTOP)  # the test resumes it: this process may be the victim
            _report(context, "during", job)


def _report(context, moment, job=None):
    task = context["ti"]
    report = {
        "submission_id": _submission_id(context),
        "dag_id": task.dag_id,
        "stage": task.task_id,
        "try_number": task.try_number,
        "moment": moment,
        "pid": os.getpid(),
        "job": job,
    }
    os.environ.update(requests.post(os.environ["CHAOS_TRIPWIRE_URL"], json=report).json())
