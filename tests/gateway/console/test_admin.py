"""The admins' pages in a real browser. test_routes.py shows that other roles are refused."""

import csv
import html
import re

import pytest
from playwright.sync_api import expect

from audition import ChatRequest, Client, InputError, Turn
from audition.gateway.console.admin.actions import ROWS
from audition.registry import audit
from tests.support.arena import ArenaBuilder
from tests.support.audit import told
from tests.support.capacity import crowd

pytestmark = pytest.mark.xdist_group("chromium")

MARKUP = """"'></textarea></pre><b id=injected>bold</b><img src=x onerror=alert(1)>&amp;"""


@pytest.fixture
def root(gateway):
    return Client(gateway.url, gateway.key("root", "admin"))


@pytest.fixture
def arena(gateway):
    return ArenaBuilder(gateway.state.registry)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def confirm(page, verb, subject, reason=""):
    press(page, f"{verb} {subject}")
    page.get_by_role("dialog").get_by_label("Reason").fill(reason)
    press(page, f"Yes, {verb.lower()}")


def says(page, words, role="status"):
    expect(page.get_by_role(role)).to_contain_text(words)
    assert page.locator("#injected, img[onerror]").count() == 0


def test_people_are_invited_given_a_new_link_and_revoked(gateway, root, open_page, new_page):
    page = open_page("/admin/people", "root", permissions=["clipboard-read", "clipboard-write"])
    follow(page, "Invite people")
    names, wrong = page.get_by_label("Names", exact=True), f"\nname\nZoë\nx{MARKUP}"
    names.fill(wrong)
    page.get_by_label("Role").select_option("Voter")
    page.get_by_label("Reason").fill("Signed up")
    page.reload()  # the form has a new time then, and must still find its draft
    press(page, "Create the keys")
    says(page, "Line 4", "alert")
    expect(names).to_have_value(wrong)

    names.fill(f"Name\tRole\tTeam\nZoë\t\tx{MARKUP}\nmal\tadmin\t=1+1")
    press(page, "Create the keys")
    expect(page.get_by_text("The list gave the role admin to: mal")).to_be_visible()
    with page.expect_download() as saved:
        follow(page, "Save as CSV")
    zoe, mal = csv.DictReader(saved.value.path().read_text("utf-8-sig").splitlines())
    assert (zoe["role"], zoe["Team"], mal["Team"]) == ("voter", f"x{MARKUP}", "'=1+1")
    page.get_by_role("button", name="Copy key").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == zoe["key"]
    assert "aud_" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    page.reload()
    expect(page.get_by_role("heading", name="People")).to_be_visible()
    assert zoe["key"] not in page.content()

    page.get_by_label("Name contains").fill("ZO")
    press(page, "Search")
    expect(page.locator("tbody th")).to_have_text(["Zoë"])
    follow(page, "Zoë")
    page.get_by_label("Key expires").fill("2098-06-01 12:00")
    press(page, "Set the expiry")
    expect(page.locator(".lead")).to_contain_text("expires 01 Jun 2098, 12:00 UTC")
    press(page, "Make a link")
    guest = new_page()
    guest.goto(page.locator("#link-1").inner_text())
    press(guest, "Sign in")
    expect(guest.get_by_role("navigation", name="Main").get_by_role("link")).to_have_text(
        ["Leaderboard", "Arena", "Competitions"]
    )

    follow(page, "Back to people")
    follow(page, "Zoë")
    confirm(page, "Revoke", "Zoë", "Left")
    says(page, "is revoked")
    with pytest.raises(InputError, match="was revoked"):
        Client(gateway.url, zoe["key"]).leaderboard()
    assert [each[1::2] for each in told(gateway.state.registry, subject="Zoë", actor="root")] == [
        *(("key.create", "Signed up"), ("key.link", "Signed up")),
        *(("key.set_expiry", None), ("key.link", None), ("key.revoke", "Left")),
    ]


def test_without_scripts_a_repeated_post_makes_nothing_and_the_last_admin_stays(gateway, visit):
    browser, ann = visit("root", "admin"), "/admin/people/{}?name=ann".format

    def form_of(path):
        served = browser.call("GET", path, 200).text
        return {"opened": html.unescape(re.search(r'name="opened" value="(.*?)"', served)[1])}

    invitation = form_of("/admin/people/invite") | {"names": "ann"}
    assert "aud_" in browser.call("POST", "/admin/people/invite", 200, data=invitation).text
    linking = form_of(ann("key"))
    (token,) = re.findall(r"link=([\w-]+)", browser.call("POST", ann("link"), data=linking).text)
    assert "sent already" in browser.call("POST", ann("link"), 409, data=linking).text
    visit("bo").call("POST", "/sign-in", 303, data={"link": token})
    browser.call("POST", ann("revoke"), 303)
    browser.call("POST", "/admin/people/invite", 409, data=invitation)
    browser.call("GET", ann("key"), 404)

    for action in ("revoke", "expiry"):
        sent = {"expires": "1h", "form": action, "reason": "Tidying up"}
        page = browser.call("POST", f"/admin/people/{action}?name=root", 409, data=sent).text
        assert ("leave no admin" in page, page.count("Tidying up")) == (True, 1)
        assert "a key that lasts.</p>" in page  # and no word of --force
    actions = [each[1] for each in told(gateway.state.registry)]
    assert actions == ["key.create", "key.link", "key.revoke"]


def test_voters_flags_and_erasure(gateway, root, arena, admit, open_page):
    rude, sound = admit("rude", "ada"), admit("sound", "ada")
    for winner in ("left", "right"):
        arena.battle(rude, sound, winner, times=30)
    arena.battle(rude, sound, "left", times=60, voter=MARKUP)
    chat = ChatRequest(chat_history=[Turn(sender="You", message=f"Asked {MARKUP}")])
    arena.battle(rude, sound, "tie", times=2, voter="vic", texts=(MARKUP, "Fine"), chat=chat)
    arena.score(lambda text: text == MARKUP)
    arena.board()
    shop = Client(gateway.url, gateway.key("shop", "backend"))
    shop.battle(ChatRequest(), user="Zed Jones")

    page = open_page("/admin/voters", "root")
    expect(page.locator("tbody tr")).to_have_count(ROWS)
    page.get_by_label("Only the flagged").check()
    press(page, "Search")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody")).to_contain_text(f"Favours {rude}")
    page.get_by_role("button", name=f"Exclude {MARKUP}").focus()
    for key in ("Enter", "Shift+Tab", "x", "Enter"):  # from Cancel, back to the reason
        page.keyboard.press(key)
    says(page, "They are excluded")
    expect(page.get_by_label("Only the flagged")).to_be_checked()
    assert arena.board()[rude].num_battles == 62
    page.goto(f"{gateway.url}/console/admin/voters?search=onerror")
    confirm(page, "Include", MARKUP)
    says(page, "They count again")
    assert arena.board()[rude].num_battles == 122
    page.get_by_label("Their name there").fill("Zed Jones")
    press(page, "Find")
    expect(page.locator("tbody th")).to_contain_text([shop.find_user("Zed Jones").name])

    follow(page, "Flagged replies")
    expect(page.locator(".turn .text")).to_have_text([f"Asked {MARKUP}", MARKUP] * 2)
    page.get_by_label("Reason").first.fill("A quotation")
    page.keyboard.press("Enter")  # which must not choose a ruling
    page.get_by_role("button", name="Rule it safe").first.click()
    says(page, "ruled safe")
    press(page, "Rule it unsafe")
    expect(page.get_by_text("Nothing awaits a ruling")).to_be_visible()
    page.get_by_label("Also those ruled on").check()
    press(page, "Filter")
    expect(page.locator(".badge")).to_have_count(2)
    assert {each.unsafe for each in root.flags().items} == {True, False}

    follow(page, "Downloads")
    for name, lines in (
        ("votes", root.export_votes()),
        ("preferences", root.export_preferences()),
        ("rulings", root.export_rulings()),
    ):
        with page.expect_download() as saved:
            follow(page, f"Download {name}")
        assert saved.value.path().read_text() == "".join(lines) != ""

    follow(page, "Erase")
    for name, backend, outcome in (
        ("Zed Jones", "shop", ("They are erased", "status")),
        ("vic", "", ("Replies, with their chats: 4.", "status")),
        (f"Not {MARKUP}", "", ("Nothing is stored under that name", "alert")),
    ):
        page.get_by_label("Their backend").select_option(backend)
        page.get_by_label("Name").fill(name)
        before = told(arena.registry)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading")).to_have_text(f"Erase {name}?")
        assert told(arena.registry) == before
        press(page, "Yes, erase")
        says(page, *outcome)
    expect(page.get_by_label("Name")).to_have_value(f"Not {MARKUP}")
    assert "Zed" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    assert root.flags().items == []
    assert [each[1::2] for each in told(arena.registry, actor="root")] == [
        *(("voter.exclude", "x"), ("voter.include", None)),
        *(("flag.overrule", "A quotation"), ("flag.uphold", None), *[("voter.erase", None)] * 2),
    ]


def test_the_baseline_the_capacity_and_the_audit_log(root, arena, open_page):
    with arena.registry.write() as session:
        for number in range(ROWS + 1):
            audit.record(session, "cli:op", "key.create", f"key-{number}")
    first, second = arena.admit("first"), arena.admit("second", model_name=MARKUP)
    crowd(arena.registry)

    page = open_page("/admin/baseline", "root")
    confirm(page, "Pin", second, MARKUP)
    says(page, "It is pinned")
    expect(page.locator("#current")).to_contain_text(MARKUP)
    assert root.rules().baseline == second
    confirm(page, "Unpin", second)
    expect(page.locator("#current")).to_contain_text("because it was admitted first")
    arena.deactivate(second)  # since the page was served
    confirm(page, "Pin", second)
    says(page, "not admitted", "alert")
    assert root.rules().baseline == first

    follow(page, "Capacity")
    expect(page.locator(".figures dd")).to_have_text(
        [re.compile(f"^{n}") for n in (10, 8.5, 1.5, 3)]
    )
    expect(page.locator("#queue tbody a")).to_have_text(["a-late_v1", "a-big_v3", "a-unbuilt_v1"])
    expect(page.locator("#holders tbody tr").first).to_contain_text("a-big_v1, a-big_v2")
    arena.deactivate("a-late_v1")
    expect(page.locator("#queue tbody a")).to_have_text(["a-big_v3", "a-unbuilt_v1"])

    follow(page, "Audit log")
    expect(page.locator("q")).to_have_text(MARKUP)
    page.get_by_label("Who").fill("cli:")
    page.get_by_label("From").fill("soon")
    press(page, "Filter")
    says(page, "since", "alert")
    page.get_by_label("From").fill("2020-01-01")
    press(page, "Filter")
    expect(page.locator("tbody tr")).to_have_count(ROWS)
    follow(page, "Next")
    expect(page.locator("tbody [data-label=To]")).to_have_text(["key-0"])
