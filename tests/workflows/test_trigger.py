import asyncio

from audition.workflows.trigger import StageTrigger


def test_a_wait_that_0_1_0_stored_loads_and_wakes_its_task():
    stored = {"dag": "audition_submission", "run": "r", "stage": "deploy", "reason": "room"}
    trigger = StageTrigger(**stored)
    assert trigger.serialize() == ("audition.workflows.trigger.StageTrigger", stored)

    async def events():
        return [event async for event in trigger.run()]

    assert len(asyncio.run(events())) == 1
