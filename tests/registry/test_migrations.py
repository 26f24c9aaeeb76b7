"""What the migrations make of the rows that were there before them."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import column, insert, select, table, text

from audition.registry import database, entries
from audition.registry.arena_tables import Entry
from audition.registry.tables import DagRun, Event, Submission, now
from audition.schemas.spec import Spec

# How each of ada's was stopped, in which attempt of its two, and whether that bars it.
STOPS = {
    "cli": ("a request to deactivate it", 2, True),
    "admin": ("a request by root", 2, True),
    "improper": ("a propriety of 0.40, below the minimum of 0.5", 2, True),
    "teardown": ("a request to tear it down", 2, True),
    "owner": ("a request by ada", 2, False),
    "aged": ("an age of 31.0 days, over the maximum of 30", 2, False),
    "redeployed": ("a request by root", 1, False),
}


def upgrade(session, revision):
    config = Config(attributes={"connection": session.connection()})
    scripts = Path(database.__file__).with_name("migrations")
    config.set_main_option("script_location", str(scripts))
    command.upgrade(config, revision)


def add_submission(session, id_, status, admitted=False):
    """Not through the ORM, which would fill in columns that later migrations add."""
    row = dict.fromkeys(("id", "service_name", "repo"), id_) | {
        "version": 1,
        "developer_uid": "ada",
        "created_at": now(),
        "spec": Spec(model_repo="a/b"),
        "status": status,
        "attempt": 2,
        "reason": "",
        "admitted": admitted,
    }
    columns = (column(name, Submission.__table__.c[name].type) for name in row)
    session.execute(insert(table("submissions", *columns)).values(row))


def test_models_that_were_admitted_before_there_was_an_arena_enter_it(empty_registry):
    with empty_registry.write() as session:
        upgrade(session, "0001")
        for name in ("waiting", "zeta", "alpha"):
            add_submission(session, name, "deployed", admitted=name != "waiting")
    empty_registry.migrate()
    with empty_registry.read() as session:
        pool = session.scalars(entries.join_pool(select(Entry))).all()
        assert [entry.submission_id for entry in pool] == ["zeta", "alpha"]
        assert pool[0].admitted_at.tzinfo
        assert entries.baseline(session) == "zeta"


def test_bars_are_derived_from_the_events_that_were_stored(empty_registry):
    with empty_registry.write() as session:
        upgrade(session, "0003")
        for id_, (reason, attempt, _) in STOPS.items():
            add_submission(session, id_, "torndown")
            event = {"submission_id": id_, "attempt": attempt, "reason": reason}
            session.execute(insert(Event).values(**event, status="inactive"))
    empty_registry.migrate()
    with empty_registry.read() as session:
        barred = dict(session.execute(select(Submission.id, Submission.barred)).all())
    assert barred == {id_: bars for id_, (_, _, bars) in STOPS.items()}


# A submission's status, its run's flow, attempt and whether it had a stage, and what that becomes.
RUNS = {
    "unstarted": ("pending", "submission", 2, False, ("waiting", None)),
    "building": ("pending", "submission", 2, True, ("dispatched", None)),
    "redeployed": ("pending", "submission", 1, True, ("dispatched", "superseded")),
    "unjudged": ("deployed", "submission", 2, True, ("dispatched", None)),
    "admitted": ("deployed", "submission", 2, True, ("dispatched", "admitted")),
    "abandoned": ("failed", "submission", 2, False, ("dropped", "failed")),
    "judged": ("rejected", "evaluation", 2, True, ("dispatched", "rejected")),
    "expiring": ("inactive", "teardown", 2, True, ("waiting", None)),
    "expired": ("torndown", "teardown", 2, True, ("dropped", "torndown")),
}


def test_only_runs_that_are_still_wanted_are_handed_to_airflow(empty_registry):
    with empty_registry.write() as session:
        upgrade(session, "0005")
        for number, (id_, (status, flow, attempt, staged, _)) in enumerate(RUNS.items()):
            add_submission(session, id_, status, admitted=id_ == "admitted")
            run_id = f"{id_}__{'expiry' if flow == 'teardown' else 'attempt'}_{attempt}"
            session.execute(
                text(
                    "INSERT INTO runs (id, flow, run_id, submission_id, attempt, alive_at, "
                    "restarts) VALUES (:number, :flow, :run_id, :id, :attempt, '2020-01-01', 0)"
                ),
                {"number": number, "flow": flow, "run_id": run_id, "id": id_, "attempt": attempt},
            )
            if staged:
                stage = f"VALUES ({number}, 'a stage', '2020-01-01', 1)"
                session.execute(
                    text(f"INSERT INTO stages (run, name, started_at, attempts) {stage}")
                )
    empty_registry.migrate()
    with empty_registry.read() as session:
        rows = session.execute(select(DagRun.submission_id, DagRun.dispatch, DagRun.outcome))
        found = {id_: (dispatch, outcome) for id_, dispatch, outcome in rows}
    assert found == {id_: case[-1] for id_, case in RUNS.items()}
