"""The table of faults by stage, its seeded sample, and how its cases share submissions."""

import itertools
import random
from dataclasses import dataclass, field

from tests.chaos import faults
from tests.chaos.faults import Fault

BUILDS = ("quantize", "tensorize")
SCORERS = ("m_eval", "safety")
JOBS = (*BUILDS, *SCORERS)
SERVED = ("wait_ready", "stress_check", "mark_deployed", "start_scorers", "damage", *SCORERS)
UNDECIDED = ("register", "preflight", *BUILDS, "template", "deploy", *SERVED)
TEARDOWN = ("delete_service", "delete_artifacts", "mark_torndown")
STAGES = (*UNDECIDED, "verdict", *TEARDOWN)

TABLE = {
    faults.KILL_TASK: STAGES,
    faults.KILL_JOB: JOBS,
    faults.KILL_DAMAGE_JOB: ("quantize",),
    faults.KILL_PREDICTOR: SERVED,
    faults.KILL_GATEWAY: STAGES,
    faults.KILL_SCHEDULER: STAGES,
    faults.KILL_STACK: STAGES,
    faults.HUB_429: ("preflight", "quantize"),
    faults.HUB_503: ("preflight", "tensorize"),
    faults.HUB_SILENT: ("preflight", "tensorize"),
    faults.HUB_CUT: BUILDS,
    faults.HUB_DOWN: ("preflight",),
    faults.STORE_FAILS: BUILDS,
    faults.JOB_DISK_FULL: BUILDS,
    faults.TASK_DISK_FULL: ("template", "deploy", "mark_deployed"),
    faults.CORRUPTION: ("deploy",),
    faults.JUDGE_DOWN: SCORERS,
    faults.RUN_LOST: ("m_eval",),
    faults.DEACTIVATION: UNDECIDED,
    faults.NEW_USER: ("delete_artifacts",),
}
# Each held submission takes one of the stack's eight workers.
MOST_HELD = 6


@dataclass(frozen=True)
class Case:
    fault: Fault
    stage: str

    def __str__(self):
        return f"{self.fault.name} in {self.stage}"

    @property
    def place(self):
        return STAGES.index(self.stage)

    @property
    def moment(self):
        # Whatever happens around a job happens while it runs.
        around = self.fault in (faults.KILL_PREDICTOR, faults.DEACTIVATION)
        return "during" if around and self.stage in JOBS else self.fault.moment


EVERY_CASE = [Case(fault, stage) for fault, stages in TABLE.items() for stage in stages]


@dataclass(eq=False)
class Lane:
    """One submission, the cases that it goes through, and what was seen of them."""

    cases: list[Case] = field(default_factory=list)
    model: str = ""
    reward: str = ""
    id: str = ""
    struck: dict[Case, int] = field(default_factory=dict)  # in which try of its stage
    retried: set[Case] = field(default_factory=set)
    remains: dict[Case, dict] = field(default_factory=dict)  # as found when each was over
    environments: dict = field(default_factory=dict)  # for a try, which may defer and resume
    expected: tuple[str, str | None] | None = None  # its status and fault
    record: object = None  # at its verdict
    last_status: str = ""
    log: str = ""

    @property
    def ahead(self):
        return [case for case in self.cases if case not in self.struck]

    @property
    def is_at_rest(self):
        """Whether each fault that struck it alone has run its course."""
        own = [case for case in self.struck if case.fault.retried and not case.fault.shared]
        return self.retried.issuperset(own)

    def has(self, *stages):
        return any(case.stage in stages for case in self.cases)

    def takes(self, case):
        """One fault to a stage, which leaves it a try to succeed in, and none after the end."""
        return all(
            not (_meet(other, case) or _cuts_off(other, case) or _cuts_off(case, other))
            for other in self.cases
        )


def _meet(one, other):
    """`damage` runs beside `m_eval`, and it is `wait_ready` that finds a corrupted artifact."""
    stages = {one.stage, other.stage}
    if faults.CORRUPTION in (one.fault, other.fault) and "wait_ready" in stages:
        return True
    return len(stages) == 1 or stages == {"damage", "m_eval"}


def _cuts_off(end, case):
    beside = {end.stage, case.stage} == set(BUILDS)
    return end.fault.ends_as is not None and (beside or case.place > end.place)


def sample(size, seed):
    """The faults take turns, the kills first, each in a stage that the seed picks.

    Of the two kills that restart Airflow, which is what takes time, a turn has only one.
    """
    chance = random.Random(seed)
    rows = {fault: [Case(fault, stage) for stage in stages] for fault, stages in TABLE.items()}
    rows[faults.KILL_JOB] += rows.pop(faults.KILL_DAMAGE_JOB)
    rows[faults.KILL_STACK] += rows.pop(faults.KILL_SCHEDULER)
    shuffled = [chance.sample(row, len(row)) for row in rows.values()]
    chance.shuffle(shuffled)
    shuffled.sort(key=lambda row: not row[0].fault.name.startswith("SIGKILL"))
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*shuffled))
    return [case for case in in_turn if case][:size]


def plan(cases):
    """Scenes of lanes. Each lane is held in another stage, so that one kill is several cases."""
    held = sorted({case.stage for case in cases if case.fault.shared}, key=STAGES.index)
    lanes = [Lane() for _ in held[:MOST_HELD]]
    for lane, stage in zip(itertools.cycle(lanes), held):
        lane.cases += [case for case in cases if case.fault.shared and case.stage == stage]
    others = [case for case in cases if not case.fault.shared]
    for case in sorted(others, key=lambda case: case.fault.ends_as is None):
        willing = [lane for lane in lanes if lane.takes(case)]
        if not willing:
            lanes.append(Lane())
        min(willing or lanes[-1:], key=lambda lane: len(lane.cases)).cases.append(case)
    return [scene for scene in (lanes[:MOST_HELD], lanes[MOST_HELD:]) if scene]
