"""Playing a scene: its submissions go in at once, and each meets its faults at the tripwires."""

import itertools
import json
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from tests.chaos import faults, remains
from tests.chaos.cases import TEARDOWN, Lane
from tests.chaos.faults import LONG, Spot
from tests.chaos.stack import BRIEF, TOKEN
from tests.support.processes import is_alive
from tests.support.servers import Handler, eventually

_STRIKING_ORDER = (faults.KILL_GATEWAY, faults.KILL_SCHEDULER, faults.KILL_STACK)
_HANDOVER = ("mark_deployed", "start_scorers")
_names = (f"chaos/m{number}" for number in itertools.count())


class TripwireHandler(Handler):
    def do_POST(self):
        report = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(200, self.server.scene.trip(**report))


class Scene:
    """In a `crowded` one, there is room for few services, and only rejected ones give way."""

    def __init__(self, stack, witness, lanes, *, crowded):
        self.stack, self.witness, self.lanes, self.crowded = stack, witness, lanes, crowded
        self.mishaps, self.orphans, self.leaks, self.kills = [], [], [], 0
        self._held, self._healing, self._doomed = [], [], set()
        self._submitted = threading.Event()
        self._rivals = {}  # the barrier at which each meets a teardown
        self._began = self._progressed = time.monotonic()

    def play(self):
        stack = self.stack
        # Three services beside the pool's, and one job.
        stack.arrange(**{"minimum": 10, "memory_gb": 4.7} if self.crowded else {})
        common = stack.publish(next(_names), "llama")
        for lane in self.lanes:
            self._cast(lane, common)
        with ThreadPoolExecutor(len(self.lanes)) as threads:
            list(threads.map(self._submit, self.lanes))
        self._submitted.set()
        while going := [lane for lane in self.lanes if not self._follow(lane)]:
            self._look_after_cases_that_are_over()
            self._strike_the_stack_if_all_are_held(going)
            assert not self.mishaps, self.mishaps
            assert time.monotonic() < self._progressed + LONG / 2, self._describe()
            time.sleep(0.5)
        stack.await_rest()
        self._look_after_cases_that_are_over()
        self._look_at_rest()
        for lane in self.lanes:
            stack.owner.deactivate(lane.id)
        stack.arrange(grace_seconds=0)
        self._look_at_rest()
        for lane in self.lanes:
            lane.last_status, lane.log = stack.driver.record(lane.id).status, self._log(lane)

    def trip(self, submission_id, dag_id, stage, try_number, moment, pid, job):
        """Runs in a thread of the tripwires' server, while the task waits for the answer."""
        self._submitted.wait()
        self._progressed = time.monotonic()
        job = job and psutil.Process(job)
        try:
            lane = eventually(lambda: self._lane(submission_id), 60)
            environment = lane.environments.setdefault((stage, try_number), {})
            spot = Spot(self, lane, stage, try_number, psutil.Process(pid), job, environment)
            if (dag_id, stage) == ("audition_evaluation", "register"):
                # The gateway may start an evaluation while the tasks before it are still held.
                _hold(spot, lambda: any(case.stage in _HANDOVER for case in lane.ahead))
            elif (dag_id, stage) != ("audition_submission", "verdict"):
                self._meet(spot, moment)
            return environment
        except Exception:
            self.mishaps.append(traceback.format_exc())
            return {}
        finally:
            with suppress(psutil.NoSuchProcess):
                if job:
                    job.resume()

    def bring_rival(self, lane):
        """Returns when a new submission is about to claim the artifacts that `lane` will delete."""
        rival = Lane(model=lane.model, reward=lane.reward, expected=self._by_scores)
        self._rivals[rival] = meeting = threading.Barrier(2)
        self._submit(rival)
        self.lanes.append(rival)
        meeting.wait(LONG)

    @property
    def _by_scores(self):
        return ("rejected", "submitter") if self.crowded else ("deployed", None)

    def _cast(self, lane, common):
        """A lane whose faults touch a repo, an artifact or a service has its own."""
        own = lane.has("preflight", "quantize", "damage", *TEARDOWN) or any(
            case.fault in (faults.CORRUPTION, faults.KILL_PREDICTOR) for case in lane.cases
        )
        lane.model = self.stack.publish(next(_names), "llama") if own else common
        own = lane.has("tensorize")
        lane.reward = self.stack.publish(next(_names), "reward") if own else "tiny/reward"
        ends = (case.fault.ends_as for case in lane.cases if case.fault.ends_as)
        lane.expected = next(ends, self._by_scores)

    def _submit(self, lane):
        record = self.stack.owner.submit(
            lane.model, hub_token=TOKEN, reward_repo=lane.reward, **BRIEF
        )
        lane.id = record.submission_id
        self.witness.records.append(record)

    def _lane(self, submission_id):
        return next((lane for lane in self.lanes if lane.id == submission_id), None)

    def _meet(self, spot, moment):
        lane = spot.lane
        for case, try_number in list(lane.struck.items()):
            if case.stage == spot.stage and spot.try_number > try_number:
                lane.retried.add(case)
        for earlier, heal in list(self._healing):
            same_stage = (earlier.lane, earlier.stage) == (lane, spot.stage)
            if same_stage and spot.try_number > earlier.try_number:
                heal()
                self._healing.remove((earlier, heal))
        if spot.stage == "quantize" and lane in self._rivals:
            self._rivals.pop(lane).wait(LONG)
        due = [case for case in lane.ahead if (case.stage, case.moment) == (spot.stage, moment)]
        if due and due[0].fault.shared:
            self._held.append(spot)
            _hold(spot, lambda: spot.task in self._doomed or set(due) & set(lane.ahead))
            self._held.remove(spot)
        elif due:
            (case,) = due
            if heal := case.fault.strike(spot):
                self._healing.append((spot, heal))
            self._note(case, spot)

    def _strike_the_stack_if_all_are_held(self, going):
        due = [
            (case, spot)
            for spot in list(self._held)
            for case in spot.lane.ahead
            if case.stage == spot.stage and is_alive(spot.task)
        ]
        held = [spot.lane for _, spot in due]
        busy = (not lane.is_at_rest or (lane.ahead and lane not in held) for lane in going)
        if not due or any(busy):
            return
        fault = min((case.fault for case, _ in due), key=_STRIKING_ORDER.index)
        self.leaks += remains.files_with_token(self.stack)
        self.witness.look()
        if fault is not faults.KILL_GATEWAY:
            # Workers outlive their scheduler. They stay in their stages until it is restarted.
            self._doomed.update(spot.task for _, spot in due)
        fault.strike(self.stack)
        self.kills += fault is faults.KILL_STACK
        for case, spot in due:
            if case.fault is fault:
                self._note(case, spot)
        if fault is faults.KILL_STACK:
            self.stack.up()
        else:
            self.stack.await_health()

    def _follow(self, lane):
        """Whether it has come to its end. Its owner tears it down if a case lies in there."""
        record = self.stack.driver.record(lane.id)
        if lane.record is None:
            if record.awaits_verdict:
                return False
            if any(case.stage == "verdict" for case in lane.ahead) and record.fault != "platform":
                return False
            lane.record = record
            self._say(f"{lane.id} is {record.status} due to {record.reason:.150}")
            if missed := [case for case in lane.ahead if case.stage not in TEARDOWN]:
                lane.cases = [case for case in lane.cases if case not in missed]  # its tests fail
            if lane.has(*TEARDOWN):
                self.stack.owner.teardown(lane.id)
        return not lane.has(*TEARDOWN) or (record.status == "torndown" and not lane.ahead)

    def _look_after_cases_that_are_over(self):
        """A case is over when its stage is, with all of its tries."""
        struck = [(lane, case) for lane in self.lanes for case in list(lane.struck)]
        busy = remains.at_work(self.stack)
        over = [
            (lane, case)
            for lane, case in struck
            if case not in lane.remains and (lane.id, case.stage) not in busy
        ]
        if over:
            leaks = remains.files_with_token(self.stack)  # before a sweep could delete one
            orphans = remains.left_by_a_sweep(self.stack)
            for lane, case in over:
                lane.remains[case] = {"orphans": orphans, "files with the token": leaks}

    def _look_at_rest(self):
        self.stack.await_rest()
        self.stack.sweep()
        self.stack.await_rest()  # of the teardowns that it started
        self.orphans += remains.orphans(self.stack)
        self.leaks += remains.files_with_token(self.stack)

    def _note(self, case, spot):
        spot.lane.struck[case] = spot.try_number
        self._say(f"{spot.lane.id}: {case}")

    def _say(self, text):
        print(f"{time.monotonic() - self._began:5.0f} s  {text}", flush=True)

    def _log(self, lane):
        return self.stack.driver.log(lane.id)

    def _describe(self):
        return "\n\n".join(
            f"{lane.id} has ahead {[*map(str, lane.ahead)]}\n{self._log(lane)[-600:]}"
            for lane in self.lanes
        )


def _hold(spot, needed):
    while is_alive(spot.task) and needed():
        time.sleep(0.1)
