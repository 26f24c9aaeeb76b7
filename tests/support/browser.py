"""Chromium, and a plain client that acts as a browser does."""

import json
import re
import shutil
from contextlib import ExitStack

import pytest
import requests
from playwright.sync_api import expect, sync_playwright


@pytest.fixture(scope="module")
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip("there is no chromium on PATH")
    expect.set_options(timeout=30_000)  # it only ends a hang
    # Not for the whole session: while Playwright runs, its thread can start no other event loop.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def new_page(chromium):
    """Each has cookies of its own. An error in the console's script, or a breach of its
    Content-Security-Policy, fails the test."""
    errors = []

    def new_page(**options):
        page = contexts.enter_context(chromium.new_context(**options)).new_page()

        def note(text):
            if "/console" in page.url:
                errors.append(text)

        page.on("pageerror", note)
        page.on("console", lambda said: "Content Security Policy" in said.text and note(said.text))
        return page

    with ExitStack() as contexts:
        yield new_page
    assert errors == []


def sign_in(page, key):
    page.get_by_label("Key").fill(key)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def say(page, message):
    page.get_by_label("Message").fill(message)
    page.get_by_role("button", name="Send").click()


class Visitor(requests.Session):
    """Keeps its cookies, sends the console's Origin, and follows no redirect."""

    def __init__(self, gateway, key=None):
        super().__init__()
        self.url = gateway.url
        self.headers["Origin"] = gateway.url
        if key:
            self.call("POST", "/sign-in", 303, data={"key": key})

    def call(self, method, path, expect=None, **options):
        url = f"{self.url}/console{path}"
        response = self.request(method, url, allow_redirects=False, timeout=60, **options)
        assert expect in (None, response.status_code), (response.status_code, response.text)
        return response

    def say(self, message, target="arena", **fields):
        """As the page does. Returns the turns' HTML once the reply has come."""
        shown = self.call("GET", f"/chats/{target}/turns", 200).text
        sent = {"message": message, "version": re.search(r'data-version="(.*?)"', shown)[1]}
        events = self.call("POST", f"/chats/{target}/messages", 200, json=sent | fields).text
        return json.loads(events.split("\n\n")[-2].removeprefix("data: "))["turns"]
