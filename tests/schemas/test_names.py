import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audition.schemas.names import MAX_ID_LENGTH, dns_label, service_name, submission_id


@pytest.mark.parametrize(
    ("repo", "version", "expected"),
    [
        ("mlabonne/OrpoLlama-3-8B", 1, "mlabonne-orpollama-3-8b_v1"),
        ("WesPro/L3-LimaRP-OAS-8B-v2", 2, "wespro-l3-limarp-oas-8b-v2_v2"),
        ("cgato/TheSpice-7b-FInvert-v0.1.2", 1, "cgato-thespice-7b-finver_4042_v1"),
        ("hflserdaniel/chai_s6_13b_slp3", 19, "hflserdaniel-chai-s6-13_2318_v19"),
        ("mistralai/Mixtral-8x7B-Instruct-v0.1", 11, "mistralai-mixtral-8x7b-_3473_v11"),
    ],
)
def test_ids_are_the_originals(repo, version, expected):
    assert submission_id(repo, version) == expected


def test_a_dns_label_collapses_repeats():
    assert dns_label("mistralai-mixtral-8x7b-_3473_v11") == "mistralai-mixtral-8x7b-3473-v11"


@settings(derandomize=True)
@given(st.from_regex(r"\w[\w.-]{0,40}/[\w.-]{1,60}", fullmatch=True), st.integers(1, 100_000))
def test_every_repo_gets_a_legal_dns_label(repo, version):
    id_ = submission_id(repo, version)
    assert len(id_) <= 32
    assert re.fullmatch(r"[a-z]([-a-z0-9]*[a-z0-9])?", dns_label(id_))
    assert len(dns_label(id_)) <= len("m-") + MAX_ID_LENGTH


def test_a_service_is_named_after_its_installation_and_its_artifact():
    names = {service_name(ours, key) for ours in ("0a" * 8, "1b" * 8) for key in ("a-f1", "a-f2")}
    assert len(names) == 4
    assert all(re.fullmatch(r"[a-z][-a-z0-9]{0,32}[a-z0-9]", name) for name in names)
