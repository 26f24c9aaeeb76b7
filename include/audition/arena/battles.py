"""Blind battles: two replies to one chat, and one vote."""

import secrets
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.arena.pairing import Contender, draw_pairs
from audition.arena.replies import Answer, ask, new_reply
from audition.arena.usage import note_request
from audition.errors import InputError, PlatformError
from audition.registry import entries, logs, voters, votes
from audition.registry.arena_tables import Battle, CurrentRating, Entry, Vote
from audition.registry.database import Database
from audition.registry.tables import Service, Submission, now
from audition.schemas.chat import ChatRequest, Prediction
from audition.schemas.standing import Winner
from audition.schemas.views import BlindBattle, BlindReply, Outcome
from audition.serving.client import PredictorClient
from audition.settings.arena import Arena

_READINESS_SECONDS = 5


@dataclass(frozen=True)
class Opponent:
    submission_id: str
    entry: int
    url: str


def choose_pair(session: Session, rules: Arena, voter: str) -> list[Opponent]:
    """The left and the right, from the admitted models that are up and are not the voter's own."""
    rows = session.execute(
        entries.join_pool(select(Submission.id, Entry.id, Service.url, Entry.battles))
        .add_columns(CurrentRating.rating)
        .join(Service, Service.submission_id == Submission.id)
        .outerjoin(CurrentRating, CurrentRating.submission_id == Submission.id)
        .where(Service.url.is_not(None), Submission.developer_uid != voter)
    ).all()
    if len(rows) < 2:
        raise InputError(
            "A battle needs two admitted models that are running and are not the voter's own. "
            f"There {'is one' if rows else 'are none'}."
        )
    reference = entries.reference(session)
    pool = [
        Contender(rules.baseline_rating if rating is None else rating, battles, id_ == reference)
        for id_, _, _, battles, rating in rows
    ]
    (pair,) = draw_pairs(pool, rules, np.random.default_rng())
    return [Opponent(*rows[place][:3]) for place in pair]


def open_battle(
    registry: Database, rules: Arena, voter: str, chat: ChatRequest, *, share: bool = False
) -> BlindBattle:
    """Ask two models at once. Neither the battle nor any error says which they are."""
    voters.check_name(voter)
    # A seed would let a voter match a reply with one from a named chat.
    chat = chat.model_copy(update={"seed": None, "min_output_tokens": 0})
    with registry.read() as session:
        opponents = choose_pair(session, rules, voter)
    with ThreadPoolExecutor(2) as threads:
        answers = list(threads.map(lambda one: ask(one.url, chat, rules.reply_seconds), opponents))
    left, right = (answer.prediction for answer in answers)
    down = any(
        answer.error and not PredictorClient(opponent.url, _READINESS_SECONDS).ready()
        for opponent, answer in zip(opponents, answers, strict=True)
    )
    with registry.write() as session:
        for opponent, answer in zip(opponents, answers, strict=True):
            note_request(session, opponent.submission_id, answer.seconds, answer.prediction)
            if answer.error:
                entry = f"it gave no reply in a battle. {answer.error}"
                logs.append_once(session, opponent.submission_id, entry, "WARNING")
        if left and right:
            return record_battle(session, rules, voter, chat, opponents, (left, right), share=share)
        failure = _settle_unanswered(session, rules, voter, opponents, answers, down)
    raise failure


def record_battle(
    session: Session,
    rules: Arena,
    voter: str,
    chat: ChatRequest,
    opponents: Sequence[Opponent],
    predictions: Sequence[Prediction],
    *,
    share: bool = False,
) -> BlindBattle:
    battle = _new_battle(session, rules, voter, opponents)
    shown = []
    for opponent, prediction in zip(opponents, predictions, strict=True):
        reply = new_reply(opponent.submission_id, voter, chat, prediction, share=share)
        reply.battle_id, reply.entry = battle.id, opponent.entry
        reply.awaits_score = True
        session.add(reply)
        shown.append(BlindReply(reply_id=reply.id, text=reply.text))
    left, right = shown
    return BlindBattle(battle_id=battle.id, left=left, right=right, expires_at=battle.expires_at)


def vote(session: Session, battle_id: str, voter: str, winner: Winner) -> Outcome:
    """Cast the battle's one vote, and learn who fought. It needs a write transaction."""
    battle = session.get(Battle, logs.clean(battle_id))
    if battle is None or battle.voter != voter:
        raise InputError(f"You were given no battle {battle_id!r:.80}.")
    if session.scalar(select(Vote.id).filter_by(battle_id=battle.id)):
        raise InputError("This battle has had its vote. Start another.")
    if now() > battle.expires_at:
        raise InputError("This battle has expired. Start another.")
    left, right = (session.get_one(Entry, id_) for id_ in (battle.left_entry, battle.right_entry))
    counted = votes.append(session, battle, winner)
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
    voters.note_battle(session, battle)
    session.flush()
    return battle


def _settle_unanswered(
    session: Session,
    rules: Arena,
    voter: str,
    opponents: Sequence[Opponent],
    answers: Sequence[Answer],
    down: bool,
) -> InputError | PlatformError:
    """Running out of time, where the other model did not, is a loss. An outage is nobody's."""
    if all(isinstance(answer.error, InputError) for answer in answers):
        return InputError("Both models refused this chat. It may be too long.")
    if down or all(answer.seconds < rules.reply_seconds for answer in answers):
        return PlatformError("A model is not answering, so the battle is void. Try again.")
    late = f"took over {rules.reply_seconds:g} s (arena.reply_seconds)"
    for answer, side in zip(answers, (Winner.LEFT, Winner.RIGHT), strict=True):
        if answer.prediction and answer.seconds < rules.reply_seconds:
            votes.append(session, _new_battle(session, rules, voter, opponents), side, forfeit=True)
            return PlatformError(f"One model {late}, and loses the battle. Try again.")
    return PlatformError(f"Neither model answered, and one or both {late}. Try again.")
