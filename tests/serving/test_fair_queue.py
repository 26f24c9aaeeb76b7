import asyncio

from audition.errors import code_of
from audition.serving.fair_queue import FairQueue


def play(callers, waiting, cancelled=()):
    """All arrive while one is at work. Returns the order of the turns, and who was turned away."""

    async def main():
        queue, turns = FairQueue(1, waiting), []

        async def request(name):
            await queue.enter(name[0])
            turns.append(name)
            queue.leave()

        await queue.enter("first")
        tasks = {name: asyncio.create_task(request(name)) for name in callers.split()}
        await asyncio.sleep(0)
        for name in cancelled:
            tasks[name].cancel()
        queue.leave()
        ends = await asyncio.gather(*tasks.values(), return_exceptions=True)
        await asyncio.wait_for(queue.enter("last"), 60)  # no turn was lost
        refused = [name for name, end in zip(tasks, ends, strict=True) if code_of(end) == "busy"]
        return " ".join(turns), " ".join(refused)

    return asyncio.run(main())


def test_callers_take_turns():
    assert play("a1 a2 a3 b1 c1 b2", 9) == ("a1 b1 c1 a2 b2 a3", "")


def test_a_full_queue_makes_room_at_the_cost_of_the_caller_with_the_most():
    assert play("a1 a2 a3 a4 b1 c1 d1", 3) == ("a1 b1 c1", "a2 a3 a4 d1")


def test_with_no_places_nobody_waits():
    assert play("a1 b1", 0) == ("", "a1 b1")


def test_a_request_that_is_cancelled_passes_on_its_place_or_its_turn():
    assert play("a1 b1 c1 d1", 9, cancelled=["a1", "c1"]) == ("b1 d1", "")
