"""Live users, with a clock that a test sets and draws that repeat."""

import random
from datetime import UTC, datetime, timedelta
from itertools import cycle

from sqlalchemy import insert

from audition.arena import live_assignment, live_counts, live_measures
from audition.arena.replies import new_reply
from audition.registry.arena_tables import Voter
from audition.registry.live_tables import LiveSplit, LiveWindow
from audition.registry.tables import now
from audition.schemas.chat import ChatRequest, Turn
from audition.settings.live import Live
from tests.support.arena import prediction


def seed_draws(monkeypatch):
    monkeypatch.setattr(live_assignment, "_RANDOM", random.Random(0))


def chat_of(*messages, **fields):
    """The last message is the user's, and the speakers alternate."""
    senders = ["User", "Bot"] * len(messages)
    turns = [Turn(sender=s, message=m) for s, m in zip(senders, messages[::-1], strict=False)]
    return ChatRequest(chat_history=turns[::-1], **fields)


def add_live_users(arena, ids, count, lengths):
    """They take the two models in turn, and the lengths."""
    users = [{"name": f"user-{n}"} for n in range(count)]
    times = {"later_day_at": now(), "ends_at": now(), "split_id": 1, "conversations": 1}
    windows = [
        {"voter": user["name"], "submission_id": id_, "replies": replies} | times
        for user, id_, replies in zip(users, cycle(ids), cycle(lengths))
    ]
    with arena.registry.write() as session:
        session.execute(insert(Voter), users)
        session.execute(insert(LiveSplit).values(digest="d", shares=dict.fromkeys(ids, 0.5)))
        session.execute(insert(LiveWindow), windows)


class LiveUsers:
    def __init__(self, registry, monkeypatch, **rules):
        self.registry, self.rules = registry, Live(**rules)
        self.time = datetime(2030, 1, 1, 9, tzinfo=UTC)
        seed_draws(monkeypatch)
        for module in (live_assignment, live_counts, live_measures):
            monkeypatch.setattr(module, "now", lambda: self.time)

    def set(self, **rules):
        self.rules = self.rules.model_copy(update=rules)

    def wait(self, **time):
        self.time += timedelta(**time)

    def model(self, user):
        return live_assignment.assign(self.registry, self.rules, user, share=False)[0]

    def models(self, count, prefix="user"):
        return {f"{prefix}-{n}": self.model(f"{prefix}-{n}") for n in range(count)}

    def say(self, user, *messages, reply="A reply."):
        id_ = self.model(user)
        with self.registry.write() as session:
            stored = new_reply(id_, user, chat_of(*messages), prediction(reply))
            stored.at = self.time
            session.add(stored)
            live_counts.note_reply(session, self.rules, stored, id_, None, 1)
        return stored.id

    def measures(self):
        with self.registry.read() as session:
            return live_measures.live_measures(session, self.rules)
