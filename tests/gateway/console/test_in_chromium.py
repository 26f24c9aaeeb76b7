"""The pages and their script in a real browser, with stand-ins for the models."""

import json

import pytest
from playwright.sync_api import expect

from audition.errors import PlatformError
from audition.gates.scores import Score, Transcript
from audition.gateway.console.signing_in import admin_link
from audition.registry import logs, measurements, runs, submissions, tokens
from audition.registry.tables import Dispatch
from audition.schemas.flow import Flow
from audition.schemas.formatter import PRESETS
from tests.support.arena import ArenaBuilder, prediction, score_of
from tests.support.browser import say
from tests.support.predictors import ServiceHandler
from tests.support.servers import Handler, Server

pytestmark = pytest.mark.xdist_group("chromium")

MARKUP = """"'></textarea></pre><b id=injected>bold</b><img src=x onerror=alert(1)>&amp;"""


@pytest.fixture
def pair(gateway):
    """Two of bo's models. Each says its name, and then what it was last told."""

    class Echo(ServiceHandler):
        def do_POST(self):
            chat = self.read_request().chat.model_dump(mode="json")
            server.chats.append(chat)
            said = f"{self.path[1]}: {chat['chat_history'][-1]['message']}"
            if server.status == 200:
                self.reply(prediction(said))
            else:
                self.fail(server.status, PlatformError())

    arena = ArenaBuilder(gateway.state.registry)
    with Server(Echo) as server:
        server.chats, server.status = [], 200
        server.ids = [arena.admit(n, f"{server.url}/{n}", "bo", model_name=MARKUP) for n in "xy"]
        yield server


def shows_as_text(page, *selectors):
    for selector in selectors:
        expect(page.locator(selector).last).to_contain_text(MARKUP)
    assert page.locator("#injected, img[onerror]").count() == 0


def test_html_stays_text_on_a_submissions_page(gateway, pair, open_page):
    id_ = pair.ids[0]
    said = Transcript(probe="a", persona=MARKUP, question=MARKUP, reply=MARKUP, score=0)
    said.private = False
    score = Score(value=7, low=6, high=8, count=1, version=MARKUP, transcripts=[said])
    with gateway.state.registry.write() as session:
        run = runs.add(
            session, Flow.EVALUATION, "run", submissions.get(session, id_), Dispatch.DISPATCHED
        )
        measurements.add(session, run.id, measurements.CHARACTER, 7, score.model_dump())
        submissions.get(session, id_).eval_status = "pending"
        logs.append(session, id_, f"early {MARKUP}")
    page = open_page(f"/submissions/{id_}", "bo")
    shows_as_text(page, "h1", ".transcript .text", "#log li")
    say(page, MARKUP)
    expect(page.locator(".turn:not(.writing)")).to_have_count(3)
    with gateway.state.registry.write() as session:
        logs.append(session, id_, f"late {MARKUP}")
    expect(page.locator("#log")).to_contain_text("late")
    assert page.locator("#log").inner_text().count("early") == 1
    shows_as_text(page, "#log li", ".turn.user", ".turn.bot")  # the chat outlived the update

    page.get_by_role("link", name="Resubmit").click()
    expect(page.get_by_label("Name", exact=True)).to_have_value(MARKUP)
    page.get_by_text("Edit its templates").first.click()
    page.get_by_label("Response template").first.fill(MARKUP)
    shows_as_text(page, "#prompt")
    for place in ("Submissions", "Leaderboard"):
        page.get_by_role("link", name=place).click()
        expect(page.locator("h1")).to_have_text(place)
        shows_as_text(page, "tbody .model")


def test_a_battle_goes_on_from_the_winner_and_html_stays_text(gateway, pair, open_page):
    page = open_page("/arena")
    page.get_by_label("Persona", exact=True).select_option("Tobias")
    expect(page.locator("[data-about]")).to_contain_text("baker")
    page.get_by_text("Edit the persona").click()
    for field in ("Name", "Memory", "Greeting"):
        page.get_by_label(field).fill(MARKUP)
    say(page, MARKUP)
    shows_as_text(page, ".side .text", ".turn.bot .speaker", ".turn.bot .text", "[data-about]")
    expect(page.get_by_role("button", name="Send")).to_be_disabled()
    winner = page.locator(".side .text").last.text_content()
    page.get_by_role("button", name="B is better").click()
    shows_as_text(page, ".side header")
    page.get_by_role("button", name="Thumbs up").last.click()
    expect(page.get_by_role("button", name="Thumbs up", pressed=True)).to_have_count(1)
    row = ArenaBuilder(gateway.state.registry).board()[f"a-{winner[0]}_v1"]
    assert (row.num_wins, row.thumbs_up) == (1, 1)

    say(page, "And then?")
    expect(page.locator(".battle")).to_have_count(2)
    history = [(turn["sender"], turn["message"]) for turn in pair.chats[-1]["chat_history"]]
    assert history == [(MARKUP, MARKUP), ("User", MARKUP), (MARKUP, winner), ("User", "And then?")]


def test_the_arena_asks_once_whether_to_share(gateway, pair, open_page):
    def vote(page, message):
        say(page, message)
        page.get_by_role("button", name="A is better").click()
        expect(page.get_by_role("button", name="Send")).to_be_enabled()

    def shared():
        return gateway.call("bo", "GET", f"/api/v1/submissions/{pair.ids[0]}/preferences").text

    page = open_page("/arena")
    vote(page, "Before")
    assert shared() == ""
    page.get_by_role("button", name="Share my chats").click()
    expect(page.locator("#sharing")).to_contain_text("are shared")
    expect(page.locator(".battle")).to_have_count(1)  # the chat outlived the answer

    page = open_page("/arena")  # in another browser
    expect(page.locator("#sharing")).to_contain_text("are shared")
    vote(page, "I am Ada")
    assert ": I am User" in json.loads(shared())["chosen"]
    page.get_by_role("button", name="Stop, and take them back").click()
    expect(page.locator("#sharing")).to_contain_text("cannot read")
    vote(page, "After")
    assert shared() == ""


def test_a_link_outlasts_a_preview_by_a_browser(gateway, new_page):
    link, previewer, page = (
        admin_link(gateway.state.registry, gateway.url, "guest"),
        new_page(),
        new_page(),
    )
    for each in (previewer, page):
        each.goto(link)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def test_a_message_that_gets_no_answer_is_not_lost(pair, open_page):
    page, pair.status = open_page("/arena"), 500
    say(page, "Hello?")
    expect(page.get_by_role("alert")).to_contain_text("the battle is void")
    expect(page.get_by_label("Message")).to_have_value("Hello?")
    pair.status = 200
    page.get_by_label("Message").press("Enter")
    expect(page.locator(".battle")).to_have_count(1)
    expect(page.locator(".turn.user")).to_have_count(1)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_the_form_previews_and_submits_what_it_shows(gateway, open_page):
    page = open_page("/submit")
    page.get_by_label("Hugging Face repo").fill("tiny/missing")
    expect(page.locator("#preflight")).to_contain_text("does not exist on the Hub")
    page.get_by_label("Hugging Face repo").fill("tiny/llama")
    page.get_by_label("Formatter", exact=True).select_option("chatml")
    page.get_by_text("Edit its templates").first.click()
    page.get_by_label("Response template").first.fill(r"\n{bot_name} says:")
    expect(page.locator("#prompt")).to_contain_text("<|im_end|> Maren says:")
    expect(page.locator("#preflight")).to_contain_text("It passes preflight.")
    page.get_by_role("button", name="Submit").dblclick()
    expect(page.locator("h1")).to_contain_text("pending")

    page.get_by_role("button", name="Deactivate", exact=True).click()
    page.get_by_role("button", name="Yes, deactivate").click()
    expect(page.locator("h1")).to_contain_text("inactive")
    page.get_by_role("button", name="Redeploy", exact=True).click()
    page.get_by_label("Hub token").fill("hf_again")
    page.get_by_role("button", name="Yes, redeploy").click()
    expect(page.locator("h1")).to_contain_text("pending")
    with gateway.state.registry.read() as session:
        (only,) = submissions.everything(session)
    assert (only.attempt, tokens.unseal(gateway.state.settings, only.hub_token)) == (2, "hf_again")
    edited = PRESETS["chatml"].model_copy(update={"response_template": "\n{bot_name} says:"})
    assert only.spec.formatter == edited


def test_ticked_submissions_are_compared(gateway, pair, open_page):
    arena = ArenaBuilder(gateway.state.registry)
    for id_, version in zip(pair.ids, (MARKUP, "another"), strict=True):
        arena.judge(id_, stay_in_character=score_of([1, 2, 3, 4], version))
    page = open_page("/submissions", "bo")
    for id_ in pair.ids:
        expect(page.get_by_role("button", name="Compare the ticked")).to_be_disabled()
        page.get_by_label(f"Compare {id_}").check()
    page.get_by_role("button", name="Compare the ticked").click()
    expect(page.locator(".differences")).to_contain_text("cannot be compared")
    shows_as_text(page, ".differences p", ".model small")
    expect(page.locator(".grid tbody tr")).to_have_text(["model_repo a/y a/x"], use_inner_text=True)


def test_a_page_on_another_port_can_neither_post_nor_frame(gateway, pair, open_page):
    target = f"{gateway.url}/console/submissions/{pair.ids[0]}"
    forged = (
        f'<iframe src="{target}"></iframe><form method=post action="{target}/teardown"><button>'
    )

    class Neighbour(Handler):
        def do_GET(self):
            self.answer(200, forged.encode(), {"Content-Type": "text/html"})

    page = open_page("", "bo")
    with Server(Neighbour) as neighbour:
        page.goto(neighbour.url)
        assert page.frames[1].locator(".masthead").count() == 0
        page.get_by_role("button").click()
    expect(page.locator("#refusal")).to_contain_text("did not come from this console")
    assert ArenaBuilder(gateway.state.registry).record(pair.ids[0]).admitted
