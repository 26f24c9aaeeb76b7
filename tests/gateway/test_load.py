"""Load never changes a rating. Every model here is a variant on one service, the real app."""

import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from datetime import timedelta

import pytest
from sqlalchemy import func, select

from audition.arena.usage import usage_since
from audition.registry.arena_tables import Vote
from audition.registry.tables import now
from audition.serving.fair_queue import FairQueue
from audition.serving.scheduler import Scheduler
from audition.settings import Settings
from tests.support.arena import ArenaBuilder
from tests.support.gateway import Gateway
from tests.support.predictors import scripted_service, silent_service
from tests.support.servers import eventually

BATTLES = "/api/v1/battles"


class Contest:
    """The service answers nothing until `release` is set, and never ends a "sloth" prompt."""

    def __init__(self, zoo, stack, queue, settings):
        self.release, self.ended, self.prompts = threading.Event(), threading.Event(), []
        self.url = stack.enter_context(scripted_service(zoo, self._script, queue=queue))
        self.gateway = stack.enter_context(Gateway(Settings(**settings)))
        self.arena = ArenaBuilder(self.gateway.state.registry)
        self._threads = stack.enter_context(ThreadPoolExecutor(40))
        stack.callback(self.ended.set)
        stack.callback(self.release.set)
        self.ids = []

    def _script(self, prompt):
        self.prompts.append(prompt)
        assert self.release.wait(60)
        while "sloth" in prompt and not self.ended.wait(0.02):
            yield "z"
        yield "Hello."

    def admit(self, *names, url=None, **spec):
        self.ids += [self.arena.admit(name, url or self.url, "ada", **spec) for name in names]

    def post(self, name, path, **chat):
        self.gateway.key(name)
        chat = {"user_name": name, "memory": f"<{name}>"} | chat
        return self._threads.submit(self.gateway.call, name, "POST", path, json=chat)

    def errors(self):
        with self.arena.registry.read() as session:
            hour_ago = now() - timedelta(hours=1)
            return [usage_since(session, id_, hour_ago).errors for id_ in self.ids]

    def votes(self):
        with self.arena.registry.read() as session:
            return session.scalar(select(func.count(Vote.id)))

    def assert_nobody_is_blamed(self):
        assert (self.votes(), sum(self.errors())) == (0, 0)
        assert not any("no reply" in self.arena.log(id_) for id_ in self.ids)
        self.arena.review(min_battles=1, min_pool=1, top_k=0)
        assert {self.arena.record(id_).status for id_ in self.ids} == {"deployed"}


@pytest.fixture
def start(zoo):
    with ExitStack() as stack:
        yield lambda queue=32, **settings: Contest(zoo, stack, queue, settings)


@pytest.fixture
def arrived(monkeypatch):
    """The requests that have reached the service's queue."""
    requests, enter = [], FairQueue.enter
    monkeypatch.setattr(FairQueue, "enter", lambda *a: requests.append(a[1]) or enter(*a))
    return requests


def test_a_rivals_long_chats_cost_a_model_no_battle(start, arrived, monkeypatch):
    sent, reply = [], Scheduler.reply
    monkeypatch.setattr(Scheduler, "reply", lambda *a: sent.append(a[1].chat) or reply(*a))
    contest = start(arena={"reply_seconds": 2})
    contest.admit("x", "y")
    history = [{"sender": "rival", "message": "so long " * 122} for _ in range(490)]
    path = f"/api/v1/submissions/{contest.ids[0]}/chat"
    chats = [contest.post("rival", path, chat_history=history) for _ in range(3)]
    eventually(lambda: len(arrived) == 3)
    battle = contest.post("ann", BATTLES)
    eventually(lambda: len(arrived) == 5)
    with pytest.raises(TimeoutError):  # it waits for longer than a reply may take
        battle.result(3)
    contest.release.set()
    assert [each.result().status_code for each in (battle, *chats)] == [201, 200, 200, 200]
    assert max(len(chat.model_dump_json()) for chat in sent) < 12_000
    contest.assert_nobody_is_blamed()


def test_a_greedy_key_gets_429_and_others_get_their_turns(start, arrived):
    contest = start()
    contest.admit("x", "y")
    greedy = as_completed([contest.post("greedy", BATTLES) for _ in range(12)])
    for refused in (next(greedy).result() for _ in range(9)):
        assert (refused.status_code, "Retry-After" in refused.headers) == (429, True)
    eventually(lambda: len(arrived) == 6)
    others = [contest.post(f"voter{number}", BATTLES) for number in range(6)]
    eventually(lambda: len(arrived) == 18)
    contest.release.set()
    assert [each.result().status_code for each in (*others, *greedy)] == [201] * 9
    # One was at work, and it had one turn in each of the two rounds that the others needed.
    turns = [number for number, prompt in enumerate(contest.prompts) if "<greedy>" in prompt]
    assert turns == [0, 1, 8, 15, 16, 17]
    contest.assert_nobody_is_blamed()


def test_an_owner_who_fills_the_queue_gives_up_places_to_others(start, arrived):
    contest = start(queue=4)
    contest.admit("x", "y")
    own = [contest.post("ada", f"/api/v1/submissions/{contest.ids[0]}/chat") for _ in range(5)]
    eventually(lambda: len(arrived) == 5)
    battle = contest.post("ann", BATTLES)
    eventually(lambda: len(arrived) == 7)
    contest.release.set()
    assert battle.result().status_code == 201
    assert sorted(each.result().status_code for each in own) == [200, 200, 200, 503, 503]
    contest.assert_nobody_is_blamed()


@pytest.mark.parametrize("queue", [8, 64])
def test_thirty_battles_at_once_wait_or_are_told_busy(start, arrived, queue):
    contest = start(queue=queue)
    contest.admit("x", "y", "z")
    battles = [contest.post(f"voter{number}", BATTLES) for number in range(30)]
    eventually(lambda: len(arrived) == 60)
    contest.release.set()
    refused = [answer for each in battles if (answer := each.result()).status_code != 201]
    assert bool(refused) == (queue < 60)
    for answer in refused:
        assert (answer.status_code, "Retry-After" in answer.headers) == (503, True)
        assert "busy" in answer.json()["error"]["message"]
    contest.assert_nobody_is_blamed()
    assert contest.post("voter0", BATTLES).result().status_code == 201


def test_a_turn_that_never_comes_is_busy_and_no_loss(start, arrived):
    contest = start(deadlines={"queue_seconds": 0.5})
    contest.admit("x", "y")
    answer = contest.post("ann", BATTLES).result()  # one side is at work, and one behind it
    assert (answer.status_code, "Retry-After" in answer.headers) == (503, True)
    contest.assert_nobody_is_blamed()


def test_a_side_may_wait_out_its_opponents_long_reply(start, arrived):
    contest = start(deadlines={"queue_seconds": 0.1}, arena={"reply_seconds": 0.1})
    contest.admit("x", "y", generation_params={"max_output_tokens": 1024})
    battle = contest.post("ann", BATTLES)
    eventually(lambda: len(arrived) == 2)
    with pytest.raises(TimeoutError):
        battle.result(1)
    contest.release.set()
    assert battle.result().status_code == 201


def test_a_slow_variant_loses_and_not_the_one_that_waited_behind_it(start):
    contest = start(arena={"reply_seconds": 2})
    slow = {"formatter": {"response_template": "sloth:"}, "generation_params": {"best_of": 1}}
    contest.admit("slow", **slow)
    contest.admit("quick")
    contest.release.set()
    assert "loses the battle" in contest.post("ann", BATTLES).result().text
    assert [contest.arena.record(id_).win_ratio for id_ in contest.ids] == [0, 1]
    assert contest.errors() == [1, 0]


@pytest.mark.parametrize("hanging", [1, 2])
def test_battles_against_a_service_that_hangs_are_void(start, hanging):
    contest = start(deadlines={"silence_seconds": 2}, arena={"reply_seconds": 1})
    contest.release.set()
    with silent_service() as url:
        contest.admit(*"xy"[:hanging], url=url)
        contest.admit(*"xy"[hanging:])
        answer = contest.post("ann", BATTLES).result()
    assert (answer.status_code, "void" in answer.text, contest.votes()) == (503, True, 0)
