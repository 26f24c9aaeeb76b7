import pytest

from audition.errors import (
    Fault,
    InputError,
    describe,
    fault_of,
    operator_only,
    without_operator_only,
)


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


@pytest.mark.parametrize(
    "secret", ["SECRET", "a» SECRET", "a\nSECRET", operator_only("a") + "SECRET"]
)
def test_what_is_for_the_operator_is_taken_out_wherever_the_message_is_cut(secret):
    message = f"It failed.{operator_only(secret)} Try again."
    assert "SECRET" in message
    assert without_operator_only(message) == "It failed. Try again."
    assert not any("SEC" in without_operator_only(message[:end]) for end in range(len(message)))
