"""Finding in the registry how a submission is reached."""

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from audition.registry import service_claims
from audition.registry.tables import Service, ServiceClaim, Submission
from audition.responders import ResponderData
from audition.responders.hosted import HostedData
from audition.serving.protocol import Variant


def responder_data(session: Session, submission: Submission) -> ResponderData | None:
    """None while nothing answers for it."""
    claim = session.get(ServiceClaim, submission.id)
    service = service_claims.service_of(session, submission.id)
    if not (claim and service and service.url):
        return None
    spec = submission.spec
    variant = Variant(
        formatter=spec.resolved_formatter,
        reward_formatter=spec.reward_formatter,
        generation_params=spec.generation_params,
        reward=claim.reward_uri,
    )
    return HostedData(url=service.url, variant=variant)


def has_responder() -> ColumnElement[bool]:
    """For a query of submissions: those for which `responder_data` gives something."""
    served = select(ServiceClaim.submission_id).join(Service).where(Service.url.is_not(None))
    return Submission.id.in_(served)
