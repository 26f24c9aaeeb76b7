"""The votes that count, as files that do not say who voted."""

import json
from collections.abc import Iterator

from sqlalchemy.orm import Session

from audition.arena.preferences import all_decided
from audition.registry import caps, votes
from audition.registry.arena_tables import Battle
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.messages import message_of
from audition.settings.arena import Arena

_BATCH = 1000


def votes_csv(session: Session, rules: Arena) -> Iterator[str]:
    """Lines for `audition rate`.

    Models go by their ids, which start with a letter or a digit and hold only those, `-` and `_`.
    So no cell needs quotes, and none can be a formula.
    """
    weights = caps.weights(session, rules)
    yield "left,right,winner,time,timed_out,vote_weight,battle_id\n"
    for left, right, winner, at, forfeit, voter, battle_id in session.execute(
        votes.counted().add_columns(Battle.id).execution_options(yield_per=_BATCH)
    ):
        time, timed_out = at.isoformat(timespec="seconds"), "true" if forfeit else "false"
        weight = caps.weight_of(weights, voter, left, right)
        yield f"{left},{right},{winner},{time},{timed_out},{weight:.17g},{battle_id}\n"


def arena_preferences_jsonl(session: Session) -> Iterator[str]:
    """A line for each decided battle, in TRL's conversational format with an explicit prompt."""
    for battle_id, (chat_id, chat, replies) in all_decided(session):
        chosen, rejected = (
            [message_of(chat, Turn(sender=chat.bot_name, message=text))] for text in replies
        )
        row = {"prompt": _messages(chat), "chosen": chosen, "rejected": rejected}
        yield json.dumps(row | {"battle_id": battle_id, "chat_id": chat_id}) + "\n"


def _messages(chat: ChatRequest) -> list[dict[str, str]]:
    """Never none. The memory and the prompt are one message, as many chat templates demand."""
    said = [message_of(chat, turn) for turn in chat.chat_history]
    setting = "\n".join(filter(None, (chat.memory, chat.prompt)))
    system = {"role": "system", "content": setting, "name": "system"}
    return [system, *said] if setting or not said else said
