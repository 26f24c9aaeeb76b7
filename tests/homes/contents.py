"""All that a home holds, read as the product reads it."""

import hashlib
import json
import tarfile
from importlib.metadata import version
from pathlib import Path

from fastapi.testclient import TestClient
from sqlalchemy import select

from audition.arena import exports, shared_chats
from audition.arena.leaderboard import leaderboard
from audition.gates.scores import Score
from audition.gateway.app import create_app
from audition.gateway.state import GatewayState
from audition.personas.library import loaded_personas
from audition.registry import endpoints, keys, logs, measurements, outbox, runs, submissions, tokens
from audition.registry.live_tables import LiveUser
from audition.registry.records import record_of
from audition.schemas.flow import Flow
from tests.support.airflow import AirflowStandIn

CURRENT = Path(__file__).resolve().with_name(f"{version('audition')}.tar.gz")
API_PATHS = (
    "audit",
    "competitions",
    "competitions/Spring/result",
    "disqualifications",
    "flags",
    "keys",
    "preferences",
    "rulings",
    "trainings",
    "trainings/1/logs",
    "trainings/1/files/model.safetensors",
    "users/stays?backend=shop",
    "voters",
    "webhook",
    "webhook/deliveries",
)


def unpack(archive, home):
    """Returns what the home held when it was written."""
    with tarfile.open(archive) as packed:
        packed.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
        packed.extractall(home.parent)
    return json.loads((home.parent / "expected.json").read_text())


def api_answers(settings, key, paths):
    """With none of a gateway's background work, which would change the home."""
    app = create_app(GatewayState(settings, AirflowStandIn))
    client = TestClient(app, headers={"Authorization": f"Bearer {key}"})
    return {path: _read(path, client.get(f"/api/v1/{path}").raise_for_status()) for path in paths}


def _read(path, answer):
    if path.endswith((".safetensors", "/result")):  # these stay the same byte for byte
        return hashlib.sha256(answer.content).hexdigest()
    return [json.loads(line) for line in answer.content.splitlines()]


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
            "webhook_secret": (to := outbox.receiver(session))
            and tokens.unseal(settings, to.secret),
            "live_users": sorted(
                map(list, session.execute(select(LiveUser.voter, LiveUser.submission_id)))
            ),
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
        "endpoint_key": row.kind == "endpoint"
        and tokens.unseal(settings, endpoints.get(session, row.id).key),
    }


def _plain(models):
    return [model.model_dump(mode="json") for model in models]
