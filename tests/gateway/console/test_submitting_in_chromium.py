"""The submit forms, the list and a submission's page in a real browser."""

import re

import pytest
from playwright.sync_api import expect
from sqlalchemy import delete

from audition.errors import InputError
from audition.registry import capacity, logs, progress, runs, submissions
from audition.registry.access_tables import LoginToken
from audition.registry.tables import Dispatch
from audition.schemas.flow import Flow
from audition.schemas.formatter import PRESETS
from audition.schemas.spec import Spec
from audition.schemas.status import Status
from audition.system.progress import Activity, WorkDone
from tests.support.adapters import save_adapter
from tests.support.arena import ArenaBuilder, score_of
from tests.support.browser import sign_in
from tests.support.endpoint import KEY

pytestmark = pytest.mark.xdist_group("chromium")

MARKUP = """"'></textarea><b id=injected>bold</b>"""
TOKEN = "hf_a-planted-token"


@pytest.fixture
def gateway(start_gateway, listed_server):
    return start_gateway(live_submissions=20, requests_per_minute=60_000)


def specs(gateway):
    with gateway.state.registry.read() as session:
        return [each.spec for each in submissions.everything(session)]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_a_failed_check_marks_its_field_and_edited_templates_survive(gateway, open_page):
    page = open_page("/submit")
    page.get_by_text("Edit its templates").first.click()
    bot, formatter = page.get_by_label("Bot template").first, page.locator("#formatter")
    bot.fill("{mesage}")
    expect(bot).to_have_attribute("aria-invalid", "true")  # even before a repo is named
    expect(bot).to_have_accessible_description(re.compile("{mesage} is not one of"))
    expect(button(page, "Submit")).to_be_disabled()

    typed = f"\n{MARKUP}\\n{{message}} \n\n"
    bot.fill(typed)
    page.get_by_label("Hugging Face repo").fill("tiny/llama")
    page.get_by_label("Reward model").fill("tiny/missing")
    expect(page.locator("[aria-invalid]")).to_have_id("reward_repo")
    expect(button(page, "Submit")).to_be_disabled()
    page.evaluate("addEventListener('submit', () => (window.sent = true))")
    page.get_by_label("Reward model").press("Enter")
    assert page.evaluate("window.sent") is None
    for preset in ("vicuna", "chatml"):
        formatter.select_option(preset)
    expect(bot).to_have_value(re.compile("im_start"))
    with page.expect_navigation():  # as if the button had been pressed before the check's answer
        page.locator("#submit").evaluate("form => form.submit()")
    expect(page.get_by_text("Nothing was submitted.")).to_be_visible()
    assert specs(gateway) == []

    button(page, "Bring back my edits").click()
    expect(bot).to_have_value(typed)
    page.get_by_label("Reward model").fill("")
    button(page, "Submit").click()
    page.get_by_role("link", name="Resubmit").click()
    button(page, "Submit").click()
    expect(page.locator("h1")).to_contain_text("tiny-llama_v2")
    edited = {"bot_template": f"\n{MARKUP}\n{{message}} \n\n"}
    assert [each.formatter for each in specs(gateway)] == [
        PRESETS["pygmalion"].model_copy(update=edited)
    ] * 2


def test_a_form_outlasts_its_session_but_for_secrets_and_other_people(gateway, open_page):
    def fill_and_expire():
        page.get_by_label("Name", exact=True).fill(MARKUP)
        page.get_by_label("Hub token").fill(TOKEN)
        with gateway.state.registry.write() as session:
            session.execute(delete(LoginToken))
        button(page, "Submit").click()
        expect(page.get_by_role("alert")).to_contain_text("You are signed out")
        assert TOKEN not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")

    page = open_page("/submit/adapter")
    button(page, "Submit").click()  # refused, so the page's own address is no longer the form's
    page.get_by_label("top_k").fill("7")
    fill_and_expire()
    sign_in(page, gateway.key("ada"))
    expect(page.locator("h1")).to_have_text("Submit an adapter")
    expect(page.get_by_label("Name", exact=True)).to_have_value(MARKUP)
    expect(page.get_by_label("top_k")).to_be_visible()
    expect(page.get_by_label("top_k")).to_have_value("7")
    expect(page.get_by_label("Hub token")).to_have_value("")
    expect(page.get_by_text("must be given again")).to_be_visible()

    page.get_by_role("link", name="Adapter").click()  # opened anew, it is blank
    expect(page.get_by_label("top_k")).to_have_value("40")
    fill_and_expire()
    sign_in(page, gateway.key("bo"))
    expect(page.get_by_label("Name", exact=True)).to_have_value("")
    assert "injected" not in page.evaluate("JSON.stringify(sessionStorage)")


def test_an_admins_form_is_kept_until_it_has_been_accepted(gateway, open_page):
    key = gateway.key("root", "admin")
    page = open_page("/admin/people/invite", "root")
    page.locator("#names").fill("kim\nlee")
    page.context.clear_cookies()
    page.locator("#invite .primary").click()
    sign_in(page, key)
    expect(page.locator("#names")).to_have_value("kim\nlee")
    with page.expect_navigation():
        page.locator("#invite .primary").click()
    assert page.evaluate("JSON.parse(sessionStorage['audition-drafts']).pages") == {}


def test_the_endpoint_form_outlasts_its_session_and_a_mistyped_key(gateway, open_page):
    def mistype_and_sign_in():
        page.get_by_label("Key").fill("aud_mistyped")
        button(page, "Sign in").click()
        expect(page.get_by_role("alert")).to_contain_text("That key is unknown")
        sign_in(page, gateway.key("ada"))

    page = open_page("/submit/endpoint")
    page.get_by_label("URL").fill(MARKUP)
    page.get_by_label("Key").fill(KEY)
    page.context.clear_cookies()
    button(page, "Submit").click()
    expect(page.get_by_role("alert")).to_contain_text("You are signed out")
    assert KEY not in page.content() + page.evaluate("JSON.stringify(sessionStorage)")
    mistype_and_sign_in()
    expect(page.get_by_label("URL")).to_have_value(MARKUP)
    expect(page.get_by_label("Key")).to_have_value("")

    page.context.clear_cookies()
    page.goto(f"{gateway.url}/console/submissions")
    mistype_and_sign_in()
    expect(page.locator("h1")).to_have_text("Submissions")


def test_a_form_that_back_restores_submits_a_variant(gateway, open_page):
    page = open_page("/submit")
    page.get_by_label("Hugging Face repo").fill("tiny/llama")
    # Sent without leaving, since Chromium under Playwright keeps no page for Back.
    page.locator("#submit").evaluate(
        """async (form) => {
          const body = new URLSearchParams(new FormData(form));
          await fetch(form.action, { method: "POST", body });
          dispatchEvent(new PageTransitionEvent("pageshow", { persisted: true }));
        }"""
    )
    page.get_by_label("Name", exact=True).fill("A variant")
    button(page, "Submit").click()
    expect(page.locator("h1")).to_contain_text("A variant")
    assert [each.model_name for each in specs(gateway)] == [None, "A variant"]


def test_each_kind_is_submitted_shown_and_submitted_again(
    gateway, open_page, admit, listed_server, hub, zoo, tmp_path
):
    def submit_twice(kind, shown):
        page.get_by_label("Name", exact=True).fill(MARKUP)
        button(page, "Submit").click()
        expect(page.locator("#summary")).to_contain_text(shown)
        page.get_by_role("link", name="Resubmit").click()
        if kind == "endpoint":
            page.get_by_label("Key").fill(KEY)
        button(page, "Submit").click()
        expect(page.locator("#record")).to_contain_text("_v2")
        assert specs(gateway)[-1] == specs(gateway)[-2]
        page.get_by_role("link", name="Submit", exact=True).click()

    warm = admit("x", "ada", generation_params={"temperature": 0.7}, model_name=MARKUP)
    plain, hidden = admit("x", "ada"), admit("private", "bo")
    page = open_page("/submit/adapter")
    lora = hub.publish("tiny/lora", save_adapter(tmp_path / "lora", zoo / "llama"))
    page.get_by_label("Hugging Face repo").fill(lora)
    expect(page.locator("[aria-invalid]")).to_have_id("base_repo")
    expect(page.locator("#base_repo-problem")).to_contain_text("in “Base model”")
    page.get_by_label("Base model").fill("tiny/second")
    expect(page.locator("#preflight")).to_contain_text("Adapter")
    submit_twice("adapter", "tiny/lora, merged into tiny/second")

    page.get_by_role("link", name="Endpoint").click()
    page.get_by_label("URL").fill(listed_server.block["url"])
    page.get_by_label("Model", exact=True).fill(listed_server.block["model"])
    page.get_by_label("Key").fill(KEY)
    submit_twice("endpoint", f"at {listed_server.block['url']}")

    page.get_by_role("link", name="Blend").click()
    expect(page.locator(".members")).to_contain_text("temperature 0.7")
    expect(page.locator(".members")).not_to_contain_text(hidden)
    for id_ in (warm, plain):
        page.locator(f"[value={id_}]").check()
    page.get_by_label(f"Weight of {warm}").fill("3")
    submit_twice("blend", "2 members")
    assert specs(gateway)[-1].blend == {warm: 3, plain: 1}

    page.get_by_role("link", name="Submissions").click()
    expect(page.locator("tbody .tag")).to_have_text(["blend"] * 2 + ["endpoint"] * 2)
    expect(page.locator(".distinction")).to_have_text(["default temperature", "temperature 0.7"])
    for id_ in ("blend_v1", warm):
        page.get_by_label(f"Compare {id_}").check()
    button(page, "Compare the ticked").click()
    expect(page.locator("tbody .tag")).to_have_text(["blend"])
    expect(page.locator(".grid")).not_to_contain_text("temperature")  # a blend has none of its own
    assert page.locator("#injected").count() == 0


def test_a_page_follows_progress_and_keeps_what_its_reader_did(gateway, open_page, admit):
    registry, id_ = gateway.state.registry, admit("x", "ada")
    score = score_of([6.496] * 12)
    for each in score.transcripts:
        each.private = False
    arena = ArenaBuilder(registry)
    arena.judge(id_, stay_in_character=score)
    with registry.write() as session:
        submission = submissions.get(session, id_)
        submission.admitted, submission.eval_status = False, "pending"
        run = runs.add(session, Flow.EVALUATION, "again", submission, Dispatch.DISPATCHED)
        runs.start_stage(session, run.id, "m_eval", 1)
        work = WorkDone(activity=Activity.M_EVAL, done=15, total=60, seconds_left=300)
        progress.note(session, run.id, "m_eval", work)
        for number in range(60):
            logs.append(session, id_, f"line {number}")
        later = submissions.register(session, Spec(model_repo="a/later"), "ada")
        for holder, owner in ((runs.holder(run, "m_eval"), id_), ("later", later.id)):
            capacity.request(session, capacity.Budget(1, 1, ""), capacity.for_job(holder, owner, 1))
    page = open_page(f"/submissions/{later.id}")
    expect(page.locator("#progress")).to_contain_text("no. 1 in the queue about 5 min left")

    page.goto(f"{gateway.url}/console/submissions/{id_}")
    expect(page.locator("h1 .badge.judging")).to_have_text("being judged")
    expect(page.locator("#progress")).to_contain_text("25% · at most about 5 min left")
    expect(page.locator("#checks")).to_contain_text("6.496 of 10, minimum 6.5")
    page.get_by_text("9 more").click()
    page.get_by_text("The whole record").click()
    scrolled = page.locator(".more, #json, #log")
    scrolled.evaluate_all("all => all.forEach(each => each.scrollTop = 40)")
    page.get_by_label("Message").fill("Half a thou")
    page.get_by_role("link", name="Week").click()
    expect(page.locator("#metrics [aria-current]")).to_have_text("Week")
    page.locator("#json").focus()

    with registry.write() as session:
        submissions.move(
            session, submissions.get(session, id_), Status.REJECTED, InputError(MARKUP)
        )
    expect(page.locator("h1 .badge")).to_have_text("rejected")
    expect(page.locator("#progress")).to_be_hidden()
    expect(page.locator("#json")).to_be_focused()
    expect(page.locator("#metrics [aria-current]")).to_have_text("Week")
    expect(page.get_by_label("Message")).to_have_value("Half a thou")
    assert scrolled.evaluate_all("all => all.map(each => each.scrollTop)") == [40] * 3

    with registry.write() as session:
        submissions.move(session, submissions.get(session, id_), Status.TORNDOWN, "a request")
    expect(page.locator("#summary .bad")).to_contain_text(f"it was rejected due to {MARKUP}")
    page.get_by_role("link", name="Submissions").click()
    expect(page.locator(f"#row-{id_} .badge")).to_have_text(["torn down", "rejected"])


def test_typed_text_stays_with_its_row_when_rows_move(open_page):
    page = open_page("/submissions")
    moved = page.evaluate(
        """async () => {
          const { morph } = await import(new URL("morph.js", document.scripts[0].src));
          const row = (id) => `<li>${id}<form action="/${id}"><input name="reason"></form></li>`;
          const list = (ids) =>
            Object.assign(document.createElement("ol"), { innerHTML: [...ids].map(row).join("") });
          const shown = document.body.appendChild(list("abc"));
          Object.assign(shown.querySelector("[action='/b'] input"), { value: "typed" }).focus();
          return ["xabc", "bca", "cyab", "cz"].map((ids) => {
            morph(shown, list(ids));
            const typed = [...shown.querySelectorAll("input")].filter((each) => each.value);
            const focused = typed.map((e) => e.matches(":focus") && e.closest("li").textContent);
            return [shown.textContent, ...focused];
          });
        }"""
    )
    assert moved == [["xabc", "b"], ["bca", "b"], ["cyab", "b"], ["cz"]]
