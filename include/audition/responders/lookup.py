"""Finding in the registry how a submission is reached."""

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from audition.registry.tables import Service, Submission
from audition.responders import ResponderData
from audition.responders.hosted import HostedData
from audition.serving.protocol import Variant


def responder_data(session: Session, submission: Submission) -> ResponderData | None:
    """None while nothing answers for it."""
    service = session.get(Service, submission.id)
    if not (service and service.url):
        return None
    spec = submission.spec
    variant = Variant(
        formatter=spec.resolved_formatter,
        reward_formatter=spec.reward_formatter,
        generation_params=spec.generation_params,
        reward=service.manifest.get("predictor", {}).get("reward"),
    )
    return HostedData(url=service.url, variant=variant)


def has_responder() -> ColumnElement[bool]:
    """For a query of submissions: those for which `responder_data` gives something."""
    return Submission.id.in_(select(Service.submission_id).where(Service.url.is_not(None)))
