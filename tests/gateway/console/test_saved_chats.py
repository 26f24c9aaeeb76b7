"""The chats that the console keeps, as its script asks for them."""

import re
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from audition.gateway.console import chatting
from audition.lifecycle import erasure
from audition.registry import erasures, sqlite_files
from audition.registry.saved_chat_tables import Exchange, SavedChat
from audition.registry.tables import now
from tests.support.arena import ArenaBuilder
from tests.support.erasure import files_with


@pytest.fixture
def gateway(start_gateway):
    return start_gateway(max_history=7, max_body_bytes=4000)


@pytest.fixture
def model(admit):
    return admit("model", "ada")


def said(html):
    return re.findall(r"data-said>(.+?)</p>", html, re.DOTALL)


def history(predictor):
    return [turn["message"] for turn in predictor.chats[-1]["chat_history"]]


def test_line_breaks_of_any_kind_reach_the_model_as_one_kind(model, visit, predictor):
    lines = "a\r\n\r\nb\rc\nd\0"
    persona = dict.fromkeys(("memory", "prompt", "greeting"), lines) | {"name": " "}
    visit("ada").say(lines, model, persona=persona)
    (chat,) = predictor.chats
    assert [chat["memory"], chat["prompt"], *history(predictor)] == ["a\n\nb\nc\nd\ufffd"] * 4
    assert chat["bot_name"] == "Bot"


def test_a_long_chat_is_shown_by_pages_and_sends_only_its_end(model, visit, predictor, monkeypatch):
    monkeypatch.setattr(chatting, "PAGE_SIZE", 3)
    ada, count = visit("ada"), 5
    for number in range(count):
        newest = ada.say(str(number), model, persona={"greeting": "Hi"})
    assert history(predictor)[::2] == [str(number) for number in range(count - 4, count)]
    before = re.search(r'data-earlier="(\d+)"', newest)[1]
    earlier = ada.call("GET", f"/chats/{model}/turns?before={before}", 200).text
    whole = [text for number in range(count) for text in (str(number), "model")]
    assert (said(earlier), said(newest)) == (["Hi", *whole[:4]], whole[4:])
    for letter in "abc":
        ada.say(letter * 3000, model)
    assert history(predictor) == ["b" * 3000, "model", "c" * 3000]


def test_a_page_that_is_behind_or_a_vote_that_is_due_changes_nothing(admit, visit, predictor):
    admit("x", "bo"), admit("y", "bo")
    ann = visit("ann", "voter")
    shown = ann.say("Hello")
    version = re.search(r'data-version="(.*?)"', shown)[1]
    for path, sent, status, words in (
        ("messages", {"message": "Again"}, 409, "changed elsewhere"),
        ("restart", {}, 409, "changed elsewhere"),
        ("messages", {"message": "Again", "version": version}, 409, "for your vote"),
        ("messages", {"message": " \r\n", "version": version}, 400, "message: is empty"),
    ):
        assert words in ann.call("POST", f"/chats/arena/{path}", status, json=sent).text
    assert (ann.call("GET", "/chats/arena/turns").text, len(predictor.chats)) == (shown, 2)
    assert "Hello" not in visit("root", "admin").call("GET", "/arena", 200).text


def test_an_open_battle_is_shown_after_the_arena_has_emptied(gateway, admit, visit):
    ann, (x, _) = visit("ann", "voter"), (admit("x", "bo"), admit("y", "bo"))
    ann.say("Hello")
    ArenaBuilder(gateway.state.registry).deactivate(x)
    page = ann.call("GET", "/arena", 200).text
    assert "A battle needs two" in page
    assert "A is better" in page


def test_a_message_that_a_stopped_gateway_left_goes_back(gateway, model, visit):
    ada = visit("ada")
    ada.say("Hello", model)
    for minutes, shown in ((1, 'data-state="writing"'), (60, 'data-returned="Hello"')):
        with gateway.state.registry.write() as session:
            at = now() - timedelta(minutes=minutes)
            session.execute(update(Exchange).values(reply_id=None, at=at))
        assert shown in ada.call("GET", f"/chats/{model}/turns", 200).text
    assert said(ada.say("Anew", model)) == ["Anew", "model"]


@pytest.mark.parametrize("by", ["name", "age"])
def test_an_erased_chat_is_in_no_file(gateway, model, visit, home, monkeypatch, by):
    monkeypatch.setattr(erasures, "BATCH", 2)
    monkeypatch.setattr(sqlite_files, "MOST_BYTES_TO_REWRITE", 0)
    registry, eve, ada = gateway.state.registry, visit("eve"), visit("ada")
    for _ in range(3):
        eve.say("SECRET", model, persona={"memory": "SECRET", "greeting": "SECRET"})
    eve.say("SECRET")  # which no model answers, so that it has no reply to go with
    moment = now()
    ada.say("PUBLIC", model)
    if by == "name":
        erasure.erase(gateway.state.settings, registry, "eve")
    else:
        erasure.erase_older_than(registry, moment, 60)
        erasure.purge(registry)
    with registry.read() as session:
        assert session.scalars(select(SavedChat.voter)).all() == ["ada"]
    assert not files_with("SECRET", home)
    assert said(ada.call("GET", f"/chats/{model}/turns", 200).text) == ["PUBLIC", "model"]
