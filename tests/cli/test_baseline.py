import pytest

from audition import Client, InputError
from audition.settings import Settings
from tests.support.arena import ArenaBuilder
from tests.support.audit import recorded
from tests.support.gateway import Gateway


@pytest.mark.parametrize("remote", [False, True])
def test_unpinning_returns_to_the_first_admitted_or_in_a_competition_to_none(run, remote):
    with Gateway(Settings()) as gateway:
        key, arena = gateway.key("root", "admin"), ArenaBuilder(gateway.state.registry)
        env = {"AUDITION_URL": gateway.url, "AUDITION_KEY": key} if remote else None
        root, first, second = Client(gateway.url, key), arena.admit("first"), arena.admit("second")
        arena.battle(first, second, "left", times=5)
        run("baseline", second, env=env)
        assert root.rules().baseline_pinned
        with pytest.raises(InputError, match="not both"):
            run("baseline", first, "--unpin", env=env)
        assert run.json("baseline", "--unpin", env=env) == {"submission_id": first}
        assert not root.rules().baseline_pinned
        assert arena.board()[first].celo_rating == arena.rules.baseline_rating

        run("baseline", second, env=env)
        gateway.state.competitions.open("root", {"name": "Spring"})
        assert run.json("baseline", "--unpin", env=env) == {"submission_id": None}
        unpins = recorded(arena.registry, action="baseline.unpin")
        assert [(e.subject, e.detail["after"]) for e in unpins] == [(second, first), (second, None)]
        assert not any(row.is_baseline for row in root.leaderboard())
