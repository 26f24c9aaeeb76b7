"""Endpoints through the gateway: who may submit one, its key, its chats, and its battles."""

import html
from datetime import timedelta

import openai
import pytest

from audition import Client, InputError, PlatformError
from audition.arena.service_clock import ServiceClock
from audition.lifecycle.actions import OPERATOR
from audition.registry import endpoints, entries, submissions
from audition.registry.arena_tables import Battle, Entry, Vote
from audition.registry.tables import now
from audition.responders.endpoint import REFUSAL
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.parsing import parse_spec
from audition.schemas.status import Status
from audition.settings import Settings
from tests.support.browser import Visitor
from tests.support.endpoint import (
    KEY,
    PRICES,
    EndpointStandIn,
    admit_endpoint,
    error,
    files_holding,
)
from tests.support.gateway import Gateway

CHAT = ChatRequest(user_name="Ingrid", chat_history=(Turn(sender="Ingrid", message="I'm Ingrid."),))
MESSAGES = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("audition.responders.endpoint.FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr("audition.client.transport.FIRST_PAUSE_SECONDS", 0.001)
    with EndpointStandIn() as server:
        yield server


@pytest.fixture
def gateway(server):
    settings = Settings(
        endpoints={"developer_hosts": [server.address]}, arena={"reply_seconds": 60}
    )
    with Gateway(settings) as gateway:
        gateway.boss, gateway.dev, gateway.voter = (
            Client(gateway.url, gateway.key(name, role))
            for name, role in (("boss", "admin"), ("dev", "developer"), ("vera", "voter"))
        )
        gateway.admit = lambda **options: admit_endpoint(settings, server, **options)
        yield gateway


def refusal(call, *arguments, **options):
    with pytest.raises((InputError, PlatformError)) as raised:
        call(*arguments, **options)
    assert KEY not in str(raised.value)
    return raised.value.code


def count(gateway, table):
    with gateway.state.registry.read() as session:
        return session.query(table).count()


def blend(gateway, *members):
    settings = gateway.state.settings
    id_ = gateway.state.lifecycle.submit(OPERATOR, parse_spec({"blend": members}, settings.limits))
    with gateway.state.registry.write() as session:
        submission = submissions.get(session, id_)
        submissions.move(session, submission, Status.DEPLOYED, "a test")
        submission.admitted = True
        entries.enter(session, submission)
    return id_


def fighters(gateway, times=8, **options):
    battles = (gateway.voter.battle(CHAT, **options) for _ in range(times))
    outcomes = [gateway.voter.vote(battle.battle_id, "left") for battle in battles]
    return {id_ for outcome in outcomes for id_ in (outcome.left, outcome.right)}


def test_a_developer_may_name_only_a_listed_host_and_no_other_is_called(gateway, server):
    with EndpointStandIn() as unlisted:
        block = unlisted.block | {"key": KEY}
        for call in (gateway.dev.check, gateway.dev.submit):
            assert refusal(call, endpoint=block) == "forbidden"
        assert unlisted.bodies == []
        assert not gateway.boss.submit(endpoint=block).endpoint_status.needs_consent
    assert gateway.dev.submit(endpoint=server.block | {"key": KEY}).endpoint_status.needs_consent


def test_by_default_only_an_admin_may(server):
    with Gateway(Settings()) as gateway:
        body = {"endpoint": server.block | {"key": KEY}}
        answer = gateway.call("dev", "POST", "/api/v1/submissions", 403, json=body)
    assert ("endpoints.developer_hosts" in answer.text, server.bodies) == (True, [])


def test_bad_input_stores_nothing_and_no_server_reads_key_env(gateway, server, monkeypatch):
    monkeypatch.setenv("SERVERS_SECRET", KEY)
    assert refusal(gateway.boss.submit, endpoint=server.block | {"key_env": "SERVERS_SECRET"})
    assert server.bodies == []
    for block, code in (
        ({"key": "sk-other"}, "wrong_key"),
        ({"key": KEY, "model": "other"}, "wrong_model"),
        ({"key": KEY, "url": server.url}, "wrong_url"),
        ({"key": f"{KEY}\nHost: other"}, "invalid_input"),
    ):
        assert refusal(gateway.boss.submit, endpoint=server.block | block) == code
    assert (gateway.boss.records(), gateway.airflow.started) == ([], [])


def test_a_repeated_submit_gives_the_first_even_if_the_server_has_gone_down(gateway, server):
    fields = {"endpoint": server.block | {"key": KEY}, "idempotency_key": "once"}
    first = gateway.boss.submit(**fields)
    server.usual = error(503)
    assert gateway.boss.submit(**fields).submission_id == first.submission_id


def test_the_client_sends_no_key_over_plain_http(monkeypatch):
    client = Client("http://gateway.invalid", "aud_key")
    monkeypatch.setattr(client._http, "call", lambda *_, **__: pytest.fail("it was sent"))
    assert refusal(client.submit, endpoint={"key": KEY})
    assert refusal(client.replace_key, "id", KEY)
    assert refusal(client.redeploy, "id", endpoint_key=KEY)


def test_a_new_key_is_tried_first_and_keeps_the_rating(gateway, server, admit, home):
    id_, _ = gateway.admit(), admit("rival", "someone")
    fighters(gateway, 3)
    before = gateway.boss.record(id_)
    server.key = "sk-the-second-planted-key"
    assert refusal(gateway.voter.battle, CHAT)
    assert "replace-key" in gateway.boss.logs(id_)[-1].entry
    assert refusal(gateway.dev.replace_key, id_, server.key) == "forbidden"
    assert refusal(gateway.boss.replace_key, id_, "sk-mistyped") == "wrong_key"
    after = gateway.boss.replace_key(id_, server.key)
    assert (after.attempt, after.admitted, after.num_battles) == (before.attempt, True, 3)
    assert id_ in fighters(gateway, 1)
    assert files_holding(KEY, home) == files_holding(server.key, home) == []


def test_a_developers_endpoint_gets_only_shared_chats_and_no_name(gateway, server, admit):
    id_, one = gateway.admit(developer="dev"), admit("one", "someone")
    assert refusal(gateway.voter.battle, CHAT) == "consent_needed"
    two = admit("two", "someone")
    blended = blend(gateway, id_, one)
    assert fighters(gateway) == {one, two}
    for client in (gateway.voter, gateway.boss):
        for asked in (id_, blended):
            assert refusal(client.chat, asked, CHAT) == "consent_needed"
    body = {"model": id_, "messages": MESSAGES, "stream": True}
    gateway.call("vera", "POST", "/v1/chat/completions", 403, json=body)
    assert server.bodies == []

    for other in (two, blended):
        gateway.boss.deactivate(other)
    assert fighters(gateway, 1, share=True) == {id_, one}
    gateway.voter.chat(id_, CHAT, share=True)
    assert [body["messages"] for body in server.bodies] == [
        [{"role": "user", "content": "I'm User."}]
    ] * 2
    gateway.dev.chat(id_, CHAT)
    assert "Ingrid" in str(server.bodies[-1]), "its owner's own chat goes as it is"


@pytest.mark.parametrize("outage", ["503", "429", "hang"])
def test_an_outage_voids_battles_and_neither_rates_nor_ages_it(gateway, server, admit, outage):
    id_, one = gateway.admit(), admit("one", "someone")
    server.usual = (lambda _: server.closing.wait(60)) if outage == "hang" else error(int(outage))
    settings = gateway.state.settings
    hasty = settings.arena.model_copy(update={"reply_seconds": 1 if outage == "hang" else 60})
    gateway.state.settings = settings.model_copy(update={"arena": hasty})
    gateway.call("vera", "POST", "/api/v1/battles", 503, json={})
    gateway.state.settings = settings
    assert count(gateway, Battle) == count(gateway, Vote) == 0

    def ages():
        clock = ServiceClock(gateway.state.registry)
        clock.tick(), clock.tick()
        with gateway.state.registry.read() as session:
            return session.query(Entry).filter_by(submission_id=id_).one().served_seconds

    age = ages()
    assert ages() == age
    two = admit("two", "someone")
    assert fighters(gateway) == {one, two}, "while it rests, the others battle on"
    server.usual = lambda handler: handler.complete()
    gateway.voter.chat(id_, CHAT)
    assert ages() > age
    assert gateway.boss.record(id_).admitted


def test_the_cost_of_replies_and_the_daily_limit(gateway, server, admit, monkeypatch):
    id_, one = gateway.admit(daily_limit=0.6, **PRICES), admit("one", "someone")
    fighters(gateway, 2)
    gateway.voter.chat(id_, CHAT)
    (day,) = gateway.boss.metrics(id_, step=timedelta(days=366), steps=1)
    assert (day.cost, day.cost_per_reply) == pytest.approx((0.66, 0.22))
    assert gateway.boss.metrics(one)[-1].cost is None
    exposed = gateway.call("boss", "GET", "/api/v1/metrics").text
    assert exposed.count("audition_cost_total{") == 1

    assert refusal(gateway.voter.chat, id_, CHAT) == "daily_limit"
    assert refusal(gateway.voter.battle, CHAT) == "daily_limit"
    two = admit("two", "someone")
    blend(gateway, id_, one)
    assert (fighters(gateway), len(server.bodies)) == ({one, two}, 3)
    assert "daily limit of 0.6" in gateway.boss.logs(id_)[-1].entry
    assert gateway.boss.record(id_).endpoint_status.spent_today == pytest.approx(0.66)

    monkeypatch.setattr(endpoints, "now", lambda: now() + timedelta(days=1))
    gateway.voter.chat(id_, CHAT)
    assert gateway.boss.record(id_).endpoint_status.spent_today == pytest.approx(0.22)


def test_what_a_blend_spends_counts_against_its_members_limit(gateway):
    members = [gateway.admit(**PRICES) for _ in range(2)]
    drawn = gateway.voter.chat(blend(gateway, *members), CHAT).prediction.member
    spent = {id_: gateway.boss.record(id_).endpoint_status.spent_today for id_ in members}
    assert spent == dict.fromkeys(members, 0) | {drawn: pytest.approx(0.22)}


def test_a_refusal_is_voted_on_and_counted_but_is_no_preference(gateway, server, admit):
    id_, one = gateway.admit(), admit("one", "someone")
    server.usual = error(400, code="content_filter")
    battle = gateway.voter.battle(CHAT)
    sides = {(side.text, side.refused) for side in (battle.left, battle.right)}
    assert sides == {(REFUSAL, True), ("one", False)}
    assert gateway.voter.vote(battle.battle_id, "left").counted
    (day,) = gateway.boss.metrics(id_, step=timedelta(days=366), steps=1)
    assert (day.requests, day.errors, day.refusals) == (1, 0, 1)
    assert [list(gateway.boss.export_preferences(each)) for each in (id_, one)] == [[], []]


def test_openais_client_streams_from_it(gateway, server):
    id_ = gateway.admit()
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=gateway.key("vera")) as client:
        assert [model.id for model in client.models.list()] == [id_]
        chunks = list(client.chat.completions.create(model=id_, messages=MESSAGES, stream=True))
        assert [chunk.choices[0].delta.content for chunk in chunks] == ["Hello", " there.", None]
        assert server.bodies[0]["messages"] == MESSAGES
        server.usual = error(400, code="content_filter")
        refused = client.chat.completions.create(model=id_, messages=MESSAGES)
        assert refused.choices[0].finish_reason == "content_filter"


def test_the_consoles_forms(gateway, server):
    boss = Visitor(gateway, gateway.key("boss"))
    assert 'generation_params.best_of-hint" value="1"' in boss.call("GET", "/submit/endpoint").text
    form = {f"endpoint.{name}": value for name, value in (server.block | PRICES).items()}
    refused = boss.call("POST", "/submit/endpoint", data=form | {"key": "sk-mistyped"})
    assert (refused.status_code, "refuses the key" in refused.text) == (400, True)
    assert 'name="key" aria-invalid' in refused.text
    assert ("sk-mistyped" in refused.text, gateway.boss.records()) == (False, [])

    assert boss.call("POST", "/submit/endpoint", data=form | {"key": KEY}).status_code == 303
    (record,) = gateway.boss.records()
    assert (record.best_of, record.endpoint.input_price) == (1, PRICES["input_price"])
    here = f"/submissions/{record.submission_id}"
    again = f"/submit/endpoint?from={record.submission_id}"
    page = boss.call("GET", here).text
    assert (again in html.unescape(page), "Replace key" in page, KEY in page) == (True, True, False)
    assert f'value="{server.block["url"]}"' in boss.call("GET", again).text
    server.key = "sk-the-second-planted-key"
    assert boss.call("POST", f"{here}/key", data={"key": KEY}).status_code == 400
    assert boss.call("POST", f"{here}/key", data={"key": server.key}).status_code == 303
    assert server.key not in str(gateway.boss.logs(record.submission_id))
