"""Training a reward model on the votes, following it, and what an admin does with it afterwards."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from audition.errors import InputError
from audition.gateway.caller import Caller
from audition.gateway.console.following import poll_seconds
from audition.gateway.console.pages import ROOT, attachment, redirect, render
from audition.gateway.console.sessions import Admin
from audition.gateway.refusals import Refusal, refusal_for
from audition.gateway.routes import trainings as api
from audition.gateway.routes.paging import Offset
from audition.lifecycle.default_reward import default_base
from audition.registry import trainings
from audition.report.charts import IntervalChart, Whisker
from audition.schemas.audit import checked_reason
from audition.schemas.rewards import Accuracy, RewardReport
from audition.schemas.training import StepsDone

router = APIRouter(prefix="/admin/trainings")

_HERE = ROOT + router.prefix
_ROWS = 50
_LOG_LINES = 1000
_COIN = 0.5

Text = Annotated[str, Form()]


@router.get("")
def list_trainings(request: Request, caller: Admin, offset: Offset = 0) -> Response:
    return _list_page(request, caller, {"base_repo": "", "enter": "", "reason": ""}, offset=offset)


@router.post("")
def train(
    request: Request, caller: Admin, base_repo: Text = "", enter: Text = "", reason: Text = ""
) -> Response:
    try:
        by = replace(caller.requester, reason=checked_reason(reason))
        id_ = caller.gateway.trainings.start(by, base_repo, enter=bool(enter))
    except InputError as error:
        values = {"base_repo": base_repo, "enter": enter, "reason": reason}
        return _list_page(request, caller, values, refusal_for(error))
    return redirect(f"{_HERE}/{id_}")


@router.get("/{training_id}")
def training(request: Request, caller: Admin, training_id: int, after: Offset = 0) -> Response:
    """An open page asks for itself again, with the log `after` the line that it has reached."""
    return _page(request, caller, training_id, after)


@router.post("/{training_id}/enter")
def enter_best(request: Request, caller: Admin, training_id: int) -> Response:
    try:
        record = api.enter(caller, training_id)
    except InputError as error:
        return _page(request, caller, training_id, refusal=refusal_for(error))
    return redirect(f"{ROOT}/submissions/{record.submission_id}")


@router.post("/{training_id}/delete")
def delete(request: Request, caller: Admin, training_id: int) -> Response:
    try:
        api.delete(caller, training_id)
    except InputError as error:
        return _page(request, caller, training_id, refusal=refusal_for(error))
    return redirect(f"{_HERE}/{training_id}")


@router.get("/{training_id}/files/{name}")
def model_file(caller: Admin, training_id: int, name: str) -> Response:
    return attachment(api.training_file(caller, training_id, name), name)


def _list_page(
    request: Request,
    caller: Caller,
    values: Mapping[str, str],
    refusal: Refusal | None = None,
    offset: int = 0,
) -> Response:
    return render(
        request,
        "contest/trainings.html",
        refusal.status if refusal else 200,
        page=api.list_trainings(caller, _ROWS, offset),
        offset=offset,
        page_size=_ROWS,
        default_base=default_base(caller.gateway.settings),
        poll_seconds=poll_seconds(caller, 5),
        values=values,
        problems=refusal.problems if refusal else [],
    )


def _page(
    request: Request,
    caller: Caller,
    training_id: int,
    after: int = 0,
    refusal: Refusal | None = None,
) -> Response:
    # Before the log, since the page stops following once it has the verdict.
    found = api.training(caller, training_id)
    lines = api.training_logs(caller, training_id, after, _LOG_LINES)
    with caller.gateway.registry.read() as session:
        steps = StepsDone.of(trainings.last_entry(session, training_id) or "")
    return render(
        request,
        "contest/training.html",
        refusal.status if refusal else 200,
        training=found,
        lines=lines,
        reached=lines[-1].number if lines else after,
        follows=found.awaits_verdict or len(lines) == _LOG_LINES,
        poll_seconds=poll_seconds(caller, 1),
        steps=steps,
        chart=_accuracy_chart(found.report),
        refusal=refusal,
    )


def _accuracy_chart(report: RewardReport | None) -> IntervalChart | None:
    if not (report and (found := report.evaluation)):
        return None

    def whisker(name: str, each: Accuracy, style: str = "undecided") -> Whisker:
        text = f"{each.accuracy:.3f} ({each.low:.3f} to {each.high:.3f})"
        return Whisker(name, each.low, each.accuracy, each.high, text, style)

    rows = [
        whisker("Trained model", found.trained, "better" if report.recommended else "undecided"),
        whisker("Base model", found.base),
        whisker("Longer reply", found.longer_wins),
    ]
    title = f"Accuracy on {found.pairs:,} held-out pairs, from {found.chats:,} chats"
    return IntervalChart(title, rows, _COIN, "{:.2f}".format)
