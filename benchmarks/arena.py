"""How ratings, votes and pairing fare as the vote log grows, on SQLite with 200 models."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from sqlalchemy import text

from audition.arena import battles
from audition.arena.exports import votes_csv
from audition.arena.leaderboard import leaderboard, refit
from audition.arena.ratings import ELO_PER_LOG_ODDS
from audition.arena.review import gather
from audition.registry import entries, submissions
from audition.registry.arena_tables import Voter
from audition.registry.database import Database
from audition.registry.tables import Service, ServiceClaim
from audition.schemas.chat import ChatRequest, Prediction
from audition.schemas.spec import Spec
from audition.schemas.standing import Winner
from audition.schemas.status import Status
from audition.settings.arena import Arena, Retirement
from benchmarks.measuring import AUDITION, seconds

MODELS = 200
VOTERS = 10_000
HEAVY_SHARE = 0.3  # of the votes, which one voter casts, so that the cap is at work on every model
SIZES = (100_000, 1_000_000, 2_000_000)
TRIALS = 200
RULES = Arena()
REPLY = Prediction(
    model_input="x" * 1000,
    model_output="y" * 200,
    reward_input=None,
    candidates=[],
    prompt_tokens=0,
)

# The running counts, summed from the log as they would have been kept vote by vote.
_RECOUNT = (
    *(f"DELETE FROM {table}" for table in ("voter_tallies", "tallies", "shares")),
    """INSERT INTO voter_tallies (voter, left_entry, right_entry, winner, votes)
       SELECT voter, left_entry, right_entry, winner, count(*)
       FROM votes JOIN battles ON battles.id = battle_id GROUP BY 1, 2, 3, 4""",
    """INSERT INTO tallies (left_entry, right_entry, winner, votes)
       SELECT left_entry, right_entry, winner, sum(votes) FROM voter_tallies GROUP BY 1, 2, 3""",
    """INSERT INTO shares (voter, submission_id, battles, votes)
       SELECT voter, submission_id, sum(votes), sum(votes)
       FROM (SELECT voter, left_entry AS id, votes FROM voter_tallies
             UNION ALL SELECT voter, right_entry, votes FROM voter_tallies)
       JOIN entries USING (id) GROUP BY 1, 2""",
    """UPDATE entries SET (opened, battles, wins) = (
           SELECT sum(votes), sum(votes),
                  sum(votes * (winner = iif(left_entry = id, 'left', 'right')))
           FROM tallies WHERE id IN (left_entry, right_entry))""",
    "UPDATE arena SET tally_changes = tally_changes + 1",
)


def admit(registry: Database, count: int) -> None:
    with registry.write() as session:
        session.add_all(Voter(name=f"voter-{number}") for number in range(VOTERS))
        session.add(Service(name="bench", url="unused"))
        for _ in range(count):
            submission = submissions.register(session, Spec(model_repo="bench/model"), "owner")
            submissions.move(session, submission, Status.DEPLOYED, "a benchmark")
            submission.admitted = True
            entries.enter(session, submission)
            session.add(ServiceClaim(submission_id=submission.id, attempt=1, service="bench"))


def grow(registry: Database, start: int, end: int, models: int = MODELS) -> None:
    """Add battles and their votes in bulk. Their ids span the range that real ones fall in."""
    rng, count = np.random.default_rng(start), end - start
    strengths = np.linspace(-200, 200, models) / ELO_PER_LOG_ODDS
    left = rng.integers(models, size=count)
    right = (left + rng.integers(1, models, size=count)) % models
    lead = strengths[left] - strengths[right] + rng.logistic(size=count)
    winners = np.where(np.abs(lead) < 0.3, "tie", np.where(lead > 0, "left", "right")).tolist()
    ids = [f"{number:016x}" * 2 for number in np.sort(rng.integers(2**64, size=count, dtype="u8"))]
    drawn = rng.integers(VOTERS, size=count) * (rng.random(count) > HEAVY_SHARE)
    voters = (f"voter-{number}" for number in drawn.tolist())
    with registry.write() as session:
        session.connection().exec_driver_sql(
            "INSERT INTO battles (id, voter, left_entry, right_entry, within_share, expires_at) "
            "VALUES (?, ?, ?, ?, 1, datetime())",
            list(zip(ids, voters, (left + 1).tolist(), (right + 1).tolist(), strict=True)),
        )
        session.connection().exec_driver_sql(
            "INSERT INTO votes (battle_id, winner, forfeit, at) VALUES (?, ?, 0, datetime())",
            list(zip(ids, winners, strict=True)),
        )
        for statement in _RECOUNT:
            session.execute(text(statement))


def _one_battle(registry: Database, voter: str) -> list[float]:
    """Seconds to pair, to store the replies, and to vote: each its own transaction."""
    marks = [time.perf_counter()]
    with registry.read() as session:
        opponents = battles.choose_pair(session, RULES, voter)
    marks.append(time.perf_counter())
    with registry.write() as session:
        blind = battles.record_battle(session, RULES, voter, ChatRequest(), opponents, [REPLY] * 2)
    marks.append(time.perf_counter())
    with registry.write() as session:
        battles.vote(session, blind.battle_id, voter, Winner.LEFT)
    return list(np.diff([*marks, time.perf_counter()]))


def _gather(registry: Database) -> None:
    with registry.read() as session:
        gather(session, Retirement(), RULES)


def _rate_from_csv(registry: Database, folder: Path) -> float:
    """The whole command, from the start of its process. It has to agree with the leaderboard."""
    with registry.read() as session, (folder / "votes.csv").open("w") as file:
        file.writelines(votes_csv(session, RULES))
        board = {row.submission_id: row.celo_rating for row in leaderboard(session, RULES)}
        anchor = f"{entries.baseline(session)}={RULES.baseline_rating}"
    start = time.perf_counter()
    output = subprocess.check_output(
        [str(AUDITION), "rate", file.name, "--anchor", anchor, "--json"],
        env=os.environ | {"AUDITION_HOME": str(folder)},
    )
    taken = time.perf_counter() - start
    if {each["name"]: each["rating"] for each in json.loads(output)} != board:
        raise SystemExit("`audition rate` does not reproduce the leaderboard.")
    return taken


def _registries(folder: Path) -> list[Database]:
    """One for each size."""
    files = [folder / f"{size}.db" for size in SIZES]
    registries = [Database(f"sqlite:///{file}") for file in files]
    registries[0].migrate()
    admit(registries[0], MODELS)
    for step, registry in enumerate(registries):
        if step:
            registries[step - 1].engine.dispose()  # which leaves all of it in the one file
            shutil.copy(files[step - 1], files[step])
        grow(registry, SIZES[step - 1] if step else 0, SIZES[step])
    return registries


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        registries = _registries(Path(folder))
        # In turn, so that a busy moment of the machine's weighs on every size alike.
        trials = [
            [_one_battle(registry, f"voter-{number}") for registry in registries]
            for number in range(TRIALS)
        ]
        print(
            "\n| Stored votes | Pairing | Storing a battle | A vote | Rating, from the registry |"
        )
        print("|---|---|---|---|---|")
        for size, registry, steps in zip(SIZES, registries, np.median(trials, axis=0), strict=True):
            cells = " | ".join(f"{1000 * step:.1f} ms" for step in steps)
            print(f"| {size:,} | {cells} | {seconds(partial(refit, registry, RULES)):.2f} s |")

        registry = registries[-1]
        print(f"\nThe evidence for retirement: {seconds(partial(_gather, registry)):.1f} s.")
        taken = _rate_from_csv(registry, Path(folder))
        print(f"\n`audition rate` on {SIZES[-1]:,} votes: {taken:.1f} s.")


if __name__ == "__main__":
    main()
