import csv
import json

import pytest

from audition.arena.exports import votes_csv
from audition.arena.ratings import fit
from audition.arena.shared_chats import preferences_jsonl
from audition.arena.vote_file import read_votes
from audition.registry import submissions
from audition.schemas.spec import Spec
from tests.support.arena import Ring


def test_the_csv_reproduces_the_leaderboard(registry, tmp_path):
    ring = Ring(registry, voter_allowance=4)
    x, y, z = ring.admit("x", model_name="=cmd|' /C calc'!A0"), ring.admit("y"), ring.admit("z")
    ring.fight(x, y, "left", 7, voter="keen")
    ring.fight(z, x, "tie", 5)
    ring.redeploy(z)
    ring.fight(y, z, "right", 3)
    ring.fight(y, x, "left", 3, voter="mallory")
    ring.exclude("mallory")
    with ring.registry.read() as session:
        (file := tmp_path / "votes.csv").write_text("".join(votes_csv(session, ring.rules)))

    ratings = fit(read_votes(file, pytest.fail), ring.rules.prior, 1114, x)
    assert {r.name: (r.rating, r.low, r.high) for r in ratings} == {
        id_: (row.celo_rating, row.celo_low, row.celo_high) for id_, row in ring.board().items()
    }
    cells = [cell for row in csv.reader(file.read_text().splitlines()) for cell in row]
    assert len(cells) == 6 * (1 + 7 + 5 + 3)
    assert [float(cell) for cell in cells[11::6]] == pytest.approx([4 / 7] * 7 + [1] * 8)
    assert {r.name: r.battles for r in ratings} == {x: 9, y: 7, z: 8}
    assert all(cell[0].isalnum() for cell in cells)
    assert "keen" not in cells


@pytest.mark.parametrize("repo", ["_a/b", '/=SUM(1)/@+x,"y'])
def test_no_id_can_be_a_formula_or_need_quotes(registry, repo):
    with registry.write() as session:
        id_ = submissions.register(session, Spec.model_construct(model_repo=repo), "someone").id
    assert id_[0].isalnum()
    assert id_.replace("-", "").replace("_", "").isalnum()


def test_preferences_are_a_submissions_own_decided_battles(ring):
    x, y, z = map(ring.admit, "xyz")
    ring.fight(x, y, "left", texts=("mine\n\u2028<b>", "theirs"))
    ring.fight(z, x, "left", texts=("better", "worse"))
    ring.fight(y, x, "right", texts=("dull", "lively"))
    ring.fight(x, y, "tie")
    ring.fight(x, y, "left", texts=("same", "same"))
    ring.fight(y, z, "left")
    ring.fight(x, y, "left", voter="mallory")
    ring.exclude("mallory")
    with ring.registry.read() as session:
        lines = "".join(preferences_jsonl(session, x)).splitlines()
    assert [json.loads(line) for line in lines] == [
        {"prompt": f"the input of {x}", "chosen": chosen, "rejected": rejected}
        for chosen, rejected in (
            ("mine\n\u2028<b>", "theirs"),
            ("better", "worse"),
            ("lively", "dull"),
        )
    ]
