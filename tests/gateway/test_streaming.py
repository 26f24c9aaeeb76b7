"""Tokens as they are made, from the real predictor app to OpenAI's own package."""

import threading
import time
from contextlib import ExitStack
from datetime import timedelta

import openai
import pytest

from audition.arena.usage import usage_since
from audition.registry.arena_tables import Reply
from audition.registry.tables import now
from tests.support.arena import ArenaBuilder
from tests.support.predictors import scripted_service
from tests.support.servers import eventually


@pytest.fixture
def model(gateway, zoo):
    """Admits a model whose replies the script gives, and returns what opens a stream of one."""
    key = gateway.key("voter", "voter")
    client = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=key, max_retries=0)

    def admit(script, best_of=1, **serving):
        url = services.enter_context(scripted_service(zoo, script, **serving))
        arena = ArenaBuilder(gateway.state.registry)
        admit.id = arena.admit("model", url, "ada", generation_params={"best_of": best_of})
        return lambda text="Hello", **options: client.chat.completions.create(
            model=admit.id, messages=[{"role": "user", "content": text}], stream=True, **options
        )

    with ExitStack() as services:
        yield admit


def recorded(gateway, id_):
    with gateway.state.registry.read() as session:
        usage = usage_since(session, id_, now() - timedelta(hours=1))
        replies = {reply.id: reply.text for reply in session.query(Reply)}
    return usage.requests, usage.errors, replies


def texts(chunks):
    return [text for chunk in chunks for each in chunk.choices if (text := each.delta.content)]


def test_each_piece_arrives_before_the_next_is_made_and_the_whole_is_recorded(gateway, model):
    seen = threading.Semaphore(0)

    def script(_):
        for piece in (" One", " two\u2028", " é"):
            yield piece
            assert seen.acquire(timeout=60)

    chunks = []
    for chunk in model(script)(stream_options={"include_usage": True}):
        chunks.append(chunk)
        seen.release()
    assert texts(chunks) == ["One", " two", "\u2028 é"]
    assert [chunk.choices[0].delta.role for chunk in chunks[:2]] == ["assistant", None]
    assert (chunks[-2].choices[0].finish_reason, chunks[-1].usage.completion_tokens) == ("stop", 3)
    (reply_id,) = {chunk.id for chunk in chunks}
    assert recorded(gateway, model.id) == (1, 0, {reply_id: "One two\u2028 é"})
    thumb = f"/api/v1/replies/{reply_id}/feedback"
    gateway.call("voter", "PUT", thumb, 204, json={"thumbs_up": True})


def test_the_best_of_several_comes_in_one_piece(model):
    assert texts(model(lambda _: ["One", " two"], best_of=4)()) == ["One two"]


def test_an_empty_reply_still_has_a_role_and_an_end(model):
    first, last = (chunk.choices[0] for chunk in model(lambda _: [" "])())
    assert (first.delta.role, first.delta.content, last.finish_reason) == ("assistant", "", "stop")


@pytest.mark.parametrize(
    ("pieces", "raised"), [([], openai.InternalServerError), (["One"], openai.APIError)]
)
def test_a_failure_is_an_error_that_quotes_nothing(gateway, model, pieces, raised):
    def script(_):
        yield from pieces
        raise RuntimeError("a secret")

    chunks = []
    with pytest.raises(raised, match="is down, or failed") as caught:
        chunks.extend(model(script)())
    assert (texts(chunks), "secret" in str(caught.value)) == (pieces, False)
    assert recorded(gateway, model.id) == (1, 1, {})


def endless(prompt):
    while "go on" in prompt:
        time.sleep(0.01)
        yield " more"
    yield "Done."


def test_a_client_that_leaves_stops_the_generation_and_is_no_error(gateway, model):
    create = model(endless)
    for _ in range(4):  # more than a key may have at once
        with create("go on") as stream:
            assert texts([next(stream)]) == ["more"]
    chunks = list(create())
    assert recorded(gateway, model.id) == (1, 0, {chunks[0].id: "Done."})


def test_a_client_that_leaves_while_it_waits_gives_up_its_place(gateway, model):
    create = model(endless, queue=1)

    def refusal():
        with pytest.raises((openai.APITimeoutError, openai.InternalServerError)) as caught:
            create(timeout=2)
        return caught.value

    with create("go on") as stream:
        next(stream)
        assert isinstance(refusal(), openai.APITimeoutError)
        eventually(lambda: isinstance(refusal(), openai.APITimeoutError), 30)
    assert recorded(gateway, model.id)[1] == 0


def test_a_busy_service_refuses_a_stream_with_a_status(gateway, model):
    create = model(endless, queue=0)
    with create("go on"), pytest.raises(openai.InternalServerError) as caught:
        create()
    assert (caught.value.status_code, "Retry-After" in caught.value.response.headers) == (503, True)
    assert recorded(gateway, model.id) == (0, 0, {})
