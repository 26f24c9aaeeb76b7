"""Submissions' names in place of their ids, on the pages that a team's lead reads."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

from sqlalchemy import select

from audition.gateway.caller import Caller
from audition.inputs.spelling import folded
from audition.registry.tables import Submission


def distinct_names(caller: Caller, ids: Collection[str]) -> dict[str, str]:
    """By id. Anyone can choose any name, so one that could mean another of these is left out."""
    with caller.gateway.registry.read() as session:
        specs = session.execute(
            select(Submission.id, Submission.spec).where(Submission.id.in_(ids))
        )
        names = {id_: spec.model_name for id_, spec in specs if spec.model_name}
    uses = Counter(map(folded, [*names.values(), *ids]))
    return {id_: name for id_, name in names.items() if uses[folded(name)] == 1}


def with_names(text: str, names: Mapping[str, str]) -> list[tuple[str, str | None]]:
    """The text in pieces, each with its name if it is one of the ids."""
    return [(piece, names.get(piece)) for piece in re.split(r"([\w-]+)", text)]
