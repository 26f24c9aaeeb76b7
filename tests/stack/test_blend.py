"""A blend on the real stack: Airflow skips what it has no use for, and goes on."""

import pytest

from tests.support.sampling import long_on_stack

pytestmark = [pytest.mark.stack, pytest.mark.xdist_group("stack")]


@long_on_stack(1)
def test_from_a_rest_trigger_to_a_verdict_a_battle_and_back_down(stack, hub, zoo):
    stack.use_stand_ins(character_minimum=0)
    rest, repo = stack.rest, hub.publish("member/tiny", zoo / "third")
    with stack.by_hand() as driver:
        runs = [driver.register(repo, reward_repo=each) for each in ("none", "tiny/reward")]
        members = [driver.award(driver.deploy(run), 9).submission_id for run in runs]
    services = stack.services()

    run = rest.trigger({"blend": {members[0]: 3, members[1]: 1}})
    assert rest.await_end(run) == "success"
    record = rest.xcom(run, "verdict")
    blend = record["submission_id"]
    assert (record["kind"], record["admitted"], stack.services()) == ("blend", True, services)
    skipped = {name for name, task in rest.tasks(run).items() if task["state"] == "skipped"}
    assert skipped == {"quantize", "tensorize", "template", "deploy", "wait_ready", "rejected"}
    assert "a blend answers through its members" in rest.log(run, "deploy")

    stack.run("deactivate", members[0])
    fought = stack.run("battle", stdin="Hello\nleft\n" * 3).stdout
    assert fought.count(blend) == 3, "its one opponent is its other member"

    with stack.by_hand() as driver:
        for member in members:
            driver.teardown(member)
    assert stack.json("status", blend)["status"] == "inactive"
    assert stack.json("teardown", blend)["status"] == "torndown"
