"""Who may blend what through a gateway, and what a blend shows of its members."""

import pytest

from audition import ChatRequest, Client, InputError
from audition.registry import submissions
from tests.support.arena import ArenaBuilder
from tests.support.browser import Visitor
from tests.support.endpoint import EndpointStandIn, admit_endpoint


@pytest.fixture
def member(gateway, admit):
    def member(name, owner, private=False, **spec):
        id_ = admit(name, owner, **spec)
        ArenaBuilder(gateway.state.registry).set_private(id_, private)
        return id_

    return member


@pytest.fixture
def pair(member):
    return [member("mine", "ada", private=True), member("theirs", "bob")]


@pytest.fixture
def ada(gateway):
    with Client(gateway.url, gateway.key("ada")) as client:
        yield client


def test_the_client_checks_and_submits_one_once(ada, pair, member):
    assert ada.check(blend=pair).warnings == []
    short = member("short", "bob", generation_params={"max_output_tokens": 8})
    assert "not eligible for a rank" in ada.check(blend=[pair[0], short]).warnings[0]
    weights = {short: 3, member("long", "bob", generation_params={"max_output_tokens": 99}): 1}
    record, again = (ada.submit(blend=weights, idempotency_key="once") for _ in range(2))
    assert (record.submission_id, again.submission_id) == ("blend_v1", "blend_v1")
    assert (record.kind, record.blend, record.max_output_tokens) == ("blend", weights, 99)
    assert (record.reward_model, record.model_size) == ("random", "n/a")


def test_anothers_private_or_unadmitted_model_is_refused_but_to_an_admin(
    gateway, ada, pair, member
):
    private, retired = member("private", "bob", private=True), member("retired", "bob")
    ArenaBuilder(gateway.state.registry).deactivate(retired)
    for ask in (ada.check, ada.submit):
        with pytest.raises(InputError) as raised:
            ask(blend=[private, retired])
        assert f"{private} is another developer's" in str(raised.value)
        assert f"{retired} is not admitted" in str(raised.value)
    assert [record.submission_id for record in ada.records()] == pair[:1]
    gateway.key("root", "admin")
    gateway.call("root", "POST", "/api/v1/submissions", 202, json={"blend": [private, *pair]})


def test_its_owner_gets_the_inputs_only_of_their_own_members(gateway, ada, pair, predictor):
    arena, seen = ArenaBuilder(gateway.state.registry), {}
    for often, rarely in (pair, pair[::-1]):
        blend = arena.blend({often: 1e6, rarely: 1e-6}, owner="ada")
        reply = ada.chat(blend, ChatRequest(min_output_tokens=5))
        seen[reply.prediction.member] = reply.prediction.model_input
        ada.give_feedback(reply.reply_id, thumbs_up=True)
        assert [thumb.member for thumb in ada.feedback(blend)] == [often]
    assert seen == dict(zip(pair, ("the input", ""), strict=True))
    assert [chat["min_output_tokens"] for chat in predictor.chats] == [0, 0], "it slows a rival"


def test_the_originals_route_and_row(gateway, pair):
    body = {"submissions": pair, "model_name": "Both"}
    answer = gateway.call("ada", "POST", "/models/submit_blend", 200, json=body).json()
    info = gateway.call("ada", "GET", f"/models/{answer['submission_id']}", 200).json()
    assert (info["display_name"], info["language_model"]) == ("Both", ",".join(pair))
    refused = gateway.call("ada", "POST", "/models/submit_blend", 400, json={"model_name": "x"})
    assert "`submissions` should list" in refused.text

    blend = ArenaBuilder(gateway.state.registry).blend(pair, owner="ada")
    rows = gateway.call("bob", "GET", "/leaderboard", 200).json()
    wanted = {"ranking_group": "blended", "reward_model": "random", "model_size": "n/a"}
    assert rows[blend].items() >= (wanted | {"language_model": ",".join(pair)}).items()
    assert rows[pair[0]]["ranking_group"] == "single"
    public = gateway.call(None, "GET", "/leaderboard", 200)
    assert public.json()[blend]["language_model"] == f"entry-1,{pair[1]}"
    assert "mine" not in public.text


def test_only_an_admin_chooses_the_baseline(gateway, ada):
    for ask in (ada.check, ada.submit):
        with pytest.raises(InputError, match="Only an admin") as raised:
            ask("tiny/llama", baseline=True)
        assert raised.value.code == "forbidden"
    assert ada.records() == []
    gateway.key("root", "admin")
    body = {"model_repo": "tiny/llama", "baseline": True}
    gateway.call("root", "POST", "/api/v1/submissions", 202, json=body)


def test_the_console_checks_submits_shows_and_resubmits_one(gateway, pair):
    root = Visitor(gateway, gateway.key("root", "admin"))
    typed = f"{pair[0]}=3, {pair[1]}=1"
    values, path = {"blend": typed, "baseline": "on"}, "/submit/blend"
    assert "It passes preflight" in root.call("POST", f"{path}/preflight", 200, data=values).text
    refused = root.call("POST", path, 400, data=values | {"blend": "nobody_v1 " + pair[0]})
    assert "there is no submission nobody_v1" in refused.text
    root.call("POST", path, 303, data=values)
    with gateway.state.registry.read() as session:
        assert submissions.get(session, "blend_v1").spec.baseline
    assert f"75.0% <code>{pair[0]}</code>" in root.call("GET", "/submissions/blend_v1", 200).text
    assert root.call("GET", "/submit?from=blend_v1", 303).next.url.endswith(f"{path}?from=blend_v1")
    again = root.call("GET", f"{path}?from=blend_v1", 200).text
    assert f'name="weight.{pair[0]}" value="3"' in again
    assert '<input type="checkbox" name="baseline">' in again


def test_a_reply_ends_by_the_length_of_the_member_that_gave_it(gateway, member):
    short = member("short", "ada", generation_params={"max_output_tokens": 3})
    long, arena, reasons = member("long", "ada"), ArenaBuilder(gateway.state.registry), []
    for weights in ({short: 1e6, long: 1e-6}, {short: 1e-6, long: 1e6}):
        body = {"model": arena.blend(weights), "messages": [{"role": "user", "content": "Hi"}]}
        answer = gateway.call("bob", "POST", "/v1/chat/completions", 200, json=body).json()
        reasons.append(answer["choices"][0]["finish_reason"])
    assert reasons == ["length", "stop"]


def test_anothers_endpoint_cannot_be_blended(gateway, ada, pair):
    with EndpointStandIn() as server:
        theirs = admit_endpoint(gateway.state.settings, server)
    with pytest.raises(InputError, match=f"{theirs} is another developer's") as raised:
        ada.submit(blend=[pair[0], theirs])
    assert server.address not in str(raised.value)
