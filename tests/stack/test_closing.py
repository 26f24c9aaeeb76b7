"""A real scheduler closes a competition. Its home is its own, since nothing undoes that."""

from datetime import UTC, datetime, timedelta

import pytest

from audition.registry.database import Database
from tests.support.commands import Shell
from tests.support.competing import CompetingArena
from tests.support.sampling import long_on_stack
from tests.support.servers import eventually

pytestmark = [pytest.mark.stack, pytest.mark.xdist_group("stack")]


@long_on_stack(2)
def test_the_scheduler_closes_a_competition_at_its_time(home, tmp_path):
    shell = Shell(home)
    shell.configure(retirement={"interval_seconds": 5})
    assert shell.json("competition", "list") == []
    arena = CompetingArena(Database(f"sqlite:///{home / 'registry.db'}"))
    deadline = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=20)
    arena.open(min_battles=3, votes_close=deadline.isoformat())
    good, poor = arena.enter("good"), arena.enter("poor")
    arena.battle(good, poor, "left", 3)
    arena.score()
    for id_ in (good, poor):  # they have no weights for the stack to serve
        arena.deactivate(id_)

    def closed():
        (info,) = shell.json("competition", "list")
        return info["phase"] == "closed" and info

    try:
        shell.run("up")
        info = eventually(closed, 180, interval=2)
    finally:
        shell.run("down")
    assert datetime.fromisoformat(info["closed_at"]) == deadline
    (file := tmp_path / "result.json").write_text(
        shell.run("competition", "result", "Spring").stdout
    )
    recount = shell.json("recount", file)
    assert [each["submission_id"] for each in recount["ranking"]] == [good, poor]
    assert recount["sha256"] == info["result_sha256"]
    (closing,) = shell.json("audit", "--action", "competition.close")
    assert (closing["actor"], closing["detail"]) == ("airflow:-", {"early": False})
