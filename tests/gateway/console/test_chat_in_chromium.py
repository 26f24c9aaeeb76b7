"""A chat in a real browser: nothing that was typed is lost, and nobody else gets it."""

import queue
import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect
from sqlalchemy import delete, func, select

from audition.arena import battles
from audition.gateway.console import chatting
from audition.registry.access_tables import LoginToken
from audition.registry.arena_tables import Battle, Vote
from audition.registry.tables import now
from tests.support.arena import ArenaBuilder
from tests.support.browser import say, sign_in
from tests.support.erasure import files_with
from tests.support.predictors import scripted_service
from tests.support.servers import eventually

pytestmark = pytest.mark.xdist_group("chromium")

MARKUP = '"></textarea><b id=injected>bold</b>&amp;'
ARABIC = "مرحبا، كيف حالك؟"


@pytest.fixture
def pair(admit):
    return [admit(name, "bo", model_name=f"Secret {name}") for name in "xy"]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def count(gateway, table):
    with gateway.state.registry.read() as session:
        return session.scalar(select(func.count()).select_from(table))


def browser_storage(page):
    return page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def test_a_battle_outlasts_reloads_a_lost_answer_and_its_own_expiry(
    gateway, pair, predictor, open_page, monkeypatch
):
    page = open_page("/arena")
    message, memory = page.get_by_label("Message"), page.get_by_label("Memory")
    page.get_by_text("Edit the persona").click()
    memory.fill(f"\n{MARKUP}")
    message.fill("Half")
    page.get_by_role("link", name="Leaderboard").click()
    page.go_back()
    expect(message).to_have_value("Half")
    expect(memory).to_have_value(f"\n{MARKUP}")

    predictor.answering.clear()
    message.press("Enter")
    expect(page.locator(".writing")).to_be_visible()
    page.reload()
    expect(page.locator(".turn.user")).to_contain_text("Half")
    predictor.answering.set()
    expect(page.locator(".spoken")).to_have_text(re.compile(r"Model A: \w\s+Model B: \w"))
    page = open_page("/arena")  # in another browser
    message = page.get_by_label("Message")
    expect(page.get_by_label("Memory")).to_have_value(f"\n{MARKUP}")
    assert not any(name in page.content() for name in (*pair, "Secret"))
    assert (count(gateway, Battle), len(predictor.chats)) == (1, 2)

    page.route("**/vote", lambda route: (route.fetch(), route.abort()))
    page.route("**/turns", lambda route: route.abort())
    button(page, "B is better").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.unroute_all()
    button(page, "A is better").click()
    expect(page.locator(".side:has(.won)")).to_contain_text("Model B")
    expect(page.get_by_role("alert")).to_be_hidden()
    assert count(gateway, Vote) == 1

    say(page, MARKUP)
    expect(button(page, "Tie")).to_be_visible()
    monkeypatch.setattr(battles, "now", lambda: now() + timedelta(hours=1))
    for come_back in (button(page, "Tie").click, page.reload):
        come_back()
        expect(page.get_by_role("alert")).to_contain_text("This battle has expired")
        expect(message).to_have_value(MARKUP)
        expect(page.locator(".exchange")).to_have_count(1)
    assert (count(gateway, Vote), page.locator("#injected").count()) == (1, 0)


def test_a_chat_outlasts_its_session_and_is_nobody_elses(gateway, pair, open_page, home):
    page = open_page("/arena")
    message = page.get_by_label("Message")

    def come_back_as(name):
        with gateway.state.registry.write() as session:
            session.execute(delete(LoginToken))
        page.goto(f"{gateway.url}/console/arena")
        sign_in(page, gateway.key(name))
        expect(message).to_be_editable()

    say(page, "PRIVATE")
    button(page, "Tie").click()
    message.fill("UNSENT")
    with gateway.state.registry.write() as session:
        session.execute(delete(LoginToken))
    message.press("Enter")
    page.get_by_role("link", name="Sign in again").click()
    sign_in(page, gateway.key("ada"))
    expect(page.locator(".turn.user")).to_contain_text("PRIVATE")
    expect(message).to_have_value("UNSENT")

    come_back_as("eve")
    assert not re.search("PRIVATE|UNSENT", page.content() + browser_storage(page))
    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    for tab in (page, other_tab):
        tab.get_by_label("Message").fill("UNSENT")
        assert "UNSENT" in browser_storage(tab)
    button(page, "Sign out").click()
    expect(button(page, "Sign in")).to_be_visible()
    expect(other_tab.locator("chat-panel")).to_have_count(0)
    assert "UNSENT" not in browser_storage(page) + browser_storage(other_tab)

    come_back_as("ada")
    expect(page.locator(".turn.user")).to_contain_text("PRIVATE")
    message.fill("PRIVATE too")
    gateway.key("root", "admin")
    gateway.call("root", "DELETE", "/api/v1/voters/ada", 200)
    page.reload()
    expect(message).to_be_editable()
    assert "PRIVATE" not in page.content() + browser_storage(page) + message.input_value()
    assert not files_with("PRIVATE", home)


def test_the_keyboard_alone_will_do_and_nothing_is_cleared_unasked(
    pair, predictor, open_page, monkeypatch
):
    monkeypatch.setattr(chatting, "PAGE_SIZE", 1)
    page = open_page("/arena", viewport={"width": 360, "height": 700})
    message, persona = page.get_by_label("Message"), page.get_by_label("Persona", exact=True)
    first, greeting = persona.input_value(), page.get_by_label("Greeting").input_value()
    expect(message).to_be_editable()
    message.focus()
    page.keyboard.insert_text(ARABIC)
    message.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("two\n")
    expect(page.get_by_role("group", name="Which reply is better?")).to_be_focused()
    assert predictor.chats[0]["chat_history"][-1]["message"] == f"{ARABIC}\ntwo"
    expect(page.locator(".user .text")).to_have_css("direction", "rtl")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(message).to_be_focused()
    expect(page.locator(".spoken")).to_contain_text("You chose A.")

    persona.select_option("Tobias")
    expect(page.get_by_role("dialog")).to_contain_text("can go on with the other persona")
    page.keyboard.press("Escape")
    expect(persona).to_have_value(first)
    button(page, "Start over").press("Enter")
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    persona.select_option("Tobias")
    button(page, "Keep the chat").press("Enter")
    expect(page.locator("[data-about]")).to_contain_text("baker")
    say(page, "Still there?")
    expect(button(page, "Tie")).to_be_visible()
    button(page, "Show what came before").press("Enter")
    expect(page.locator(".turn .speaker")).to_have_text([first, "You", "You"])
    expect(page.locator(".exchange").first).to_be_focused()
    sent = predictor.chats[-1]
    assert (sent["bot_name"], len(sent["chat_history"])) == ("Tobias", 4)
    assert sent["chat_history"][0] == {"sender": "Tobias", "message": greeting}

    button(page, "Start over").press("Enter")
    button(page, "Yes, start over").press("Enter")
    expect(page.locator(".exchange")).to_have_count(0)
    page.reload()
    expect(page.locator(".turn .speaker")).to_have_text(["Tobias"])


def test_a_reply_streams_and_one_that_breaks_off_gives_the_message_back(gateway, zoo, open_page):
    pieces, prompts, ended = queue.Queue(), [], []

    def script(prompt):
        prompts.append(prompt)
        try:
            for piece in iter(lambda: pieces.get(timeout=60), None):
                if isinstance(piece, Exception):
                    raise piece
                yield piece
        finally:
            ended.append(prompt)

    def write(*some):
        for piece in some:
            pieces.put(piece)

    with scripted_service(zoo, script) as url:
        arena = ArenaBuilder(gateway.state.registry)
        id_ = arena.admit("model", url, "ada", generation_params={"best_of": 1})
        page = open_page(f"/submissions/{id_}")
        message, writing = page.get_by_label("Message"), page.locator(".writing .text")
        page.get_by_text("Edit the persona").click()
        page.get_by_label("Memory").fill("Sails.\n\n  Sings.")
        page.get_by_label("Scene").fill("A port.\nNight.")
        say(page, "One\n\n  two")
        write(MARKUP)
        expect(writing).to_have_text(MARKUP)
        assert all(
            text in prompts[0] for text in ("Sails.\n\n  Sings.", "A port.\nNight.", "One\n\n  two")
        )
        write(RuntimeError("out of memory"))
        expect(page.get_by_role("alert")).to_contain_text("Your message is back")
        expect(message).to_have_value("One\n\n  two")

        message.press("Enter")
        write("Too long")
        expect(writing).to_have_text("Too long")
        button(page, "Stop").click()
        expect(message).to_have_value("One\n\n  two")
        eventually(lambda: write(".") or len(ended) == 2)  # the model stops too
        pieces.queue.clear()

        say(page, "Again")
        write("Before")
        expect(writing).to_have_text("Before")
        page.reload()
        expect(writing).to_be_visible()
        write(" and after", None)
        expect(page.locator(".spoken")).to_contain_text("Before and after")
    button(page, "Thumbs up").click()
    expect(page.get_by_role("button", name="Thumbs up", pressed=True)).to_be_visible()
    page.reload()
    expect(page.get_by_role("button", name="Thumbs up", pressed=True)).to_be_visible()
    expect(page.locator(".exchange .text")).to_have_text(["Again", "Before and after"])
    assert page.locator("#injected").count() == 0
