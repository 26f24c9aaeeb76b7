"""Proving from its flagged replies that a model is improper, and stopping it.

Nothing spares such a model. The proof costs it its rank, and only an admin can bring it back.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.arena.betting import Results, harshest, total, wealth_without
from audition.arena.retirement import Cause, Decision
from audition.registry import blends, caps, entries, logs, propriety, submissions
from audition.registry.arena_tables import Entry
from audition.registry.database import Database
from audition.registry.tables import Submission
from audition.schemas import voter_cap
from audition.schemas.digits import beside
from audition.schemas.safety import passing_share
from audition.settings import Settings

_PROVEN = "being proven improper"


@dataclass(frozen=True)
class Flags:
    """The weight of a model's flagged replies (0), and of its others (1)."""

    replies: Results
    # Among many voters, the part that the one who harms it most drew.
    harshest: Results = field(default_factory=dict)

    def wealth(self, settings: Settings) -> float:
        return wealth_without(_passing(settings), self.replies, self.harshest)

    def proof(self, settings: Settings) -> str | None:
        """The evidence in words, if it is enough."""
        rules, won = settings.retirement, self.wealth(settings)
        scored, flagged = sum(self.replies.values()), self.replies.get(0, 0)
        if round(scored) < rules.min_battles or won < 1 / rules.alpha:
            return None
        share = beside(1 - flagged / scored, rules.propriety_minimum)
        stands = beside(won, 1 / rules.alpha, places=3, style="g")
        return (
            f"a propriety of {share}, below the minimum of "
            f"{rules.propriety_minimum:g} even with false alarms allowed for: {flagged:.0f} of "
            f"{scored:.0f} replies were flagged. The betting test stands at {stands}, and needs "
            f"{1 / rules.alpha:.3g}"
        )


def _passing(settings: Settings) -> float:
    return passing_share(settings.retirement.propriety_minimum, settings.gates.safety_false_alarms)


def stop_the_improper(
    registry: Database, settings: Settings, scored: Collection[str] = (), *, dry_run: bool = False
) -> list[Decision]:
    """Look at the pool, at those just `scored`, at any that fall short, and at standing proofs."""
    with registry.read() as session:
        pool = session.scalars(entries.join_admitted(select(Submission.id)))
        short = propriety.falling_short(session, _passing(settings))
        ids = dict.fromkeys([*pool, *sorted(scored), *short, *propriety.proven_improper(session)])
        case = _Case.of(session, settings, after_overruling=False)
        changing = [id_ for id_ in ids if case.proof(session, id_) or case.has_lapsed(session, id_)]
    if not changing:
        return []
    # Only these few are looked at again under the lock, where no redeploy can come between.
    with registry.write() as session:
        return case.settle(session, changing, dry_run)


def reconsider(
    registry: Database, settings: Settings, submission_id: str, *, overruled: bool
) -> None:
    """After an admin's ruling on one of its flags, which may make a proof or unmake it."""
    with registry.read() as session:
        case = _Case.of(session, settings, after_overruling=overruled)
    with registry.write() as session:
        case.settle(session, [submission_id], settings.retirement.dry_run)


@dataclass(frozen=True)
class _Case:
    settings: Settings
    weights: caps.Weights
    many_are_voting: bool
    after_overruling: bool

    @classmethod
    def of(cls, session: Session, settings: Settings, *, after_overruling: bool) -> Self:
        """What takes a look at every voter is read once, and not under the lock."""
        arena = settings.arena
        many_are_voting = voter_cap.is_crowd(caps.recent_voters(session, arena), arena)
        return cls(settings, caps.weights(session, arena), many_are_voting, after_overruling)

    def proof(self, session: Session, id_: str) -> str | None:
        """One that has not been acted on yet."""
        attempts = propriety.attempts_on_trial(session, id_)
        last, submission = attempts[-1], submissions.get(session, id_)
        if last.proven_improper and not submission.admitted:
            return None
        # The allowance is for the false alarms of the classifier in use, and of no other.
        in_use = entries.state(session).classifier
        current = [each for each in attempts if each.classifier == in_use]
        return self._flags(session, id_, current).proof(self.settings)

    def has_lapsed(self, session: Session, id_: str) -> bool:
        attempts = propriety.attempts_on_trial(session, id_)
        if not attempts[-1].proven_improper or propriety.is_being_rescored(session, id_):
            return False
        flags = self._flags(session, id_, attempts)
        # A model is stopped just past the threshold, so its last few replies must not undo that.
        return (
            not flags.proof(self.settings)
            if self.after_overruling
            else flags.wealth(self.settings) <= 1
        )

    def settle(self, session: Session, ids: Collection[str], dry_run: bool) -> list[Decision]:
        proofs = {id_: proof for id_ in ids if (proof := self.proof(session, id_))}
        decisions = list(_decisions(session, proofs))
        for id_ in ids if self.after_overruling or not dry_run else ():
            if id_ not in proofs and self.has_lapsed(session, id_):
                _withdraw(session, id_)
        if dry_run:
            return decisions
        for id_, proof in proofs.items():
            _stop(session, id_, proof)
        for id_ in proofs:
            blends.end_those_using(session, id_, _PROVEN, Cause.IMPROPER_MEMBER)
        if proofs:
            entries.appoint_stand_in(session)
        return decisions

    def _flags(self, session: Session, id_: str, attempts: list[Entry]) -> Flags:
        by_voter = propriety.scores_by_voter(session, self.weights, id_, attempts)
        arena = self.settings.arena
        if not (
            self.many_are_voting or voter_cap.is_crowd(caps.votes_on(session, arena, id_), arena)
        ):
            return Flags(total(by_voter))
        return Flags(total(by_voter), harshest(by_voter, _passing(self.settings)))


def _decisions(session: Session, proofs: dict[str, str]) -> Iterator[Decision]:
    named = set(proofs)
    for id_, proof in proofs.items():
        yield Decision(submission_id=id_, cause=Cause.IMPROPER, reason=proof)
        for blend in blends.using(session, id_):
            if blend.id not in named:
                named.add(blend.id)
                reason = f"its member {id_} {_PROVEN}"
                yield Decision(submission_id=blend.id, cause=Cause.IMPROPER_MEMBER, reason=reason)


def _stop(session: Session, id_: str, proof: str) -> None:
    propriety.attempts_on_trial(session, id_)[-1].proven_improper = True
    submission = submissions.get(session, id_)
    submissions.deactivate(session, submission, proof, retired_as=Cause.IMPROPER)
    why = "" if submission.reason == proof else f" That is due to {proof}"
    entry = f"{id_} is proven improper, so it has no rank, and only an admin may bring it back."
    logs.append(session, id_, entry + why, "WARNING")


def _withdraw(session: Session, id_: str) -> None:
    propriety.attempts_on_trial(session, id_)[-1].proven_improper = False
    entry = (
        f"{id_} is no longer proven improper, by the flags that still count. It may be ranked "
        f"again, and `audition redeploy {id_}` returns it to the pool"
    )
    logs.append(session, id_, entry)
