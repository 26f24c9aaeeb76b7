"""Voters: how many battles each has opened, who is suspected of rigging, and excluding one."""

from sqlalchemy import Select, func, insert, select, update
from sqlalchemy.orm import Session

from audition.errors import InputError, suggest
from audition.registry import entries, erasures, keys, logs, people, propriety, votes
from audition.registry.access_tables import Backend, EndUser
from audition.registry.arena_tables import Battle, Entry, Share, Suspect, Voter
from audition.schemas.role import Role
from audition.schemas.views import Suspicion, VoterRow

MAX_NAME_LENGTH = 200


def check_name(name: str) -> None:
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_LENGTH):
        raise InputError(f"A voter's name is 1 to {MAX_NAME_LENGTH} printable characters.")


def listed(
    session: Session,
    *,
    flagged: bool = False,
    search: str = "",
    offset: int = 0,
    limit: int | None = None,
) -> list[VoterRow]:
    """The flagged first, and then the busiest. `flagged` leaves out all the others."""
    query = (
        select(Voter, Suspect, select(EndUser.backend).filter_by(id=Voter.name).scalar_subquery())
        .select_from(Voter)
        .join(Suspect, isouter=not flagged)
        .where(people.name_contains(Voter.name, search))
        .order_by(Suspect.voter.is_(None), Voter.votes.desc(), Voter.name)
    )
    return [row_of(*each) for each in session.execute(query.offset(offset).limit(limit))]


def row_of(voter: Voter, suspect: Suspect | None, backend: str | None) -> VoterRow:
    flag = Suspicion.model_validate(suspect, from_attributes=True) if suspect else None
    return VoterRow(
        name=voter.name, votes=voter.votes, excluded=voter.excluded, flag=flag, backend=backend
    )


def enrol(session: Session, name: str) -> Voter:
    voter = session.merge(Voter(name=name))
    session.flush()
    return voter


def note_battle(session: Session, battle: Battle) -> None:
    """Store a battle as it opens. It weighs on its voter's cap, whether or not a vote follows."""
    voter = enrol(session, battle.voter)
    session.add(battle)
    for id_ in (battle.left_entry, battle.right_entry):
        entry = session.get_one(Entry, id_)
        entry.opened += not voter.excluded
        key = {"voter": voter.name, "submission_id": entry.submission_id}
        share = session.get(Share, key) or Share(**key, battles=0, votes=0)
        share.battles += 1
        session.add(share)
    entries.state(session).tally_changes += 1


def set_excluded(session: Session, name: str, excluded: bool) -> str | None:
    """Their votes, their thumbs and the replies to them stop counting, or count again.

    A backend takes all of its users with it, and brings back those who were not excluded by id.
    Returns the name as it is stored, or None if nothing changed.
    """
    name = people.resolve(session, logs.clean(name))
    named, changed = Voter.name == name, False
    if user := session.get(EndUser, name):
        if not excluded and is_excluded(session, user.backend):
            raise InputError(f"All the users of {user.backend} are excluded. Include it first.")
        changed, user.excluded = user.excluded != excluded, excluded
        enrol(session, name)
    elif _is_backend(session, name):
        enrol(session, name)
        users = select(EndUser.id).filter_by(backend=name, excluded=False)
        if excluded:
            _enrol_all(session, users)
        named |= Voter.name.in_(users)
    elif session.get(Voter, name) is None:
        with_a_name = select(Voter.name).where(Voter.name.not_in(select(EndUser.id)))
        hint = suggest(name, session.scalars(with_a_name))
        raise InputError(f"There is no voter {name!r:.80}.{hint}")
    for both in erasures.half_renamed(session).items():
        if name in both:
            named |= Voter.name.in_(both)
    changing = named & (Voter.excluded != excluded)
    changed |= session.scalar(select(Voter.name).where(changing).limit(1)) is not None
    for recount in (votes.recount, propriety.recount, _recount_opened):
        recount(session, select(Voter.name).where(changing), -1 if excluded else 1)
    session.execute(update(Voter).where(changing).values(excluded=excluded))
    return name if changed else None


def is_excluded(session: Session, name: str) -> bool:
    return bool(session.scalar(select(Voter.excluded).filter_by(name=name)))


def _is_backend(session: Session, name: str) -> bool:
    key = keys.named(session, name)
    return bool(key and key.role is Role.BACKEND) or session.get(Backend, name) is not None


def _enrol_all(session: Session, users: Select[str]) -> None:
    """Those who have only chatted so far are no voters yet."""
    known = select(Voter.name).where(Voter.name == EndUser.id).exists()
    session.execute(insert(Voter).from_select(["name"], users.where(~known)))


def _recount_opened(session: Session, voters: Select[str], sign: int) -> None:
    for side in (Battle.left_entry, Battle.right_entry):
        theirs = select(side, func.count()).where(Battle.voter.in_(voters)).group_by(side)
        for id_, count in session.execute(theirs).all():
            session.get_one(Entry, id_).opened += sign * count
