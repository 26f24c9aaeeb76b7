import logging

from audition.jobs.messages import Output
from audition.system import progress
from audition.system.exit_message import PROGRESS_MARK
from audition.system.progress import Activity, Tracker, reported_work


def test_the_time_left_is_by_the_pace_since_the_work_began():
    now, said = [0.0], []
    tracker = Tracker(Activity.DOWNLOAD, 100, said.append, lambda: now[0])
    # It loads for a minute, resumes at 20, reports too soon, starts over, and overshoots.
    for now[0], done in ((60, 20), (61, 25), (70, 40), (80, 10), (80.5, 104), (90, 110)):
        tracker.reach(done)
    assert [(each.done, each.seconds_left) for each in said] == [
        (20, None),
        (40, 30),
        (40, 60),
        (100, 0),
    ]


def test_a_jobs_reports_pass_after_its_log_lines_have_run_out(caplog):
    caplog.set_level(logging.DEBUG, progress.log.name)
    Tracker(Activity.QUANTIZE, 8).reach(2)
    passed, output = [], Output(progress_lines_left=0)
    for line in (*caplog.messages, "a plain line", 'progress {"activity": "<b>", "total": 0}'):
        output.note(passed.append, PROGRESS_MARK + line)
    (work,) = map(reported_work, passed)
    assert (work.activity, work.done, work.total) == (Activity.QUANTIZE, 2, 8)
