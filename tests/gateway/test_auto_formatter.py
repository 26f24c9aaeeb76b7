"""`formatter: auto`, from each way in to the record that preflight leaves."""

import pytest

from audition.gateway.console import form
from audition.registry import submissions
from audition.schemas.record import Preflight
from audition.schemas.resolving import resolved_spec
from tests.support.browser import Visitor
from tests.support.chat_templates import TEMPLATES

AUTO = {"model_repo": "tiny/phi", "formatter": "auto"}


@pytest.fixture(autouse=True)
def published(hub, llama):
    (llama / "chat_template.jinja").write_text(TEMPLATES["phi"])
    hub.publish("tiny/phi", llama)


def test_the_api_checks_it_and_refuses_it_where_it_cannot_work(gateway):
    def check(status, **fields):
        return gateway.call("ada", "POST", "/api/v1/checks", status, json=AUTO | fields)

    found = check(200, formatter=" Auto ", max_output_tokens=80).json()
    assert found["formatter"]["response_template"] == "<|assistant|>\n{bot_name}:"
    assert ["not eligible for a rank" in each for each in found["warnings"]] == [True]
    assert "has no chat template" in check(400, model_repo="tiny/llama").text
    assert "Did you mean auto?" in check(400, formatter="atuo").text
    assert "Only the chat model's formatter" in check(400, reward_formatter="auto").text


def test_the_console_previews_it_and_shows_it_until_it_is_resolved(gateway):
    ada, filled = Visitor(gateway, gateway.key("ada")), form.blank() | AUTO
    assert "chat template" in ada.call("POST", "/submit/prompt", 200, data=filled).text
    assert "&lt;|assistant|&gt;" in ada.call("POST", "/submit/preflight", 200, data=filled).text
    ada.call("POST", "/submit", 303, data=filled)
    ada.call("POST", "/submit", 303, data=filled | {"formatter": "chatml"})
    assert "<option selected>auto<" in ada.call("GET", "/submit?from=tiny-phi_v1", 200).text
    compared = gateway.call("ada", "GET", "/api/v1/comparison?id=tiny-phi_v1&id=tiny-phi_v2", 200)
    assert compared.json()["settings"] == {"formatter": ["auto", "chatml"]}


def test_an_idempotency_key_still_holds_once_it_is_resolved(gateway):
    def submit():
        key = {"Idempotency-Key": "k"}
        return gateway.call("ada", "POST", "/api/v1/submissions", 202, key, json=AUTO).json()

    first = submit()
    assert first["formatter"] == "auto"
    found = gateway.call("ada", "POST", "/api/v1/checks", 200, json=AUTO).json()
    with gateway.state.registry.write() as session:
        stored = submissions.get(session, first["submission_id"])
        stored.spec = resolved_spec(stored.spec, Preflight.model_validate(found))
    again = submit()
    assert again["submission_id"] == first["submission_id"]
    assert again["formatter"] == found["formatter"]
