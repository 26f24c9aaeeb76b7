import http.client
from concurrent.futures import ThreadPoolExecutor

import pytest

from audition.gateway import guards
from audition.gateway.refusals import Refusal
from tests.support.servers import eventually


def test_a_minutes_requests_may_come_at_once_and_then_come_back_evenly(monkeypatch):
    clock = [10**12]
    monkeypatch.setattr(guards.time, "monotonic_ns", lambda: clock[0])
    limit = guards.RateLimit(per_minute=7)
    for _ in range(7):
        limit.take("ada")
    with pytest.raises(Refusal, match="Wait 9 s"):
        limit.take("ada")
    limit.take("bob")
    clock[0] += 9 * 10**9
    limit.take("ada")
    with pytest.raises(Refusal):
        limit.take("ada")


def test_a_key_over_its_rate_is_told_when_to_come_back(start_gateway):
    gateway = start_gateway(requests_per_minute=1)
    for name in ("ada", None):
        gateway.call(name, "GET", "/leaderboard", 200)
        assert 0 < int(gateway.call(name, "GET", "/leaderboard", 429).headers["Retry-After"]) <= 60
    gateway.call("bob", "GET", "/leaderboard", 200)


def test_one_key_cannot_fill_a_rivals_queue(gateway, admit, predictor):
    path = f"/api/v1/submissions/{admit('model', 'ada')}/chat"
    callers = ["bob"] * 3 + ["eve"] + ["ada"] * 4
    for name in callers:
        gateway.key(name)
    predictor.answering.clear()
    with ThreadPoolExecutor(len(callers)) as pool:
        try:
            waiting = [pool.submit(gateway.call, name, "POST", path, json={}) for name in callers]
            eventually(lambda: len(predictor.chats) == len(callers))
            assert "Retry-After" in gateway.call("bob", "POST", path, 429, json={}).headers
        finally:
            predictor.answering.set()
    assert {each.result().status_code for each in waiting} == {200}
    gateway.call("bob", "POST", path, 200, json={})


def test_a_large_body_is_refused_before_it_is_sent(gateway):
    connection = http.client.HTTPConnection(gateway.url.removeprefix("http://"), timeout=30)
    connection.request("POST", "/api/v1/battles", headers={"Content-Length": str(10**12)})
    assert connection.getresponse().status == 413
    connection.close()


def test_a_body_of_no_declared_length_is_cut_off(start_gateway):
    gateway = start_gateway(max_body_bytes=1000)
    answer = gateway.call("ada", "POST", "/api/v1/battles", 413, data=iter([b" " * 600] * 2))
    assert "over 1,000 bytes" in answer.text


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/api/v1/battles", "/console"])
def test_other_sites_pages_may_call_only_openais_routes(gateway, path):
    asking = {"Origin": "https://chat.example", "Access-Control-Request-Method": "POST"}
    headers = gateway.call(None, "OPTIONS", path, headers=asking).headers
    assert ("Access-Control-Allow-Origin" in headers) == path.startswith("/v1/")
    assert "Access-Control-Allow-Credentials" not in headers


def test_a_long_history_is_refused(gateway, admit, predictor):
    path, turn = f"/models/{admit('model', 'ada')}/chat", {"sender": "User", "message": "Hi"}
    gateway.call("ada", "POST", path, 200, json={"chat_history": [turn] * 500})
    for route in (path, "/api/v1/battles"):
        answer = gateway.call("ada", "POST", route, 413, json={"chat_history": [turn] * 501})
        assert "over 500 messages" in answer.text
    assert len(predictor.chats) == 1
