"""The arena's commands."""

import json

import pytest

from audition.errors import InputError

VOTES = "left;right;winner\n[red]A;B;left\n[red]A;B;left\nB;[red]A;left\nC;D;tie\n"


def test_from_battles_to_a_leaderboard_that_the_export_reproduces(run, driver, tmp_path):
    def admit(repo, **conf):
        return driver.award(driver.deploy(driver.register(repo, **conf)), 9).submission_id

    assert (run.json("leaderboard"), run.json("baseline")) == ([], {"submission_id": None})
    first, second = admit("tiny/llama", model_name="[red]Mine"), admit("tiny/second")
    shown = run("battle", "--voter", "ann", stdin="Hi\nleft\nWell?\nmaybe\nT\nBye\n").stdout
    assert shown.count("Left was tiny-") == 2
    run("battle", "--voter", "bob", stdin="Hi\nr\n")
    run("chat", first, stdin="Hello\n")
    assert run.json("voters", "--exclude", "bob") == [
        {"name": "ann", "votes": 2, "excluded": False, "flag": None, "backend": None},
        {"name": "bob", "votes": 1, "excluded": True, "flag": None, "backend": None},
    ]

    board = {row["submission_id"]: row for row in run.json("leaderboard")}
    assert (board[first]["celo_rating"], board[first]["num_battles"]) == (1114, 2)
    assert "[red]Mine, baseline, provisional" in run("leaderboard").stdout
    assert run.json("status", second)["celo_rating"] == board[second]["celo_rating"]
    assert "provisional" in run("status", second).stdout

    export = run("export", "votes")
    assert f"--anchor {first}=1114" in export.stderr
    (file := tmp_path / "votes.csv").write_text(export.stdout)
    rated = run.json("rate", file, "--anchor", f"{first}=1114")
    assert {r["name"]: r["rating"] for r in rated} == {
        k: r["celo_rating"] for k, r in board.items()
    }
    assert "Hi" in json.loads(run("export", "preferences", second).stdout)["prompt"]

    assert sum(hour["requests"] for hour in run.json("metrics", first)) == 5
    assert "p99" in run("metrics", first).stdout
    assert f'audition_requests_total{{submission="{second}"}} 4.0' in run("metrics").stdout

    once = run("battle", "--voter", "ann", "--message", "Hi").stdout
    assert (once.count("You: Hi\nLeft: "), once.count("Left was")) == (1, 0), "nobody voted"
    assert run("baseline", second).stdout == f"{second}\n"
    assert run.json("status", second)["celo_rating"] == 1114
    driver.platform.deployer.kill(driver.service("tiny-second_v1"))
    assert "the battle is void" in run("battle", "--voter", "ann", stdin="Hi\n", expect=1).stderr
    driver.deactivate(second)
    assert "out of the pool" in run("leaderboard").stderr


def test_rate(run, tmp_path, home):
    (file := tmp_path / "votes.csv").write_text(VOTES)
    best, anchor, *_ = run.json("rate", file, "--anchor", "b=1000", "--prior", "0")
    assert anchor == {"name": "B", "rating": 1000, "low": 1000, "high": 1000, "battles": 3}
    assert best["rating"] == pytest.approx(1120.41, abs=0.01)
    done = run("rate", file)
    assert "[red]A" in done.stdout
    assert "within their own group: C, D" in done.stderr
    assert not home.exists()


def test_rate_with_style_and_clusters(run, tmp_path):
    long, short = "word " * 30, "word"
    rows = [f"A,B,left,{long},{short},ann"] * 12 + [f"A,B,right,{short},{long},bob"] * 4
    rows += [f"B,A,right,{short},{long},ann"] * 12 + [f"B,A,left,{long},{short},bob"] * 4
    file = tmp_path / "votes.csv"
    file.write_text("\n".join(["left,right,winner,left_reply,right_reply,voter", *rows]))

    def first(*options):
        return next(r for r in run.json("rate", file, "--anchor=B=0", *options) if r["name"] == "A")

    plain, clustered, styled = first(), first("--cluster-by", "voter"), first("--style")
    assert clustered["rating"] == plain["rating"] > styled["rating"] + 50
    assert clustered["low"] < plain["low"] - 100
    assert "length +" in run("rate", file, "--style").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rate", "votes.csv", "--anchor", "B"], "NAME=1114"),
        (["rate", "votes.csv", "--anchor", "B=nan"], "NAME=1114"),
        (["rate", "votes.csv", "--anchor", "E=1"], "is in no vote"),
        (["rate", "votes.csv", "--prior", "-1"], "--prior should be"),
        (["rate", "votes.csv", "--style"], "left_reply and right_reply"),
        (["rate", "votes.csv", "--cluster-by", "voter"], "no column 'voter' to cluster by"),
        (["rate", "missing.csv"], "Cannot read missing.csv"),
        (["battle"], "two admitted models"),
        (["baseline", "nobody_v1"], "no submission"),
        (["voters", "--exclude", "nobody"], "no voter"),
        (["export", "votes", "nobody_v1"], "audition export votes"),
        (["export", "preferences", "nobody_v1"], "no submission"),
        (["metrics", "--json"], "needs an ID"),
    ],
)
def test_a_mistake_is_bad_input(run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "votes.csv").write_text(VOTES)
    with pytest.raises(InputError, match=message):
        run(*arguments)
