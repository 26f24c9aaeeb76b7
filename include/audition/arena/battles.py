"""Blind battles: two replies to one chat, and one vote."""

import secrets
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from audition.arena.pairing import Contender, draw_pairs
from audition.arena.replies import Asked, as_sent, ask, caller_of, hide_end_user, new_reply
from audition.errors import ErrorCode, InputError, PlatformError
from audition.registry import competitions, entries, erasures, logs, turns, voters, votes
from audition.registry.arena_tables import Battle, CurrentRating, Entry, Reply, Vote, Voter
from audition.registry.database import Database
from audition.registry.tables import Submission, now
from audition.responders import Responder, ResponderData, build_responder, rivals
from audition.responders.lookup import (
    has_responder,
    is_for_shared_chats,
    is_over_its_limit,
    is_resting,
    responder_data,
)
from audition.responders.spending import metered
from audition.schemas.chat import ChatRequest, Prediction
from audition.schemas.standing import Winner
from audition.schemas.views import BlindBattle, BlindReply, Outcome
from audition.settings.arena import Arena
from audition.settings.pipeline import Deadlines

_BUSY = "The models are busy. Try again."
_RESTARTING = "Fewer than two models are answering, while a service starts again. Try again soon."
_VOID = "A model is not answering, so the battle is void. Try again."
_UNSHARED = (
    "A battle needs two models, and the rest answer from their developers' own servers. "
    "They take only a chat that you share."
)
_SPENT = "Fewer than two models are within their daily limits. Try again after midnight UTC."
_SAME_REPLY = "Both sides gave the same reply, so the battle is void. Try again."


@dataclass(frozen=True)
class Opponent:
    submission_id: str
    entry: int


def choose_pair(
    session: Session, rules: Arena, voter: str, *, share: bool = True
) -> list[Opponent]:
    """The left and the right, from the admitted models that are up and are not the voter's own."""
    if closed := votes.refusal(session, now()):
        raise closed
    admitted = (
        entries.join_pool(select(Submission.id, Entry.id, Entry.battles))
        .add_columns(CurrentRating.rating)
        .outerjoin(CurrentRating, CurrentRating.submission_id == Submission.id)
        .where(Submission.developer_uid != voter)
    )
    rows = _able_to_answer(session, admitted.where(has_responder()), share)
    competition = competitions.current(session)
    if len(rows) < 2:
        count = len(session.execute(admitted.limit(2)).all())
        if count == 2:
            raise PlatformError(_RESTARTING, code=ErrorCode.SERVICE_UNREACHABLE)
        kind = "entries" if competition else "models"
        raise InputError(
            f"A battle needs two admitted {kind} that are not the voter's own. "
            f"There {'is one' if count else 'are none'}."
        )
    if competition:
        rows = _in_turn(session, rows, voter)
    reference = entries.reference(session)
    pool = [
        Contender(rules.baseline_rating if rating is None else rating, battles, id_ == reference)
        for id_, _, battles, rating, *_ in rows
    ]
    (pair,) = draw_pairs(pool, rules, np.random.default_rng())
    return [Opponent(*rows[place][:2]) for place in pair]


def _in_turn(session: Session, able: Sequence[Any], voter: str) -> Sequence[Any]:
    """The next in line takes the battles of an entry that cannot answer, so none holds up all."""
    battling, waiting = turns.current(session)
    own = set(session.scalars(select(Submission.id).filter_by(developer_uid=voter, admitted=True)))
    places = {id_: place for place, id_ in enumerate([*battling, *waiting])}
    in_order = sorted(able, key=lambda row: places.get(row[0], len(places)))
    return in_order[: max(len(set(battling) - own), 2)]


def _able_to_answer(session: Session, running: Select[Any], share: bool) -> Sequence[Any]:
    flags = {"shared": is_for_shared_chats(), "spent": is_over_its_limit(), "rests": is_resting()}
    rows = session.execute(running.add_columns(*(c.label(n) for n, c in flags.items()))).all()
    if len(rows) < 2:
        return rows
    if len(rows := [row for row in rows if share or not row.shared]) < 2:
        raise InputError(_UNSHARED, code=ErrorCode.CONSENT_NEEDED)
    if len(rows := [row for row in rows if not row.spent]) < 2:
        raise PlatformError(_SPENT, code=ErrorCode.DAILY_LIMIT)
    # One server that is down would otherwise void every battle that it is drawn for.
    rested = [row for row in rows if not row.rests]
    return rested if len(rested) >= 2 else rows


def open_battle(
    registry: Database,
    rules: Arena,
    deadlines: Deadlines,
    voter: str,
    chat: ChatRequest,
    *,
    share: bool = False,
    known_as: str | None = None,
) -> BlindBattle:
    """Ask two models at once. Neither the battle nor any error says which they are."""
    voters.check_name(voter)
    asked_at = now()
    # A seed would let a voter match a reply with one from a named chat, and a least length would
    # let them slow a service.
    chat = chat.model_copy(update={"seed": None, "min_output_tokens": 0})
    with registry.read() as session:
        opponents = choose_pair(session, rules, voter, share=share)
        found, deadlines = _responder_data(session, opponents, rules, deadlines)
    sent = as_sent(chat, voter, found, share=share, known_as=known_as)  # for both sides alike
    related = rivals.share_a_member([each.submission_id for each in opponents], found)
    with metered(registry) as meter:
        build = partial(build_responder, caller=caller_of(voter), deadlines=deadlines, meter=meter)
        sides = _ask_both(list(map(build, found)), sent)
        unused = _draw_again(found, sides, lambda data: ask(build(data), sent)) if related else []
    with registry.write() as session:
        for place, asked in unused:
            asked.note_usage(session, opponents[place].submission_id)
        answered_at = now()  # one time for both, which pairs them when latencies are compared
        for opponent, asked in zip(opponents, sides, strict=True):
            asked.note_usage(session, opponent.submission_id, answered_at)
            if asked.error and not asked.failed_with(ErrorCode.BUSY):
                entry = f"it gave no reply in a battle. {asked.error}"
                logs.append_once(session, opponent.submission_id, entry, "WARNING")
        left, right = (asked.prediction for asked in sides)
        failure: InputError | PlatformError
        if erased := erasures.refusal(session, voter, asked_at):
            failure = erased
        elif closed := votes.refusal(session, answered_at, *(each.entry for each in opponents)):
            failure = closed
        elif not (left and right):
            failure = _settle_unanswered(session, rules, voter, opponents, sides)
        elif related and _are_the_same(sides):
            failure = PlatformError(_SAME_REPLY)
        else:
            return record_battle(
                session,
                rules,
                voter,
                chat,
                opponents,
                (left, right),
                share=share,
                known_as=known_as,
            )
    raise failure


def _responder_data(
    session: Session, opponents: Sequence[Opponent], rules: Arena, deadlines: Deadlines
) -> tuple[list[ResponderData], Deadlines]:
    pair = [session.get_one(Submission, each.submission_id) for each in opponents]
    # On a shared service, one side waits for the other's whole reply.
    longest = max(each.spec.generation_params.max_output_tokens for each in pair)
    limits = {
        "request_seconds": rules.reply_seconds,
        "queue_seconds": deadlines.queue_seconds + deadlines.extra_seconds(longest),
    }
    found = [data for each in pair if (data := responder_data(session, each))]
    if len(found) < len(pair):  # a service went just after it was chosen
        raise PlatformError(_VOID, code=ErrorCode.SERVICE_UNREACHABLE)
    return found, deadlines.model_copy(update=limits)


def _draw_again(
    found: list[ResponderData], sides: list[Asked], ask_again: Callable[[ResponderData], Asked]
) -> list[tuple[int, Asked]]:
    """Replace a side's reply for as long as it is the other's. Returns those that were replaced."""
    unused = []
    while _are_the_same(sides):
        if not (draw := rivals.second_draw(found, [asked.prediction for asked in sides])):
            break
        place, data = draw
        unused.append((place, sides[place]))
        found[place], sides[place] = data, ask_again(data)
    return unused


def _are_the_same(sides: Sequence[Asked]) -> bool:
    left, right = (asked.prediction for asked in sides)
    return bool(left and right and left.model_output == right.model_output)


def _ask_both(responders: Sequence[Responder], chat: ChatRequest) -> list[Asked]:
    """A side that is turned away takes the other with it, whose reply nobody would see."""
    turned_away = threading.Event()

    def check(_: str) -> None:
        if turned_away.is_set():
            raise PlatformError(_BUSY, code=ErrorCode.BUSY)

    def ask_one(responder: Responder) -> Asked:
        asked = ask(responder, chat, check)
        if asked.failed_with(ErrorCode.BUSY):
            turned_away.set()
        return asked

    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(ask_one, responders))


def record_battle(
    session: Session,
    rules: Arena,
    voter: str,
    chat: ChatRequest,
    opponents: Sequence[Opponent],
    predictions: Sequence[Prediction],
    *,
    share: bool = False,
    known_as: str | None = None,
) -> BlindBattle:
    battle = _new_battle(session, rules, voter, opponents)
    shown = []
    for opponent, prediction in zip(opponents, predictions, strict=True):
        reply = new_reply(opponent.submission_id, voter, chat, prediction, share=share)
        reply.battle_id, reply.entry = battle.id, opponent.entry
        reply.awaits_score = True
        shown.append(BlindReply(reply_id=reply.id, text=reply.text, refused=reply.refused))
        if share and known_as:
            hide_end_user(reply, known_as)
        session.add(reply)
    left, right = shown
    return BlindBattle(battle_id=battle.id, left=left, right=right, expires_at=battle.expires_at)


def vote(session: Session, battle_id: str, voter: str, winner: Winner) -> Outcome:
    """Cast the battle's one vote, and learn who fought. It needs a write transaction.

    The same vote again changes nothing and has the same answer, for whoever lost the first.
    """
    battle = session.get(Battle, logs.clean(battle_id))
    if battle is None or battle.voter != voter:
        raise InputError(f"You were given no battle {battle_id!r:.80}.")
    stored = session.scalar(select(Vote.winner).filter_by(battle_id=battle.id))
    if stored is None:
        if refused := vote_refusal(session, battle):
            raise refused
        votes.append(session, battle, winner)
    elif stored != winner:
        raise InputError(
            f"This battle has had its vote, which was `{stored}` and cannot be changed.",
            code=ErrorCode.ALREADY_VOTED,
        )
    return outcome_of(session, battle, winner)


def vote_refusal(session: Session, battle: Battle) -> InputError | None:
    """Why a battle that has no vote can no longer get one."""
    if closed := votes.refusal(session, now(), battle.left_entry, battle.right_entry):
        return closed  # which says more than that it has expired
    # Without the replies' text, the vote's style could not be counted.
    erased = select(Reply.id).where(Reply.battle_id == battle.id, Reply.erased).limit(1)
    if now() > battle.expires_at or session.scalar(erased):
        return InputError("This battle has expired. Start another.", code=ErrorCode.BATTLE_EXPIRED)
    return None


def outcome_of(session: Session, battle: Battle, winner: Winner) -> Outcome:
    """Of a battle that has had its vote."""
    left, right = (session.get_one(Entry, id_) for id_ in (battle.left_entry, battle.right_entry))
    counted = not session.get_one(Voter, battle.voter).excluded
    return Outcome(
        left=left.submission_id, right=right.submission_id, winner=winner, counted=counted
    )


def _new_battle(
    session: Session, rules: Arena, voter: str, opponents: Sequence[Opponent]
) -> Battle:
    left, right = opponents
    battle = Battle(
        id=secrets.token_hex(16),
        voter=voter,
        left_entry=left.entry,
        right_entry=right.entry,
        expires_at=now() + timedelta(seconds=rules.vote_seconds),
    )
    votes.require_open(session, battle)
    voters.note_battle(session, battle)
    session.flush()
    return battle


def _settle_unanswered(
    session: Session,
    rules: Arena,
    voter: str,
    opponents: Sequence[Opponent],
    sides: Sequence[Asked],
) -> InputError | PlatformError:
    """Running out of time at work, where the other model did not, is a loss. Nothing else is."""
    if any(asked.failed_with(ErrorCode.BUSY) for asked in sides):
        return PlatformError(_BUSY, code=ErrorCode.BUSY)
    if all(isinstance(asked.error, InputError) for asked in sides):
        return InputError("Both models refused this chat. It may be too long.")
    if not any(asked.failed_with(ErrorCode.REPLY_TIMED_OUT) for asked in sides):
        codes = (asked.error.code for asked in sides if isinstance(asked.error, PlatformError))
        return PlatformError(_VOID, code=next(codes, None))
    late = f"took over {rules.reply_seconds:g} s (arena.reply_seconds)"
    message = f"Neither model answered, and one or both {late}. Try again."
    for asked, side in zip(sides, (Winner.LEFT, Winner.RIGHT), strict=True):
        if asked.prediction:
            votes.append(session, _new_battle(session, rules, voter, opponents), side, forfeit=True)
            message = f"One model {late}, and loses the battle. Try again."
    return PlatformError(message, code=ErrorCode.REPLY_TIMED_OUT)
