"""Restarting the embedded stack's components when they die or hang, one at a time.

It reads no settings and opens no database, so that a fault in either does not stop it. The
monitor does the same for the supervisor's own process.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import Timeout

from audition.errors import describe
from audition.settings.home import is_full
from audition.stack import components, health
from audition.stack.health import Outage
from audition.stack.state import State, lock

START_SECONDS = 180
HUNG_SECONDS = 45  # for Airflow's jobs, after the 30 s that a heartbeat is good for
# A hung component may have been holding SQLite's lock, and so have silenced the others.
RECOVERY_SECONDS = 20
_INTERVAL_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 60


@dataclass
class _History:
    """Of one component, by a clock that stands still while the machine sleeps."""

    silent_since: float | None = None
    has_responded: bool = False  # since it was last started
    pause: float = 0  # it doubles with each start that fails
    start_after: float = 0


class Supervisor:
    def __init__(
        self, home: Path, names: Collection[str], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._home, self._clock = home, clock
        self._recovering_until = 0.0
        # It first looks once `up` has seen them all respond.
        self._history = {name: _History(has_responded=True) for name in names}

    def check(self) -> None:
        state = State.load(self._home)
        if not state.ready:
            return
        # On a full disk nothing could be started, and silence is no sign of a hang.
        full = is_full(self._home)
        outages = {} if full else health.outages(self._home, state, self._history)
        now = self._clock()
        for name, history in self._history.items():
            if name not in outages:
                self._history[name] = _History(has_responded=history.has_responded or not full)
                continue
            if history.silent_since is None:
                history.silent_since = now
            patience = HUNG_SECONDS if history.has_responded else START_SECONDS
            hung = now >= max(history.silent_since + patience, self._recovering_until)
            if (outages[name] is Outage.DEAD or hung) and now >= history.start_after:
                with suppress(Timeout):  # `up` or `down` is at work
                    self._restart(name, state, outages[name])

    def _restart(self, name: str, seen: State, outage: Outage) -> None:
        with lock(self._home).acquire(blocking=False):
            state = State.load(self._home)
            if not state.ready or state.running.get(name) != seen.running.get(name):
                return
            pause = min(max(2 * self._history[name].pause, 2), _LONGEST_PAUSE_SECONDS)
            self._history[name] = _History(pause=pause, start_after=self._clock() + pause)
            state.save(self._home)  # what could not be recorded again is not stopped
            say(f"The {name} {outage}, and is started again.")
            components.stop(state, [name])
            components.start(self._home, state, name)
            if outage is Outage.SILENT:
                self._recovering_until = self._clock() + RECOVERY_SECONDS


def say(text: str) -> None:
    with suppress(OSError):  # a full disk must not end the watch
        os.write(1, f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} {text}\n".encode(errors="replace"))


class Loop:
    """The main loop of the supervisor or the monitor."""

    def __init__(self, name: str) -> None:
        self.home = Path(os.environ["AUDITION_HOME"])
        self._name = name
        self._said: dict[str, str] = {}

    def rounds(self, seconds: float) -> Iterator[None]:
        # It finishes its round, so that no process is started and left unrecorded.
        stopping = threading.Event()
        signal.signal(signal.SIGTERM, lambda *_: stopping.set())
        while not stopping.is_set():
            health.beat(self.home, self._name)
            yield
            stopping.wait(seconds)

    @contextmanager
    def logging_errors(self, name: str) -> Iterator[None]:
        """A failure is logged once, and the next round tries again."""
        try:
            yield
        except Exception as error:
            if self._said.get(name) != describe(error):
                self._said[name] = describe(error)
                say(f"While {name}: {self._said[name]}")
        else:
            self._said.pop(name, None)


def main() -> None:
    loop = Loop("supervisor")
    supervisor = Supervisor(loop.home, [n for n in components.COMMANDS if n != "supervisor"])
    for _ in loop.rounds(_INTERVAL_SECONDS):
        with loop.logging_errors("looking at the components"):
            supervisor.check()


if __name__ == "__main__":
    main()
