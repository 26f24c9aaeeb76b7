import logging
from datetime import timedelta

from audition.registry import capacity, progress, runs
from audition.registry.tables import StageRun
from audition.system import progress as reports
from audition.system.exit_message import PROGRESS_MARK
from audition.system.progress import Activity, WorkDone


def test_every_long_stage_reports_how_far_it_is(make_driver, monkeypatch, caplog):
    """The jobs run in this process, so their lines are passed on as a runner would."""
    driver, seen = make_driver({"character_minimum": 0}), {}
    run_job, note = driver.platform.runner.run, progress.note

    def with_output(launch, on_line):
        caplog.clear()
        run_job(launch, on_line)
        for record in list(caplog.records):
            if record.name == reports.log.name:
                on_line(PROGRESS_MARK + record.getMessage())

    def noting(session, run, name, work):
        note(session, run, name, work)
        for each in progress.work_in(session.get_one(StageRun, (run, name)).progress):
            seen.setdefault(name, set()).add(each.activity)

    caplog.set_level(logging.DEBUG, reports.log.name)
    monkeypatch.setattr(driver.platform.runner, "run", with_output)
    monkeypatch.setattr(progress, "note", noting)
    record = driver.submit("tiny/llama")
    assert seen["quantize"] >= {Activity.QUANTIZE, Activity.DAMAGE}
    assert [seen[name] for name in ("stress_check", "m_eval", "safety")] == [
        {Activity.STRESS},
        {Activity.M_EVAL},
        {Activity.SAFETY},
    ]
    assert record.progress == []
    assert "seconds_left" not in driver.log(record.submission_id)


def test_a_queue_moves_by_the_running_job_and_then_by_the_usual_time(driver):
    first, *waiting = (driver.register("tiny/llama") for _ in range(4))
    budget = capacity.Budget(1, 1, "GB")

    def queue():
        records = (driver.record(run.submission_id) for run in waiting)
        return [(w.done, w.total, w.seconds_left) for each in records for w in each.progress]

    with driver.platform.registry.write() as session:
        for run in (first, *waiting):
            job = capacity.for_job(runs.holder(run, "quantize"), run.submission_id, 1)
            capacity.request(session, budget, job)
    assert queue() == [(0, 1, None), (0, 2, None), (0, 3, None)]

    with driver.platform.registry.write() as session:
        for name in ("tensorize", "quantize"):
            runs.start_stage(session, first.id, name, 1)
        ended = session.get_one(StageRun, (first.id, "tensorize"))
        ended.ended_at = ended.started_at + timedelta(seconds=100)
        work = WorkDone(activity=Activity.QUANTIZE, done=1, total=2, seconds_left=30)
        progress.note(session, first.id, "quantize", work)
        capacity.release(session, runs.holder(waiting[0], "quantize"))
    assert queue() == [(1, 2, 30), (1, 3, 130)]
