from http import HTTPStatus

import pytest

from audition import Client, ErrorCode, InputError, PlatformError
from audition.gateway.refusals import refusal_for
from audition.registry import submissions
from tests.support.browser import Visitor


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [
        (InputError("No.", code=ErrorCode.NO_SUCH_SUBMISSION), 404, "no_such_submission"),
        (InputError("No.", code=ErrorCode.BARRED), 403, "barred"),
        (InputError("No.", code=ErrorCode.ALREADY_PENDING), 409, "already_pending"),
        (InputError("No.", code=ErrorCode.ALREADY_EVALUATING), 409, "already_evaluating"),
        (InputError("No.", code=ErrorCode.IDEMPOTENCY_CONFLICT), 409, "idempotency_conflict"),
        (InputError("No.", code=ErrorCode.QUOTA_REACHED), 429, "quota_reached"),
        (InputError("There is no submission."), 400, "invalid_input"),
        (PlatformError("No.", code=ErrorCode.SERVICE_LOST), 503, "service_lost"),
        (KeyError("x"), 500, "platform_error"),
    ],
)
def test_the_code_decides_the_status(error, status, code):
    refusal = refusal_for(error)
    assert (refusal.status, refusal.code) == (status, code)


@pytest.mark.parametrize(
    ("name", "method", "path", "status", "code"),
    [
        (None, "GET", "/api/v1/leaderboard", 401, "invalid_key"),
        ("ada", "GET", "/api/v1/voters", 403, "forbidden"),
        ("ada", "GET", "/api/v1/submissions/a-b_v1", 404, "no_such_submission"),
        ("ada", "GET", "/v1/models/a-b_v1", 404, "no_such_submission"),
        ("ada", "GET", "/api/v1/nothing", 404, "no_such_route"),
        ("ada", "DELETE", "/api/v1/leaderboard", 405, "invalid_input"),
        ("ada", "GET", "/api/v1/leaderboard?limit=many", 400, "invalid_input"),
    ],
)
def test_the_code_stands_beside_the_name_of_the_status(gateway, name, method, path, status, code):
    error = gateway.call(name, method, path, status).json()["error"]
    assert error["error_code"] == code
    assert error["code"] == error["type"] == HTTPStatus(status).name.lower()


def test_each_limit_has_its_code(start_gateway):
    gateway = start_gateway(requests_per_minute=1, max_body_bytes=1000)
    large = gateway.call("ada", "POST", "/api/v1/battles", 413, data=b" " * 1001)
    gateway.call("ada", "GET", "/api/v1/leaderboard", 200)
    fast = gateway.call("ada", "GET", "/api/v1/leaderboard", 429)
    codes = [each.json()["error"]["error_code"] for each in (large, fast)]
    assert codes == ["too_large", "rate_limited"]


def test_the_client_raises_the_lifecycles_codes(start_gateway):
    def code_of(call, *arguments, **fields):
        with pytest.raises(InputError) as caught:
            call(*arguments, **fields)
        return caught.value.code

    gateway = start_gateway(live_submissions=1)
    with Client(gateway.url, gateway.key("ada")) as ada:
        id_ = ada.submit("a/b", idempotency_key="one").submission_id
        assert code_of(ada.submit, "a/c", idempotency_key="one") == ErrorCode.IDEMPOTENCY_CONFLICT
        assert code_of(ada.submit, "a/c") == ErrorCode.QUOTA_REACHED
        assert code_of(ada.redeploy, id_) == ErrorCode.ALREADY_PENDING
        with gateway.state.registry.write() as session:
            submissions.deactivate(session, submissions.get(session, id_), "a test", bar=True)
        assert code_of(ada.redeploy, id_) == ErrorCode.BARRED


def test_the_console_tells_a_missing_page_from_a_missing_submission(gateway):
    ada = Visitor(gateway, gateway.key("ada"))
    assert "There is no such page." in ada.call("GET", "/nothing", 404).text
    assert "There is no submission" in ada.call("GET", "/submissions/a-b_v1", 404).text
