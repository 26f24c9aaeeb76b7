"""Errors as HTTP answers."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from audition.errors import (
    AuditionError,
    ErrorCode,
    InputError,
    InvalidFields,
    Problem,
    describe,
    explain_problems,
    redact,
)
from audition.registry.database import RegistryDown
from audition.system.server_paths import without_paths

log = logging.getLogger(__name__)

_RENAMED = {413: "request_entity_too_large"}  # by Python 3.13, and a code must not change
# For an InputError. Any other is a 400.
STATUS_OF_CODE: dict[str, int] = {
    ErrorCode.BARRED: 403,
    ErrorCode.CONSENT_NEEDED: 403,
    ErrorCode.DISQUALIFIED: 403,
    ErrorCode.FORBIDDEN: 403,
    ErrorCode.NO_SUCH_SUBMISSION: 404,
    ErrorCode.NO_SUCH_TRAINING: 404,
    ErrorCode.NO_SUCH_USER: 404,
    ErrorCode.NO_SUCH_KEY: 404,
    ErrorCode.LAST_ADMIN: 409,
    ErrorCode.ALREADY_TRAINING: 409,
    ErrorCode.TRAINING_IN_USE: 409,
    ErrorCode.ALREADY_PENDING: 409,
    ErrorCode.ALREADY_EVALUATING: 409,
    ErrorCode.IDEMPOTENCY_CONFLICT: 409,
    ErrorCode.NO_SUCH_COMPETITION: 404,
    ErrorCode.COMPETITION_CONFLICT: 409,
    ErrorCode.NO_RESULT_YET: 409,
    ErrorCode.ENTRIES_CLOSED: 409,
    ErrorCode.NOT_AN_ENTRY: 409,
    ErrorCode.ENTRY_LIMIT: 429,
    ErrorCode.VOTES_CLOSED: 409,
    ErrorCode.ERASED: 410,
    ErrorCode.QUOTA_REACHED: 429,
}
# For a Refusal that names no code.
_CODE_OF_STATUS = {
    401: ErrorCode.INVALID_KEY,
    403: ErrorCode.FORBIDDEN,
    404: ErrorCode.NO_SUCH_SUBMISSION,
    413: ErrorCode.TOO_LARGE,
    429: ErrorCode.RATE_LIMITED,
    500: ErrorCode.PLATFORM_ERROR,
    503: ErrorCode.PLATFORM_ERROR,
}


class Refusal(InputError):
    def __init__(
        self,
        status: int,
        message: str,
        headers: Mapping[str, str] | None = None,
        *,
        code: str | None = None,
        problems: Sequence[Problem] = (),
    ) -> None:
        shown = without_paths(message)
        if shown != message:
            log.warning("A caller is told this without its paths: %r", redact(message[:2000]))
        super().__init__(shown, code=code or _CODE_OF_STATUS.get(status))
        self.status, self.headers = status, headers
        # The same message in parts, for a form.
        self.problems = [Problem(*map(_shown, each)) for each in problems] or [Problem("", shown)]

    def response(self) -> JSONResponse:
        """In OpenAI's shape, which its clients need and the others do not mind."""
        code = _RENAMED.get(self.status) or HTTPStatus(self.status).name.lower()
        message = describe(self).encode(errors="replace").decode()  # it may quote the request
        error = {"message": message, "type": code, "code": code, "error_code": self.code}
        return JSONResponse({"error": error}, self.status, self.headers)


def _shown(text: str) -> str:
    return without_paths(redact(text))


def refusal_for(error: Exception) -> Refusal:
    """What the caller is told. The details of our own faults are for the gateway's log."""
    match error:
        case Refusal():
            return error
        case HTTPException():
            code = ErrorCode.NO_SUCH_ROUTE if error.status_code == 404 else None
            return Refusal(error.status_code, error.detail, error.headers, code=code)
        case RequestValidationError():
            problems = [each | {"loc": each["loc"][1:] or each["loc"]} for each in error.errors()]
            # It may quote a chat, and a message that still had paths would be logged.
            explained = without_paths(explain_problems(problems))
            return Refusal(400, f"The request is not valid:\n{explained}")
        case InvalidFields():
            return Refusal(400, describe(error), problems=error.problems)
        case InputError():
            return Refusal(STATUS_OF_CODE.get(error.code, 400), describe(error), code=error.code)
        case RegistryDown():
            log.error("%s", describe(error))
            return Refusal(503, "The registry is unavailable. Try again shortly.")
        case AuditionError():
            headers = {"Retry-After": "5"} if error.code == ErrorCode.BUSY else None
            return Refusal(503, describe(error), headers, code=error.code)
    return Refusal(500, "The gateway failed. Its log says why.")
