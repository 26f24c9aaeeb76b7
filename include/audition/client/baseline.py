"""The client's methods for the baseline. They need an admin's key."""

from audition.client.transport import Transport

_BASELINE = "/api/v1/baseline"


class BaselineCalls:
    _http: Transport

    def pin_baseline(self, submission_id: str, *, reason: str | None = None) -> None:
        """Choose the model that all others are rated against."""
        self._http.call("PUT", _BASELINE, {"submission_id": submission_id}, reason=reason)

    def unpin_baseline(self, *, reason: str | None = None) -> None:
        """The first admitted model is then the baseline. A competition then has none."""
        self._http.call("DELETE", _BASELINE, reason=reason)
