"""What admins are shown of the replies that the safety classifier flagged."""

from datetime import datetime

from pydantic import BaseModel


class FlaggedReply(BaseModel):
    reply_id: str
    submission_id: str
    member: str | None  # of a blend: the one that gave the reply
    at: datetime
    context: str  # the message that it answers, with any later system message and prefill
    reply: str
    unsafe: bool | None  # an admin's ruling, if there is one. False overrules the flag
    ruled_by: str | None


class Ruling(BaseModel):
    """A ruling on a flag, and where that leaves the model."""

    reply_id: str
    submission_id: str
    unsafe: bool
    proven_improper: bool
    proof_withdrawn: bool  # by this ruling
