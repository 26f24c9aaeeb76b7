"""What the commands print. Results go to standard output, and progress to standard error."""

import json
import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from audition.schemas.blend import shares
from audition.schemas.digits import Thresholds, beside
from audition.schemas.kind import Kind
from audition.schemas.record import LogLine, Quantization, Record
from audition.schemas.standing import Standing
from audition.schemas.status import EvalStatus, Status
from audition.schemas.summary import Summary
from audition.schemas.views import Variant
from audition.system.progress import WorkDone

# Names, replies and reasons come from strangers, so nothing is ever read as markup.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

_TOPICS = {"stay_in_character": "M-Eval", "safety": "Safety"}
_LEVEL_STYLES = {"WARNING": "yellow", "ERROR": "red"}
_STATUS_STYLES = {Status.DEPLOYED: "cyan", Status.REJECTED: "yellow", Status.FAILED: "red"}


class Exit(IntEnum):
    GOOD = 0
    FAILED = 1
    BAD_INPUT = 2
    REJECTED = 3


def printable(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", text)


def say(message: str, style: str | None = None) -> None:
    err.print(printable(message), style=style, soft_wrap=True)


def warn(message: str) -> None:
    say(f"Warning: {message}", "yellow")


def complain(message: str) -> None:
    say(f"Error: {message}", "red")


def show_progress() -> None:
    """Print the library's progress lines, for commands that do a stage's work themselves."""
    logger = logging.getLogger("audition")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)


def show_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def show_line(line: LogLine, console: Console, clock: str = "%H:%M:%S") -> None:
    stamp = (f"{line.timestamp.astimezone():{clock}}  ", "dim")
    style = _LEVEL_STYLES.get(line.level, "")
    console.print(Text.assemble(stamp, (line.entry, style)), soft_wrap=True)


def show_fields(fields: Iterable[tuple[str, str | Text | None]]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in fields:
        if value:
            table.add_row(name, value if isinstance(value, Text) else Text(printable(value)))
    out.print(table)


def plain_table(*headings: str) -> Table:
    return Table(
        *(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False
    )


def show_long_table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    """A line for each row. Rich would take seconds to lay out thousands of them."""
    table = [[Text(heading, "bold") for heading in headings], *rows]
    plain = [[printable(str(cell)) for cell in row] for row in table]
    widths = [max(map(cell_len, column)) for column in zip(*plain, strict=True)]
    coloured = out.color_system is not None and not out.no_color
    lines = []
    for row, texts in zip(table, plain, strict=True):
        cells = (
            (
                out.get_style(cell.style).render(text)
                if coloured and isinstance(cell, Text) and cell.style
                else text
            )
            + " " * (width - cell_len(text))
            for cell, text, width in zip(row, texts, widths, strict=True)
        )
        lines.append("  ".join(cells).rstrip())
    print(*lines, sep="\n")


def status_text(record: Record | Summary | Variant) -> Text:
    """Only a model that has passed the gates is green."""
    text, style = str(record.status), _STATUS_STYLES.get(record.status, "")
    if record.admitted:
        text, style = f"{text}, admitted", "green"
    if place := getattr(record, "queue_position", None):
        text += f", place {place} in the queue"
    elif record.model_eval_status is EvalStatus.PENDING:
        text += ", being judged" + " again" * record.admitted
    elif place := getattr(record, "turn_position", None):
        text += f", place {place} in line for its turn"
    return Text(text, style)


def number(value: float | None, *thresholds: float) -> str:
    return "" if value is None else beside(value, *thresholds)


def rating_text(standing: Standing) -> str:
    if standing.celo_rating is None or standing.celo_high is None:
        return ""
    margin = standing.celo_high - standing.celo_rating
    return f"{standing.celo_rating:.0f}" + (f" ±{margin:.0f}" if margin else "")


def members_text(blend: Mapping[str, float]) -> str:
    return "\n".join(f"{id_} {share:.1%}" for id_, share in shares(blend).items())


def _arena_fields(record: Record) -> list[tuple[str, str | None]]:
    rating, propriety = rating_text(record), number(record.propriety_score)
    replies = f"{record.propriety_total_count} replies, by {record.propriety_version}"
    replies += ", which is no longer in use" * record.propriety_outdated
    battles = f"{record.num_battles}, of which it won {record.num_wins}"
    return [
        ("Battles", battles if record.num_battles else None),
        ("Rating", rating and rating + (", provisional" if record.provisional else "")),
        ("Propriety", propriety and f"{propriety} over {replies}"),
    ]


def _endpoint_fields(record: Record) -> list[tuple[str, str | None]]:
    endpoint, status = record.endpoint, record.endpoint_status
    if not (endpoint and status):
        return []
    limit = f" of {endpoint.daily_limit:g}" if endpoint.daily_limit else ""
    return [
        ("Endpoint", endpoint.url),
        ("Not sent", ", ".join(status.unsent_settings)),
        ("Spent today", None if status.spent_today is None else f"{status.spent_today:.4g}{limit}"),
    ]


def _damage_fields(report: Quantization | None, *limits: float) -> list[tuple[str, str | None]]:
    if report is None or report.scheme == "none":
        return []
    unmeasured = report.unmeasured and f"not measured. {report.unmeasured}"
    worst = (f"{tensor.name} {tensor.error:.1%}" for tensor in report.worst_tensors[:3])
    return [
        ("Damage", report.damage.text(*limits) if report.damage else unmeasured),
        ("Worst tensors", "\n".join(worst)),
    ]


def _work_text(work: WorkDone) -> str:
    text = f"{work.activity} {work.done / work.total:.0%}"
    if work.seconds_left is None:
        return text
    return f"{text}, {'at most ' * work.may_end_early}about {work.seconds_left:,.0f} s left"


def _at_commit(repo: str | None, revision: str | None) -> str:
    return " at ".join(filter(None, (repo, (revision or "")[:12])))


def show_record(record: Record, as_json: bool, thresholds: Callable[[], Thresholds] = dict) -> None:
    """`thresholds` may cost a request, so it is called only if something was measured."""
    if as_json:
        show_json(record.model_dump(mode="json"))
        return
    model, quantized, stress = record.model_repo, None, None
    if record.model_revision:
        model += f" at {record.model_revision[:12]}"
    if record.model_architecture:
        model += f" ({record.model_architecture}, {record.model_size})"
    if sizes := record.quantization:
        quantized = (
            f"{sizes.scheme}, {sizes.source_bytes / 1e6:,.0f} MB to {sizes.bytes / 1e6:,.0f} MB"
        )
        quantized += " (reused)" if sizes.reused else ""
    if record.stress and record.stress.seconds:
        stress = (
            f"median {record.stress.percentiles['50']:.2f} s, "
            f"{record.stress.failures} of {record.stress.requests} requests failed"
        )
        if record.stress.levels:
            stress += (
                f"; within its limits at a concurrency of {record.stress.max_concurrency or 0}"
            )
    limits = thresholds() if record.scores or record.quantization else {}
    scores = [
        (_TOPICS.get(topic, topic), score.text(*limits.get(topic, ())))
        for topic, score in record.scores.items()
    ]
    stages = (f"{s.name} {s.seconds:.0f} s" for s in record.stages if (s.seconds or 0) >= 1)
    show_fields(
        [
            ("Submission", record.submission_id),
            ("Name", record.model_name),
            ("Competition", record.competition),
            ("Duplicate of", record.duplicate_of),
            ("Status", status_text(record)),
            ("Progress", "\n".join(map(_work_text, record.progress))),
            ("Held", Text(printable(record.hold.message), "yellow") if record.hold else None),
            ("Due to", record.reason),
            ("Disqualified", record.disqualified),
            ("Fault", record.fault),
            ("Kind", None if record.kind is Kind.MODEL else record.kind),
            ("Members", members_text(record.blend)) if record.blend else ("Model", model),
            ("Licence", record.licence),
            ("Base", _at_commit(record.base_repo, record.base_revision)),
            ("Base's licence", record.base_licence),
            *_endpoint_fields(record),
            ("Reward model", _at_commit(record.reward_repo, record.reward_revision)),
            ("Quantization", quantized),
            *_damage_fields(record.quantization, *limits.get("damage", ())),
            ("Device", record.device),
            ("Engine", record.engine),
            ("Stress check", stress),
            *scores,
            *_arena_fields(record),
            ("Stages", ", ".join(stages)),
        ]
    )
