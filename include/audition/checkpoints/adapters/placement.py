"""Which of the base's tensors each change belongs to, with a tied head treated as PEFT does."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from audition.checkpoints.adapters.changes import Change
from audition.checkpoints.adapters.source import NAME_A_BASE, AdapterSource
from audition.checkpoints.checkpoint import Checkpoint
from audition.checkpoints.contents import TABLES
from audition.checkpoints.families import HEAD, TABLE, is_tied
from audition.checkpoints.language_model import text_name
from audition.checkpoints.tensors import FLOATS, Tensor
from audition.errors import InputError

_RESIZABLE = (*TABLES, HEAD, "lm_head.bias", "embed_out.weight")
_SHARED_LORA = (
    "The base ties its head to its embedding table, so the adapter's LoRA on either is merged into "
    "both, as PEFT merges it. That is not how it was trained. To keep them apart, train them "
    "through modules_to_save."
)


class Placed(NamedTuple):
    start: str  # the base's tensor. A head that is no longer tied starts from the table
    change: Change


@dataclass(frozen=True)
class Placement:
    source: AdapterSource
    placed: dict[str, Placed]  # by the name in the merged model
    warnings: list[str]

    def merged_shape(self, name: str, start: Tensor) -> tuple[int, ...]:
        change, shape = self.placed[name].change, start.shape
        if change.saved and name.endswith(_RESIZABLE):  # tokens may have been added
            shape = (change.saved.shape[0], *shape[1:])
        parts = (change.saved, *change.loras, change.shift[0] if change.shift else None)
        for found in (part.shape for part in parts if part):
            if found != shape or start.dtype not in FLOATS:
                raise InputError(
                    f"{self.source.name} is for a {name:.100} of the shape {list(found)}, but that "
                    f"of {self.source.base.name} is {start.dtype} {list(shape)}. Name the base "
                    f"that it was trained on {NAME_A_BASE}. If you resized the embeddings, save "
                    "the adapter with save_embedding_layers=True."
                )
        return shape


def place(
    source: AdapterSource, changes: dict[str, Change], base: Checkpoint, names: Collection[str]
) -> Placement:
    """`names` are those of all the base's tensors."""
    stored, left = {text_name(name): name for name in names}, dict(changes)
    placed, warnings = {}, []
    table = stored.get(TABLE) or next((name for name in names if name.endswith(TABLES)), None)
    head = stored.get(HEAD)
    table_name = next((name for name in changes if name.endswith(TABLES)), "")
    if (table_name or HEAD in changes) and (start := _tied_start(base, table, head)):
        of_table, of_head = _through_tie(
            left.pop(table_name, Change()), left.pop(HEAD, Change()), source
        )
        if table or of_table is not of_head:
            placed[table or table_name or TABLE] = Placed(start, of_table)
        if head or of_table is not of_head:
            placed[head or HEAD] = Placed(head or start, of_head)
        if of_table is of_head and of_table.loras:
            warnings.append(_SHARED_LORA)
    for name, change in left.items():
        # Some bases, such as GPT-2, are stored without the first part of each name.
        found = stored.get(name) or stored.get(name.partition(".")[2])
        if found is None:
            raise InputError(
                f"{source.name} changes {name:.100}, which {source.base.name} does not have. "
                f"Name the base that it was trained on {NAME_A_BASE}."
            )
        placed[found] = Placed(found, change)
    return Placement(source, placed, warnings)


def _tied_start(base: Checkpoint, table: str | None, head: str | None) -> str | None:
    """The tensor that is both the table and the head, if transformers would load one as both."""
    flag = base.config.get("tie_word_embeddings", head is None or is_tied(base.config))
    differ = table and head and not (base.pickled or base.look_alike(table, head))
    return table or head if flag and not differ else None


def _through_tie(table: Change, head: Change, source: AdapterSource) -> tuple[Change, Change]:
    """The changes to the table and to the head. They are one object where the tie remains."""
    attached = [change for change in (table, head) if not change.detached]
    if len(attached) < 2 and source.config.ensure_weight_tying:
        copy = table if table.detached else head
        return copy, copy
    shared = Change(
        saved=next((change.saved for change in reversed(attached) if change.saved), None),
        loras=tuple(lora for change in attached for lora in change.loras),
    )
    return table if table.detached else shared, head if head.detached else shared
