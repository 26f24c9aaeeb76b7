"""Which submissions use each service."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.registry.tables import Service, ServiceClaim, Submission


def service_of(session: Session, submission_id: str) -> Service | None:
    query = select(Service).join(ServiceClaim).filter_by(submission_id=submission_id)
    return session.scalar(query)


def on(session: Session, name: str) -> list[tuple[ServiceClaim, Submission]]:
    """The oldest submission first."""
    query = select(ServiceClaim, Submission).join(Submission).where(ServiceClaim.service == name)
    rows = session.execute(query.order_by(Submission.created_at))
    return [(claim, submission) for claim, submission in rows]


def claimed(session: Session) -> list[Service]:
    query = select(Service).where(Service.name.in_(select(ServiceClaim.service)))
    return list(session.scalars(query.order_by(Service.name)))


def give_up(service: Service) -> None:
    """Note that what runs now is to go."""
    service.generation, service.started_at, service.url = service.generation + 1, None, None
