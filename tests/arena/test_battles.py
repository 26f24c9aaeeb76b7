"""Battles and chats, against services that speak the predictor's protocol over HTTP."""

import csv
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import exc, text

from audition.arena import battles, shared_chats, thumbs
from audition.arena.battles import choose_pair, open_battle, vote
from audition.arena.exports import votes_csv
from audition.arena.replies import chat_with
from audition.arena.usage import usage_since
from audition.errors import ErrorCode, InputError, PlatformError
from audition.gates.latency import newest_requests
from audition.registry import submissions
from audition.registry.tables import now
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.standing import Winner
from audition.settings.arena import Arena
from audition.settings.pipeline import Deadlines
from tests.support.arena import prediction
from tests.support.competing import CompetingArena
from tests.support.predictors import ServiceHandler
from tests.support.servers import Server

CHAT = ChatRequest(chat_history=(Turn(sender="User", message="<b>Hi</b>\x00"),), seed=7)
DEADLINES = Deadlines(silence_seconds=3)


@pytest.fixture
def service():
    """The path says how it behaves. By default it says its own name."""

    class Predictor(ServiceHandler):
        def do_POST(self):
            server.asked.append(asked := self.read_request())
            name = self.path.removeprefix("/").removesuffix(":reply")
            if name.startswith("together"):
                both.wait(60)
            if name == "hung":
                ended.wait()
            if name == "slow":
                late = f"The model did not answer in {asked.work_seconds:g} s."
                self.fail(500, PlatformError(late, code=ErrorCode.REPLY_TIMED_OUT))
            elif name.isdigit():
                kind = InputError if name < "500" else PlatformError
                self.fail(int(name), kind("a-x_v1 cannot"))
            else:
                self.reply(prediction(f"{name}\x00"))

    both, ended = threading.Barrier(2), threading.Event()
    with Server(Predictor) as server:
        server.asked = []
        yield server
        ended.set()


@pytest.fixture
def pair(arena, service):
    def admit(*paths):
        return [
            arena.admit(n, f"{service.url}/{path}") for n, path in zip("xy", paths, strict=True)
        ]

    return admit


def cast(arena, battle_id, voter="ann", winner=Winner.LEFT):
    with arena.registry.write() as session:
        return vote(session, battle_id, voter, winner)


def usage(arena, id_):
    with arena.registry.read() as session:
        return usage_since(session, id_, now() - timedelta(hours=1))


def test_two_models_answer_at_once_and_are_named_only_after_the_vote(arena, service, pair):
    x, y = pair("together-x", "together-y")
    blind = open_battle(arena.registry, arena.rules, DEADLINES, "ann", CHAT)
    assert x not in blind.model_dump_json()
    assert y not in blind.model_dump_json()
    assert [asked.chat.seed for asked in service.asked] == [None, None]

    outcome = cast(arena, blind.battle_id)
    assert blind.left.text == {x: "together-x\ufffd", y: "together-y\ufffd"}[outcome.left]
    assert (arena.record(outcome.left).num_wins, arena.record(outcome.right).num_wins) == (1, 0)
    assert (usage(arena, x).requests, usage(arena, x).output_tokens) == (1, 6)


def test_the_two_requests_of_a_battle_have_one_time(arena, pair):
    ids = pair("x", "y")
    open_battle(arena.registry, arena.rules, DEADLINES, "ann", CHAT)
    with arena.registry.read() as session:
        (left,), (right,) = (newest_requests(session, id_).times for id_ in ids)
    assert left == right


def test_a_battle_takes_one_vote_from_its_own_voter_in_time(arena, pair, monkeypatch):
    x, _ = pair("x", "y")
    first, second = (
        open_battle(arena.registry, arena.rules, DEADLINES, "ann", CHAT) for _ in range(2)
    )
    for battle_id, voter in ((first.battle_id, "bob"), ("made-up\x00", "ann")):
        with pytest.raises(InputError, match="given no battle"):
            cast(arena, battle_id, voter)
    with ThreadPoolExecutor(4) as threads:
        tries = [threads.submit(cast, arena, first.battle_id) for _ in range(4)]
    outcome = tries[0].result()
    assert [each.result() for each in tries] == [outcome] * 4
    with pytest.raises(InputError, match="was `left`") as changed:
        cast(arena, first.battle_id, winner=Winner.TIE)
    assert changed.value.code == ErrorCode.ALREADY_VOTED
    monkeypatch.setattr(battles, "now", lambda: second.expires_at + timedelta(seconds=1))
    with pytest.raises(InputError, match="expired") as late:
        cast(arena, second.battle_id)
    assert late.value.code == ErrorCode.BATTLE_EXPIRED
    assert cast(arena, first.battle_id) == outcome
    assert arena.record(x).num_battles == 1


@pytest.mark.parametrize(
    "change",
    ["UPDATE votes SET winner = 'tie'", "DELETE FROM votes", "UPDATE battles SET voter = voter"],
)
def test_the_log_cannot_be_rewritten(arena, change):
    arena.battle(arena.admit("x"), arena.admit("y"), "left")
    with pytest.raises(exc.IntegrityError, match="append-only"), arena.registry.write() as session:
        session.execute(text(change))


def test_only_admitted_running_models_of_other_people_are_paired(arena):
    x, y = arena.admit("x"), arena.admit("y")
    arena.admit("own", owner="ann")
    arena.admit("down", url=None)
    arena.deactivate(arena.admit("retired"))
    unjudged = arena.admit("unjudged")
    with arena.registry.write() as session:
        submissions.get(session, unjudged).admitted = False
        pairs = [choose_pair(session, arena.rules, "ann") for _ in range(40)]
        assert {tuple(opponent.submission_id for opponent in each) for each in pairs} == {
            (x, y),
            (y, x),
        }
        with pytest.raises(InputError, match="There is one"):
            choose_pair(session, arena.rules, "someone")


def test_a_service_that_is_starting_again_is_no_mistake_of_the_voters(arena):
    arena.admit("up")
    arena.admit("down", url=None)
    with pytest.raises(PlatformError, match="starts again"):
        open_battle(arena.registry, arena.rules, DEADLINES, "ann", CHAT)


def test_running_out_of_time_is_a_loss(arena, pair):
    slow, quick = pair("slow", "quick")
    with pytest.raises(PlatformError, match="One model took over 1 s"):
        open_battle(arena.registry, Arena(reply_seconds=1), DEADLINES, "ann", CHAT)
    assert (arena.record(slow).win_ratio, arena.record(quick).win_ratio) == (0, 1)
    assert usage(arena, slow).errors == 1
    assert "did not answer in 1 s" in arena.log(slow)

    arena.battle(slow, quick, "left")
    with arena.registry.read() as session:
        rows = list(csv.DictReader(votes_csv(session, arena.rules)))
    assert list(rows[0])[:5] == ["left", "right", "winner", "time", "timed_out"]
    assert [row["timed_out"] for row in rows] == ["true", "false"]


@pytest.mark.parametrize(
    ("paths", "seconds", "error"),
    [
        (("503", "y"), 60, PlatformError),
        (("400", "y"), 60, PlatformError),
        (("slow", "slow"), 0.1, PlatformError),
        (("hung", "y"), 1, PlatformError),
        (("413", "413"), 60, InputError),
    ],
)
def test_any_other_failure_is_nobodys_loss_and_names_nobody(arena, pair, paths, seconds, error):
    x, _ = pair(*paths)
    with pytest.raises(error) as raised:
        open_battle(arena.registry, Arena(reply_seconds=seconds), DEADLINES, "ann", CHAT)
    assert x not in str(raised.value)
    assert (arena.record(x).num_battles, usage(arena, x).errors) == (0, 1)


@pytest.mark.parametrize("name", ["", " ", "a\nb", "x" * 201])
def test_a_voter_needs_a_printable_name(arena, name):
    with pytest.raises(InputError, match="printable"):
        open_battle(arena.registry, arena.rules, DEADLINES, name, CHAT)


def test_a_chat_is_counted_and_takes_its_askers_thumb(arena, pair):
    x, failing = pair("x", "500")
    reply = chat_with(arena.registry, x, "ann", CHAT, DEADLINES)
    with arena.registry.write() as session:
        thumbs.give(session, reply.reply_id, "ann", True)
        thumbs.give(session, reply.reply_id, "ann", False, "=1+1 <i>dull</i>")
        with pytest.raises(InputError, match="given no reply"):
            thumbs.give(session, reply.reply_id, "bob", True)
        with pytest.raises(InputError, match="over 4000"):
            thumbs.give(session, reply.reply_id, "ann", True, "x" * 4001)
    with arena.registry.read() as session:
        (thumb,) = shared_chats.feedback(session, x)
    assert (thumb.thumbs_up, thumb.comment, thumb.chat) == (False, "=1+1 <i>dull</i>", CHAT)
    assert (arena.board()[x].thumbs_up, arena.board()[x].thumbs_down) == (0, 1)
    with pytest.raises(PlatformError, match="HTTP 500"):
        chat_with(arena.registry, failing, "ann", CHAT, DEADLINES)
    assert (usage(arena, x).errors, usage(arena, failing).errors) == (0, 1)


@pytest.mark.parametrize("paths", [("x", "y"), ("slow", "y")], ids=["answered", "forfeited"])
@pytest.mark.parametrize("next_opens", [False, True])
def test_a_battle_that_a_closing_overtakes_is_not_stored(
    registry, service, monkeypatch, paths, next_opens
):
    arena, ask_both = CompetingArena(registry), battles._ask_both
    arena.open()
    for path in paths:
        arena.enter(path, f"{service.url}/{path}")

    def ask_and_close(*given):
        arena.close()
        if next_opens:
            arena.open("Summer")
        return ask_both(*given)

    monkeypatch.setattr(battles, "_ask_both", ask_and_close)
    with pytest.raises(InputError) as caught:
        open_battle(registry, arena.rules, DEADLINES, "ann", CHAT)
    assert caught.value.code == ErrorCode.VOTES_CLOSED
    with registry.read() as session:
        assert session.scalar(text("SELECT count(*) FROM battles")) == 0
