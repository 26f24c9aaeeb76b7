"""A backend key, and the users for whom it speaks."""

import json
import logging
import re
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from cryptography.fernet import Fernet
from sqlalchemy import func, select
from typer.testing import CliRunner

from audition import ChatRequest, Client, InputError, Turn, Winner
from audition.cli.app import app
from audition.gateway import rate_limits
from audition.registry import keys
from audition.registry.access_tables import EndUser
from audition.registry.arena_tables import Reply
from audition.schemas.end_user import is_id
from audition.schemas.role import Role
from tests.support.arena import prediction
from tests.support.browser import Visitor
from tests.support.endpoint import admit_endpoint
from tests.support.predictors import ServiceHandler
from tests.support.servers import eventually

NAME = "zelda.marsh@example.com"
HI = [{"role": "user", "content": "Hi"}]
NAMING = ChatRequest(
    user_name="Cleo",
    memory="You talk to Zelda.Marsh.",
    chat_history=(Turn(sender="Cleo", message=f"Write to {NAME}. I like kites."),),
)


def client(gateway, name="shop", role="backend"):
    return Client(gateway.url, gateway.key(name, role))


def play(shop, user, request=None, **share):
    battle = shop.battle(request or ChatRequest(), user=user, **share)
    return battle, shop.vote(battle.battle_id, Winner.LEFT, user=user)


def stored(gateway, column):
    with gateway.state.registry.read() as session:
        return session.scalars(select(column)).all()


@pytest.fixture
def id_(admit):
    admit("y", "rival")
    return admit("x", "ada")


def test_each_user_is_a_voter_and_two_backends_users_never_mix(gateway, id_):
    shop, game = client(gateway), client(gateway, "game")
    for backend, user in ((shop, "ann"), (shop, "ann"), (shop, "bo"), (game, "ann"), (shop, None)):
        play(backend, user)
    play(client(gateway, "ann", "voter"), None)
    rows = client(gateway, "root", "admin").voters()
    found = sorted((row.backend or row.name, row.votes, is_id(row.name)) for row in rows)
    assert found == [
        *(("ann", 1, False), ("game", 1, True)),
        *(("shop", 1, False), ("shop", 1, True), ("shop", 2, True)),
    ]
    assert shop.find_user("ann") == rows[0]

    battle = shop.battle(ChatRequest(), user="ann")
    reply = shop.chat(id_, ChatRequest(), user="ann")
    for backend, user in ((shop, "bo"), (shop, "stranger"), (shop, None), (game, "ann")):
        with pytest.raises(InputError, match="given no battle"):
            backend.vote(battle.battle_id, Winner.TIE, user=user)
        with pytest.raises(InputError, match="given no reply"):
            backend.give_feedback(reply.reply_id, thumbs_up=True, user=user)
    shop.give_feedback(reply.reply_id, thumbs_up=True, user="ann")
    assert stored(gateway, func.count(EndUser.id)) == [3]


@pytest.mark.parametrize("role", ["voter", "developer", "admin"])
def test_no_other_key_can_multiply_itself(gateway, id_, role):
    other = client(gateway, "eve", role)
    for call in (
        lambda: other.chat(id_, ChatRequest(), user="sock"),
        lambda: other.battle(ChatRequest(), user="sock"),
        lambda: other.vote("any", Winner.TIE, user="sock"),
        lambda: other.give_feedback("any", thumbs_up=True, user="sock"),
        lambda: other.set_sharing(True, user="sock"),
    ):
        with pytest.raises(InputError, match="Only a backend key"):
            call()
    for user in ("sock", "", 7):
        body = {"model": id_, "messages": HI, "user": user}
        gateway.call("eve", "POST", "/v1/chat/completions", 200, json=body)
    assert stored(gateway, Reply.asked_by) == ["eve"] * 3


def test_the_name_reaches_no_file_log_or_service(gateway, id_, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "audition")
    sent, read = [], ServiceHandler.read_request
    monkeypatch.setattr(
        ServiceHandler, "read_request", lambda self: sent.append(got := read(self)) or got
    )
    shop = client(gateway)
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=gateway.key("shop")) as product:
        answer = product.chat.completions.create(model=id_, messages=HI, user=NAME)
        list(product.chat.completions.create(model=id_, messages=HI, user=NAME, stream=True))
        product.chat.completions.create(model=id_, messages=HI, safety_identifier=NAME)
    gateway.call("shop", "POST", f"/models/{id_}/chat", 200, json={"user": NAME})
    shop.give_feedback(answer.id, thumbs_up=True, user=NAME, share=True)
    shop.set_sharing(True, user=NAME)
    play(shop, NAME)
    user_id = shop.find_user(NAME).name
    assert set(stored(gateway, Reply.asked_by)) == {user_id}
    assert {request.caller for request in sent} == {f"user:{user_id}"}  # their own turn in a queue
    files = (path for path in gateway.state.settings.home.rglob("*") if path.is_file())
    written = b"".join(path.read_bytes() for path in files)
    assert b"zelda" not in written + f"{caplog.text}{sent}".encode()


def test_a_user_is_the_same_at_another_gateway_and_with_a_new_key(gateway, start_gateway, id_):
    battle = client(gateway).battle(ChatRequest(), user="a/b ü?")
    with gateway.state.registry.write() as session:
        keys.revoke(session, "shop")
        secret = keys.create(session, "shop", Role.BACKEND)
    again = Client(start_gateway().url, secret)
    assert again.vote(battle.battle_id, Winner.TIE, user="a/b ü?").counted
    assert again.find_user("a/b ü?").votes == 1


def test_another_secret_key_is_an_error_and_not_a_new_user(gateway, id_):
    client(gateway).chat(id_, ChatRequest(), user="ann")
    (gateway.state.settings.home / "secret.key").write_bytes(Fernet.generate_key())
    refused = gateway.call("shop", "POST", "/api/v1/battles", 503, json={"user": "ann"})
    assert "another secret_key" in refused.text
    assert len(stored(gateway, EndUser.id)) == 1


def test_a_bad_name_is_refused(gateway, id_):
    gateway.key("shop", "backend")
    for user in ("", " ", "..", "zelda\n", "zelda\0", "zelda\ud800", "zelda" * 52, 7, ["zelda"]):
        for path, body in (
            ("/api/v1/battles", {}),
            ("/v1/chat/completions", {"model": id_, "messages": HI}),
        ):
            text = gateway.call("shop", "POST", path, 400, json=body | {"user": user}).text
            assert "user" in text
    assert not stored(gateway, EndUser.id)


def test_only_the_backend_and_admins_find_a_users_id(gateway, id_):
    shop, root = client(gateway), client(gateway, "root", "admin")
    shop.chat(id_, ChatRequest(), user="ann")
    assert root.find_user("ann", backend="shop") == shop.find_user("ann")
    for who, backend, code in (
        (client(gateway, "game"), None, "no_such_user"),
        (client(gateway, "game"), "shop", "forbidden"),
        (client(gateway, "ada", "developer"), "shop", "forbidden"),
        (root, None, "invalid_input"),
    ):
        with pytest.raises(InputError) as refused:
            who.find_user("ann", backend=backend)
        assert refused.value.code == code


@pytest.mark.parametrize("shared_at", ["once", "the thumb"])
def test_the_owner_gets_a_shared_chat_without_the_users_name(gateway, id_, shared_at, monkeypatch):
    reply = ServiceHandler.reply
    greeting = lambda said: prediction(f"{said.model_output} greets Zelda.Marsh")  # noqa: E731
    monkeypatch.setattr(ServiceHandler, "reply", lambda self, said: reply(self, greeting(said)))
    shop, ada, at_once = client(gateway), client(gateway, "ada", "developer"), shared_at == "once"
    battle, outcome = play(shop, NAME, NAMING, share=at_once)
    chat = shop.chat(id_, NAMING, user=NAME, share=at_once)
    assert "Marsh" in battle.left.text
    assert "Marsh" in chat.prediction.model_output
    assert len(list(ada.export_preferences(id_))) == at_once
    hers = battle.left if outcome.left == id_ else battle.right
    for reply_id in (chat.reply_id, hers.reply_id):
        share = None if at_once else True
        shop.give_feedback(
            reply_id, thumbs_up=True, comment="Zelda.Marsh, Cleo", share=share, user=NAME
        )
    thumbs, (preference,) = ada.feedback(id_), ada.export_preferences(id_)
    assert [thumb.comment for thumb in thumbs] == ["User, User"] * 2
    assert "Write to User. I like kites." in preference
    assert not re.search("zelda|marsh|cleo|user:[0-9a-f]", f"{thumbs}{preference}", re.IGNORECASE)

    shop.set_sharing(False, user="another")
    assert len(ada.feedback(id_)) == 2
    shop.set_sharing(False, user=NAME)
    assert (ada.feedback(id_), shop.sharing(user=NAME), shop.sharing()) == ([], False, None)


def test_a_developers_endpoint_is_never_sent_the_name(listed_server, gateway):
    id_ = admit_endpoint(gateway.state.settings, listed_server, "ada")
    client(gateway).chat(id_, NAMING, user=NAME, share=True)
    sent = json.dumps(listed_server.bodies)
    assert "I like kites" in sent
    assert not re.search("zelda|marsh|user:[0-9a-f]", sent, re.IGNORECASE)


@pytest.fixture
def no_refill(monkeypatch):
    monkeypatch.setattr(rate_limits.time, "monotonic_ns", lambda: 10**12)


def test_one_user_cannot_use_up_the_keys_rate(start_gateway, id_, no_refill):
    gateway = start_gateway(requests_per_minute=2, backend_requests_per_minute=5)
    gateway.key("shop", "backend")

    def ask(user, times, **body):
        path, body = f"/api/v1/submissions/{id_}/chat", {"user": user, **body}
        return [gateway.call("shop", "POST", path, json=body).status_code for _ in range(times)]

    assert ask("flood", 8) == [200] * 2 + [429] * 6
    assert ask("typo", 6, bot_name="") == [400] * 6
    assert ask("ann", 2) + ask("bo", 2) + ask("cy", 1) == [200] * 3 + [429] * 2
    assert "for this backend" in gateway.call("shop", "GET", "/v1/models", 429).text
    assert len(stored(gateway, EndUser.id)) == 3


def test_nor_its_chats_at_once(start_gateway, id_, predictor, no_refill):
    gateway = start_gateway(
        requests_per_minute=4, backend_requests_per_minute=8, backend_chats_at_once=4
    )
    gateway.key("shop", "backend")

    def ask(user, expect=200):
        path = f"/api/v1/submissions/{id_}/chat"
        return gateway.call("shop", "POST", path, expect, json={"user": user}).text

    predictor.answering.clear()
    with ThreadPoolExecutor(4) as pool:
        try:
            waiting = [pool.submit(ask, "flood") for _ in range(2)]
            eventually(lambda: len(predictor.chats) == 2)
            assert all("You are waiting for 2" in ask("flood", 429) for _ in range(2))
            waiting += [pool.submit(ask, user) for user in ("ann", "bo")]
            eventually(lambda: len(predictor.chats) == 4)
            assert "This backend is waiting for 4" in ask("cy", 429)
        finally:
            predictor.answering.set()
    assert all(each.result() for each in waiting)
    for user in ("ann", "bo", "cy", "di"):  # the three refusals cost the key nothing
        ask(user)


def test_in_the_console_a_backend_is_one_voter(gateway, id_):
    visitor = Visitor(gateway, gateway.key("shop", "backend"))
    assert "/console/submit" not in visitor.call("GET", "/arena", 200).text
    visitor.call("GET", "/submit", 403)
    visitor.say("Hello")
    assert stored(gateway, Reply.asked_by) == ["shop"] * 2


def test_the_cli_speaks_for_a_user_and_finds_their_id(gateway, id_):
    def run(command, stdin="", env=None):
        return CliRunner().invoke(app, command.split(), stdin, env, catch_exceptions=False).stdout

    key = run("keys create shop --role backend").strip()
    remote = {"AUDITION_URL": gateway.url, "AUDITION_KEY": key}
    run("battle --user ann", "Hi\nleft\n", remote)
    run(f"chat {id_} --user ann", "Hi\n", remote)
    assert json.loads(run("sharing yes --user ann --json", env=remote)) == {"share": True}
    (row,) = json.loads(run("voters --user ann --json", env=remote))
    assert (row["votes"], set(stored(gateway, Reply.asked_by))) == (1, {row["name"]})

    run(f"voters --exclude {row['name']}")
    shown = run("voters --user ann --backend shop").splitlines()[-1]
    assert shown.split() == f"{row['name']} 1 user of shop, excluded".split()
    for command, cause in (
        (f"battle --voter {row['name']}", "Only their backend"),
        ("battle --user ann", "for a backend key"),
        ("voters --user ann", "give --backend"),
    ):
        with pytest.raises(InputError, match=cause):
            run(command)
