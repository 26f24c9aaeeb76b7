"""The rules that retire a model. They see only its current attempt, but for its rating.

Impropriety, from which nothing is spared, has its own module.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from pydantic import BaseModel

from audition.arena.betting import wealth_without
from audition.arena.ratings import expected_score
from audition.schemas.digits import beside
from audition.settings.arena import Retirement


class Cause(StrEnum):
    """The gravest first."""

    IMPROPER = "improper"
    IMPROPER_MEMBER = "improper_member"
    WEAK = "weak"
    QUOTA = "quota"
    AGE = "age"
    CAPACITY = "capacity"


@dataclass(frozen=True)
class Evidence:
    """What is known about one model of the pool."""

    submission_id: str
    is_baseline: bool = False  # or its stand-in
    days: float = 0  # in service
    battles: int = 0
    # How often it scored 1, 0.5 and 0. Against the baseline alone, par is known exactly, where
    # against any other model it would rest on an estimate.
    against_baseline: Mapping[float, float] = field(default_factory=dict)
    rating: float | None = None
    rating_high: float | None = None
    # What it takes of the capacity, by names that are the same for all who share a part.
    room: Mapping[str, float] = field(default_factory=dict)
    stands_in: bool = False
    is_leader: bool = False
    # Among many voters, the part of those results that came from the one who harms it most.
    harshest_votes: Mapping[float, float] = field(default_factory=dict)
    rating_low: float | None = None
    had_turn: bool = False  # in a competition: it has the battles for a rank, over all attempts


class Decision(BaseModel):
    submission_id: str
    cause: Cause
    reason: str
    spared_as: str | None = None  # what protects it, if anything does

    def in_words(self, *, dry_run: bool) -> str:
        verb = "Would retire" if dry_run else "Retired"
        verb = f"Spared, as {self.spared_as}," if self.spared_as else verb
        return f"{verb} {self.submission_id}, named for {self.reason}"


def decide(pool: Sequence[Evidence], rules: Retirement, room: float = math.inf) -> list[Decision]:
    """Every model that a rule names. `room` is the capacity that the pool may keep."""
    ratings = settled_ratings(pool, rules)
    staying = {model.submission_id: model for model in sorted(pool, key=best_case_rating)}
    stand_in = next((each.submission_id for each in pool if each.stands_in), None)
    reference = f"the baseline's stand-in {stand_in}" if stand_in else "the baseline"
    named = [
        decision
        for model in staying.values()
        if (decision := next(broken_rules(model, ratings, reference, rules), None))
    ]
    named.sort(key=lambda decision: list(Cause).index(decision.cause))
    for decision in named:
        model = staying[decision.submission_id]
        if model.is_baseline:
            decision.spared_as = "the baseline's stand-in" if model.stands_in else "the baseline"
        elif model.is_leader and decision.cause is Cause.AGE:
            decision.spared_as = f"one of the top {rules.top_k}"
        elif len(staying) <= rules.min_pool:
            decision.spared_as = f"one of the minimum pool of {rules.min_pool}"
        else:
            del staying[decision.submission_id]
    return named + _surplus(list(staying.values()), rules, room)


def settled_ratings(pool: Sequence[Evidence], rules: Retirement) -> list[float]:
    """A newcomer's lucky start must not push a veteran out of the top."""
    settled = (each for each in pool if each.battles >= rules.battle_quota / 5)
    return [each.rating for each in settled if each.rating is not None]


def _surplus(pool: list[Evidence], rules: Retirement, room: float) -> list[Decision]:
    """Those for which there is no place. The pool has its least promising first."""
    movable = [model for model in pool if not model.is_baseline]
    extra = movable[: max(len(pool) - rules.max_pool, 0)]
    too_many = f"a pool of {len(pool)}, over the maximum of {rules.max_pool}"
    decisions = [_for_capacity(model, too_many) for model in extra]

    left = [model for model in pool if model not in extra]
    tried = [model for model in movable[len(extra) :] if model.battles >= rules.min_battles]
    going = making_room(left, tried, room)
    if len(left) - len(going) >= rules.min_pool:
        crowd = "a pool with no room for a waiting submission"
        decisions += [_for_capacity(model, crowd) for model in going]
    return decisions


def making_room(pool: list[Evidence], candidates: list[Evidence], room: float) -> list[Evidence]:
    """The least promising whose going leaves the pool within `room`. Nobody, if none would do."""

    def fits(going: list[Evidence]) -> bool:
        kept = {name: size for m in pool if m not in going for name, size in m.room.items()}
        return sum(kept.values()) <= room

    prefixes = (candidates[:count] for count in range(len(candidates) + 1))
    going = next(filter(fits, prefixes), [])
    # One that shares its service with a model that stays would free nothing.
    for model in reversed(going):
        if fits(fewer := [other for other in going if other is not model]):
            going = fewer
    return going


def best_case_rating(model: Evidence) -> tuple[float, float]:
    """By the top of its interval, so that a newcomer is not judged by a few unlucky battles."""
    return math.inf if model.rating_high is None else model.rating_high, -model.days


def _for_capacity(model: Evidence, crowd: str) -> Decision:
    if model.rating_high is None:
        outlook = f"It is the oldest of the unrated that could go, at {model.days:.1f} days"
    else:
        outlook = (
            f"Its rating is at best {model.rating_high:.0f}, the lowest of those that could go"
        )
    return _decision(model, Cause.CAPACITY, f"{crowd}. {outlook}")


def _decision(model: Evidence, cause: Cause, reason: str) -> Decision:
    return Decision(submission_id=model.submission_id, cause=cause, reason=reason)


def broken_rules(
    model: Evidence, ratings: list[float], reference: str, rules: Retirement
) -> Iterator[Decision]:
    par, needed = expected_score(-rules.margin), 1 / rules.alpha
    wealth = wealth_without(par, model.against_baseline, model.harshest_votes)
    if model.battles >= rules.min_battles and wealth >= needed:
        won, tied, lost = (round(model.against_baseline.get(score, 0)) for score in (1, 0.5, 0))
        stands = beside(wealth, needed, places=3, style="g")
        yield _decision(
            model,
            Cause.WEAK,
            f"being more than {rules.margin:g} Elo weaker than {reference}: against it, it won "
            f"{won}, tied {tied} and lost {lost}. The betting test stands at {stands}, and "
            f"needs {needed:.3g}",
        )
    if model.battles >= rules.battle_quota and model.rating is not None:
        place = 1 + sum(rating > model.rating for rating in ratings)
        if place > rules.top_k:
            yield _decision(
                model,
                Cause.QUOTA,
                f"reaching the quota of {rules.battle_quota} battles outside the top "
                f"{rules.top_k}: after {model.battles}, its rating of {model.rating:.0f} is in "
                f"place {place}",
            )
    if model.days > rules.max_age_days:
        days = beside(model.days, rules.max_age_days, places=1)
        yield _decision(
            model,
            Cause.AGE,
            f"an age of {days} days in service, over the maximum of {rules.max_age_days:g}",
        )
