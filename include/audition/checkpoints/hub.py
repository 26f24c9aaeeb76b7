"""The Hugging Face Hub as a source."""

import logging
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import (
    HfApi,
    get_session,
    hf_hub_url,
    hf_raise_for_status,
    try_to_load_from_cache,
)
from tqdm import tqdm

from audition.checkpoints.hub_access import HubAccess, Result, Token, saved_token
from audition.checkpoints.source import FolderSource, Source
from audition.errors import InputError, PlatformError, describe
from audition.inputs.repo_names import trained_id
from audition.schemas.repo import is_folder
from audition.settings import Settings
from audition.system.progress import Activity, Tracker

log = logging.getLogger(__name__)

_TIMEOUT = 30
_PROGRESS_SECONDS = 15


@dataclass(frozen=True)
class Hub:
    """A Hub and whose access to it. With no token it is anonymous, never the machine's login."""

    endpoint: str
    token: str | None = field(default=None, repr=False)

    def open(self, repo: str, revision: str | None = None) -> Source:
        if is_folder(repo):
            return FolderSource(Path(repo))
        if id_ := trained_id(repo):
            raise InputError(
                f"This command cannot read {repo} from the registry. Save it with `audition "
                f"trainings download {id_} DIR`, and give that folder."
            )
        name, _, own_revision = repo.partition("@")
        return HubSource(self, name, revision or own_revision or None)

    def is_public(self, repo: str) -> bool:
        """An outage raises, since that tells nothing."""
        try:
            return not self.open(repo).private
        except InputError:
            return False


def callers_hub(settings: Settings, token: str | None = None) -> Hub:
    """The Hub with a submission's own token, or as whoever runs this command is logged in."""
    return Hub(settings.hub_endpoint, token or saved_token())


class HubSource:
    def __init__(self, hub: Hub, repo: str, revision: str | None) -> None:
        self.name = repo
        self._hub = hub
        self._api = HfApi(endpoint=hub.endpoint, token=False)
        self._access = HubAccess(repo, hub.endpoint, hub.token)
        listing = partial(self._api.model_info, repo, revision=revision, timeout=_TIMEOUT)
        info = self._ask(lambda token: listing(token=token), revision)
        if info.disabled:
            raise self._access.disabled()
        if not info.sha:
            raise PlatformError(f"The Hub gave no commit for {repo}. Try again later.")
        self.revision = info.sha
        self.private = bool(info.private or info.gated)
        self._access.public = not self.private
        self.files = sorted(f.rfilename for f in info.siblings or () if "/" not in f.rfilename)
        keys = ("license", "license_name") if info.card_data else ()
        self.card = {key: getattr(info.card_data, key, None) for key in keys}

    def digests(self) -> Mapping[str, str]:
        listing = partial(self._api.model_info, self.name, revision=self.revision, timeout=_TIMEOUT)
        info = self._ask(lambda token: listing(token=token, files_metadata=True))
        found = {f.rfilename: f.lfs.sha256 if f.lfs else f.blob_id for f in info.siblings or ()}
        # A mirror may give none, and a gated repo may give them masked.
        return {file: id_ for file, id_ in found.items() if id_ and re.fullmatch("[0-9a-f]+", id_)}

    def read(self, file: str, start: int, length: int) -> tuple[bytes, int]:
        # Never from a cache: this is also what proves the submitter's access to a gated repo.
        return self._ask(partial(self._read, file, start, length))

    def _read(self, file: str, start: int, length: int, token: Token) -> tuple[bytes, int]:
        url = hf_hub_url(self.name, file, revision=self.revision, endpoint=self._hub.endpoint)
        headers = {"Range": f"bytes={start}-{start + length - 1}", "Accept-Encoding": "identity"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        with get_session().stream(
            "GET", url, headers=headers, timeout=_TIMEOUT, follow_redirects=True
        ) as response:
            if response.status_code == 416:  # the range starts past the end
                return b"", 0
            hf_raise_for_status(response)
            skip = 0 if response.status_code == 206 else start  # some mirrors ignore ranges
            data = bytearray()
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) >= skip + length:
                    break
            size = response.headers.get("Content-Range", "").rpartition("/")[2]
            size = size if size.isdigit() else response.headers.get("Content-Length", "0")
            return bytes(data[skip : skip + length]), max(int(size), len(data))

    @contextmanager
    def fetch(self, file: str, scratch: Path) -> Iterator[Path]:
        # The user's own Hub cache is read, to save a download, and never written or cleaned.
        cached = try_to_load_from_cache(self.name, file, revision=self.revision)
        if isinstance(cached, str):
            yield Path(cached)
            return
        folder = Path(tempfile.mkdtemp(dir=scratch))
        try:
            log.info("downloading %s from %s", file, self.name)
            path = self._ask(
                lambda token: self._api.hf_hub_download(
                    self.name,
                    file,
                    revision=self.revision,
                    local_dir=folder,
                    token=token,
                    tqdm_class=_Progress,
                )
            )
            yield Path(path)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _ask(self, request: Callable[[Token], Result], revision: str | None = None) -> Result:
        try:
            return self._access.call(request, revision)
        except (httpx2.HTTPError, OSError) as error:
            raise PlatformError(
                f"Could not fetch {self.name} from the Hub ({describe(error)}). "
                "Check the network and the free disk space, then try again."
            ) from None


class _Progress(tqdm):  # type: ignore[type-arg]
    """A plain line now and then, in place of a bar that would fill the log.

    Xet counts bytes as they arrive, and again as it writes them. It makes a bar for each count
    unless the class has `update_transfer`. A download that starts over takes both counts back.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(total=kwargs.get("total"), initial=kwargs.get("initial", 0), disable=True)
        self._arrived: float = self.n
        self._shown = 0.0
        self._reported = time.monotonic()
        self._tracker: Tracker | None = None

    def update(self, n: float | None = 1) -> None:
        self.n += n or 0
        self._report()

    def update_transfer(self, n: float) -> None:
        self._arrived += n
        self._report()

    def set_transfer_postfix_str(self, *args: Any, **kwargs: Any) -> None:
        """Xet gives its speed here, which the log leaves out."""

    def _report(self) -> None:
        if not self.total:
            return
        self._shown = min(max(self._shown, self.n, self._arrived), self.total)
        self._tracker = self._tracker or Tracker(Activity.DOWNLOAD, self.total)
        self._tracker.reach(self._shown)
        if time.monotonic() - self._reported > _PROGRESS_SECONDS:
            self._reported = time.monotonic()
            log.info("downloaded %.0f of %.0f MB", self._shown / 1e6, self.total / 1e6)
