"""The endpoint responder, against the strict stand-in."""

import itertools
import threading
import traceback

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audition.errors import AuditionError, ErrorCode, Fault, without_operator_only
from audition.jobs.messages import Output
from audition.responders import build_responder, endpoint, job_secrets
from audition.responders.endpoint import REFUSAL, TRIES, EndpointData
from audition.responders.endpoint_request import messages_of
from audition.responders.endpoint_text import ReplyText
from audition.responders.meter import Meter, job_meter, reported_charge
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.endpoint import EndpointSpec
from audition.schemas.spec import GenerationParams
from audition.settings.pipeline import Deadlines
from tests.support.endpoint import KEY, MODEL, PRICES, EndpointStandIn, error

fuzz = settings(max_examples=200, derandomize=True, database=None, deadline=None)

_TEXT = st.text("aé \n", max_size=3)

CHAT = ChatRequest(
    bot_name="Tove",
    memory="Tove has a ferry.",
    prompt="On the quay.",
    chat_history=(Turn(sender="Tove", message="Welcome."), Turn(sender="User", message="Hello")),
)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(endpoint, "FIRST_PAUSE_SECONDS", 0.001)
    with EndpointStandIn() as server:
        server.meter = Meter()
        yield server


def data_of(server, block=None, omitted=(), allowance=None, **params):
    return EndpointData(
        submission_id="id",
        endpoint=server.block | PRICES | (block or {}),
        facts={"omitted": omitted},
        generation_params={"best_of": 1} | params,
        allowance=allowance,
        has_key=True,
        key=KEY,
    )


def responder(server, deadlines=None, **options):
    deadlines = Deadlines(**deadlines or {})
    return build_responder(data_of(server, **options), "ann", deadlines, server.meter)


@pytest.fixture(params=["whole", "streamed"])
def ask(request, server):
    def ask(*script, chat=CHAT, **options):
        server.script += script
        pieces = []
        on_text = pieces.append if request.param == "streamed" else None
        answer = responder(server, **options).answer(chat, on_text)
        assert not on_text or "".join(pieces) == answer.prediction.model_output
        return answer

    return ask


def failure_of(ask, *script, **options):
    with pytest.raises(AuditionError) as raised:
        ask(*script, **options)
    assert KEY[3:] not in "".join(traceback.format_exception(raised.value))
    return raised.value


def test_the_request(server):
    words = ["\n", "a", "b", "c", "fifth"]
    asking = responder(server, temperature=0.5, top_p=0.9, top_k=3, stopping_words=words)
    said = asking.answer(CHAT.model_copy(update={"seed": 2**40 + 7})).prediction
    system = "You are Tove. Reply as Tove.\n\nTove has a ferry.\n\nOn the quay."
    assert server.bodies == [
        {
            "model": MODEL,
            "messages": [
                {"role": "system", "content": system},
                {"role": "assistant", "content": "Welcome."},
                {"role": "user", "content": "Hello"},
            ],
            "max_tokens": 64,
            "temperature": 0.5,
            "top_p": 0.9,
            "presence_penalty": 0,
            "frequency_penalty": 0,
            "stop": words[:4],
            "seed": 7,
        }
    ]
    assert said.model_input == f"system: {system}\nassistant: Welcome.\nuser: Hello\nassistant:"
    assert (said.model_output, said.prompt_tokens, said.output_tokens) == ("Hello there.", 100, 2)


def test_a_long_chat_keeps_its_persona_and_its_newest_turns():
    turns = [Turn(sender=("Bot", "User")[n % 2], message=f"turn {n} " * 10) for n in range(100)]
    chat = ChatRequest(memory="first " + "é" * 5000, prompt="a scene", chat_history=turns)
    messages = messages_of(chat, 256, alternating=False)
    assert 900 < sum(len(each["content"].encode()) for each in messages) <= 1024
    assert messages[0]["content"] == "first " + "é" * 253
    assert messages[-1]["content"] == turns[-1].message


@fuzz
@given(st.lists(st.tuples(st.sampled_from(["Bot", "User", "Ann"]), _TEXT)), _TEXT)
def test_any_chat_alternates_and_ends_with_the_user(turns, memory):
    history = [Turn(sender=sender, message=message) for sender, message in turns]
    messages = messages_of(ChatRequest(memory=memory, chat_history=history), 256, alternating=True)
    assert [m["role"] for m in messages] == ["user", "assistant"] * (len(messages) // 2) + ["user"]
    assert all(each["content"].strip() for each in messages)


@pytest.mark.parametrize(
    ("pieces", "reply"),
    [
        (["\n", " Hi", " there", "\nUser: more"], "Hi there"),
        (["Hi #", "# no #", "#", "# more"], "Hi ## no"),
        (["Hi ##"], "Hi ##"),
        (["word "] * 500, ("word " * 103)[:512]),
        (["My key is ", KEY[:9], KEY[9:]], "My key is"),
        (["a\0b\ud800"], "a\ufffdb\ufffd"),
        ([], ""),
    ],
)
def test_the_limits_hold_though_the_server_ignores_them(ask, server, pieces, reply):
    server.say = lambda _: pieces
    assert ask(stopping_words=["\n", "###"]).prediction.model_output == reply


@fuzz
@given(st.lists(st.text("ab #\n", max_size=4)), st.integers(1, 3))
def test_what_a_stream_shows_is_never_taken_back(pieces, longest):
    block = EndpointSpec(url="http://unused", model="m")
    params = GenerationParams(stopping_words=["\n", "##", "a b"], max_output_tokens=longest)
    growing, whole = ReplyText(block, params, ""), ReplyText(block, params, "")
    whole.add("".join(pieces))
    for piece in pieces:
        growing.add(piece)
        assert whole.whole.startswith(growing.certain)


def test_a_stream_is_passed_on_as_it_comes(server):
    seen = threading.Event()

    def say(_):
        yield "First"
        yield " second" if seen.wait(60) else " late"

    server.say = say
    answer = responder(server).answer(CHAT, lambda text: text == "First" and seen.set())
    assert (answer.prediction.model_output, answer.cost) == ("First second", pytest.approx(0.22))


def test_a_server_that_ignores_stream_is_read_whole(ask, server):
    server.streams = False
    assert ask().prediction.model_output == "Hello there."


@pytest.mark.parametrize(
    ("most_n", "omitted", "sent"),
    [(128, (), [4]), (2, (), [4, None, None]), (1, (), [4, *[None] * 3]), (1, ("n",), [None] * 4)],
)
def test_best_of_whatever_the_server_makes_of_n(ask, server, most_n, omitted, sent):
    samples = iter(["...", "no no no no no no", "A fine day.", "A fine day."])
    server.most_n, server.say = most_n, lambda _: [next(samples)]
    answer = ask(chat=CHAT.model_copy(update={"seed": 5}), best_of=4, omitted=omitted)
    assert (answer.prediction.model_output, len(answer.prediction.candidates)) == ("A fine day.", 4)
    assert [body.get("n") for body in server.bodies] == sent
    assert len({body["seed"] for body in server.bodies}) == len(sent)
    assert answer.cost == pytest.approx(0.2 * len(sent) + 0.04)
    assert server.meter.spent["id"] == pytest.approx(answer.cost)


def test_greedy_samples_are_paid_for_once(ask, server):
    assert ask(best_of=4, temperature=0).cost == pytest.approx(0.22)
    assert [body.get("n") for body in server.bodies] == [None]


def test_reasoning_is_paid_for_and_is_no_part_of_the_reply(ask, server):
    server.say = lambda _: ["<think>\nHm.\n</think>\n", "Yes."]
    usage = {"completion_tokens": 50}
    answer = ask(lambda handler: handler.complete(usage=usage), block={"reasoning_tokens": 100})
    assert (answer.prediction.model_output, answer.prediction.output_tokens) == ("Yes.", 1)
    assert answer.cost == pytest.approx(0.7)
    assert (server.bodies[0]["max_tokens"], "stop" in server.bodies[0]) == (164, False)


@pytest.mark.parametrize(
    ("pieces", "reply"),
    [
        (["<th", "ink>\nHm.\n</", "think>", "\n\n", "Yes."], "Yes."),
        (["Well. [THINK]", "Hm.\n[/THINK] Yes."], "Well. Yes."),
        (["<think>", "Hm, if"], ""),
    ],
)
def test_a_thought_that_preflight_did_not_see_is_not_shown(ask, server, pieces, reply):
    server.say = lambda _: pieces
    assert ask(omitted=("stop",)).prediction.model_output == reply


def test_failures_that_pass_are_retried_as_the_server_asks_and_cost_nothing(ask, server):
    answer = ask(error(429, headers={"Retry-After-Ms": "300"}), error(503), error(500))
    assert (len(server.bodies), answer.queue_seconds > 0.25) == (4, True)
    assert server.meter.spent["id"] == pytest.approx(0.22)
    assert server.meter.outages == {"id": None}


def test_a_pause_that_is_too_long_is_kept_without_waiting_for_it(server):
    server.script.append(error(429, headers={"Retry-After": "600"}))
    asking = responder(server)
    for _ in range(2):
        assert failure_of(asking.answer, CHAT).code == ErrorCode.BUSY
    assert len(server.bodies) == 1
    assert server.meter.outages["id"] == pytest.approx(600, abs=60)


@pytest.mark.parametrize(
    ("step", "code", "requests"),
    [
        (error(503, "overloaded"), ErrorCode.SERVICE_UNREACHABLE, TRIES),
        (error(429), ErrorCode.BUSY, TRIES),
        (error(429, code="insufficient_quota"), ErrorCode.SERVICE_UNREACHABLE, 1),
        (error(401, f"{KEY} is revoked"), ErrorCode.WRONG_KEY, 1),
        (error(404, code="model_not_found"), ErrorCode.WRONG_MODEL, 1),
        (error(308, headers={"Location": "/v2"}), ErrorCode.WRONG_URL, 1),
        (error(400, f"quoted: {KEY}"), ErrorCode.ENDPOINT_REFUSED, 1),
        (lambda h: setattr(h, "close_connection", True), ErrorCode.SERVICE_UNREACHABLE, TRIES),
        (lambda h: h.answer(200, b"<html>"), ErrorCode.SERVICE_UNREACHABLE, 1),
        (lambda h: h.answer(200, b"[" * 100_000), ErrorCode.SERVICE_UNREACHABLE, 1),
        (lambda h: h.answer(200, {"choices": []}), ErrorCode.SERVICE_UNREACHABLE, 1),
        (lambda h: h.answer(200, {"error": "quoted"}), ErrorCode.SERVICE_UNREACHABLE, TRIES),
        (lambda h: h.complete(lambda _: ["x" * 2_000_000]), ErrorCode.SERVICE_UNREACHABLE, 1),
    ],
)
def test_no_trouble_at_the_provider_is_the_submitters_fault(ask, server, step, code, requests):
    server.usual = step
    failure = failure_of(ask)
    assert (failure.fault, failure.code, len(server.bodies)) == (Fault.PLATFORM, code, requests)
    shown = without_operator_only(str(failure))
    assert not any(part in shown for part in ("quoted", "overloaded", server.address))


def test_a_chat_that_is_too_long_is_no_outage(ask, server):
    failure = failure_of(ask, error(400, "Too many.", "context_length_exceeded"))
    assert (failure.fault, server.meter.outages) == (Fault.SUBMITTER, {})


def test_a_stream_that_breaks_off_is_not_a_reply_and_is_not_sent_again(server):
    def step(handler):
        handler.start_stream()
        handler.delta(content="Half a")
        handler.end_stream()

    server.script.append(step)
    failure = failure_of(responder(server).answer, CHAT, lambda _: None)
    assert (failure.code, len(server.bodies)) == (ErrorCode.SERVICE_UNREACHABLE, 1)
    assert server.meter.spent["id"] > 0.64, "as if it had used all of its 64 tokens"


@pytest.mark.parametrize(
    ("step", "reply"),
    [
        (error(400, "The prompt was filtered.", "content_filter"), REFUSAL),
        (error(400, "It was flagged.", "invalid_prompt"), REFUSAL),
        (lambda h: h.complete(lambda _: [], "content_filter"), REFUSAL),
        (lambda h: h.complete(lambda _: ["Well, I"], "content_filter"), "Well, I"),
        (lambda h: h.complete(lambda _: [], refusal="I cannot help."), "I cannot help."),
    ],
)
def test_a_filters_refusal_is_a_reply(ask, server, step, reply):
    said = ask(step).prediction
    assert (said.model_output, said.refused, said.reply_only().refused) == (reply, True, True)
    assert (len(server.bodies), server.meter.outages) == (1, {"id": None})


def test_a_sample_that_the_filter_lets_through_wins(ask, server):
    server.most_n = 1
    said = ask(lambda handler: handler.complete(lambda _: [], "content_filter"), best_of=2)
    assert (said.prediction.model_output, said.prediction.refused) == ("Hello there.", False)


def test_it_stops_once_the_allowance_is_spent(server):
    asking = responder(server, allowance=0.4)
    for _ in range(2):
        asking.answer(CHAT)
    assert failure_of(asking.answer, CHAT).code == ErrorCode.DAILY_LIMIT
    assert len(server.bodies) == 2


def test_tokens_that_the_server_does_not_count_are_estimated(ask, server):
    server.counts = False
    answer = ask()
    assert (answer.prediction.prompt_tokens, answer.prediction.output_tokens) == (28, 3)
    assert answer.cost == pytest.approx(0.086)


def test_a_job_gets_the_key_from_its_environment_and_reports_its_charges(
    server, monkeypatch, capsys
):
    data = data_of(server)
    message = data.model_dump_json()
    assert KEY not in message + repr(data)
    asking = build_responder(
        EndpointData.model_validate_json(message), "", Deadlines(), job_meter()
    )
    assert failure_of(asking.answer, CHAT).code == ErrorCode.WRONG_KEY
    monkeypatch.setenv(*itertools.chain(*job_secrets(data).items()))
    asking.answer(CHAT)
    output = Output(progress_lines_left=0)
    for line in capsys.readouterr().out.splitlines():
        output.note(lambda passed: server.meter.charge(*reported_charge(passed)), line)
    assert server.meter.spent == {"id": pytest.approx(0.22)}


GROUP = ChatRequest(
    bot_name="Tove",
    chat_history=(
        Turn(sender="User", message="Hello"),
        Turn(sender="Tove", message="Welcome."),
        Turn(sender="Pim", message="Mind the rope.", role="bot"),
        Turn(sender="System", message="Fog rolls in.", role="system"),
    ),
)


def test_speakers_and_a_late_system_message_are_sent_at_their_place(server, ask):
    server.say = lambda _: ["To", "ve: ", "Hold on."]
    assert ask(chat=GROUP).prediction.model_output == "Hold on."
    assert server.bodies[0]["messages"][1:] == [
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": "Tove: Welcome.\n\nPim: Mind the rope."},
        {"role": "system", "content": "Fog rolls in."},
    ]


@pytest.mark.parametrize("status", [400, 500])
def test_a_server_that_refuses_a_late_system_message_gets_it_as_the_users(server, ask, status):
    answer = ask(error(status, "System message must be at the beginning."), chat=GROUP)
    assert server.bodies[1]["messages"][-1] == {"role": "user", "content": "System: Fog rolls in."}
    assert answer.prediction.model_input.endswith("user: System: Fog rolls in.\nassistant:")


@pytest.mark.parametrize(
    ("prefill", "pieces", "reply"),
    [
        ("We sail at", ["dawn."], " dawn."),
        ("We sail at ", [" dawn."], "dawn."),
        ("We sail at", ["We sail", " at", " dawn."], " dawn."),
        ("We sail at da", ["We sail at dawn."], "wn."),
        ("We sail", ["We", " do."], " We do."),
        ("We sail", [", I hope."], ", I hope."),
    ],
)
def test_a_reply_joins_its_prefill(server, ask, prefill, pieces, reply):
    server.say = lambda _: pieces
    assert ask(chat=CHAT.model_copy(update={"prefill": prefill})).prediction.model_output == reply
    begun, asking = server.bodies[0]["messages"][-2:]
    assert begun == {"role": "assistant", "content": prefill}
    assert "from exactly where it stops" in asking["content"]


def test_a_long_instruction_leaves_an_endpoint_the_message_that_it_is_about():
    note = Turn(sender="System", message="Be brief. " * 900, role="system")
    chat = CHAT.model_copy(update={"chat_history": (*CHAT.chat_history, note)})
    *_, message, instruction = messages_of(chat, 256, alternating=False)
    assert message == {"role": "user", "content": "Hello"}
    assert instruction["content"].startswith("Be brief.")
    assert 900 < len(instruction["content"]) < 1024
