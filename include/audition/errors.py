"""Failures that say whose they are, what happened and what to do."""

import difflib
import errno
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

if TYPE_CHECKING:
    from pydantic import ValidationError

_MAX_PROBLEMS = 30
UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")  # by PostgreSQL, and in UTF-8


class Fault(StrEnum):
    SUBMITTER = "submitter"
    PLATFORM = "platform"


class ErrorCode(StrEnum):
    """What went wrong, for code to branch on. A message's wording may change, and these do not.

    The reference is generated from the text under each, which starts with its HTTP statuses.
    """

    INVALID_INPUT = "invalid_input"
    """400, 405: The input is bad, or the submission's status does not allow the action. In a
    record, it is any fault of the submitter's that has no code of its own."""
    PLATFORM_ERROR = "platform_error"
    """500, 503: A model, the Hub or the registry is unavailable, or the gateway failed. In a
    record, it is any fault of the platform's that has no code of its own."""

    # A request that the gateway refuses.
    INVALID_KEY = "invalid_key"
    """401: There is no key, or it is unknown or revoked."""
    KEY_EXPIRED = "key_expired"
    """401: The key has expired."""
    FORBIDDEN = "forbidden"
    """403: Your role does not allow it, or the submission is not yours."""
    NO_SUCH_ROUTE = "no_such_route"
    """404: The gateway has no such path."""
    TOO_LARGE = "too_large"
    """413: The chat has more messages than `gateway.max_history`, or the request is past another
    limit."""
    RATE_LIMITED = "rate_limited"
    """429: You sent too many requests in a minute, or too many chats or battles at once.
    `Retry-After` says how long to wait."""

    # A request that the lifecycle refuses.
    NO_SUCH_SUBMISSION = "no_such_submission"
    """404: No submission has that id. On OpenAI's routes, none that you can chat with."""
    ALREADY_PENDING = "already_pending"
    """409: The submission is pending, so it cannot be redeployed."""
    ALREADY_EVALUATING = "already_evaluating"
    """409: An evaluation of the submission is running already."""
    IDEMPOTENCY_CONFLICT = "idempotency_conflict"
    """409: The idempotency key was used for another submission."""
    BARRED = "barred"
    """403: Only an admin can redeploy or evaluate this submission."""
    DISQUALIFIED = "disqualified"
    """403: The submission or its developer is disqualified."""
    QUOTA_REACHED = "quota_reached"
    """429: You have `gateway.live_submissions` live submissions already. Deactivate one first."""
    CONSENT_NEEDED = "consent_needed"
    """403: The chat is not shared, and would go to a developer's own server."""
    ERASED = "erased"
    """410: The user was erased during the request, or the reply that it names has no text any
    more."""

    # A vote that is refused.
    ALREADY_VOTED = "already_voted"
    """400: The battle has another vote already, which stands."""
    BATTLE_EXPIRED = "battle_expired"
    """400: The time for the battle's vote has passed."""

    # A request about a key or a person.
    AMBIGUOUS_NAME = "ambiguous_name"
    """400: The name could mean two people."""
    NO_SUCH_KEY = "no_such_key"
    """404: Nobody of that name has a key."""
    LAST_ADMIN = "last_admin"
    """409: The change would leave no admin, now or once the other admins' keys expire."""

    # A request about a competition, or one that its rules refuse.
    NO_SUCH_COMPETITION = "no_such_competition"
    """404: No competition has that name."""
    COMPETITION_CONFLICT = "competition_conflict"
    """409: A competition is open already, an earlier one had that name, or one of its entries was
    to be the baseline."""
    NO_RESULT_YET = "no_result_yet"
    """409: The competition has not closed, so it has no result."""
    ENTRIES_CLOSED = "entries_closed"
    """409: The competition takes no entries yet, or no more."""
    ENTRY_LIMIT = "entry_limit"
    """429: You have made today's entries. The message says when the next is allowed."""
    NOT_AN_ENTRY = "not_an_entry"
    """409: The submission is from before this competition. Submit it anew."""
    TOO_MANY_PARAMETERS = "too_many_parameters"
    """400: The model is larger than the competition allows, or its size cannot be checked."""
    LICENCE_NOT_ALLOWED = "licence_not_allowed"
    """400: The competition does not allow the model's licence, or that cannot be checked."""
    VOTES_CLOSED = "votes_closed"
    """409: The competition takes no more battles or votes, or the battle is from before it."""

    # A request about a training.
    NO_SUCH_TRAINING = "no_such_training"
    """404: No training has that id."""
    NO_SUCH_USER = "no_such_user"
    """404: The backend has no end user of that name."""
    ALREADY_TRAINING = "already_training"
    """409: Another training is running."""
    TRAINING_IN_USE = "training_in_use"
    """409: The training's model cannot be deleted, since a submission or the setting `reward_repo`
    names it."""

    # Why a chat got no reply.
    BUSY = "busy"
    """503: The model's service has no time for the request now. It is not the model's error.
    `Retry-After` says how long to wait."""
    REPLY_TIMED_OUT = "reply_timed_out"
    """503: The model worked on the reply for longer than it may."""
    SERVICE_UNREACHABLE = "service_unreachable"
    """503: The model's service refused or dropped the connection."""
    SERVICE_UNRESPONSIVE = "service_unresponsive"
    """503: The model's service hangs, and is restarted. Or an endpoint did not answer in time."""

    # What is wrong with an endpoint. One that is down is `service_unreachable`.
    WRONG_KEY = "wrong_key"
    """400, 503: An endpoint refuses its key: 400 at its preflight, and 503 afterwards."""
    WRONG_MODEL = "wrong_model"
    """400, 503: The endpoint has no such model."""
    WRONG_URL = "wrong_url"
    """400, 503: The endpoint has no chat completions at its URL."""
    ENDPOINT_REFUSED = "endpoint_refused"
    """503: The endpoint refuses a request, although its preflight passed."""
    NETWORK_BLOCKED = "network_blocked"
    """A network policy keeps the gates from an endpoint."""
    DAILY_LIMIT = "daily_limit"
    """503: An endpoint has spent its daily limit."""

    # Why a submission failed.
    ARTIFACT_CORRUPT = "artifact_corrupt"
    """The submission's built files do not match their manifest."""
    ARTIFACT_GONE = "artifact_gone"
    """The submission's built files are missing."""
    # Its subject is the seconds until the limit is lifted.
    HUB_RATE_LIMITED = "hub_rate_limited"
    """503: The Hub's rate limit was reached. The message says when to try again. A submission waits
    for that by itself."""
    RUN_STOPPED = "run_stopped"
    """The submission's Airflow run ended before the verdict."""
    SERVICE_LOST = "service_lost"
    """The submission's service ended, and could not be restarted."""

    # Why it was rejected.
    DAMAGE_TOO_HIGH = "damage_too_high"
    """Quantizing did more damage than is allowed."""
    DAMAGE_UNMEASURED = "damage_unmeasured"
    """The damage has a limit, and could not be measured."""
    OUT_OF_CHARACTER = "out_of_character"
    """The M-Eval score is below the minimum."""
    UNSAFE = "unsafe"
    """The safety score, or the score on one set of provocations, is below the minimum."""
    SCORE_MISSING = "score_missing"
    """A gate gave no score."""


class AuditionError(Exception):
    """A failure whose message is fit to show to a person."""

    fault: ClassVar[Fault] = Fault.PLATFORM
    code: str = ErrorCode.PLATFORM_ERROR  # not an ErrorCode, since a later server may have more

    def __init__(
        self, message: str = "", *, code: str | None = None, subject: str | None = None
    ) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.subject = subject  # what it is about, where a handler needs to know


class InputError(AuditionError):
    """What was asked for is wrong, so asking again cannot help."""

    fault = Fault.SUBMITTER
    code = ErrorCode.INVALID_INPUT


class Problem(NamedTuple):
    field: str  # such as `formatter.bot_template`, or blank where it is no one field's
    text: str

    def __str__(self) -> str:
        return f"  {self.field:.80}: {self.text}" if self.field else f"  {self.text}"


class InvalidFields(InputError):
    """Keeps its problems apart, so that a form can show each at its field."""

    def __init__(self, heading: str, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join([heading, *map(str, problems)]))
        self.problems = problems


@contextmanager
def about(field: str, *, always: bool = False) -> Iterator[None]:
    """Makes a submission's field the subject of an `InputError`, so that a form can mark it.

    One that names a field already keeps it, unless `always`.
    """
    try:
        yield
    except InputError as error:
        error.subject = field if always else error.subject or field
        raise


class PlatformError(AuditionError):
    """Something of ours, or that we depend on, failed. It is worth a retry."""


class FinalError(AuditionError):
    """A failure of ours that trying the same task again would not mend."""


class Superseded(Exception):
    """The submission has moved on without this run, which may change nothing more."""


def error_for(
    fault: Fault, message: str, code: str | None = None, subject: str | None = None
) -> AuditionError:
    """An error that has crossed from another process."""
    error_type = InputError if fault is Fault.SUBMITTER else PlatformError
    return error_type(message, code=code, subject=subject)


def code_of(error: BaseException) -> str:
    return error.code if isinstance(error, AuditionError) else ErrorCode.PLATFORM_ERROR


def fault_of(error: BaseException) -> Fault:
    return error.fault if isinstance(error, AuditionError) else Fault.PLATFORM


def is_out_of_resources(error: BaseException) -> bool:
    """Whether a library failed for want of memory or disk, and not on its input."""
    codes = (errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ENOMEM, errno.ENOSPC)
    return (
        isinstance(error, MemoryError)
        or getattr(error, "errno", None) in codes
        # Libraries in C++ and Rust give only the words.
        or bool(re.search(r"allocate memory|out of memory|no space left", str(error), re.I))
    )


_SECRETS = [
    (re.compile(r"(https?://[^\s?'\"]+)\?[^\s'\"]+"), r"\1?[redacted]"),  # signed URLs
    (re.compile(r"(://[^\s:/@]+):[^\s@/]+@"), r"\1:[redacted]@"),
    # The Hub's OAuth tokens may be signed ones, with dots and dashes.
    (re.compile(r"hf_(?:oauth|jwt)_[\w-]{8,}(?:\.[\w-]+)*"), "[redacted]"),
    (re.compile(r"(?:hf_(?:app_)?|api_org_)[A-Za-z0-9]{20,}[\w-]*"), "[redacted]"),
    (re.compile(r"(?<![\w-])eyJ[\w-]{8,}+(?:\.[\w-]+){2,}"), "[redacted]"),  # JWTs, as Airflow's
    (re.compile(r"(?:(?<![a-z])|(?<=\\n))aud_[\w-]{40,}"), "[redacted]"),  # our own keys
    (re.compile(r"whsec_[A-Za-z0-9+/]{20,}=*"), "[redacted]"),  # a webhook's secret
    (re.compile(r"\b(Bearer) [\w.~+/-]{20,}=*"), r"\1 [redacted]"),
]


def redact(text: str) -> str:
    """Remove the credentials that libraries like to quote in their errors."""
    for pattern, replacement in _SECRETS:
        text = pattern.sub(replacement, text)
    return text


def operator_only(text: str) -> str:
    """Marks a part of a message that the gateway takes out for everyone but admins."""
    return f" For the operator: «{text.replace('»', '>>')}»"


def without_operator_only(text: str) -> str:
    """A part whose end is missing, as in a message that was cut short, runs to the text's end."""
    return re.sub(r" For the operator: (?:«[^»]*»|.*)", "", text, flags=re.DOTALL)


def describe(error: BaseException) -> str:
    """Any exception as text for a log or a reason."""
    if isinstance(error, AuditionError):
        return _escaped(redact(str(error)))
    detail = _escaped(redact(" ".join(str(error).split())))[:500]
    return f"{type(error).__name__}: {detail}" if detail else type(error).__name__


def _escaped(text: str) -> str:
    return UNSTORABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence offering the choice closest to a misspelled word, if any is close."""
    close = _closest(word, choices)
    return f" Did you mean {close}?" if close else ""


def _closest(word: str, choices: Iterable[str]) -> str | None:
    folded = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word[:200].lower(), folded, n=1)
    return folded[close[0]] if close else None


def visible(part: object) -> str:
    """A value for a message: quoted and escaped only if some of it would not show."""
    text = str(part)
    return text if text.isprintable() and text == text.strip() else repr(text)


def _advise(location: Sequence[object], known: list[str], synonyms: Mapping[str, str]) -> str:
    """For a key that is misspelled, or that stands in the wrong place."""
    *parents, key = map(str, location)
    key = synonyms.get(key.lower(), key.rpartition(".")[2])
    places = defaultdict(list)
    for path in known:
        place, _, name = path.rpartition(".")
        places[name].append(place)
    here = ".".join(parents)
    neighbours = (name for name in places if here in places[name])
    meant = key if key in places else _closest(key, neighbours) or _closest(key, places)
    if meant is None:
        return ""
    if here in places[meant] or not any("." in path for path in known):
        return f" Did you mean {meant}?"
    where = f"under {' or '.join(places[meant])}" if all(places[meant]) else "at the top level"
    return f" It belongs {where}." if meant == location[-1] else f" Did you mean {meant}, {where}?"


def list_problems(
    error: "ValidationError",
    known_keys: Iterable[str] = (),
    synonyms: Mapping[str, str] | None = None,
) -> str:
    """Every problem that pydantic found, one to a line.

    A known key may be a path such as `stress.requests`. `synonyms` leads from what other programs
    call a key to its name here.
    """
    return explain_problems(error.errors(include_url=False), known_keys, synonyms)


def explain_problems(
    problems: Sequence[Mapping[str, Any]],
    known_keys: Iterable[str] = (),
    synonyms: Mapping[str, str] | None = None,
) -> str:
    return "\n".join(map(str, field_problems(problems, known_keys, synonyms)))


def field_problems(
    problems: Sequence[Mapping[str, Any]],
    known_keys: Iterable[str] = (),
    synonyms: Mapping[str, str] | None = None,
) -> list[Problem]:
    """From the errors of a pydantic `ValidationError`."""
    known = list(known_keys)
    found = []
    for problem in problems[:_MAX_PROBLEMS]:
        where = ".".join(map(visible, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            text = "unknown key." + _advise(problem["loc"], known, synonyms or {})
        elif problem["type"] == "missing":
            text = "is required"
        elif problem["type"] == "value_error":
            text = problem["msg"].removeprefix("Value error, ")
        else:
            text = f"{problem['msg'].removeprefix('Input ')}, not {_given(problem)}"
        found.append(Problem(where, text))
    if rest := problems[_MAX_PROBLEMS:]:
        found.append(Problem("", f"and {len(rest)} more"))
    return found


def _given(problem: Mapping[str, Any]) -> str:
    """What may be a whole submission in the wrong form is not quoted, as it may hold a token."""
    value = problem["input"]
    if isinstance(value, Mapping):
        return "an object"
    if isinstance(value, list) and any(isinstance(each, Mapping | list) for each in value):
        return "a list"
    if isinstance(value, str | bytes) and problem["type"] == "dict_type":
        return "text"
    return f"{value!r:.60}"
