"""Failures that say whose they are, what happened and what to do."""

import difflib
import errno
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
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
    """What went wrong, for code to branch on. A message's wording may change, and these do not."""

    INVALID_INPUT = "invalid_input"  # any fault of the submitter's that has no code of its own
    PLATFORM_ERROR = "platform_error"  # and likewise of the platform's

    # A request that the gateway refuses.
    INVALID_KEY = "invalid_key"
    KEY_EXPIRED = "key_expired"
    FORBIDDEN = "forbidden"
    NO_SUCH_ROUTE = "no_such_route"
    TOO_LARGE = "too_large"
    RATE_LIMITED = "rate_limited"

    # A request that the lifecycle refuses.
    NO_SUCH_SUBMISSION = "no_such_submission"
    ALREADY_PENDING = "already_pending"
    ALREADY_EVALUATING = "already_evaluating"
    IDEMPOTENCY_CONFLICT = "idempotency_conflict"
    BARRED = "barred"
    DISQUALIFIED = "disqualified"
    QUOTA_REACHED = "quota_reached"
    CONSENT_NEEDED = "consent_needed"  # to send a chat to a developer's server
    ERASED = "erased"  # the user, or the text that the request is about

    # A vote that is refused.
    ALREADY_VOTED = "already_voted"  # the battle has another vote, which stands
    BATTLE_EXPIRED = "battle_expired"  # the time for its vote has passed

    # A request about a key or a person.
    AMBIGUOUS_NAME = "ambiguous_name"
    NO_SUCH_KEY = "no_such_key"
    LAST_ADMIN = "last_admin"

    # A request about a competition, or one that its rules refuse.
    NO_SUCH_COMPETITION = "no_such_competition"
    COMPETITION_CONFLICT = "competition_conflict"  # one is open already, or had that name
    NO_RESULT_YET = "no_result_yet"
    ENTRIES_CLOSED = "entries_closed"  # or not open yet
    ENTRY_LIMIT = "entry_limit"
    NOT_AN_ENTRY = "not_an_entry"
    TOO_MANY_PARAMETERS = "too_many_parameters"
    LICENCE_NOT_ALLOWED = "licence_not_allowed"
    VOTES_CLOSED = "votes_closed"  # or the battle is from before the competition

    # A request about a training.
    NO_SUCH_TRAINING = "no_such_training"
    NO_SUCH_USER = "no_such_user"
    ALREADY_TRAINING = "already_training"
    TRAINING_IN_USE = "training_in_use"

    # Why a chat got no reply.
    BUSY = "busy"  # the queue was full, or the turn did not come in time
    REPLY_TIMED_OUT = "reply_timed_out"  # at work, so the model's own doing
    SERVICE_UNREACHABLE = "service_unreachable"
    SERVICE_UNRESPONSIVE = "service_unresponsive"  # it holds the connection, and is silent

    # What is wrong with an endpoint. One that is down is `service_unreachable`.
    WRONG_KEY = "wrong_key"
    WRONG_MODEL = "wrong_model"
    WRONG_URL = "wrong_url"
    ENDPOINT_REFUSED = "endpoint_refused"  # a request, after its preflight had passed
    NETWORK_BLOCKED = "network_blocked"  # only for the cluster's jobs
    DAILY_LIMIT = "daily_limit"

    # Why a submission failed.
    ARTIFACT_CORRUPT = "artifact_corrupt"
    ARTIFACT_GONE = "artifact_gone"
    HUB_RATE_LIMITED = "hub_rate_limited"  # its subject is the seconds until the limit is lifted
    RUN_STOPPED = "run_stopped"
    SERVICE_LOST = "service_lost"

    # Why it was rejected.
    DAMAGE_TOO_HIGH = "damage_too_high"
    DAMAGE_UNMEASURED = "damage_unmeasured"
    OUT_OF_CHARACTER = "out_of_character"
    UNSAFE = "unsafe"
    SCORE_MISSING = "score_missing"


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
            text = f"{problem['msg'].removeprefix('Input ')}, not {problem['input']!r:.60}"
        found.append(Problem(where, text))
    if rest := problems[_MAX_PROBLEMS:]:
        found.append(Problem("", f"and {len(rest)} more"))
    return found
