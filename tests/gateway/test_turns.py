"""A competition's arena, as the gateway's routes and pages show it."""

from tests.support.browser import Visitor
from tests.support.competing import CompetingArena

BATTLES = "/api/v1/battles"


def test_every_view_shows_the_competition_alone_and_who_waits(gateway):
    arena, admin = CompetingArena(gateway.state.registry), gateway.key("root", "admin")

    def get(path):
        return gateway.call("root", "GET", path, 200).json()

    base, old = arena.admit("base", baseline=True), arena.admit("old")
    arena.battle(old, base, "left", 5)
    assert get("/leaderboard").keys() == {base, old}
    arena.open("Spring <b>", max_pool=2, min_battles=3)
    first, second = arena.enter("first"), arena.enter("second")
    arena.battle(first, base, "left", 3)
    arena.board()

    rows = {row["submission_id"]: row for row in get("/api/v1/leaderboard")["items"]}
    shown = {
        id_: (r["overall_rank"], r["turn_position"], r["num_battles"]) for id_, r in rows.items()
    }
    assert shown == {first: (1, None, 3), base: (None, None, 3), second: (None, 1, 0)}
    assert get("/leaderboard").keys() == rows.keys()
    assert get(f"/api/v1/submissions/{second}")["turn_position"] == 1
    report = get("/api/v1/report")
    assert {each["submission_id"] for each in report["contestants"]} == {first, second}
    (named,) = get(f"/api/v1/report?id={old}")["contestants"]
    assert (named["submission_id"], named["win_rate"]) == (old, None)

    visitor = Visitor(gateway, admin)
    page = " ".join(visitor.call("GET", "", 200).text.split())
    for words in ("<bdi>Spring &lt;b&gt;</bdi>", "no. 1 in line", "takes 3 battles"):
        assert words in page
    for path in ("/submissions", f"/submissions/{second}"):
        assert "no. 1 in line" in visitor.call("GET", path, 200).text
    refused = gateway.call("root", "PUT", "/api/v1/baseline", 409, json={"submission_id": first})
    assert "is an entry" in refused.text


def test_closed_voting_is_refused_with_its_code(gateway, predictor):
    arena, admin = CompetingArena(gateway.state.registry), gateway.key("root", "admin")
    arena.open()
    for name in "xy":
        arena.enter(name, f"{predictor.url}/{name}")
    assert "has no baseline" in gateway.call("root", "GET", "/api/v1/report", 200).text
    battle = gateway.call("ann", "POST", BATTLES, 201, json={}).json()["battle_id"]
    arena.close()
    for path, body in ((BATTLES, {}), (f"{BATTLES}/{battle}/vote", {"winner": "left"})):
        error = gateway.call("ann", "POST", path, 409, json=body).json()["error"]
        assert error["error_code"] == "votes_closed"
    assert len(predictor.chats) == 2
    assert "Voting in Spring has closed" in Visitor(gateway, admin).call("GET", "/arena", 200).text
