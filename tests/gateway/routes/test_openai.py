"""With OpenAI's own package."""

import openai
import pytest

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
