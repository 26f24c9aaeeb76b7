import pytest

from audition.errors import Fault, InputError, describe, fault_of
from audition.system.exit_message import exit_error


@pytest.mark.parametrize(
    "text",
    [
        "GET https://cdn.example/model.bin?X-Amz-Signature=SECRET failed",
        "postgresql://audition:SECRET@db/audition",
        "Bearer hf_SECRETSECRETSECRETSECRET",
        "token hf_oauth_SECRETSECRETSECRETSECRETSECRET",
        "token hf_oauth_eyJhbGciOiJF-SECRET.eyJ_SECRET-x.SECRET_y-SECRET",
        "token hf_oauth__refresh_SECRETSECRETSECRETSECRET",
        "token=hf_jwt_eyJhbGciOiJFSECRET.SECRET.SECRET",
        "Bearer%20hf_SECRETSECRETSECRETSECRET",
        "api_org_SECRETSECRETSECRETSECRETSECRET",
        "cookie _token=eyJhbGciOiJIUzUxMiJ9.SECRET-a_b.SECRET",
        "key 'aud_-SECRET_SECRET-SECRET_SECRET-SECRET_SECRET-'",
        "Authorization: Bearer sk-proj-SECRET-SECRET-SECRET",
    ],
)
def test_credentials_never_reach_a_message(text):
    assert "SECRET" not in describe(RuntimeError(text))


def test_names_that_resemble_credentials_are_kept():
    text = "hf_hub_download of acme/fraud_detection_model_trained_on_card_payments_in_2024 failed"
    assert describe(InputError(text)) == text


@pytest.mark.parametrize("kind", [InputError, OSError])
def test_a_reason_can_be_stored_whatever_it_quotes(kind):
    assert describe(kind("a\0b\ud800")).endswith(r"a\x00b\ud800")


def test_an_unforeseen_error_is_the_platforms():
    assert fault_of(KeyError("x")) is Fault.PLATFORM


def test_exit_error_carry_the_fault():
    error = exit_error(
        'noise\naudition failed: {"fault": "submitter", "code": "invalid_input", '
        '"message": "no head\\nat all"}\n',
        "The job",
    )
    assert error.fault is Fault.SUBMITTER
    assert str(error) == "The job failed: no head\nat all"


def test_a_root_cause_far_above_the_end_is_quoted():
    output = "(Engine) torch.OutOfMemoryError: CUDA out of memory\n" + "  File x\n" * 99
    error = exit_error(f"{output}RuntimeError: See root cause above.\n", "vLLM")
    assert "torch.OutOfMemoryError: CUDA out of memory" in str(error)


def test_without_exit_error_the_output_is_quoted():
    error = exit_error("loading\nSegmentation fault\n", "The job")
    assert error.fault is Fault.PLATFORM
    assert "Segmentation fault" in str(error)
