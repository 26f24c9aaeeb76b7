"""Calling a server that speaks OpenAI's API, with patience for its bad moments."""

import os
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import requests
import tenacity

from audition.errors import PlatformError, operator_only, redact
from audition.settings.gates import Endpoint

KEY_VARIABLE = "ENDPOINT_KEY"  # how a job gets the key, which its message must not hold
TRIES = 6
_LONGEST_WAIT = 60.0
_BACK_OFF = tenacity.wait_exponential_jitter(max=_LONGEST_WAIT)


class Refused(PlatformError):
    """The server will not take this request, so sending it again cannot help."""

    def __init__(self, message: str, status: int, detail: str) -> None:
        super().__init__(message)
        self.status = status
        self.detail = detail  # in the server's own words


class _Unavailable(PlatformError):
    def __init__(self, message: str, retry_after: str = "") -> None:
        super().__init__(message)
        self.seconds = min(_seconds_asked(retry_after.strip()), _LONGEST_WAIT)


def _seconds_asked(retry_after: str) -> float:
    """The header holds seconds or a date."""
    if retry_after.replace(".", "", 1).isdecimal():
        return float(retry_after)
    try:
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    return max(_BACK_OFF(state), error.seconds if isinstance(error, _Unavailable) else 0)


def key_for_job(endpoint: Endpoint) -> dict[str, str]:
    return {KEY_VARIABLE: endpoint.key.get_secret_value()} if endpoint.key else {}


class EndpointClient:
    def __init__(
        self, endpoint: Endpoint, setting: str, sleep: Callable[[float], None] = time.sleep
    ) -> None:
        """`setting` is the group that errors tell the operator to check."""
        self._endpoint, self._setting, self._sleep = endpoint, setting, sleep
        key = endpoint.key.get_secret_value() if endpoint.key else os.environ.get(KEY_VARIABLE, "")
        self._key = key.strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise PlatformError(f"{setting}.key has a character that no header can. Paste it anew.")

    def post(self, path: str, body: Mapping[str, Any]) -> Any:
        """The answer's JSON. The model is added to the body."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Unavailable),
            stop=tenacity.stop_after_attempt(TRIES),
            wait=_wait,
            sleep=self._sleep,
            reraise=True,
        )
        model = {"model": self._endpoint.model} if self._endpoint.model else {}
        return retrying(self._post_once, path, {**model, **body})

    def _post_once(self, path: str, body: Mapping[str, Any]) -> Any:
        try:
            response = requests.post(
                f"{str(self._endpoint.url).rstrip('/')}/{path}",
                json=body,
                auth=self._sign,  # as a plain header, it would lose to an entry in ~/.netrc
                timeout=self._endpoint.request_seconds,
                allow_redirects=False,
            )
        except requests.Timeout:
            raise _Unavailable(self._says("did not answer in time")) from None
        except requests.RequestException as error:  # its text can quote the key's header
            raise _Unavailable(self._says(f"cannot be reached ({type(error).__name__})")) from None
        status = response.status_code
        if status != 200:
            # Servers quote the keys that they turn down, and the request with its private probe.
            text = response.text.replace(self._key, "[redacted]") if self._key else response.text
            detail = "" if status in (401, 403) else redact(" ".join(text.split()))[:200]
            message = self._says(f"answered HTTP {status}")
            message += operator_only(detail) if detail else ""
            if status in (408, 429) or status >= 500:
                raise _Unavailable(message, response.headers.get("Retry-After", ""))
            raise Refused(message, status, detail)
        try:
            return response.json()
        except ValueError:
            raise _Unavailable(self._says("did not answer with JSON")) from None

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
        return request

    def _says(self, what: str) -> str:
        return f"The {self._setting} endpoint {what.rstrip('.')}. Check its settings and server."
