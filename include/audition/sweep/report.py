"""What a sweep did, or would do, and what it could not."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from audition.errors import Superseded, describe

log = logging.getLogger(__name__)


@dataclass
class Report:
    dry_run: bool
    actions: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def do(self, action: str, why: str, change: Callable[[], object]) -> None:
        """Every change goes through here. It raises Superseded where it finds itself too late."""
        with self.item(action):
            if not self.dry_run:
                change()
            self.actions.append(action)
            log.info("%s: %s, because %s", "Dry run" if self.dry_run else "Done", action, why)

    @contextmanager
    def item(self, name: str) -> Iterator[None]:
        """Whatever goes wrong inside is noted, and the sweep goes on."""
        try:
            yield
        except Superseded as reason:
            log.info("Called off, as %s: %s", reason, name)
        except Exception as error:
            self.errors.append(f"{name}: {describe(error)}")
            log.error("Failed: %s", self.errors[-1])
