"""`audition compare`, on the server and as a gateway's client."""

import pytest
from sqlalchemy import update

from audition.arena.usage import note_request
from audition.errors import InputError
from audition.gates.stress import summarize
from audition.registry import measurements, open_registry, submissions
from audition.registry.live_tables import LiveWindow
from audition.registry.tables import now
from audition.schemas.status import EvalStatus, Status
from audition.settings import Settings
from tests.support.arena import ArenaBuilder, prediction, score_of
from tests.support.gateway import Gateway
from tests.support.live import LiveUsers

MARKS = [0, 5, 3, 4, 1, 6, 2, 5, 3, 3, 0, 6]


@pytest.fixture
def arena():
    return ArenaBuilder(open_registry(Settings()))


@pytest.fixture
def ids(arena):
    """A torn-down one, a better one, a twin of the first, and one that was never judged."""
    base, twin, unjudged = (arena.admit("m", owner="ada") for _ in range(3))
    cool = arena.admit("m", owner="ada", formatter="chatml", generation_params={"temperature": 0.5})
    arena.judge(base, stay_in_character=score_of(MARKS), safety=score_of([0.5, 0.7]))
    arena.judge(twin, stay_in_character=score_of(MARKS[:8]))
    arena.judge(cool, stay_in_character=score_of([m + 3 for m in MARKS]), safety=score_of([0.9, 1]))
    arena.deactivate(base)
    with arena.registry.write() as session:
        submissions.get(session, base).stress = summarize([1, 2, 3], 0)
        submissions.move(session, submissions.get(session, base), Status.TORNDOWN, "a test")
    return base, cool, twin, unjudged


def test_lists_show_what_differs_and_why_a_close_score_fails(run, arena, ids):
    _, cool, twin, _ = ids
    arena.judge(twin, stay_in_character=score_of([6.4967]))
    rows = {line.split()[0]: line for line in run("status").stdout.splitlines()}
    assert rows[cool].endswith("formatter chatml, temperature 0.5")
    for shown in (rows[twin], run("status", twin).stdout, run("compare", twin, cool).stdout):
        assert "6.497" in shown


def test_two_variants(run, ids):
    base, cool, *_ = ids
    found = run.json("compare", base, cool)
    assert "transcripts" not in found["variants"][0]["safety"]
    assert found["settings"] == {"formatter": ["pygmalion", "chatml"], "temperature": [1, 0.5]}
    assert found["notes"] == [f"By intervals that do not overlap, {base} is less safe than {cool}."]
    shown = " ".join(run("compare", base, cool).stdout.split())
    assert "torndown 3.17 (0.00 to 6.00) 0.60 (0.50 to 0.70)" in shown
    assert f"Latency {base} median 2.00 s, p90 2.80 s" in shown
    assert f"better than {base}. +3.00 (+3.00 to +3.00) over 12 shared probes of 6" in shown


def test_latency_is_that_of_real_traffic_where_there_is_some(run, arena, ids):
    base, cool, *_ = ids
    assert "from 3 requests of the stress check" in run("compare", base, cool).stdout
    assert "That takes real traffic" in run.json("compare", base, cool)["latency"][0]
    with arena.registry.write() as session:
        for _ in range(40):
            note_request(session, base, 0.5, prediction("a"), cost=0.002, at=(battle := now()))
            note_request(session, cool, 1.5, prediction("a"), at=battle)
        note_request(session, base, 60, None)
    found = run.json("compare", base, cool)
    expected = {"replies": 40, "errors": 1, "p50": 0.5, "p90": 0.5, "cost_per_1000": 2}
    assert found["variants"][0]["traffic"] == pytest.approx(expected)
    assert found["variants"][1]["traffic"]["cost_per_1000"] is None
    shown = " ".join(run("compare", base, cool).stdout.split())
    assert "median 0.50 s, p90 0.50 s, from 40 replies to users" in shown
    assert f"{base} replies sooner than {cool}: a median of 0.50 s against 1.50 s" in shown


def test_live_users_show_a_difference_in_latency(run, arena, monkeypatch):
    quick, slow = arena.admit("quick"), arena.admit("slow")
    LiveUsers(arena.registry, monkeypatch, newcomer_share=0.5).models(24)
    with arena.registry.write() as session:
        session.execute(update(LiveWindow).values(replies=2, seconds=1))
        session.execute(update(LiveWindow).filter_by(submission_id=slow).values(seconds=3))
    (said,) = run.json("compare", slow, quick)["latency"]
    assert f"{quick} replies sooner than {slow} to live users: they wait a median of 0.50" in said


def test_several_variants(run, ids):
    found = run.json("compare", *ids)
    assert [each["finding"] for each in found["differences"]] == [
        *("better", "undecided", "incomparable"),
        *("worse", "incomparable", "incomparable"),
    ]
    many, few, _ = found["notes"]
    assert many.startswith("3 pairs are compared")
    assert "shares 8 probes" in few
    assert "gates.min_probes" in few


def test_a_formatter_of_ones_own_is_shown_by_the_template(run, arena):
    odd = arena.admit("m", formatter={"response_template": "{bot_name}: "})
    shown = run("compare", arena.admit("m"), odd).stdout
    assert 'formatter.response_template "{bot_name}:" "{bot_name}: "' in " ".join(shown.split())
    assert "bot_template" not in shown


def test_the_scores_that_stand_are_the_same_everywhere(run, arena, ids):
    base, cool, *_ = ids
    for admitted, status, found, standing in (
        (True, EvalStatus.PENDING, {"stay_in_character": score_of([7])}, (7, 0.95)),
        (True, None, {}, (7, 0.95)),  # called off
        (True, EvalStatus.ERROR, {"stay_in_character": score_of([8])}, (8, 0.95)),
        (False, EvalStatus.ERROR, {"stay_in_character": score_of([9])}, (9, None)),
    ):
        if not admitted:
            arena.deactivate(cool)
        arena.judge(cool, status, **found)
        record, variant = arena.record(cool), run.json("compare", base, cool)["variants"][1]
        assert (record.stay_in_character, record.safety_score) == standing
        assert tuple(
            variant[t] and variant[t]["value"]
            for t in (measurements.CHARACTER, measurements.SAFETY)
        ) == (standing)
    arena.redeploy(cool)
    assert run.json("compare", base, cool)["variants"][1]["stay_in_character"] is None


def test_a_client_is_shown_the_same_of_its_own_and_nothing_of_anothers(run, arena, ids, tmp_path):
    theirs = arena.admit("theirs", owner="bob")
    with Gateway(Settings()) as gateway:
        ada = {"AUDITION_URL": gateway.url, "AUDITION_KEY": gateway.key("ada")}
        ada["AUDITION_HOME"] = str(tmp_path / "laptop")
        for flags in ((), ("--json",)):
            assert (
                run("compare", *ids, *flags, env=ada).stdout == run("compare", *ids, *flags).stdout
            )
        with pytest.raises(InputError, match="another developer's"):
            run("compare", ids[0], theirs, env=ada)
        for env in (ada, None):
            for wrong, message in (
                ([ids[0]] * 2, "Choose 2 to 10 different submissions, not 1"),
                (range(11), "not 11"),
                ([ids[0], "nobody_v1"], "no submission 'nobody_v1'"),
            ):
                with pytest.raises(InputError, match=message):
                    run("compare", *wrong, env=env)
