"""What answers a chat for a submission. The gates, the arena and the gateway know only this."""

from audition.responders.hosted import HostedData, HostedResponder
from audition.responders.responder import Responder, patient_answer
from audition.serving.engine import OnText
from audition.serving.protocol import Answer
from audition.settings.pipeline import Deadlines

__all__ = [
    "Answer",
    "OnText",
    "Responder",
    "ResponderData",
    "build_responder",
    "patient_answer",
]

ResponderData = HostedData  # each further kind joins it in a union, told apart by `kind`


def build_responder(data: ResponderData, caller: str, deadlines: Deadlines) -> Responder:
    """Requests of one `caller` share one turn in a service's queue."""
    return HostedResponder(data, caller, deadlines)
