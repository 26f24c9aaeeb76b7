"""A budget that is used up, with submissions in both queues."""

from audition.registry import capacity, platform_state, submissions
from audition.registry.capacity import Budget
from audition.registry.tables import Reservation
from audition.schemas.spec import Spec

BUDGET = Budget(10, 2, "GB of memory")


def crowd(registry):
    with registry.write() as session:

        def register(name, owner):
            return submissions.register(session, Spec(model_repo=f"a/{name}"), owner).id

        def serve(name, owner, amount, reward, reward_amount):
            id_ = register(name, owner)
            wanted = Reservation(holder=id_, submission_id=id_, service=name, amount=amount)
            wanted.reward, wanted.reward_amount = reward, reward_amount
            capacity.request(session, BUDGET, wanted)

        platform_state.note_sweep(session, 0, BUDGET)
        serve("big", "ada", 6, "shared", 0.5)
        serve("big", "ada", 6, "shared", 0.5)
        capacity.request(session, BUDGET, capacity.for_job("scoring", capacity.ARENA, 2))
        capacity.request(session, BUDGET, capacity.for_job("build", register("unbuilt", "di"), 2))
        serve("late", "bo", 4, None, 0)
        serve("big", "cy", 6, "another", 0.25)
