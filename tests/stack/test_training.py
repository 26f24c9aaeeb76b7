"""The whole loop on the real stack: votes train a reward model, whose variant then wins."""

from collections import Counter

import pytest

from audition.arena import battles
from audition.arena.replies import chat_with
from audition.registry import voters
from audition.registry.arena_tables import Voter
from audition.schemas.standing import Winner
from tests.support.arena import ArenaBuilder
from tests.support.sampling import long_on_stack
from tests.support.servers import eventually
from tests.support.trainings import QUICK_TRAINING, cast_votes, chat_number, taste

pytestmark = [pytest.mark.stack, pytest.mark.xdist_group("stack")]

DAG = "audition_reward_training"


def exclude_everyone(registry):
    with registry.write() as session:
        for voter in session.query(Voter).all():
            voters.set_excluded(session, voter.name, True)


def vote_on_samples(platform, sides, chats):
    """Battles between a model's own samples, which are seeded, as a real battle's never are."""
    arena, deadlines = ArenaBuilder(platform.registry), platform.settings.deadlines
    for number in range(chats):
        chat = chat_number(number).model_copy(update={"seed": number})
        reply = chat_with(platform.registry, sides[1], "operator", chat, deadlines)
        samples = [candidate.text for candidate in reply.prediction.candidates]
        for texts in zip(samples[::2], samples[1::2], strict=True):
            if (winner := preferred(*texts)) is not Winner.TIE:
                arena.battle(*sides, winner, voter=f"taster-{number % 10}", texts=texts, chat=chat)


def preferred(left, right):
    lead = taste(left) - taste(right)
    return Winner.LEFT if lead > 0 else Winner.RIGHT if lead < 0 else Winner.TIE


def fight(platform, numbers):
    """Real battles, whose voters know only their own taste. Returns each model's wins."""
    settings, wins = platform.settings, Counter()
    for number in numbers:
        voter, chat = f"taster-{number % 10}", chat_number(number)
        blind = battles.open_battle(
            platform.registry, settings.arena, settings.deadlines, voter, chat
        )
        winner = preferred(blind.left.text, blind.right.text)
        with platform.registry.write() as session:
            outcome = battles.vote(session, blind.battle_id, voter, winner)
        if winner is not Winner.TIE:
            wins[outcome.left if winner is Winner.LEFT else outcome.right] += 1
    return wins


@long_on_stack(4)
def test_coin_flips_recommend_nothing_and_a_taste_gives_a_variant_that_wins(stack, hub, endpoints):
    stack.configure(
        hub_endpoint=hub.url,
        reward_repo="tiny/reward",
        gates={"character_minimum": 0},
        stress={"requests": 1},
        retirement={"dry_run": True},
        reward_training=QUICK_TRAINING,
        **endpoints,
    )
    with stack.by_hand() as driver:
        for other in stack.json("status"):
            driver.deactivate(other["submission_id"])
        # Both serve their first sample. Only the second has others for a reward model to pick.
        runs = [driver.register("tiny/llama", best_of=n, reward_repo="none") for n in (1, 8)]
        plain, best = (driver.award(driver.deploy(run), 9).submission_id for run in runs)
    platform, rest = driver.platform, stack.rest

    exclude_everyone(platform.registry)
    cast_votes(platform.registry, 120, coin=True, sides=(plain, best), voters="coin")
    run = rest.trigger({"enter": True}, DAG)
    assert rest.await_end(run) == "success"
    skipped = {name for name, task in rest.tasks(run).items() if task["state"] == "skipped"}
    assert skipped == {"enter_best", "recommended"}
    flips = rest.xcom(run, "training_verdict")
    assert (flips["report"]["outcome"], flips["submission_id"]) == ("no_gain", None)
    assert "Nothing is recommended" in " ".join(rest.call("GET", run)["note"].split())
    exclude_everyone(platform.registry)

    vote_on_samples(platform, (plain, best), 250)
    training = stack.json("train-reward", "--enter")
    assert training["recommended"], training["reason"]
    variant = training["submission_id"]
    eventually(lambda: not driver.record(variant).awaits_verdict, 300, interval=0.5)
    assert driver.record(variant).admitted, driver.log(variant)

    driver.deactivate(plain)
    wins = fight(platform, range(250, 370))
    assert wins[variant] > 2 * wins[best], wins
    assert (
        ArenaBuilder(platform.registry).board()[variant].celo_rating
        > driver.record(best).celo_rating
    )

    with stack.by_hand() as driver:
        for id_ in (plain, best, variant):
            driver.teardown(id_)
    for each in (flips, training):
        stack.run("trainings", "delete", each["training_id"])
    assert not list(stack.home.glob("artifacts/*/rewards/trained/*"))
