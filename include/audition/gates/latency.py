"""Latency and cost under real use, and whether one submission is shown to be the quicker."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.registry.arena_tables import Request, Voter
from audition.registry.live_tables import LiveWindow
from audition.schemas.views import Traffic

_NEWEST = 5000  # requests of each submission
_NEWEST_USERS = 20_000  # of all together, so that none has those of an earlier time
_PERIODS = 20
_CHANCE = 0.01  # of calling any equal pair different. Low, since people look more than once


@dataclass(frozen=True)
class Requests:
    """A submission's newest. The arrays are of those that were answered, the oldest first."""

    times: NDArray[np.float64]
    seconds: NDArray[np.float64]
    errors: int = 0
    cost: float | None = None

    def summary(self) -> Traffic | None:
        replies = len(self.seconds)
        if not replies + self.errors:
            return None
        p50, p90 = np.percentile(self.seconds, (50, 90)).tolist() if replies else (None, None)
        cost = None if self.cost is None else 1000 * self.cost / replies
        return Traffic(replies=replies, errors=self.errors, p50=p50, p90=p90, cost_per_1000=cost)


@dataclass(frozen=True)
class Waits:
    """Each live user's mean wait for a reply, with their model and the split that drew it."""

    model: NDArray[np.str_]
    split: NDArray[np.int64]
    seconds: NDArray[np.float64]


def newest_requests(session: Session, submission_id: str) -> Requests:
    query = select(Request.at, Request.seconds, Request.failed, Request.cost)
    newest = query.filter_by(submission_id=submission_id).order_by(Request.at.desc())
    rows = session.execute(newest.limit(_NEWEST)).all()
    answered = [row for row in reversed(rows) if not row.failed]
    costs = [row.cost for row in answered]
    return Requests(
        times=np.array([row.at.timestamp() for row in answered]),
        seconds=np.array([row.seconds for row in answered]),
        errors=len(rows) - len(answered),
        # Of a blend with a hosted member, only a part is known.
        cost=sum(filter(None, costs)) if costs and None not in costs else None,
    )


def newest_waits(session: Session, ids: Collection[str]) -> Waits:
    rows = session.execute(
        select(LiveWindow.submission_id, LiveWindow.split_id)
        .add_columns(LiveWindow.seconds, LiveWindow.replies)
        .where(LiveWindow.submission_id.in_(ids), LiveWindow.replies > 0)
        .where(LiveWindow.voter.not_in(select(Voter.name).where(Voter.excluded)))
        .order_by(LiveWindow.id.desc())
        .limit(_NEWEST_USERS)
    ).all()
    return Waits(
        model=np.array([row.submission_id for row in rows], dtype=str),
        split=np.array([row.split_id for row in rows], dtype=int),
        seconds=np.array([row.seconds / row.replies for row in rows]),
    )


def latency_findings(requests: Mapping[str, Requests], waits: Waits) -> list[str]:
    """A sentence for each difference that is shown, or one that says that none is.

    Other requests show nothing, since a user with long chats slows whichever model they use.
    """
    pairs = list(combinations(requests, 2))
    chance = _CHANCE / (4 * len(pairs))  # for two kinds of traffic, and either being the quicker
    found = [
        sentence
        for pair in pairs
        for quick, slow in (pair, pair[::-1])
        for sentence in (
            *_in_battles(quick, slow, requests, chance),
            *_for_live_users(quick, slow, waits, chance),
        )
    ]
    if found:
        return found
    if sum(len(each.seconds) > 0 for each in requests.values()) < 2:
        return [
            "Their latencies cannot be told apart yet. That takes real traffic: a stress check is "
            "a few requests, on a machine that may have been busy."
        ]
    return ["Neither their battles nor their live users tell their latencies apart."]


def _in_battles(
    quick: str, slow: str, requests: Mapping[str, Requests], chance: float
) -> Iterator[str]:
    """A sign test over periods, since one service may be busy for several battles in a row."""
    first, second = requests[quick], requests[slow]
    _, mine, theirs = np.intersect1d(first.times, second.times, return_indices=True)
    if not len(mine):
        return
    own, other = first.seconds[mine], second.seconds[theirs]
    periods = min(_PERIODS, len(own))
    won = sum(bool(np.median(each) > 0) for each in np.array_split(other - own, periods))
    if sum(math.comb(periods, n) for n in range(won, periods + 1)) / 2**periods <= chance:
        yield (
            f"{quick} replies sooner than {slow}: a median of {np.median(own):.2f} s against "
            f"{np.median(other):.2f} s, in {len(own):,} battles between them."
        )


def _for_live_users(quick: str, slow: str, waits: Waits, chance: float) -> Iterator[str]:
    """A rank-sum test within each split (van Elteren's), where chance alone chose the model."""
    is_quick, is_slow = waits.model == quick, waits.model == slow
    splits = np.intersect1d(waits.split[is_quick], waits.split[is_slow])
    lead = variance = 0.0
    for split in splits:
        own = waits.seconds[is_quick & (waits.split == split)]
        other = np.sort(waits.seconds[is_slow & (waits.split == split)])
        longer = len(other) - np.searchsorted(other, own, side="right")
        shorter, scale = np.searchsorted(other, own), len(own) + len(other) + 1
        lead += float((longer - shorter).sum()) / scale
        variance += len(own) * len(other) / (3 * scale)
    if variance and NormalDist().cdf(-lead / math.sqrt(variance)) <= chance:
        own, other = (
            waits.seconds[its & np.isin(waits.split, splits)] for its in (is_quick, is_slow)
        )
        yield (
            f"{quick} replies sooner than {slow} to live users: they wait a median of "
            f"{np.median(own):.2f} s against {np.median(other):.2f} s, over {len(own):,} and "
            f"{len(other):,} users."
        )
