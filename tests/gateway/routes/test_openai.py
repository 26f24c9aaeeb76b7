"""With OpenAI's own package."""

import openai
import pytest

from tests.support.arena import ArenaBuilder
from tests.support.predictors import scripted_service

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def client(gateway):
    key = gateway.key("voter", "voter")
    return openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=key, max_retries=0)


def test_a_real_service_answers_whole_and_as_a_stream(client, driver):
    id_ = driver.awarded("tiny/llama", character=10)
    assert [model.id for model in client.models.list()] == [client.models.retrieve(id_).id] == [id_]
    request = {"model": id_, "messages": HELLO, "seed": 1, "temperature": 0.2, "max_tokens": 900}
    whole = client.chat.completions.create(**request)
    assert whole.choices[0].message.content
    assert (whole.choices[0].finish_reason, whole.usage.completion_tokens) == ("length", 4)
    with client.chat.completions.stream(
        **request, stream_options={"include_usage": True}
    ) as stream:
        chunks = [event.chunk for event in stream if event.type == "chunk"]
    choices = [choice for chunk in chunks for choice in chunk.choices]
    assert "".join(c.delta.content or "" for c in choices) == whole.choices[0].message.content
    assert (choices[-1].finish_reason, chunks[-1].usage) == ("length", whole.usage)


def test_messages_become_a_persona_and_its_turns(client, admit, predictor):
    messages = [
        {"role": "system", "content": "Ines keeps a lighthouse."},
        {"role": "assistant", "name": "Ines", "content": "Come in."},
        {"role": "user", "content": [{"type": "text", "text": "Thanks."}]},
    ]
    answer = client.chat.completions.create(model=admit("model", "ada"), messages=messages)
    assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == ("model", "stop")
    (chat,) = predictor.chats
    assert (chat["memory"], chat["bot_name"]) == ("Ines keeps a lighthouse.", "Ines")
    turns = [(turn["sender"], turn["message"]) for turn in chat["chat_history"]]
    assert turns == [("Ines", "Come in."), ("User", "Thanks.")]


def test_errors_are_the_packages_own(client, admit):
    id_, create = admit("model", "ada"), client.chat.completions.create
    with pytest.raises(openai.NotFoundError, match="no submission 'gpt-4'"):
        create(model="gpt-4", messages=HELLO)
    with pytest.raises(openai.BadRequestError, match="n: should be 1"):
        create(model=id_, messages=HELLO, n=2)
    with pytest.raises(openai.BadRequestError, match=r"messages\.0\.role"):
        create(model=id_, messages=[{"role": "tool", "content": "", "tool_call_id": "1"}])
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="guess").models.list()


def test_a_prefill_is_carried_on_by_a_model_a_blend_and_the_arena(client, gateway, zoo):
    inputs = []
    messages = [
        {"role": "user", "content": "How far is the shore?"},
        {"role": "developer", "content": "Shout."},
        {"role": "assistant", "content": "It is about"},
    ]
    with scripted_service(zoo, lambda text: inputs.append(text) or [" two", " miles. "]) as url:
        arena = ArenaBuilder(gateway.state.registry)
        one, several = (
            arena.admit(f"best-of-{n}", url, generation_params={"best_of": n}) for n in (1, 3)
        )
        arena.pin(one)
        for model in (one, several, arena.blend([one, several]), "arena"):
            whole = client.chat.completions.create(model=model, messages=messages)
            chunks = client.chat.completions.create(model=model, messages=messages, stream=True)
            streamed = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
            assert whole.choices[0].message.content == streamed == " two miles."
        off = {"continue_final_message": False}
        anew = client.chat.completions.create(model=one, messages=messages, extra_body=off)
    assert anew.choices[0].message.content == "two miles."
    assert inputs.pop().endswith("Bot: It is about\nBot:")
    (said,) = set(inputs)
    assert said.endswith("User: How far is the shore?\nSystem: Shout.\nBot: It is about")


def test_null_is_as_good_as_left_out(gateway, admit, predictor):
    optional = openai.types.chat.CompletionCreateParams.__args__[0].__annotations__
    message = dict.fromkeys(("name", "tool_calls", "function_call", "audio", "refusal"))
    body = dict.fromkeys([*optional, "share", "continue_final_message"]) | {
        "model": admit("model", "ada"),
        "messages": [{"role": "assistant", "content": None}, message | HELLO[0]],
        "stream": True,
        "stream_options": {"include_usage": None},
    }
    events = gateway.call("ada", "POST", "/v1/chat/completions", 200, json=body).text
    assert ("[DONE]" in events, "usage" in events) == (True, False)
    assert predictor.chats[0]["chat_history"] == [{"sender": "User", "message": "Hello"}]


def test_what_cannot_be_served_gets_one_sentence(gateway, admit, predictor):
    usual = {"model": admit("model", "ada"), "messages": HELLO}
    tools = {"tools": [{"type": "function", "function": {"name": "roll"}}]}

    def second(role="user", **fields):
        return {"messages": [*HELLO, {"role": role, **fields}]}

    def refusal(path, status, body):
        said = gateway.call("ada", "POST", path, status, json=body).json()["error"]["message"]
        assert ("\n" in said, ". " in said, said[-1]) == (False, False, ".")
        return said

    for start, fields in [
        ("messages.1 has a part", second(content=[{"type": "image_url", "image_url": {}}] * 2)),
        ("messages.1 has a part", second(content=[{"type": "input_audio", "input_audio": {}}])),
        ("messages.1 has a part", second(content=[{"type": "file", "file": {}}])),
        ("messages.1 has tool_calls", second("assistant", tool_calls=[{"id": "1"}])),
        ("messages.1 has audio", second("assistant", audio={"id": "1"})),
        ("messages.1.role is function", second("function", content="4")),
        ("tool_choice", tools | {"tool_choice": "required"}),
        ("function_call", {"function_call": {"name": "roll"}}),
        ("modalities", {"modalities": ["text", "audio"]}),
        ("response_format", {"response_format": {"type": "json_object"}}),
    ]:
        said = refusal("/v1/chat/completions", 400, usual | fields)
        assert (said[: len(start)], "text" in said) == (start, True)
    for path in ("/v1/completions", "/v1/responses", "/v1/embeddings", "/chat/completions"):
        assert "/v1/chat/completions" in refusal(path, 404, usual)
    for broken in (second(content=7), second(content="\ud83d"), second("narrator")):
        said = gateway.call("ada", "POST", "/v1/chat/completions", 400, json=usual | broken).text
        assert said.count("messages.1.") == 1
    assert predictor.chats == []
    offered = tools | {"tool_choice": "auto", "response_format": {"type": "text"}}
    gateway.call("ada", "POST", "/v1/chat/completions", 200, json=usual | offered)
