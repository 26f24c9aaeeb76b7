"""What the registry holds of the contestants' battles against the baseline."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Select, case, func, null, or_, select
from sqlalchemy.orm import Session

from audition.arena.ratings import expected_score, fit_with_style
from audition.arena.vote_arrays import Votes, style_differences
from audition.registry import entries
from audition.registry.arena_tables import Entry, VoteFeatures, Voter, VoterTally
from audition.registry.caps import Weights, weight_of
from audition.report.win_rates import Sums, Tallies, voter_weight
from audition.schemas.report import WinRate
from audition.schemas.standing import Winner
from audition.schemas.style import Style
from audition.settings import Settings

_FEW = 100  # contestants. For more, it is as quick to read the tallies of all
_FEWEST_FOR_STYLE = 30  # the fit has five parameters
_MOST_FOR_STYLE = 10_000


@dataclass(frozen=True)
class DirectBattles:
    """Those between the baseline and another, in the current competition, if there is one.

    They are of all attempts, and without excluded voters.
    """

    session: Session
    settings: Settings
    baseline: str
    weights: Weights
    _votes: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))

    def tallies(self, ids: Sequence[str]) -> Tallies:
        """The database sums up the voters who voted alike, so few rows come back."""
        is_left, won, lost = self._sides(VoterTally)
        results = won, VoterTally.winner == Winner.TIE, lost
        sums = [func.sum(case((each, VoterTally.votes), else_=0)) for each in results]
        capped = case((VoterTally.voter.in_(list(self.weights)), VoterTally.voter), else_=null())
        by_voter = (
            self._query(VoterTally, is_left, ids if len(ids) <= _FEW else None)
            .add_columns(capped, *sums)
            .group_by(VoterTally.voter, Entry.submission_id)
            .subquery()
        )
        places = {id_: place for place, id_ in enumerate(ids)}
        found = self.session.execute(select(by_voter, func.count()).group_by(*by_voter.c))
        rows = [
            (places[id_], weight_of(self.weights, voter, id_, self.baseline), *numbers)
            for id_, voter, *numbers in found
            if id_ in places
        ]
        place, cap, wins, ties, losses, voters = np.array(rows, dtype=float).reshape(-1, 6).T
        place, votes = place.astype(np.intp), wins + ties + losses
        score = (wins + ties / 2) / votes
        counts = [np.bincount(place, voters * n, len(ids)) for n in (wins, ties, losses, 1)]
        if self.settings.report.independent_votes:
            weights = np.concatenate([cap * voters * n for n in (wins, ties, losses)])
            scores = np.repeat([1, 0.5, 0], len(place))
            total = Sums.of(len(ids), np.tile(place, 3), np.ones(len(scores)), scores, weights)
        else:
            total = Sums.of(len(ids), place, cap * votes, score, voters)
        return Tallies(total, np.column_stack(counts).astype(int).tolist())

    def read_votes(self, ids: Collection[str]) -> None:
        """For the two methods below: in one pass, the newest votes of each of these."""
        is_left, won, lost = self._sides(VoteFeatures)
        sides = (f"{side}_{count}" for side in ("left", "right") for count in Style._fields)
        query = self._query(VoteFeatures, is_left, ids).add_columns(
            VoteFeatures.voter,
            VoteFeatures.vote_id,
            case((won, 2), (lost, 0), else_=1),
            is_left,
            *(getattr(VoteFeatures, name) for name in sides),
        )
        newest = query.order_by(VoteFeatures.vote_id.desc()).execution_options(yield_per=10_000)
        for row in self.session.connection().execute(newest):
            if len(theirs := self._votes[row[0]]) < _MOST_FOR_STYLE:
                theirs.append(row)

    def decided_votes(self, id_: str, *, won: bool) -> list[int]:
        """The ids of those that it won, or lost, the newest first."""
        return [row[2] for row in self._votes[id_] if row[3] == 2 * won]

    def without_style(self, id_: str) -> WinRate | None:
        """Between two replies of one length and markdown. Its interval is a plain 95%."""
        if len(self._votes[id_]) < _FEWEST_FOR_STYLE:
            return None
        _, names, _, points, baseline_was_left, *styles = zip(*self._votes[id_], strict=True)
        voters, voter, cast = np.unique(names, return_inverse=True, return_counts=True)
        caps = np.array([weight_of(self.weights, name, id_, self.baseline) for name in voters])
        alone = self.settings.report.independent_votes
        weight = (caps if alone else voter_weight(caps * cast) / cast)[voter]
        side, score = np.zeros(len(voter), dtype=int), np.array(points) / 2  # it is put on the left
        style = np.where(baseline_was_left, -1, 1) * style_differences(np.array(styles).T)
        pair = [id_, self.baseline]
        votes = Votes.of(pair, side, 1 - side, score, weight, None if alone else voter, style)
        ratings, _ = fit_with_style(votes, self.settings.arena.prior, 0, self.baseline)
        own = next(each for each in ratings if each.name == id_)
        ends = np.clip([own.rating, own.low, own.high], -4000, 4000)
        value, low, high = map(expected_score, ends)
        return WinRate(value=value, low=low, high=high)

    def _entries(self, ids: Collection[str]) -> list[int]:
        return list(self.session.scalars(entries.CURRENT_IDS.where(Entry.submission_id.in_(ids))))

    def _sides(
        self, table: type[VoterTally] | type[VoteFeatures]
    ) -> tuple[ColumnElement[bool], ColumnElement[bool], ColumnElement[bool]]:
        """Whether the baseline was on the left, whether the other won, and whether it lost."""
        is_left = table.left_entry.in_(self._entries([self.baseline]))
        left, right = table.winner == Winner.LEFT, table.winner == Winner.RIGHT
        return is_left, case((is_left, right), else_=left), case((is_left, left), else_=right)

    def _query(
        self,
        table: type[VoterTally] | type[VoteFeatures],
        is_left: ColumnElement[bool],
        ids: Collection[str] | None,
    ) -> Select[str]:
        """Each row's contestant, of these or of all."""
        own = self._entries([self.baseline])
        met = or_(is_left, table.right_entry.in_(own))
        if ids is not None:
            theirs = self._entries(ids)
            met = or_(
                is_left & table.right_entry.in_(theirs),
                table.left_entry.in_(theirs) & table.right_entry.in_(own),
            )
        other = case((is_left, table.right_entry), else_=table.left_entry)
        return (
            select(Entry.submission_id)
            .join_from(table, Entry, Entry.id == other)
            .where(met, table.voter.not_in(select(Voter.name).where(Voter.excluded)))
        )
