"""The console and Airflow's UI in a browser, on the embedded stack with tiny models."""

import re

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.browser import say, sign_in
from tests.support.driver import QUICK

pytestmark = [pytest.mark.stack, pytest.mark.xdist_group("stack")]

A_RUN = 600_000  # in ms. It only ends a hang


def new_key(stack, name, role):
    return stack.json("keys", "create", name, "--role", role)["key"]


def restart_gateway(stack):
    """It reads its settings once, and each test has a Hub of its own."""
    (gateway,) = [p for p in stack.processes() if "audition.gateway" in p.info["cmdline"]]
    gateway.terminate()
    psutil.wait_procs([gateway], timeout=30)
    stack.up()


def test_submit_follow_the_log_chat_and_vote(stack, hub, zoo, new_page):
    # A random model scores near 0. With this minimum it can exercise the passing path.
    stack.use_stand_ins(character_minimum=0)
    restart_gateway(stack)
    page = new_page()
    page.goto(stack.login["gateway_url"])
    sign_in(page, new_key(stack, "ada", "developer"))

    page.get_by_role("link", name="Submit", exact=True).click()
    page.get_by_label("Hugging Face repo").fill(hub.publish("ada/tiny", zoo / "llama"))
    page.get_by_label("Name", exact=True).fill("Lark")
    page.get_by_text("More parameters").click()
    for name, value in QUICK.items():
        page.get_by_label(name).fill(str(value))
    expect(page.locator("#preflight")).to_contain_text("It passes preflight.")
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("h1")).to_contain_text("Lark pending")

    expect(page.locator("#summary .notice")).to_be_visible(timeout=A_RUN)  # with no reload
    expect(page.get_by_role("log")).to_contain_text("is admitted due to passing the gates")
    shown, logged = page.get_by_role("log").inner_text(), stack.log("ada-tiny_v1")
    assert shown.count(": started") == logged.count(": started") > 0
    expect(page.locator("#timeline")).to_contain_text("safety_sensor")
    expect(page.locator("#checks")).to_contain_text("Worst transcripts")
    say(page, "Hello")
    expect(page.locator(".turn.bot:not(.writing)")).to_have_count(2)

    with stack.by_hand() as driver:
        driver.award(driver.deploy(driver.register("ada/tiny", model_name="Wren")), 9)
    page.get_by_role("button", name="Sign out").click()
    sign_in(page, new_key(stack, "vera", "voter"))
    page.get_by_role("link", name="Arena", exact=True).click()
    say(page, "Who are you?")
    expect(page.locator(".side header")).to_have_text(["Model A", "Model B"])
    page.get_by_role("button", name="A is better").click()
    expect(page.get_by_text("Your vote is counted.")).to_be_visible()
    left, right = page.locator(".side strong").all_text_contents()
    assert {left, right} == {"Lark", "Wren"}
    page.get_by_role("link", name="Leaderboard").click()
    expect(page.get_by_role("row").filter(has_text=left)).to_contain_text("100.0%")
    for version in (1, 2):
        driver.teardown(f"ada-tiny_v{version}")


def test_trigger_from_airflows_form_and_follow_the_links(stack, hub, zoo, new_page):
    page, login = new_page(), stack.login
    page.goto(f"{login['airflow_url']}/dags/audition_submission")
    page.locator("[name=username]").fill(login["airflow_username"])
    page.locator("[name=password]").fill(login["airflow_password"])
    page.locator("button[type=submit]").click()
    page.get_by_role("button", name="Trigger").first.click()
    page.locator("[name=element_model_repo]").fill(hub.publish("form/tiny", zoo / "llama"))
    page.locator("[name=element_model_name]").fill("From the form")
    page.get_by_role("dialog").get_by_role("button", name="Trigger").click()
    page.wait_for_url(re.compile("/runs/manual__"))
    run = page.url.removeprefix(login["airflow_url"])
    stack.rest.await_task(run.replace("/runs/", "/dagRuns/"), "quantize", "success")

    page.get_by_role("button", name="Browse").click()
    with page.context.expect_page() as opened:
        page.get_by_role("menuitem", name="Audition console").click()
    sign_in(opened.value, new_key(stack, "root", "admin"))
    expect(opened.value.locator("h1")).to_have_text("Leaderboard")

    page.goto(f"{login['airflow_url']}{run}/tasks/quantize/details")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Submission in the console").click()
    console = opened.value
    expect(console.locator("h1")).to_contain_text("From the form")
    console.get_by_role("button", name="Tear down", exact=True).click()
    console.get_by_role("button", name="Yes, tear down").click()
    expect(console.locator("h1")).to_contain_text("torn down", timeout=A_RUN)
    console.get_by_role("link", name="The submission's run in Airflow").click()
    expect(console.get_by_role("link", name="preflight").first).to_be_visible()
    assert "/dags/audition_submission/runs/manual__" in console.url
