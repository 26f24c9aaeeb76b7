import json

import pytest

from tests.support.servers import eventually


def test_a_vote_reaches_the_leaderboard_and_the_exports(gateway, admit):
    ids = {name: admit(name, "ada", model_name="=1+1") for name in ("first", "second")}
    gateway.key("admin", "admin")
    battle = gateway.call("bob", "POST", "/api/v1/battles", 201, json={"share": True})
    assert "_v1" not in battle.text
    left, right = (battle.json()[side]["text"] for side in ("left", "right"))
    path = f"/api/v1/battles/{battle.json()['battle_id']}/vote"
    thumb = f"/api/v1/replies/{battle.json()['left']['reply_id']}/feedback"
    assert "Vote first" in gateway.call("bob", "PUT", thumb, 400, json={"thumbs_up": True}).text
    gateway.call("eve", "POST", path, 400, json={"winner": "right"})
    assert (
        gateway.call("bob", "POST", path, 200, json={"winner": "left"}).json()["left"] == ids[left]
    )
    gateway.call("bob", "POST", path, 200, json={"winner": "left"})  # again, and it counts once
    gateway.call("bob", "POST", path, 400, json={"winner": "right"})

    def rated():
        rows = gateway.call("bob", "GET", "/api/v1/leaderboard").json()["items"]
        return [row["submission_id"] for row in rows if row["celo_rating"]]

    assert eventually(rated, interval=0.2) == [ids[left], ids[right]]
    own = f"/api/v1/submissions/{ids[left]}"
    url = gateway.call("ada", "GET", own).json()["preference_data_url"]
    preference = json.loads(gateway.call("ada", "GET", url.removeprefix(gateway.url)).text)
    assert (preference["chosen"], preference["rejected"]) == (left, right)
    periods = gateway.call("ada", "GET", f"{own}/metrics?steps=2").json()
    assert sum(period["requests"] for period in periods) == 1
    assert "audition_requests_total" in gateway.call("admin", "GET", "/api/v1/metrics").text

    votes = gateway.call("admin", "GET", "/api/v1/votes").text
    assert f"{ids[left]},{ids[right]},left," in votes
    assert "=" not in votes
    gateway.call("admin", "PATCH", "/api/v1/voters/bob", 204, json={"excluded": True})
    assert len(gateway.call("admin", "GET", "/api/v1/votes").text.splitlines()) == 1


def test_only_the_end_of_a_long_chat_is_kept(gateway, admit):
    own = f"/api/v1/submissions/{admit('model', 'ada')}"
    turns = [{"sender": "User", "message": letter * 10_000} for letter in "abc"]
    reply = gateway.call("bob", "POST", f"{own}/chat", json={"chat_history": turns}).json()
    thumb = f"/api/v1/replies/{reply['reply_id']}/feedback"
    gateway.call("bob", "PUT", thumb, 204, json={"thumbs_up": True, "share": True})
    (kept,) = gateway.call("ada", "GET", f"{own}/feedback").json()["items"]
    assert [turn["message"] for turn in kept["chat"]["chat_history"]] == ["b" * 5996, "c" * 10_000]


def test_a_dead_service_is_unavailable_and_its_address_stays_private(gateway, admit, predictor):
    id_ = admit("model", "ada")
    predictor.__exit__()
    answer = gateway.call("bob", "POST", f"/api/v1/submissions/{id_}/chat", 503, json={})
    assert "127.0.0.1" not in answer.text


@pytest.mark.parametrize("field", ["memory", "bot_name"])
def test_half_a_surrogate_pair_is_bad_input(gateway, admit, field):
    path = f"/api/v1/submissions/{admit('model', 'ada')}/chat"
    assert field in gateway.call("bob", "POST", path, 400, json={field: "\ud83d"}).text


def test_a_long_history_is_refused(gateway, admit, predictor):
    path, turn = f"/models/{admit('model', 'ada')}/chat", {"sender": "User", "message": "Hi"}
    gateway.call("ada", "POST", path, 200, json={"chat_history": [turn] * 500})
    for route in (path, "/api/v1/battles"):
        answer = gateway.call("ada", "POST", route, 413, json={"chat_history": [turn] * 501})
        assert "over 500 messages" in answer.text
    assert len(predictor.chats) == 1
