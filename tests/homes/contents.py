"""All that a home holds, read as the product reads it."""

from audition.arena import exports, shared_chats
from audition.arena.leaderboard import leaderboard
from audition.gates.scores import Score
from audition.personas.library import loaded_personas
from audition.registry import keys, logs, measurements, runs, submissions, tokens
from audition.registry.records import record_of
from audition.schemas.flow import Flow


def contents(platform):
    settings = platform.settings
    with platform.registry.read() as session:
        return {
            "settings": settings.model_dump(mode="json", exclude={"home"}, exclude_unset=True),
            "personas": [e.persona.name for e in loaded_personas(settings, print) if e.file],
            "submissions": [
                _submission(session, row, settings) for row in submissions.everything(session)
            ],
            "votes": list(exports.votes_csv(session, settings.arena)),
            "leaderboard": _plain(leaderboard(session, settings.arena)),
            "keys": [[key.name, key.role, bool(key.revoked_at)] for key in keys.everyone(session)],
        }


def _submission(session, row, settings):
    evaluation = runs.current(session, Flow.EVALUATION, row)
    topics = (measurements.CHARACTER, measurements.SAFETY) if evaluation else ()
    details = [measurements.detail_of(session, evaluation.id, topic) for topic in topics]
    return {
        "record": record_of(session, row, settings.arena).model_dump(mode="json"),
        "log": _plain(logs.read(session, row.id)),
        "scores": _plain(Score.model_validate(detail) for detail in details if detail),
        "thumbs": _plain(shared_chats.feedback(session, row.id)),
        "preferences": list(shared_chats.preferences_jsonl(session, row.id)),
        "hub_token": tokens.unseal(settings, row.hub_token),
    }


def _plain(models):
    return [model.model_dump(mode="json") for model in models]
