import itertools
from datetime import timedelta

from audition.gateway.console.signing_in import admin_link
from audition.registry import keys
from audition.registry.tables import now
from tests.support.browser import Visitor


def link_of(gateway):
    link = admin_link(gateway.state.registry, gateway.url, "guest")
    return link.removeprefix(f"{gateway.url}/console")


def click(visitor, link, expect):
    assert link.partition("=")[2] in visitor.call("GET", link, 200).text
    return visitor.call("POST", "/sign-in", expect, data={"link": link.partition("=")[2]})


def test_the_cookie_is_guarded_and_is_not_the_key(gateway, start_gateway):
    for served, secure in ((gateway, False), (start_gateway(url="https://contest.test"), True)):
        key = gateway.key("ada")
        cookie = Visitor(served).call("POST", "/sign-in", data={"key": key}).headers["Set-Cookie"]
        assert {"HttpOnly", "SameSite=lax", "Path=/console"} <= set(cookie.split("; "))
        assert ("Secure" in cookie.split("; ")) == secure
        assert key not in cookie


def test_behind_a_proxy_the_public_origin_is_ours(start_gateway):
    gateway = start_gateway(url="http://contest.test/")
    visitor = Visitor(gateway)
    visitor.call("POST", "/sign-out", 303, headers={"Origin": "http://contest.test"})
    visitor.call("POST", "/sign-out", 403, headers={"Origin": "http://contest.test:81"})


def test_two_ports_do_not_sign_each_other_out(gateway, start_gateway, visit):
    ada = visit("ada")
    bo = Visitor(start_gateway())
    bo.cookies = ada.cookies  # one browser
    bo.call("POST", "/sign-in", 303, data={"key": gateway.key("bo")})
    assert ">ada<" in ada.call("GET", "", 200).text
    bo.call("POST", "/sign-out", 303)
    ada.call("GET", "", 200)


def test_signing_out_ends_the_session_on_the_server(visit):
    ada = visit("ada")
    copied = ada.cookies.copy()
    ada.call("POST", "/sign-out", 303)
    assert not ada.cookies
    ada.call("GET", "", 303, cookies=copied)


def test_a_wrong_key_is_refused_and_not_shown(gateway):
    page = Visitor(gateway).call("POST", "/sign-in", 401, data={"key": "aud_mistyped"})
    assert "That key is unknown" in page.text
    assert "aud_mistyped" not in page.text


def test_signing_in_leads_only_to_the_consoles_own_pages(gateway):
    def destination(wanted):
        fields = {"key": gateway.key("ada"), "next": wanted}
        return Visitor(gateway).call("POST", "/sign-in", 303, data=fields).headers["Location"]

    for own in ("/console/submissions/a-b_v1", "/console/compare?id=a&id=b%2Bc"):
        assert destination(own) == own
    for other in ("//example.com", "https://example.com/console", "/console/..//example.com"):
        assert destination(other) == "/console"
    for other in ("/console/\\example.com", "/console\r\nA: b", "/consoles", "/models/a/teardown"):
        assert destination(other) == "/console"


def test_a_link_signs_in_once_as_an_admin_and_another_can_be_made(gateway):
    for link in (link_of(gateway), link_of(gateway)):
        first, second = Visitor(gateway), Visitor(gateway)
        click(first, link, 303)
        assert 'title="Role: admin">guest<' in first.call("GET", "", 200).text
        assert "has been used" in click(second, link, 401).text
        click(first, link, 303)  # still signed in


def test_a_link_expires(gateway, monkeypatch):
    link = link_of(gateway)
    monkeypatch.setattr(keys, "now", lambda: now() + timedelta(minutes=61))
    click(Visitor(gateway), link, 401)


def test_only_a_click_spends_a_link(gateway):
    link, visitor = link_of(gateway), Visitor(gateway)
    for method, site in itertools.product(("GET", "HEAD"), (None, "none", "same-site")):
        visitor.call(method, link, headers={"Sec-Fetch-Site": site})
        assert not visitor.cookies
    click(visitor, link, 303)
    visitor.call("GET", "", 200)
