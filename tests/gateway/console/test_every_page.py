"""Follows every link of the console on a phone, in an empty home and in one with a contest."""

import re
from urllib.parse import urlsplit

import pytest

from audition.gateway import console
from audition.registry import outbox, submissions
from audition.settings import load_settings
from tests.homes.contents import CURRENT, unpack
from tests.support.browser import sign_in
from tests.support.gateway import Gateway

pytestmark = pytest.mark.xdist_group("chromium")

NAME = "<b id=injected>" + "W" * 60
# Files, redirects, parts of pages, and pages that a form leads to.
NOT_LINKED_PAGES = re.compile(
    r"/(|console/(start|admin|sign-in|compare|persona|chats/.*|report\.html|.*/(result|preferences)"
    r"|admin/downloads/.*|.*/files/.*))"
)
PROBLEMS = """() => {
  const all = "a[href], button, input, select, textarea, summary";
  const usable = (each) => each.checkVisibility() && !each.disabled && !each.closest("[inert]");
  const isNamed = (each) =>
    each.labels?.length || each.ariaLabel || each.hasAttribute("aria-labelledby") ||
    (!each.matches("input, select, textarea") && each.textContent.trim());
  const controls = [...document.querySelectorAll(all)].filter(usable);
  const pointerOnly = (each) => each.tabIndex < 0;
  const name = (each) => each.outerHTML.slice(0, 100);
  const width = document.documentElement.scrollWidth;
  return [
    ...(width > innerWidth ? [`${width} px wide`] : []),
    ...(document.querySelectorAll("h1").length === 1 ? [] : ["not one heading"]),
    ...(document.querySelector("#injected") ? ["text became markup"] : []),
    ...controls.filter((each) => !isNamed(each)).map((each) => `no label: ${name(each)}`),
    ...controls.filter(pointerOnly).map((each) => `not by keyboard: ${name(each)}`),
  ];
}"""


def route_of(path):
    pages = (route for route in console.router.routes if "GET" in route.methods)
    return next(route.path for route in pages if route.path_regex.fullmatch(path))


def walk(gateway, new_page):
    """Each path's problems."""
    page = new_page(viewport={"width": 360, "height": 700})
    page.goto(f"{gateway.url}/console")
    found = {"/console/sign-in": page.evaluate(PROBLEMS)}
    sign_in(page, gateway.key("w" * 64, "admin"))
    waiting = {"/console": page.url}
    while waiting:
        path, url = waiting.popitem()
        assert page.goto(url).status == 200, url
        page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
        found[path] = page.evaluate(PROBLEMS)
        for link in page.evaluate("[...document.links].map((link) => link.href)"):
            to = urlsplit(link).path
            if link.startswith(gateway.url) and not NOT_LINKED_PAGES.fullmatch(to):
                waiting |= {} if to in found else {to: link}
    return found


def test_the_pages_of_an_empty_home(gateway, new_page):
    found = walk(gateway, new_page)
    assert "/console/admin/capacity" in found
    assert {path: problems for path, problems in found.items() if problems} == {}


def test_the_pages_of_a_whole_contest(home, new_page):
    unpack(CURRENT, home)
    gateway = Gateway(load_settings())
    with gateway.state.registry.write() as session:
        session.delete(outbox.receiver(session))  # it is long gone
        for row in submissions.everything(session):
            row.spec = row.spec.model_copy(update={"model_name": NAME})
    with gateway:
        found = walk(gateway, new_page)
        assert NAME in gateway.call(None, "GET", "/leaderboard").text
    assert {path: problems for path, problems in found.items() if problems} == {}
    pages = {route.path for route in console.router.routes if "GET" in route.methods}
    missed = pages - set(map(route_of, found))
    assert [path for path in missed if not NOT_LINKED_PAGES.fullmatch(path)] == []
