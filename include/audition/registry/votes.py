"""The vote log, and the running tallies of it. Only the current competition's votes count."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import Select, case, func, or_, select
from sqlalchemy.orm import Session, aliased

from audition.errors import ErrorCode, InputError
from audition.registry import competitions, entries, erasures
from audition.registry.arena_tables import (
    Battle,
    Entry,
    Reply,
    Share,
    Vote,
    VoteFeatures,
    Voter,
    VoterTally,
)
from audition.registry.caps import Weights, weight_of
from audition.registry.tables import now
from audition.schemas.standing import Winner
from audition.schemas.style import Style, style_of

COUNTS = ~Voter.excluded
"""Whether a battle counts, in a query that joins its voter."""

_STYLE_COLUMNS = [f"{side}_{count}" for side in ("left", "right") for count in Style._fields]


def refusal(session: Session, at: datetime, *sides: int) -> InputError | None:
    """Why no battle or vote is taken at that moment, or none between these entries.

    Ask in the transaction that stores it, so that no closing can come between.
    """
    competition = competitions.current(session)
    if competition is None:
        return None
    if not competition.takes_votes(at):
        message = f"Voting in {competition.name} has closed."
    elif any(session.get_one(Entry, id_).competition != competition.id for id_ in sides):
        message = f"This battle is from before {competition.name} opened. Start another."
    else:
        return None
    return InputError(message, code=ErrorCode.VOTES_CLOSED)


def require_open(session: Session, battle: Battle) -> datetime:
    """Returns the moment at which it was."""
    at = now()
    if refused := refusal(session, at, battle.left_entry, battle.right_entry):
        raise refused
    return at


def append(session: Session, battle: Battle, winner: Winner, forfeit: bool = False) -> None:
    at = require_open(session, battle)
    session.add(vote := Vote(battle_id=battle.id, winner=winner, forfeit=forfeit, at=at))
    voter = session.get_one(Voter, battle.voter)
    voter.votes, voter.voted_at = voter.votes + 1, at
    sides = battle.left_entry, battle.right_entry
    for id_ in sides:
        session.get_one(Share, (voter.name, session.get_one(Entry, id_).submission_id)).votes += 1
    key = {"voter": voter.name, "left_entry": sides[0], "right_entry": sides[1], "winner": winner}
    row = session.get(VoterTally, key) or VoterTally(**key, votes=0)
    row.votes += 1
    session.add(row)
    session.flush()  # which numbers the vote
    session.add(VoteFeatures(vote_id=vote.id, **key, **_styles(session, battle)))
    if not voter.excluded:
        _add_to_entries(session, [(*sides, winner, 1)])


def _styles(session: Session, battle: Battle) -> dict[str, int]:
    said = dict(
        session.execute(select(Reply.entry, Reply.text).filter_by(battle_id=battle.id)).all()
    )
    left, right = (style_of(said.get(id_, "")) for id_ in (battle.left_entry, battle.right_entry))
    return dict(zip(_STYLE_COLUMNS, left + right, strict=True))


def recount(session: Session, voters: Select[str], sign: int) -> None:
    """Take all of these voters' votes out of the entries' counts (-1), or put them back (1)."""
    key = VoterTally.left_entry, VoterTally.right_entry, VoterTally.winner
    theirs = select(*key, func.sum(VoterTally.votes)).where(VoterTally.voter.in_(voters))
    rows = session.execute(theirs.group_by(*key))
    _add_to_entries(session, [(left, right, winner, sign * n) for left, right, winner, n in rows])


def _tallies_of(voter: str) -> Select[int, int, Winner, int]:
    key = VoterTally.left_entry, VoterTally.right_entry, VoterTally.winner
    return select(*key, VoterTally.votes).filter_by(voter=voter)


def _add_to_entries(session: Session, changes: Iterable[tuple[int, int, Winner, int]]) -> None:
    battles: Counter[int] = Counter()
    wins: Counter[int] = Counter()
    for left, right, winner, votes in changes:
        for id_, side in ((left, Winner.LEFT), (right, Winner.RIGHT)):
            battles[id_] += votes
            wins[id_] += votes if winner is side else 0
    for id_, votes in battles.items():
        entry = session.get_one(Entry, id_)
        entry.battles, entry.wins = entry.battles + votes, entry.wins + wins[id_]
    entries.state(session).tally_changes += 1


def features() -> Select[*tuple[Any, ...]]:
    """Each vote that counts: its voter, two entries, twice the left's score, and two styles."""
    points = case(*((VoteFeatures.winner == each, round(2 * each.left_score)) for each in Winner))
    styles = (getattr(VoteFeatures, name) for name in _STYLE_COLUMNS)
    return select(
        VoteFeatures.voter, VoteFeatures.left_entry, VoteFeatures.right_entry, points, *styles
    ).where(
        VoteFeatures.voter.not_in(select(Voter.name).where(Voter.excluded)),
        VoteFeatures.left_entry.in_(entries.CURRENT_IDS),
    )


def capped_battles(session: Session, weights: Weights, pool: Iterable[Entry]) -> dict[int, float]:
    """The weight of each entry's votes after the cap."""
    total = {entry.id: float(entry.battles) for entry in pool}
    for left, right, _, weight in _excess(session, weights):
        for id_ in (left, right):
            if id_ in total:
                total[id_] -= weight
    return total


def _excess(session: Session, weights: Weights) -> Iterator[tuple[int, int, Winner, float]]:
    """What the cap takes off the tallies."""
    names = entries.names(session)
    for voter, limited in weights.items():
        weight = {id_: limited[name] for id_, name in names.items() if name in limited}
        met = or_(VoterTally.left_entry.in_(weight), VoterTally.right_entry.in_(weight))
        for left, right, winner, votes in session.execute(_tallies_of(voter).where(met)).all():
            yield left, right, winner, votes * (1 - min(weight.get(left, 1), weight.get(right, 1)))


def scores_by_voter(
    session: Session, weights: Weights, entry: Entry, opponent: str
) -> Collection[Mapping[float, float]]:
    """For each voter, the weight of the entry's scores of 1, 0.5 and 0 against one submission."""
    theirs = select(Entry.id).filter_by(submission_id=opponent)
    votes = select(VoterTally.voter, VoterTally.winner, VoterTally.votes).join(Voter).where(COUNTS)
    left, right = VoterTally.left_entry, VoterTally.right_entry
    scores: dict[str, dict[float, float]] = defaultdict(lambda: defaultdict(float))
    renamed = erasures.half_renamed(session)
    for own, other in ((left, right), (right, left)):
        score = {each: each.left_score if own is left else 1 - each.left_score for each in Winner}
        rows = session.execute(votes.where(own == entry.id, other.in_(theirs)))
        for voter, winner, count in rows:
            weight = weight_of(weights, voter, entry.submission_id, opponent)
            scores[renamed.get(voter, voter)][score[winner]] += weight * count
    return scores.values()


def counted() -> Select[str, str, Winner, datetime, bool, str]:
    """Each vote that counts, in order: its two submissions, winner, time, forfeit and voter."""
    return cast().where(COUNTS)


def cast() -> Select[str, str, Winner, datetime, bool, str]:
    """The same with excluded voters' too: all of the current competition's, if there is one."""
    left, right = aliased(Entry), aliased(Entry)
    return (
        select(
            left.submission_id, right.submission_id, Vote.winner, Vote.at, Vote.forfeit, Voter.name
        )
        .select_from(Vote)
        .join(Battle)
        .join(Voter)
        .join(left, left.id == Battle.left_entry)
        .join(right, right.id == Battle.right_entry)
        .where(Battle.left_entry.in_(entries.CURRENT_IDS))
        .order_by(Vote.id)
    )
