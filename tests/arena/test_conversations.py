import pytest

from audition.arena.conversations import Step, step_from
from audition.schemas.chat import Turn
from tests.support.live import chat_of

EARLIER = chat_of("Hi", "Hello.", "How are you?")


@pytest.mark.parametrize(
    ("messages", "step"),
    [
        (("Hi", "Hello.", "How are you?", "Well.", "Good"), Step.NEXT_MESSAGE),
        (("Well.", "Good"), Step.NEXT_MESSAGE),  # the oldest are dropped
        (("How are you?", "*Well!*", "Good"), Step.NEXT_MESSAGE),  # the reply is restyled
        (("Hi", "Hello.", "Who are you?"), Step.NEXT_MESSAGE),  # the message is edited
        (("Hi", "Hello.", "How are you?"), Step.RETRY),
        (("Hi",), None),
        (("How are you?",), None),
        (("An example", "Of style.", "Hi"), None),
        ((), None),
    ],
)
def test_a_request_is_told_from_its_last_messages(messages, step):
    assert step_from(EARLIER, " Well.", chat_of(*messages)) is step


def test_greeting_another_character_alike_is_no_retry():
    ines, otto = chat_of("Hi", memory="Ines"), chat_of("Hi", memory="Otto")
    assert step_from(ines, "Hello.", ines) is Step.RETRY
    assert step_from(ines, "Hello.", otto) is None


def test_a_system_prompt_that_tells_the_time_hides_no_retry():
    later = EARLIER.model_copy(update={"memory": "It is 9:01."})
    assert step_from(EARLIER, "Well.", later) is Step.RETRY


def test_a_shared_greeting_does_not_join_two_conversations():
    assert step_from(chat_of("Come in.", "Hi"), "Sit.", chat_of("Come in.", "Thanks")) is None


def test_a_note_that_moves_and_a_prefill_change_no_step():
    def sent(*messages, prefill=""):
        chat, notes = chat_of(*messages), [Turn(sender="System", message="Hush.", role="system")]
        history = (*chat.chat_history, *notes * 4)
        return chat.model_copy(update={"chat_history": history, "prefill": prefill})

    first = sent("Hi", prefill="Oh,")
    assert step_from(first, " hello.", first) is Step.RETRY
    assert step_from(first, " hello.", sent("Oh, hello.", "Good")) is Step.NEXT_MESSAGE
    assert step_from(first, " hello.", sent("Hi", prefill="Oh, hello.")) is Step.NEXT_MESSAGE
    assert step_from(first, " hello.", sent("Good day")) is None
