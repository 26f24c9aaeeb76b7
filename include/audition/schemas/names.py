"""The names of submissions and of services."""

import hashlib
import re

MAX_ID_LENGTH = 32


def submission_id(repo: str, version: int) -> str:
    slug = re.sub(r"[^a-z0-9]", "-", repo.lower())
    suffix = f"_v{version}"
    if len(slug) + len(suffix) > MAX_ID_LENGTH:
        digest = int(hashlib.sha256(repo.encode()).hexdigest(), 16) % 100_000
        suffix = f"_{str(digest)[:4]}{suffix}"
    # A leading dash would make the id look like an option on a command line.
    return re.sub(r"^-", "m", slug[: MAX_ID_LENGTH - len(suffix)]) + suffix


def dns_label(submission: str) -> str:
    name = re.sub(r"[-_]+", "-", submission)
    return name if name[0].isalpha() else f"m-{name}"


def service_name(installation: str, artifact_key: str) -> str:
    """A DNS label that starts with a letter, and is short enough for KServe in any namespace."""
    digest = hashlib.sha256(artifact_key.encode()).hexdigest()
    return f"model-{installation[:8]}-{digest[:16]}"
