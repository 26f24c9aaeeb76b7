"""The client behind a relay that loses, refuses or alters a real gateway's answers."""

import pytest
import requests

from audition import AuditionError, Client, ErrorCode, InputError, PlatformError
from audition.client import transport
from audition.registry.arena_tables import Battle
from audition.schemas.standing import Winner
from audition.settings import Settings
from tests.support.arena import ArenaBuilder
from tests.support.gateway import Gateway
from tests.support.servers import Handler, Server, free_port


class Relay(Handler):
    def do_POST(self):
        self.do_GET()

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.calls += 1
        mishap = self.server.mishaps.pop(0) if self.server.mishaps else None
        if isinstance(mishap, tuple):
            return self.answer(*mishap)
        url = self.server.target + self.path
        real = requests.request(self.command, url, data=body, headers=dict(self.headers))
        if mishap == "lose the answer":
            self.close_connection = True
            return None
        return self.answer(real.status_code, self.server.alter(real.json()))


@pytest.fixture
def relay(monkeypatch):
    monkeypatch.setattr(transport, "FIRST_PAUSE_SECONDS", 0)
    with Gateway(Settings()) as gateway, Server(Relay) as relay:
        relay.target, relay.mishaps, relay.calls = gateway.url, [], 0
        relay.alter, relay.registry = lambda document: document, gateway.state.registry
        relay.client = Client(relay.url, gateway.key("ann"))
        yield relay


def test_a_submit_whose_answer_is_lost_is_retried_and_made_once(relay):
    relay.mishaps = ["lose the answer", (502, b"Bad gateway"), "lose the answer"]
    assert relay.client.submit("a/b").submission_id == "a-b_v1"
    assert (relay.calls, len(relay.client.records())) == (4, 1)
    assert relay.client.submit("a/b").submission_id == "a-b_v2"


def test_a_vote_whose_answer_is_lost_is_retried_and_counts_once(relay):
    arena = ArenaBuilder(relay.registry)
    x, y = arena.admit("x"), arena.admit("y")
    arena.battle(x, y, None, voter="ann")
    with relay.registry.read() as session:
        battle_id = session.query(Battle).one().id
    relay.mishaps = ["lose the answer", "lose the answer"]
    outcome = relay.client.vote(battle_id, Winner.RIGHT)
    assert (outcome.left, outcome.right, outcome.counted, relay.calls) == (x, y, True, 3)
    with pytest.raises(InputError) as changed:
        relay.client.vote(battle_id, Winner.LEFT)
    assert changed.value.code == ErrorCode.ALREADY_VOTED
    assert (arena.record(y).num_battles, arena.record(y).num_wins) == (1, 1)


def test_a_redeploy_is_retried_only_if_it_was_surely_not_made(relay):
    id_ = relay.client.submit("a/b").submission_id
    relay.client.deactivate(id_)
    relay.mishaps = [(429, {"error": {"message": "Wait"}}, {"Retry-After": 0}), "lose the answer"]
    with pytest.raises(PlatformError, match="does not answer"):
        relay.client.redeploy(id_)
    assert relay.client.record(id_).attempt == 2


def test_a_later_gateways_fields_are_ignored_at_every_depth(relay):
    def with_more(value):
        if isinstance(value, dict):
            more = {key: with_more(each) for key, each in value.items()} | {"novelty": 1}
            maps = value.keys() & {"scores", "variant_settings"}  # their keys are not fields
            return more | {key: value[key] for key in maps}
        return list(map(with_more, value)) if isinstance(value, list) else value

    before = relay.client.submit("a/b")
    relay.alter = with_more
    assert relay.client.records() == [before]


@pytest.mark.parametrize(
    ("answer", "kind", "message", "calls"),
    [
        ((429, {"error": {"message": "Over the quota"}}), InputError, "Over the quota", 1),
        ((503, {"error": {"message": "No registry"}}), PlatformError, "No registry", 5),
        ((404, b"<html>"), PlatformError, "not as an Audition gateway", 1),
        ((200, b"<html>"), PlatformError, "cannot be read", 1),
        ((307, b"", {"Location": "/elsewhere"}), PlatformError, "points to /elsewhere", 1),
    ],
)
def test_a_bad_answer_is_explained(relay, answer, kind, message, calls):
    relay.mishaps = [answer] * 9
    with pytest.raises(kind, match=message):
        relay.client.submit("a/b")
    assert relay.calls == calls


def test_a_download_that_breaks_off_is_not_taken_for_whole():
    class Short(Handler):
        def do_GET(self):
            self.answer(200, b"left,right\n", {"Content-Length": 99})
            self.close_connection = True

    with Server(Short) as server, pytest.raises(PlatformError, match="broke off"):
        list(Client(server.url, "aud_key").export_votes())


def test_no_gateway(monkeypatch):
    monkeypatch.setattr(transport, "FIRST_PAUSE_SECONDS", 0)
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(PlatformError, match=f"does not answer at {url}"):
        Client(url, "aud_key").leaderboard()


@pytest.mark.parametrize(
    ("status", "sent", "headers", "code"),
    [
        (400, {"error_code": "of_a_later_gateway"}, {}, "of_a_later_gateway"),
        (400, {}, {}, ErrorCode.INVALID_INPUT),
        (503, {"error_code": "service_lost"}, {}, ErrorCode.SERVICE_LOST),
        (503, {}, {}, ErrorCode.PLATFORM_ERROR),
        (429, {}, {"Retry-After": 0}, ErrorCode.RATE_LIMITED),
    ],
)
def test_an_error_has_the_gateways_code_or_a_general_one(relay, status, sent, headers, code):
    relay.mishaps = [(status, {"error": {"message": "No", "code": "other"} | sent}, headers)] * 9
    with pytest.raises(AuditionError) as caught:
        relay.client.leaderboard()
    assert caught.value.code == code
