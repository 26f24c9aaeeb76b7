"""The server's own check of a form, and who is told what sets variants apart."""

import re

import pytest

from audition.errors import PlatformError
from audition.gateway import submitting
from audition.gateway.console import form
from audition.registry import submissions
from tests.support.browser import Visitor

FILLED = form.blank() | {"model_repo": "tiny/llama"}


def count(gateway):
    with gateway.state.registry.read() as session:
        return len(submissions.everything(session))


def test_each_refusal_of_preflight_marks_its_field_and_starts_nothing(gateway, visit):
    ada = visit("ada")
    for wrong, field in (
        ({"model_repo": "tiny/missing"}, "model_repo"),
        ({"revision": "nowhere"}, "revision"),
        ({"base_repo": "tiny/second"}, "base_repo"),
        ({"hub_token": "two words"}, "hub_token"),
        ({"reward_repo": "tiny/reward@nowhere"}, "reward_repo"),
        ({"formatter": "auto"}, "formatter"),
        ({"formatter.response_template": "x y " * 900}, "formatter"),
        ({"reward_formatter.user_template": "{}"}, "reward_formatter.user_template"),
    ):
        page = ada.call("POST", "/submit", 400, data=FILLED | wrong).text
        assert re.findall(r'name="([\w.]+)" aria-invalid', page) == [field]
    assert count(gateway) == 0


def test_a_model_that_could_never_be_served_fails_the_check(start_gateway, monkeypatch):
    monkeypatch.setenv("AUDITION_CAPACITY__MEMORY_GB", "0.1")
    gateway = start_gateway()
    page = Visitor(gateway, gateway.key("ada")).call("POST", "/submit", 400, data=FILLED).text
    assert "Serving this model takes" in page


@pytest.mark.parametrize("cause", ["outage", "default reward model"])
def test_a_check_that_could_not_be_made_stops_nothing(gateway, visit, monkeypatch, cause):
    def fail(*_, **__):
        raise PlatformError("The Hub answered HTTP 502.")

    if cause == "outage":
        monkeypatch.setattr(submitting, "preflight", fail)
    else:
        gateway.state.settings = gateway.state.settings.model_copy(
            update={"reward_repo": "no/such"}
        )
    ada = visit("ada")
    shown = ada.call("POST", "/submit/preflight", 200, data=FILLED).text
    assert ("It could not be checked" in shown, "data-failed" in shown) == (True, False)
    ada.call("POST", "/submit", 303, data=FILLED)
    assert count(gateway) == 1


def test_only_owners_and_admins_see_what_sets_variants_apart(admit, visit):
    for formatter in ("chatml", "vicuna"):
        admit("x", "ada", formatter=formatter)
    people = {"ada": "developer", "root": "admin", "bo": "developer", "vi": "voter"}
    told = [name for name in people if "chatml" in visit(name, people[name]).call("GET", "").text]
    assert told == ["ada", "root"]
