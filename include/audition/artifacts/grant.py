"""What one job may read and write in S3, and the signed URLs that let it do only that.

A job only ever uploads parts. Nothing of them shows until `finish`, which also voids their URLs,
so a job cannot change what was checked after it ended.

Signed URLs need no set-up, unlike STS. POST policies would not do: R2 and B2 lack them, and they
are limited to 5 GB a file.
"""

import math
import re
from typing import Any

from pydantic import BaseModel

from audition.artifacts.access import Access, Download, Upload, UploadRequest
from audition.artifacts.s3 import PART_BYTES, S3Store
from audition.artifacts.s3_client import ABSENT, explained
from audition.errors import PlatformError

# A URL also ends with the credentials that signed it, which for a role may be in ten minutes.
_URL_SECONDS = 3600
_MAX_FILES, _MAX_PARTS = 5000, 1000
_FILE_NAME = re.compile(r"\w[\w.-]{0,200}", re.ASCII)
# MinIO and others obey a header that was not signed, where AWS refuses it. With x-amz-copy-source,
# a part's URL would then copy any file that the signer can read. No copy can have this range.
_NO_COPY = {"x-amz-copy-source-range": "none"}


class NotGranted(PlatformError):
    pass


class Grant(BaseModel):
    """Every place is a URI. Its methods take any store on the connection that signs."""

    access: str  # where the job's `Access` is written
    readable: dict[str, int]  # each file's size
    result: str
    builds: str | None  # a folder, in which it may write any plain file
    uploads: dict[str, str] = {}  # each file's upload id
    latest: UploadRequest | None = None
    part_headers: dict[str, str] = {}

    def allow(self, s3: S3Store, request: UploadRequest) -> None:
        """Begins the upload. A request may come twice."""
        uri = request.uri
        folder, slash, name = uri.rpartition("/")
        if uri != self.result and not (
            folder + slash == self.builds and _FILE_NAME.fullmatch(name)
        ):
            raise NotGranted(f"The job asked to write {uri!r:.200}, which is not its own.")
        if uri not in self.uploads:
            if len(self.uploads) >= _MAX_FILES:
                raise NotGranted(f"The job asked to write over {_MAX_FILES:,} files.")
            if not self.uploads:
                self.part_headers = _NO_COPY if _takes(s3, uri, _NO_COPY) else {}
            self.uploads[uri] = _begin_upload(s3, uri)
        self.latest = request

    def access_url(self, s3: S3Store) -> str:
        return _signed(s3, "get_object", self.access)

    def write_access(self, s3: S3Store) -> None:
        """Signs everything afresh."""
        downloads = {
            uri: Download(bytes=size, url=_signed(s3, "get_object", uri))
            for uri, size in self.readable.items()
        }
        upload = self._upload(s3, self.latest) if self.latest else None
        bucket, key = s3.locate(self.access)
        bucket.write(key, Access(downloads=downloads, upload=upload).model_dump_json().encode())

    def finish(self, s3: S3Store) -> None:
        """Turns the parts into files. It can run twice."""
        for uri, upload_id in self.uploads.items():
            upload = _where(s3, uri) | {"UploadId": upload_id}
            with explained("finish the upload of", uri, ignore=ABSENT):
                found = s3.client.list_parts(**upload, MaxParts=_MAX_PARTS).get("Parts", [])
                tags = {part["PartNumber"]: part["ETag"] for part in found}  # one may be repeated
                if parts := [{"PartNumber": n, "ETag": tag} for n, tag in sorted(tags.items())]:
                    s3.client.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts})

    def _upload(self, s3: S3Store, request: UploadRequest) -> Upload:
        part_bytes = max(PART_BYTES, math.ceil(request.bytes / _MAX_PARTS))
        upload = {"UploadId": self.uploads[request.uri], "Headers": self.part_headers}
        urls = [
            _signed(s3, "upload_part", request.uri, **upload, PartNumber=number + 1)
            for number in range(max(1, math.ceil(request.bytes / part_bytes)))
        ]
        return Upload(request=request, part_bytes=part_bytes, headers=self.part_headers, urls=urls)


def _begin_upload(s3: S3Store, uri: str) -> str:
    bucket, key = s3.locate(uri)
    bucket.mark_upload(key)
    with explained("begin the upload of", uri):
        return str(s3.client.create_multipart_upload(**_where(s3, uri))["UploadId"])


def _takes(s3: S3Store, uri: str, headers: dict[str, str]) -> bool:
    """Whether the store accepts a part with them. A strict one may not, and has no need of them."""
    from botocore.exceptions import ClientError

    trial = _where(s3, uri) | {"UploadId": _begin_upload(s3, uri)}
    with explained("try an upload of", uri):
        try:
            s3.client.upload_part(**trial, PartNumber=1, Body=b"trial", Headers=headers)
        except ClientError as error:
            if error.response["ResponseMetadata"]["HTTPStatusCode"] not in (400, 501):
                raise
            return False
        finally:
            s3.client.abort_multipart_upload(**trial)
    return True


def _where(s3: S3Store, uri: str) -> dict[str, Any]:
    bucket, key = s3.locate(uri)
    return {"Bucket": bucket.bucket, "Key": key}


def _signed(s3: S3Store, operation: str, uri: str, **more: object) -> str:
    with explained("sign a URL for", uri):
        return str(
            s3.client.generate_presigned_url(operation, _where(s3, uri) | more, _URL_SECONDS)
        )
