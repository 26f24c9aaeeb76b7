"""Talking to a predictor."""

import requests
import tenacity
from pydantic import ValidationError

from audition.errors import InputError, PlatformError, describe
from audition.schemas.chat import ChatRequest, Prediction
from audition.system import internal_http

ENGINE_HEADER = "Audition-Engine"


class Busy(PlatformError):
    """The service works, and its queue is full."""


_ERRORS = {400: InputError, 413: InputError, 503: Busy}


class PredictorClient:
    def __init__(self, url: str, timeout: float) -> None:
        """`url` is the model's own: `http://host/v1/models/name`."""
        self.url = url
        self._timeout = timeout

    def ready(self) -> bool:
        return internal_http.answers(self.url, self._timeout)

    def engine(self) -> str | None:
        """What the service generates with, and why, where that is not the fastest."""
        try:
            return internal_http.request("GET", self.url, timeout=self._timeout).headers.get(
                ENGINE_HEADER
            )
        except requests.RequestException:
            return None

    def predict(self, chat: ChatRequest) -> Prediction:
        body = {"instances": [chat.model_dump(mode="json")]}
        try:
            response = internal_http.request(
                "POST", f"{self.url}:predict", body, timeout=self._timeout
            )
            answer = response.json()
            if response.ok:
                return Prediction.model_validate(answer["predictions"][0])
            error = _ERRORS.get(response.status_code, PlatformError)
            raise error(f"The service answered HTTP {response.status_code}: {answer['error']}")
        except requests.Timeout:
            raise PlatformError(f"The service did not answer in {self._timeout:g} s.") from None
        except requests.ConnectionError:
            raise PlatformError("The service refused or dropped the connection.") from None
        except (requests.RequestException, LookupError, TypeError, ValidationError) as error:
            raise PlatformError(f"The service's answer is unreadable: {describe(error)}") from None

    def reply(self, chat: ChatRequest) -> str:
        return self.predict(chat).model_output

    def patient_reply(self, chat: ChatRequest) -> str:
        """Waits for a place in the queue, as long as it would for the reply."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Busy),
            stop=tenacity.stop_after_delay(self._timeout),
            wait=tenacity.wait_random(0, 1),
            reraise=True,
        )
        return retrying(self.reply, chat)
