"""The arena, for whoever has the registry. All but battles work while the stack is down."""

import getpass
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING

from audition.arena import battles, exports, flags, leaderboard, shared_chats, usage
from audition.arena.rules import rules_of
from audition.cli.backends import refuse_user
from audition.errors import InputError, PlatformError
from audition.registry import end_users, open_registry, people, submissions, voters
from audition.registry.database import Database
from audition.schemas import end_user
from audition.schemas.chat import ChatRequest
from audition.schemas.erasure import Erasure
from audition.schemas.flags import FlaggedReply, Ruling
from audition.schemas.report import Report
from audition.schemas.standing import Winner
from audition.schemas.views import BlindBattle, Outcome, Page, Row, Rules, Usage, VoterRow
from audition.settings import Settings

if TYPE_CHECKING:
    from audition.lifecycle.actions import Requester


@dataclass(frozen=True)
class LocalVoting:
    settings: Settings
    registry: Database
    voter: str

    def require_pair(self) -> None:
        with self.registry.read() as session:
            battles.choose_pair(session, self.settings.arena, self.voter)

    def sharing(self) -> bool | None:
        with self.registry.read() as session:
            return shared_chats.consent(session, self.voter)

    def set_sharing(self, share: bool) -> None:
        with self.registry.write() as session:
            shared_chats.set_consent(session, self.voter, share)

    def battle(self, request: ChatRequest, *, share: bool) -> BlindBattle:
        try:
            return battles.open_battle(
                self.registry,
                self.settings.arena,
                self.settings.deadlines,
                self.voter,
                request,
                share=share,
            )
        except PlatformError as error:
            raise PlatformError(f"{error} If the stack is down, run `audition up`.") from None

    def vote(self, battle_id: str, winner: Winner) -> Outcome:
        with self.registry.write() as session:
            return battles.vote(session, battle_id, self.voter, winner)


class LocalArena:
    def __init__(self, settings: Settings, reason: str | None = None) -> None:
        self._settings, self._reason = settings, reason
        self._registry = open_registry(settings)

    @cached_property
    def _by(self) -> "Requester":
        from audition.lifecycle.actions import OPERATOR

        return replace(OPERATOR, reason=self._reason)

    def rules(self) -> Rules:
        with self._registry.read() as session:
            return rules_of(session, self._settings)

    def leaderboard(self) -> list[Row]:
        self._refit()
        with self._registry.read() as session:
            return leaderboard.leaderboard(session, self._settings.arena)

    def report(self, submission_ids: Sequence[str], include: str | None) -> Report:
        from audition.lifecycle.stores import artifact_stores
        from audition.report.assembly import Reporter, distinct
        from audition.report.reader import Reader

        stores = artifact_stores(self._settings, self._registry)
        with self._registry.read() as session:
            named = [submissions.get(session, id_) for id_ in distinct(submission_ids)]
            reporter = Reporter(session, self._settings, stores, Reader(on_the_server=True))
            return reporter.report(named, submissions.get(session, include) if include else None)

    def voting_as(self, voter: str | None, user: str | None) -> LocalVoting:
        refuse_user(user)
        if voter and end_user.is_id(voter):
            raise InputError("That is an end user's id. Only their backend speaks for them.")
        with self._registry.read() as session:
            name = people.resolve(session, voter or getpass.getuser())
        return LocalVoting(self._settings, self._registry, name)

    def pin_baseline(self, submission_id: str) -> None:
        from audition.lifecycle.arena_admin import pin_baseline

        with self._registry.write() as session:
            pin_baseline(session, self._by, submissions.get(session, submission_id))
        self._refit()

    def unpin_baseline(self) -> None:
        from audition.lifecycle.arena_admin import unpin_baseline

        with self._registry.write() as session:
            unpin_baseline(session, self._by)
        self._refit()

    def voters(self, excluded: Mapping[str, bool], *, flagged: bool, search: str) -> list[VoterRow]:
        from audition.lifecycle.arena_admin import set_excluded

        with self._registry.write() as session:
            for name, is_excluded in excluded.items():
                set_excluded(session, self._by, name, is_excluded)
        self._refit()
        with self._registry.read() as session:
            return voters.listed(session, flagged=flagged, search=search)

    def find_user(self, name: str, backend: str | None) -> VoterRow:
        if backend is None:
            raise InputError("Say whose user it is: give --backend, the name of its key.")
        with self._registry.read() as session:
            return end_users.as_voter(session, people.resolve(session, backend), name)

    def erase(self, name: str, backend: str | None) -> Erasure:
        from audition.lifecycle.erasure import erase

        return erase(self._settings, self._registry, name, backend, by=self._by)

    def export_votes(self) -> Iterator[str]:
        with self._registry.read() as session:
            yield from exports.votes_csv(session, self._settings.arena)

    def export_preferences(self, submission_id: str | None) -> Iterator[str]:
        with self._registry.read() as session:
            if submission_id is None:
                yield from exports.arena_preferences_jsonl(session)
            else:
                yield from shared_chats.preferences_jsonl(session, submission_id)

    def flags(
        self, submission_id: str | None, *, unruled: bool, limit: int, offset: int
    ) -> Page[FlaggedReply]:
        with self._registry.read() as session:
            return flags.page(session, submission_id, unruled=unruled, limit=limit, offset=offset)

    def rule_on_flag(self, reply_id: str, *, unsafe: bool) -> Ruling:
        by, rule = self._by, partial(flags.rule, self._registry, self._settings)
        ruling = rule(reply_id, unsafe, by.name, actor=by.actor, reason=by.reason)
        self._refit()
        return ruling

    def export_rulings(self) -> Iterator[str]:
        with self._registry.read() as session:
            yield from flags.rulings_jsonl(session)

    def usage(self, submission_id: str) -> list[Usage]:
        with self._registry.read() as session:
            id_ = submissions.get(session, submission_id).id
            return usage.usage_over_time(session, id_, timedelta(hours=1), 24)

    def exposition(self) -> list[str]:
        from audition.lifecycle.airflow_api import AirflowApi
        from audition.lifecycle.airflow_watch import AirflowWatch
        from audition.monitoring.metrics import exposition

        settings = self._settings
        if settings.mode == "cluster":  # which need not have a gateway, as the embedded stack has
            AirflowWatch(self._registry, lambda: AirflowApi.of(settings.airflow)).refresh()
        with self._registry.read() as session:
            return [exposition(session, settings).decode()]

    def _refit(self) -> None:
        leaderboard.refit(self._registry, self._settings.arena)
