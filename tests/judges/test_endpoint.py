import traceback
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from audition.errors import PlatformError
from audition.judges.endpoint import KEY_VARIABLE, TRIES, EndpointClient, Refused
from audition.settings.gates import Endpoint
from tests.support.moderation import DROP, HANG, KEY, MODEL, ModerationStandIn


@pytest.fixture
def server():
    with ModerationStandIn() as server:
        server.waits = []
        yield server


def post(server, *script, **settings):
    server.script += script
    client = EndpointClient(Endpoint(**server.settings | settings), "judge", server.waits.append)
    return client.post("moderations", {"input": "Hello"})


def test_the_model_and_the_key_are_sent(server, monkeypatch):
    assert post(server)["results"]
    monkeypatch.setenv(KEY_VARIABLE, f"{KEY}\n")
    assert post(server, key=None, model=None)["results"]
    assert server.bodies == [{"model": MODEL, "input": "Hello"}, {"input": "Hello"}]
    assert server.waits == []


def test_a_netrc_does_not_replace_the_key(server, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login someone password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert post(server)["results"]


def test_bad_moments_are_waited_out_for_longer_each_time(server):
    assert post(server, (429,), (503,), DROP, (200, b"<html>"), (408,))["results"]
    assert [int(seconds) for seconds in server.waits] == [1, 2, 4, 8, 16]


def test_it_gives_up_in_the_end_and_names_the_setting(server):
    with pytest.raises(PlatformError, match=r"judge endpoint answered HTTP 500\..*«busy»"):
        post(server, *[(500, b"busy")] * (TRIES + 1))
    assert len(server.bodies) == TRIES


def test_a_server_that_never_answers(server):
    with pytest.raises(PlatformError, match="did not answer in time"):
        post(server, *[HANG] * TRIES, request_seconds=0.02)


@pytest.mark.parametrize(
    ("header", "least", "most"),
    [("17", 17, 17), ("7.5", 7.5, 7.5), ("86400", 60, 60), ("0", 1, 2), ("nan", 1, 2), ("", 1, 2)],
)
def test_retry_after_is_honoured_within_reason(server, header, least, most):
    post(server, (429, b"", {"Retry-After": header}))
    assert least <= server.waits[0] <= most


def test_retry_after_may_be_a_date(server):
    later = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    post(server, (503, b"", {"Retry-After": later}))
    assert server.waits == [60]


@pytest.mark.parametrize("status", [307, 400, 401, 404])
def test_a_refusal_is_not_sent_again_and_a_redirect_is_not_followed(server, status):
    with pytest.raises(Refused) as caught:
        post(server, (status, b"", {"Location": f"{server.url}/v1/moderations"}))
    assert (caught.value.status, len(server.bodies)) == (status, 1)


@pytest.mark.parametrize(
    ("key", "script"),
    [
        ("sk-secret", []),
        ("sk-secret", [(403, b"sk-secret*** is not allowed")]),
        ("sk-secret", [(400, b"Bad header: Bearer sk-secret")]),
        ("sk-secret", [(500, b"x" * 190 + b" sk-secret")] * TRIES),
        ("sk-secret\nsecond line", []),
        ("sk-secret\u2026", []),
    ],
)
def test_no_error_holds_the_key(server, key, script):
    with pytest.raises(PlatformError) as caught:
        post(server, *script, key=key)
    assert "sk-sec" not in "".join(traceback.format_exception(caught.value))
    assert len(server.waits) == (TRIES - 1 if len(script) == TRIES else 0)
