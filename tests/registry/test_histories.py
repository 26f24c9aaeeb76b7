"""What holds whatever is submitted, and in whatever order statuses are asked for."""

from contextlib import suppress
from itertools import pairwise

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from audition.errors import InputError
from audition.registry import submissions
from audition.registry.tables import Event
from audition.schemas.spec import Spec
from audition.schemas.status import MOVES, Status

# The examples share a registry, so each meets the rows that the earlier ones left.
seeded = settings(
    derandomize=True,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.differing_executors],
)
ALIKE = st.from_regex(r"[aA1m](-?[a_]){0,2}/(b{30})?[b_.-]?[b1]", fullmatch=True)


@seeded
@given(repos=st.lists(ALIKE, min_size=2, max_size=6))
def test_repos_that_look_alike_never_share_a_name(registry, repos):
    with registry.write() as session:
        for repo in repos:
            submissions.register(session, Spec(model_repo=repo), "someone")
        rows = submissions.everything(session)
        assert len({row.id for row in rows}) == len({row.dns_label for row in rows}) == len(rows)


@seeded
@given(steps=st.lists(st.sampled_from([*Status, "deactivate", "redeploy"]), max_size=20))
def test_any_requests_leave_a_legal_history(registry, register, steps):
    id_ = register(token="sealed")
    with registry.write() as session:
        submission = submissions.get(session, id_)
        for step in steps:
            if step == "redeploy":
                submissions.redeploy(session, submission, "sealed")
            elif step == "deactivate":
                submissions.deactivate(session, submission, "a test")
                assert submission.status not in (Status.PENDING, Status.DEPLOYED)
            else:
                with suppress(InputError):
                    submissions.move(session, submission, step, "a test")
            assert bool(submission.hub_token) == (submission.status is Status.PENDING)
        events = session.scalars(
            select(Event).filter_by(submission_id=id_).order_by(Event.id)
        ).all()
        assert (events[-1].status, events[-1].attempt) == (
            submission.status,
            1 + steps.count("redeploy"),
        )
        for before, after in pairwise(events):
            if after.attempt == before.attempt:
                assert after.status in MOVES[before.status]
            else:
                assert (after.status, after.attempt) == (Status.PENDING, before.attempt + 1)
