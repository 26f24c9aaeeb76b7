"""An adapter on the real stack, whose preflight first has to wait out the Hub's rate limit."""

import pytest

from tests.support.adapters import save_adapter
from tests.support.driver import QUICK
from tests.support.sampling import long_on_stack

pytestmark = [pytest.mark.stack, pytest.mark.xdist_group("stack")]


@long_on_stack(0)
def test_from_a_rest_trigger_through_a_rate_limit_to_a_verdict(stack, hub, zoo, tmp_path):
    stack.use_stand_ins(character_minimum=0)
    lora = hub.publish("adapter/tiny", save_adapter(tmp_path / "lora", zoo / "llama"))
    rest, base = stack.rest, hub.repos["tiny/llama"]
    base.outage, base.limited_seconds = 429, 3

    run = rest.trigger({"model_repo": lora, "base_repo": "tiny/llama", **QUICK})
    rest.await_task(run, "preflight", "deferred")
    base.outage = None
    assert rest.await_end(run) == "success"
    assert rest.tasks(run)["preflight"]["try_number"] == 1
    record = rest.xcom(run, "verdict")
    assert (record["kind"], record["admitted"]) == ("adapter", True)
    assert record["base_revision"] == base.main
    assert "waiting for the Hub's rate limit" in stack.log(record["submission_id"])
    assert stack.json("teardown", record["submission_id"])["status"] == "torndown"
