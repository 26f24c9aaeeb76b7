"""Whether every file of the operator's personas is in use."""

from collections.abc import Iterator

from audition.errors import InputError
from audition.personas.library import available_personas
from audition.settings import Settings
from audition.stack.doctor.check import Check, CheckResult, run_checks


def examine_personas(settings: Settings) -> Iterator[CheckResult]:
    def count() -> str:
        problems: list[str] = []
        found = f"{len(available_personas(settings, problems.append))} in use"
        if problems:
            raise InputError(f"{found}, but {' '.join(problems)}")
        return found

    fix = "Mend or remove what is named. `audition personas FILE` checks one file."
    return run_checks([Check("personas", count, fix)])
