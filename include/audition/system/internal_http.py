"""HTTP requests to Audition's own servers, which are local or in the cluster."""

import requests


def request(
    method: str, url: str, body: object = None, *, timeout: float, stream: bool = False
) -> requests.Response:
    """Past no proxy, and on a new connection: an idle one may be closed just as it is reused."""
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, url, json=body, timeout=timeout, stream=stream)


def answers(url: str, timeout: float = 30) -> bool:
    try:
        return request("GET", url, timeout=timeout).ok
    except requests.RequestException:
        return False
