"""The leaderboard's rows, kept between requests and never out of date.

Each call asks the registry what has changed, and reads only that. A vote changes two rows and no
rank, so it is only a new fit, a move or newly scored replies that have all the rows ranked again.
"""

import math
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.arena import thumbs
from audition.arena.ranks import RANK_FIELDS, RANKED_BY, rank
from audition.registry import changes, competitions, entries, standings, turns
from audition.registry.arena_tables import Entry, Feedback
from audition.registry.tables import MAX_OUTPUT_TOKENS, MODEL_NAME, Submission, among
from audition.schemas.views import Row
from audition.settings.arena import Arena

_order_and_rank = attrgetter(*RANKED_BY, "anchored")


@dataclass(frozen=True, slots=True)
class _Entrant:
    created_at: datetime
    counts: standings.Counts
    fields: dict[str, Any]  # of its row, which depend on no other submission and on no fit


class LeaderboardCache:
    def __init__(self, rules: Arena) -> None:
        self._rules = rules
        self._lock = threading.Lock()
        self._seen: int | None = None
        self._entrants: dict[str, _Entrant] = {}
        self._fitted: dict[str, standings.Fitted] = {}
        # What every row depends on.
        self._fit: str | None = None
        self._classifier: str | None = None
        self._baseline: str | None = None
        self._competition: int | None = None
        self._waiting: dict[str, int] = {}
        self._rows: Sequence[Row] = ()
        self._places: dict[str, int] = {}

    def rows(self, session: Session) -> Sequence[Row]:
        """The ranked first, and then the rest by rating. They are shared, so change none.

        A row that has not changed is the same object as before, and so is the whole sequence.
        """
        with self._lock:
            seen, self._seen = self._seen, None  # after a failure, everything is read again
            changed = changes.since(session, seen)
            self._catch_up(session, changed.ids)
            self._seen = changed.newest
            return self._rows

    def _catch_up(self, session: Session, ids: Collection[str] | None) -> None:
        state, before = entries.state(session), (self._fit, self._classifier, self._baseline)
        now = state.fitted_to, state.classifier, entries.baseline(session)
        competition = competitions.current(session)
        number, opened_at = (competition.id, competition.opened_at) if competition else (None, None)
        # In a competition, who may have a rank depends on which the baseline is.
        if number != self._competition or (competition and now[-1] != self._baseline):
            ids = None
        waiting, waited = turns.positions(session), self._waiting
        self._competition, self._waiting = number, waiting
        read = _entrants(session, ids, self._rules, opened_at) if ids is None or ids else {}
        self._entrants = read if ids is None else self._entrants | read
        if state.fitted_to != self._fit:
            self._fitted = standings.fitted(session, self._entrants)
        elif read:
            self._fitted.update(standings.fitted(session, read))
        self._fit, self._classifier, self._baseline = now
        if ids is None or now != before or waiting != waited or not self._replace_rows(read):
            self._rank_all()

    def _replace_rows(self, ids: Collection[str]) -> bool:
        """False if that could change a rank or the order."""
        if not ids:
            return True
        rows = list(self._rows)
        for id_ in ids:
            row, place = self._row(id_), self._places.get(id_)
            if place is None or _order_and_rank(row) != _order_and_rank(rows[place]):
                return False
            ranks = {name: getattr(rows[place], name) for name in RANK_FIELDS}
            rows[place] = row.model_copy(update=ranks)
        self._rows = rows
        return True

    def _rank_all(self) -> None:
        oldest_first = sorted(self._entrants, key=lambda id_: self._entrants[id_].created_at)
        rows = list(map(self._row, oldest_first))
        rank(rows, self._rules, competing=self._competition is not None)
        self._rows = sorted(rows, key=place_of)
        self._places = {row.submission_id: place for place, row in enumerate(self._rows)}

    def _row(self, id_: str) -> Row:
        entrant, fit = self._entrants[id_], self._fitted[id_]
        return Row(
            **standings.fields(entrant.counts, fit, self._classifier, self._rules),
            **entrant.fields,
            turn_position=self._waiting.get(id_),
            is_baseline=id_ == self._baseline,
            anchored=fit.anchored,
            style_rating=fit.style_rating,
            style_low=fit.style_low,
            style_high=fit.style_high,
        )


def place_of(row: Row) -> tuple[float, bool, float]:
    rating = -math.inf if row.celo_rating is None else row.celo_rating
    return row.overall_rank or math.inf, not row.anchored, -rating


def _entrants(
    session: Session, ids: Collection[str] | None, rules: Arena, opened_at: datetime | None
) -> dict[str, _Entrant]:
    """Those of them that have been admitted, to the current competition if there is one."""
    shown = Submission.id, Submission.kind, Submission.developer_uid, Submission.status
    entered = (
        select(Entry.id).where(Entry.submission_id == Submission.id, entries.IS_CURRENT).exists()
    )
    query = select(
        *shown, Submission.admitted, Submission.created_at, MODEL_NAME, MAX_OUTPUT_TOKENS
    )
    found = session.execute(query.where(entered, among(Submission.id, ids))).all()
    lengths = {each.id: (each.status, each.max_output_tokens) for each in found}
    counts = standings.counts(session, lengths, rules)
    since = [Feedback.at >= opened_at] if opened_at else []
    given = thumbs.count_all(session, rules, among(Feedback.submission_id, lengths), *since)
    return {
        id_: _Entrant(
            created_at,
            counts[id_],
            {
                "submission_id": id_,
                "kind": kind,
                "display_name": name or id_,
                "developer_uid": developer,
                "status": status,
                "admitted": admitted,
                "thumbs_up": given[id_][True],
                "thumbs_down": given[id_][False],
            },
        )
        for id_, kind, developer, status, admitted, created_at, name, _ in found
    }
