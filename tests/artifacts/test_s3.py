"""What S3 adds to the stores' contract."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import boto3
import pytest
from botocore.stub import Stubber

from audition.artifacts.s3 import S3Store
from audition.errors import PlatformError
from tests.support.cluster import aws_variables


@pytest.fixture
def bucket(new_bucket):
    name = new_bucket()
    S3Store(name).prepare()
    return name


@pytest.mark.cluster
def test_a_large_file_goes_up_in_parts(s3, bucket, tmp_path):
    data = os.urandom(40 * 2**20)
    (tmp_path / "weights").write_bytes(data)
    S3Store(bucket).move_in("a/weights", tmp_path / "weights")
    assert s3.head_object(Bucket=bucket, Key="a/weights")["ETag"].endswith('-3"')
    assert S3Store(bucket).read("a/weights", 2**30) == data


@pytest.mark.cluster
def test_listing_and_deleting_go_past_one_page(s3, bucket):
    store = S3Store(bucket, lambda: s3)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: store.write(f"a/{n}", b"x"), range(1005)))
    assert len(store.sizes("a/")) == len(store.delete("a/")) == 1005
    assert store.sizes("a/") == {}


@pytest.mark.cluster
def test_unfinished_uploads_are_aborted_under_the_prefix_alone(s3, bucket):
    for key in ("ours/v1/weights", "ours/v19/weights", "theirs/v1/weights"):
        s3.create_multipart_upload(Bucket=bucket, Key=key)
    store = S3Store(f"{bucket}/ours/")
    assert store.inventory() == {"v1/weights", "v19/weights"}
    store.delete("v1/")
    left = {upload["Key"] for upload in s3.list_multipart_uploads(Bucket=bucket)["Uploads"]}
    assert left == {"ours/v19/weights", "theirs/v1/weights"}


@pytest.mark.cluster
def test_a_refusal_names_the_key(bucket):
    credentials = {name.lower(): value for name, value in aws_variables("S3_READ_KEY").items()}
    with pytest.raises(PlatformError, match=rf"write s3://{bucket}/a/b .*AccessDenied"):
        S3Store(bucket, lambda: boto3.client("s3", **credentials)).write("a/b", b"x")


def test_keys_that_s3_refuses_to_delete_are_reported():
    keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b"}
    client = boto3.client("s3", region_name="us-east-1", endpoint_url="http://127.0.0.1:9", **keys)
    with Stubber(client) as stub:
        stub.add_response("list_multipart_uploads", {})
        stub.add_response(
            "list_objects_v2", {"Contents": [{"Key": f"a/{n}", "Size": 1} for n in "xy"]}
        )
        stub.add_response("delete_objects", {"Errors": [{"Key": "a/y", "Code": "AccessDenied"}]})
        with pytest.raises(PlatformError, match=r"1 of 2 keys .* a/y \(AccessDenied\)"):
            S3Store("bucket", lambda: client).delete("a/")


@pytest.mark.parametrize("code", ["BucketAlreadyOwnedByYou", "AccessDenied"])
def test_only_the_code_says_that_another_worker_created_the_bucket(code):
    keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b"}
    client = boto3.client("s3", region_name="us-east-1", endpoint_url="http://127.0.0.1:9", **keys)
    refused = pytest.raises(PlatformError, match=code) if code == "AccessDenied" else nullcontext()
    with Stubber(client) as stub:
        stub.add_client_error("head_bucket", "404", http_status_code=404)
        stub.add_client_error("create_bucket", code, "BucketAlready is in these words")
        with refused:
            S3Store("bucket", lambda: client).prepare()
        stub.assert_no_pending_responses()
