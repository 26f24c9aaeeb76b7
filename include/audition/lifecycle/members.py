"""Which submissions a blend may have as members."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.errors import InvalidFields, Problem
from audition.lifecycle.default_reward import default_reward
from audition.lifecycle.endpoints import require_allowed
from audition.registry.tables import Submission
from audition.schemas.record import Preflight
from audition.schemas.spec import GenerationParams, Spec
from audition.settings import Settings


def require_usable(
    session: Session, settings: Settings, spec: Spec, developer: str | None
) -> list[Submission]:
    """The members, or one error that names each one's problem. `developer` is None for an admin."""
    members, problems = [], []
    for id_ in spec.blend or ():
        member = session.get(Submission, id_)
        if member is None:
            problems.append(f"there is no submission {id_}")
        elif problem := _problem(member, developer, settings):
            problems.append(f"{id_} {problem}")
        else:
            members.append(member)
    if problems:
        raise InvalidFields("The blend is not valid:", [Problem("blend", p) for p in problems])
    for member in members:
        require_allowed(settings, member.spec, developer)
    return members


def candidates(
    session: Session, settings: Settings, name: str, most: int, *, is_admin: bool
) -> list[Submission]:
    """Those of the newest admitted that could be members, with `name`'s own first."""
    developer = None if is_admin else name
    own_first = Submission.developer_uid != name, Submission.created_at.desc()
    admitted = select(Submission).where(Submission.admitted).order_by(*own_first).limit(most)
    return [each for each in session.scalars(admitted) if not _problem(each, developer, settings)]


def check_blend(
    session: Session, settings: Settings, spec: Spec, developer: str | None
) -> Preflight:
    members = require_usable(session, settings, spec, developer)
    return Preflight(warnings=rank_warnings(members, settings))


def with_lengths_of(members: list[Submission], spec: Spec) -> Spec:
    """A blend's deadlines and its stress check allow for the longest of its members."""
    if not members:
        return spec
    longest = {
        name: max(getattr(each.spec.generation_params, name) for each in members)
        for name in ("max_input_tokens", "max_output_tokens")
    }
    return spec.model_copy(update={"generation_params": GenerationParams(**longest)})


def rank_warnings(members: list[Submission], settings: Settings) -> list[str]:
    ranked = settings.arena.eligible_output_tokens
    return [
        f"{each.id} does not have a max_output_tokens of {ranked}, so the blend can battle and get "
        "a rating, but is not eligible for a rank on the leaderboard, except in a competition."
        for each in members
        if each.spec.generation_params.max_output_tokens != ranked
    ]


def _problem(member: Submission, developer: str | None, settings: Settings) -> str | None:
    is_own = developer in (None, member.developer_uid)
    if not member.admitted:  # its status is for its owner to know
        return f"is {member.status} and not admitted" if is_own else "is not admitted"
    if member.spec.blend:
        return "is a blend itself. List its members in its place"
    if not (is_own or _is_public(member, settings)):
        return (
            "is another developer's, and is an endpoint or has a repo that is not public. "
            "Only its owner or an admin may blend it"
        )
    return None


def _is_public(member: Submission, settings: Settings) -> bool:
    """Whether anyone could have submitted the same weights."""
    model, reward = member.model, member.reward
    is_default = member.spec.reward_repo == default_reward(settings)
    open_reward = reward is None or is_default or reward.private is False
    return model is not None and model.private is False and open_reward
