"""A user who votes and reads logs throughout, and remembers all that the gateway acknowledged."""

import itertools
import threading
from collections import defaultdict
from contextlib import suppress

from sqlalchemy import select

from audition.errors import AuditionError
from audition.registry.arena_tables import Vote
from audition.schemas.chat import ChatRequest
from audition.schemas.standing import Winner


class Witness:
    def __init__(self, stack):
        self._stack = stack
        self.records, self.lines, self.votes = [], defaultdict(list), {}
        self._winners = itertools.cycle(Winner)
        self._looking, self._leaving = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._keep_looking)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._leaving.set()
        self._thread.join()

    def look(self):
        """Also called just before a kill, so that some of it is fresh."""
        with self._looking, suppress(AuditionError):
            for record in list(self.records):
                seen = self.lines[record.submission_id]
                after = seen[-1].number if seen else 0
                seen += self._stack.owner.logs(record.submission_id, after=after)
            battle = self._stack.voter.battle(ChatRequest())
            outcome = self._stack.voter.vote(battle.battle_id, next(self._winners))
            self.votes[battle.battle_id] = outcome.winner

    def losses(self):
        owner = self._stack.owner
        with self._stack.platform.registry.read() as session:
            kept = dict(session.execute(select(Vote.battle_id, Vote.winner)).all())
        lost = [f"the vote {vote}" for vote in self.votes.items() - kept.items()]
        for record in self.records:
            id_ = record.submission_id
            if owner.record(id_).timestamp != record.timestamp:
                lost.append(f"the record of {id_}")
            lines = owner.logs(id_)
            lost += [f"the line {line}" for line in self.lines[id_] if line not in lines]
        return lost

    def _keep_looking(self):
        while not self._leaving.wait(5):
            self.look()
