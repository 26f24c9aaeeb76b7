import logging
import re
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import openai
import pytest
import requests
from cryptography.fernet import Fernet

from audition.errors import redact
from audition.registry import outbox
from audition.registry.tables import now
from audition.schemas.webhooks import EventType
from audition.settings import Settings
from audition.webhooks import delivery, sending
from audition.webhooks.signing import new_secret, signed_headers
from tests.support.gateway import Gateway
from tests.support.receiver import ReceiverStandIn
from tests.support.servers import Server, eventually

both_databases = pytest.mark.parametrize(
    "registry", ["sqlite", pytest.param("postgresql", marks=pytest.mark.cluster)], indirect=True
)


@pytest.fixture
def add(registry, admin, receiver):
    admin.set_webhook(receiver.url)

    def add(count=1):
        with registry.write() as session:
            return [outbox.add(session, EventType.TEST).event_id for _ in range(count)]

    return add


@pytest.fixture
def send(registry, monkeypatch):
    """One round of a gateway's, this many seconds after the last."""
    passed = 0

    def send(after=0):
        nonlocal passed
        passed += after
        delivery.send_due(registry, Settings())

    monkeypatch.setattr(delivery, "now", lambda: now() + timedelta(seconds=passed))
    return send


def newest(admin):
    return admin.webhook_deliveries().items[0]


def test_the_signature_is_that_of_the_specifications_test_vector():
    secret, id_ = "whsec_" + "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "msg_p5jXN8AQM9LWM0D4loKWxJek"
    assert signed_headers(secret, id_, 1614265330, b'{"test": 2432232314}') == {
        "webhook-id": id_,
        "webhook-timestamp": "1614265330",
        "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }


def test_another_implementation_of_the_specification_verifies_an_event(admin, receiver):
    secret = admin.set_webhook(receiver.url).secret
    admin.test_webhook()
    _, headers, body = receiver.received[0]
    verify = openai.OpenAI(api_key="unused", base_url=receiver.url).webhooks.verify_signature
    verify(body, headers, secret=secret)
    with pytest.raises(openai.InvalidWebhookSignatureError):
        verify(body, headers, secret=new_secret())
    assert headers["Content-Type"] == "application/json"


def test_the_receiver_in_the_docs_takes_a_genuine_event_once(admin, send, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/reference/api.md").read_text()
    monkeypatch.setenv("WEBHOOK_SECRET", secret := new_secret())
    example = {"__name__": "example"}
    exec(re.search(r"```python\n(import base64.*?)```", page, re.DOTALL)[1], example)
    with Server(example["Receiver"]) as server:
        admin.set_webhook(server.url, secret=secret)
        sent = admin.test_webhook()
        admin.retry_webhook(sent.event_id)
        send()
        assert (sent.status, newest(admin).status) == ("delivered", "delivered")
        for headers in (
            {},
            signed_headers(secret, "msg_other", int(time.time()), b"[]"),
            signed_headers(secret, "msg_old", int(time.time()) - 600, b"{}"),
            signed_headers(new_secret(), "msg_forged", int(time.time()), b"{}"),
        ):
            assert requests.post(server.url, b"{}", headers=headers).status_code == 401
    (printed,) = capsys.readouterr().out.splitlines()
    assert "webhook.test" in printed


@both_databases
def test_it_backs_off_gives_up_and_is_retried_under_the_same_id(admin, receiver, add, send):
    receiver.answers(500)
    (id_,) = add()
    send()
    for tries, seconds in enumerate(delivery.RETRY_SECONDS, 1):
        if tries > 2:  # a busy machine could take as long as the first two
            send(after=seconds / 2)
        assert (len(receiver.received), newest(admin).status) == (tries, "waiting")
        send(after=seconds * 1.11)
    send(after=10**7)
    (failed,) = admin.webhook_deliveries("failed").items
    assert (failed.tries, failed.error) == (11, "The receiver answered HTTP 500.")
    assert (admin.webhook().failed, admin.webhook().waiting) == (1, 0)

    receiver.answers(200)
    assert admin.retry_webhook().waiting == 1
    send()
    send(after=10**7)
    assert (newest(admin).status, newest(admin).error) == ("delivered", None)
    assert (receiver.ids, len({each.body for each in receiver.received})) == ([id_] * 12, 1)


def test_an_event_that_is_refused_holds_up_no_other(receiver, add, send):
    refused, *others = add(3)
    receiver.respond = lambda it: it.answer(400 if it.headers["webhook-id"] == refused else 204)
    send()
    assert receiver.ids == [refused]
    send()
    assert receiver.ids[1:3] == others


@pytest.mark.parametrize(("asked", "seconds"), [("3000", 3000), ("9" * 400, 6 * 3600)])
def test_retry_after_pauses_every_event(admin, receiver, add, send, asked, seconds):
    receiver.answers(429, {"Retry-After": asked})
    ids = add(2)
    send()
    receiver.answers(204)
    send(after=seconds - 1000)
    assert (receiver.ids, admin.webhook().paused_until is not None) == (ids[:1], True)
    send(after=1001)
    assert sorted(receiver.ids[1:]) == sorted(ids)


@pytest.mark.parametrize("way_on", ["retry", "set"])
def test_410_stops_the_sending_and_loses_nothing(admin, receiver, add, send, way_on):
    receiver.answers(410)
    ids = add()
    send()
    receiver.answers(204)
    ids += add()
    send(after=10**7)
    assert (receiver.ids, admin.webhook().stopped) == (ids[:1], True)
    state = admin.retry_webhook() if way_on == "retry" else admin.set_webhook(receiver.url)
    send()
    assert (receiver.ids[1:], state.stopped) == (ids, False)


def test_the_answer_of_a_receiver_that_was_replaced_stops_nothing(admin, receiver, add, send):
    with ReceiverStandIn() as new:
        receiver.respond = lambda it: (admin.set_webhook(new.url), it.answer(410))
        ids = add()
        send()
        send()
    assert (new.ids, admin.webhook().stopped) == (ids, False)


@both_databases
def test_gateways_share_the_events_and_send_none_twice(receiver, add, send):
    ids = add(12)
    receiver.answering.clear()
    with ThreadPoolExecutor() as gateways:
        rounds = [gateways.submit(send) for _ in range(3)]
        try:
            eventually(lambda: len(receiver.received) == 3)
        finally:
            receiver.answering.set()
    assert [each.result() for each in rounds] == [None] * 3
    assert sorted(receiver.ids) == sorted(ids)


def test_an_event_is_sent_again_if_its_gateway_dies(admin, receiver, add, send, monkeypatch):
    ids = add()
    with monkeypatch.context() as patch:
        patch.setattr(delivery, "send", lambda *given: sending.send(*given) and 1 / 0)
        with pytest.raises(ZeroDivisionError):
            send()
    send()
    assert receiver.ids == ids
    send(after=delivery.CLAIM.total_seconds())
    assert (receiver.ids, newest(admin).status) == (ids * 2, "delivered")


def test_a_receiver_that_hangs_holds_up_no_vote_and_no_retirement(arena, admin, receiver):
    first, second, third = map(arena.admit, ("first", "second", "third"))
    admin.set_webhook(receiver.url)
    receiver.answering.clear()
    with Gateway(Settings()) as gateway:
        arena.deactivate(third)
        eventually(lambda: receiver.received)
        arena.battle(first, second, "left")
        gateway.call("someone", "POST", f"/api/v1/submissions/{second}/deactivate", 200)
        assert [each.error for each in admin.webhook_deliveries("waiting").items] == [None] * 2
        receiver.answering.set()
        eventually(lambda: admin.webhook().waiting == 0)
    assert len(set(receiver.ids)) == len(receiver.ids) == 2


def test_a_redirect_is_not_followed(admin, receiver):
    admin.set_webhook(receiver.url)
    receiver.answers(307, {"Location": "/elsewhere"})
    assert "Redirects are not followed" in admin.test_webhook().error
    assert len(receiver.received) == 1


@pytest.mark.parametrize(
    ("start", "error"),
    [
        (b"HTTP/1.1 200 OK\r\n\r\n", None),  # and then a body
        (b"HTTP/1.1 ", "The receiver did not answer in time."),
    ],
)
def test_an_answer_without_end_is_cut_off(admin, receiver, monkeypatch, start, error):
    def trickle(handler):
        handler.wfile.write(start)
        while True:
            handler.wfile.write(b"x")
            time.sleep(0.02)

    if error:
        monkeypatch.setattr(sending, "TRY_SECONDS", 0.3)
    receiver.respond = trickle
    admin.set_webhook(receiver.url)
    assert admin.test_webhook().error == error


def test_the_secret_and_the_urls_credentials_go_nowhere_else(
    admin, receiver, add, send, home, caplog
):
    caplog.set_level(logging.DEBUG)
    url = receiver.url.replace("//", "//ada:hunter%402@") + "/hunter3?token=hunter4"
    secret = admin.set_webhook(url).secret
    # With a header that cannot be parsed, on which urllib3 logs the URL.
    answer = b"HTTP/1.1 500 hunter3\r\nno header\r\nContent-Length: 7\r\n\r\nhunter4"
    receiver.respond = lambda handler: handler.wfile.write(answer)
    add()
    send()
    path, headers, _ = receiver.received[0]
    assert path == "/hunter3?token=hunter4"
    assert headers["Authorization"] == f"Basic {b64encode(b'ada:hunter@2').decode()}"
    assert (admin.webhook().origin, "HTTP 500" in caplog.text) == (receiver.url, True)
    stored = b"".join(file.read_bytes() for file in home.glob("registry.db*")).decode("latin-1")
    for text in (stored, caplog.text, repr(admin.webhook()), repr(newest(admin)), redact(secret)):
        assert ("hunter" in text, secret[6:] in text) == (False, False)


def test_a_gateway_with_another_secret_key_says_so(registry, admin, receiver, add):
    add()
    delivery.send_due(registry, Settings(secret_key=Fernet.generate_key().decode()))
    assert "another secret_key" in newest(admin).error
    assert (newest(admin).status, receiver.received) == ("waiting", [])
