"""Errors as HTTP answers."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from audition.errors import AuditionError, ErrorCode, InputError, describe, explain_problems, redact
from audition.registry.database import RegistryDown
from audition.system.server_paths import without_paths

log = logging.getLogger(__name__)

_RENAMED = {413: "request_entity_too_large"}  # by Python 3.13, and a code must not change


class Refusal(InputError):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        shown = without_paths(message)
        if shown != message:
            log.warning("A caller is told this without its paths: %r", redact(message[:2000]))
        super().__init__(shown)
        self.status, self.headers = status, headers

    def response(self) -> JSONResponse:
        """In OpenAI's shape, which its clients need and the others do not mind."""
        code = _RENAMED.get(self.status) or HTTPStatus(self.status).name.lower()
        message = describe(self).encode(errors="replace").decode()  # it may quote the request
        error = {"message": message, "type": code, "code": code}
        return JSONResponse({"error": error}, self.status, self.headers)


def refusal_for(error: Exception) -> Refusal:
    """What the caller is told. The details of our own faults are for the gateway's log."""
    match error:
        case Refusal():
            return error
        case HTTPException():
            return Refusal(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            problems = [each | {"loc": each["loc"][1:] or each["loc"]} for each in error.errors()]
            return Refusal(400, f"The request is not valid:\n{explain_problems(problems)}")
        case InputError():
            return Refusal(400, describe(error))
        case RegistryDown():
            log.error("%s", describe(error))
            return Refusal(503, "The registry is unavailable. Try again shortly.")
        case AuditionError():
            headers = {"Retry-After": "5"} if error.code == ErrorCode.BUSY else None
            return Refusal(503, describe(error), headers)
    return Refusal(500, "The gateway failed. Its log says why.")
