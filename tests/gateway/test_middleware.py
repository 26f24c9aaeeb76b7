import http.client

import pytest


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
