"""A store in an S3 bucket."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from audition.artifacts.store import check_key, check_prefix
from audition.errors import PlatformError, describe

_PART_BYTES = 16 * 2**20
_PARALLEL_PARTS = 8
_KEYS_PER_DELETE = 1000
_EXISTS = ("BucketAlreadyOwnedByYou", "BucketAlreadyExists")
_ABSENT = ("404", "NoSuchBucket", "NoSuchKey", "NoSuchUpload")


def client_from_environment() -> Any:
    """As a pod finds S3: by AWS_* variables, or by its service account's role."""
    import boto3

    return boto3.client("s3")


class S3Store:
    def __init__(self, place: str, connect: Callable[[], Any] = client_from_environment) -> None:
        """`place` is a bucket, or `bucket/folder/` for a store that sees only that folder."""
        self._bucket, _, folder = place.partition("/")
        self._root = folder and check_prefix(folder)
        self._connect = connect

    @cached_property
    def _client(self) -> Any:  # most tasks never touch the store
        return self._connect()

    def uri(self, prefix: str = "") -> str:
        return f"s3://{self._bucket}/{self._root}{prefix}"

    def prepare(self) -> None:
        with self._explained("find", ignore=_ABSENT):
            self._client.head_bucket(Bucket=self._bucket)
            return
        region = self._client.meta.region_name
        # The default region is the one that may not be named.
        named = region not in (None, "us-east-1", "aws-global")
        options = {"CreateBucketConfiguration": {"LocationConstraint": region}} if named else {}
        with self._explained("create", ignore=_EXISTS):  # another worker was quicker
            self._client.create_bucket(Bucket=self._bucket, **options)

    def move_in(self, key: str, path: Path) -> None:
        from boto3.s3.transfer import TransferConfig

        config = TransferConfig(
            multipart_threshold=_PART_BYTES,
            multipart_chunksize=_PART_BYTES,
            max_concurrency=_PARALLEL_PARTS,
        )
        with self._explained("upload", check_key(key)):
            self._client.upload_file(str(path), self._bucket, self._root + key, Config=config)
        path.unlink()

    def write(self, key: str, data: bytes) -> None:
        with self._explained("write", check_key(key)):
            self._client.put_object(Bucket=self._bucket, Key=self._root + key, Body=data)

    def read(self, key: str, limit: int) -> bytes | None:
        with self._explained("read", check_key(key), ignore=_ABSENT):
            body = self._client.get_object(Bucket=self._bucket, Key=self._root + key)["Body"]
            try:
                return bytes(body.read(limit))
            finally:
                body.close()
        return None

    def folder(self, prefix: str, names: Iterable[str], scratch: Path) -> Path:
        folder = scratch / check_prefix(prefix)
        folder.mkdir(parents=True)
        for name in names:
            with self._explained("download", key := check_key(prefix + name)):
                self._client.download_file(self._bucket, self._root + key, str(folder / name))
        return folder

    def sizes(self, prefix: str) -> dict[str, int]:
        found = self._list("list_objects_v2", "Contents", check_prefix(prefix))
        return {item["Key"]: item["Size"] for item in found}

    def inventory(self) -> set[str]:
        uploads = self._list("list_multipart_uploads", "Uploads", "")
        return {item["Key"] for item in uploads + self._list("list_objects_v2", "Contents", "")}

    def delete(self, prefix: str) -> list[str]:
        # A killed job's parts are billed, and no listing of objects shows them.
        for upload in self._list("list_multipart_uploads", "Uploads", check_prefix(prefix)):
            with self._explained("abort the upload of", upload["Key"], ignore=_ABSENT):
                self._client.abort_multipart_upload(
                    Bucket=self._bucket, Key=self._root + upload["Key"], UploadId=upload["UploadId"]
                )
        keys = sorted(self.sizes(prefix))
        refused = []
        for start in range(0, len(keys), _KEYS_PER_DELETE):
            batch = [{"Key": self._root + key} for key in keys[start : start + _KEYS_PER_DELETE]]
            with self._explained("delete", prefix):
                answer = self._client.delete_objects(
                    Bucket=self._bucket, Delete={"Objects": batch, "Quiet": True}
                )
            refused += answer.get("Errors", [])  # these come with HTTP 200
        if refused:
            listed = ", ".join(f"{error['Key']} ({error.get('Code')})" for error in refused[:10])
            raise PlatformError(
                f"S3 refused to delete {len(refused)} of {len(keys)} keys in {self.uri()}: "
                f"{listed}. Check the bucket's policy and locks."
            )
        return keys

    def _list(self, operation: str, field: str, prefix: str) -> list[dict[str, Any]]:
        with self._explained("list", prefix, ignore=_ABSENT):
            pages = self._client.get_paginator(operation).paginate(
                Bucket=self._bucket, Prefix=self._root + prefix
            )
            found = (item for page in pages for item in page.get(field, []))
            return [item | {"Key": item["Key"].removeprefix(self._root)} for item in found]
        return []

    @contextmanager
    def _explained(
        self, action: str, key: str = "", *, ignore: Collection[str] = ()
    ) -> Iterator[None]:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError) as error:
            if not (isinstance(error, ClientError) and error.response["Error"]["Code"] in ignore):
                raise PlatformError(
                    f"Could not {action} {self.uri(key)} ({describe(error)}). "
                    "Check the storage's endpoint and credentials."
                ) from None
