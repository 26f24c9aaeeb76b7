"""When the Hub is shown a token, and what its refusals mean."""

import logging
import re
from collections.abc import Callable, Mapping
from typing import Literal, TypeVar
from urllib.parse import urlsplit

from huggingface_hub import constants, errors, get_token
from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

from audition.errors import AuditionError, ErrorCode, InputError, PlatformError, describe, redact

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Token = str | Literal[False]  # to huggingface_hub, None means the machine's login

_ACCESS_STATUSES = (401, 402, 403, 404, 429)
_LIMIT_STATUSES = (402, 429)
_LIMIT_WINDOW_SECONDS = 300
_LONGEST_LIMIT_SECONDS = 3600
_LOG_IN = "Log in again with `hf auth login`, or give a new token."
# The Hub has no error code for these, only words.
_EXPIRED = re.compile(r"\bexpired\b", re.IGNORECASE)
_INVALID = re.compile(r"credentials|\btoken\b", re.IGNORECASE)
_UNDER_SCOPED = re.compile(r"fine-grained|\bpermission|\bscope|\brights\b", re.IGNORECASE)


def saved_token() -> str | None:
    """This user's Hub login. One that cannot be read is none, since a public repo needs none."""
    try:
        return get_token()
    except (errors.OIDCError, OSError, ValueError) as error:
        log.warning("going on without the Hub login, which cannot be read (%s)", describe(error))
        return None


def with_own_login(repo: str, request: Callable[[Token], Result]) -> Result:
    """For the operator's models, such as a judge, which huggingface_hub keeps in its cache."""
    return HubAccess(repo, constants.ENDPOINT, saved_token()).call(request)


class HubAccess:
    """Asks about one repo without the token, and with it only once that is refused.

    The Hub refuses any request that has a stale token, even for a public repo.
    """

    def __init__(self, repo: str, endpoint: str, token: str | None) -> None:
        self.public = False  # known only once the Hub has listed the repo
        self._repo = repo
        self._host = urlsplit(endpoint).hostname
        self._tokens: tuple[Token, ...] = (False, token) if token else (False,)

    def call(self, request: Callable[[Token], Result], revision: str | None = None) -> Result:
        """An `InputError` says that the repo cannot be read, and a `PlatformError` not now."""
        refusals: dict[Token, errors.HfHubHTTPError] = {}
        for token in (tokens := self._tokens):
            if token and not re.fullmatch(r"[!-~]+", token):  # no header can carry it
                raise self._bad_token("is invalid", "")
            try:
                result = request(token)
            except Exception as error:
                if not (refusal := _find_refusal(error)):
                    raise
                if not self._depends_on_the_token(refusal):
                    raise self._explain(refusal, token, revision) from None
                refusals[token] = refusal
            else:
                self._tokens = tokens[::-1] if refusals else tokens
                return result
        token = self._most_informative(refusals)
        raise self._explain(refusals[token], token, revision) from None

    def disabled(self) -> InputError:
        return InputError(
            f"{self._repo} has been disabled on the Hub, so nobody can download it. "
            "Use another repo."
        )

    def _depends_on_the_token(self, refusal: errors.HfHubHTTPError) -> bool:
        final = (errors.DisabledRepoError, errors.EntryNotFoundError, errors.RevisionNotFoundError)
        return refusal.response.status_code in _ACCESS_STATUSES and not isinstance(refusal, final)

    def _most_informative(self, refusals: dict[Token, errors.HfHubHTTPError]) -> Token:
        """The token's refusal, unless the token is not what stands in the way."""
        token = next(filter(None, refusals), None)
        if token is None:
            return False
        without, given = (refusals[each].response.status_code for each in (False, token))
        limited = without in _LIMIT_STATUSES and (self.public or given not in _LIMIT_STATUSES)
        # As a mirror answers for a repo that it lacks.
        alike = without == given == 403 and not _UNDER_SCOPED.search(_said(refusals[token]))
        return False if limited or alike else token

    def _explain(
        self, refusal: errors.HfHubHTTPError, token: Token, revision: str | None
    ) -> AuditionError:
        repo, status = self._repo, refusal.response.status_code
        said = _said(refusal).replace(token, "[redacted]") if token else _said(refusal)
        quoted = f" The Hub says: {redact(said)[:300]}" if said else ""
        if status in _LIMIT_STATUSES:
            return self._explain_limit(refusal, token, quoted)
        # A download is redirected, and the storage behind the Hub knows nothing of the repo.
        if status not in (401, 403, 404) or refusal.response.url.host != self._host:
            return PlatformError(f"The Hub answered HTTP {status} for {repo}. Try again later.")
        if isinstance(refusal, errors.DisabledRepoError):
            return self.disabled()
        if token and (problem := self._explain_token(refusal, quoted)):
            return problem
        if isinstance(refusal, errors.GatedRepoError):
            return InputError(
                f"{repo} is gated. Accept its terms on the Hub, and use a token of the account "
                f"that did (`hf auth login`).{quoted if token else ''}"
            )
        if isinstance(refusal, errors.EntryNotFoundError):
            return InputError(f"{repo} has no file {refusal.response.url.path.split('/')[-1]}.")
        if revision and status == 404 and not isinstance(refusal, errors.RepositoryNotFoundError):
            return InputError(
                f"{repo} has no branch, tag or commit {revision!r}.", subject="revision"
            )
        return InputError(
            f"{repo} does not exist on the Hub, or is private (HTTP {status}). Check its spelling. "
            + (
                "If it is private, the token that was given has no permission to read it."
                if token
                else "For a private repo, use a token that may read it (`hf auth login`)."
            )
        )

    def _explain_limit(
        self, refusal: errors.HfHubHTTPError, token: Token, quoted: str
    ) -> AuditionError:
        if refusal.response.status_code == 429:
            seconds = _seconds_until_lifted(refusal.response.headers)
            return PlatformError(
                f"The Hub's rate limit was reached (HTTP 429) while reading {self._repo}. "
                f"Try again in {seconds} s.",
                code=ErrorCode.HUB_RATE_LIMITED,
                subject=str(seconds),
            )
        spent = f"The Hub refuses to send {self._repo} (HTTP 402, payment required): the download"
        if token:
            return InputError(
                f"{spent} allowance of the token's account is used up. Raise it on the Hub, "
                f"or wait until it is renewed.{quoted}"
            )
        return PlatformError(f"{spent} allowance here is used up. Try again later.{quoted}")

    def _explain_token(self, refusal: errors.HfHubHTTPError, quoted: str) -> InputError | None:
        status, said = refusal.response.status_code, _said(refusal)
        code = refusal.response.headers.get("X-Error-Code")
        if status != 404 and _EXPIRED.search(said):
            return self._bad_token("has expired", quoted)
        # A token that the Hub knows gets 403 or 404 for a repo that is not its account's.
        if status == 401 and (code != "RepoNotFound" or _INVALID.search(said)):
            return self._bad_token("is invalid, expired or revoked", quoted)
        if status == 403 and (code is None or _UNDER_SCOPED.search(said)):
            return InputError(
                f"The Hub token lacks the permission to read {self._repo}. Add the repo, or gated "
                f"repos, to its scope on the Hub, or use a token with the role Read.{quoted}"
            )
        return None

    def _bad_token(self, problem: str, quoted: str) -> InputError:
        return InputError(
            f"The Hub token {problem}, and there is no public repo {self._repo} that can be read "
            f"without one. {_LOG_IN}{quoted}",
            subject="hub_token",
        )


def _seconds_until_lifted(headers: Mapping[str, str]) -> int:
    """Every answer has the RateLimit header, so it counts only where that limit is used up."""
    limit, retry_after = parse_ratelimit_headers(headers), headers.get("Retry-After", "").strip()
    if limit and limit.remaining == 0:
        seconds = limit.reset_in_seconds
    else:
        seconds = int(retry_after) if retry_after.isdecimal() else _LIMIT_WINDOW_SECONDS
    return min(seconds + 1, _LONGEST_LIMIT_SECONDS)  # the Hub rounds down


def _find_refusal(error: BaseException | None) -> errors.HfHubHTTPError | None:
    """huggingface_hub reports a download's 403 as a lost connection. transformers wraps all."""
    while error is not None and not isinstance(error, errors.HfHubHTTPError):
        error = error.__cause__
    return error


def _said(refusal: errors.HfHubHTTPError) -> str:
    return " ".join((refusal.server_message or "").split())
