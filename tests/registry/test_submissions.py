from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from audition.errors import InputError
from audition.registry import logs, submissions, tokens
from audition.schemas.status import Status
from audition.settings import Settings

LEGAL = {
    "pending": {"deployed", "failed", "inactive"},
    "deployed": {"rejected", "inactive", "failed"},
    "rejected": {"deployed", "torndown"},
    "failed": {"torndown"},
    "inactive": {"torndown"},
    "torndown": set(),
}


def test_versions_count_per_repo_even_at_once(register):
    with ThreadPoolExecutor(5) as pool:
        ids = set(pool.map(register, ["a/b"] * 9 + ["A/B", "c/d"]))
    assert ids == {f"a-b_v{n}" for n in range(1, 11)} | {"c-d_v1"}


def test_two_repos_never_share_an_id_or_a_dns_label(registry, register):
    ids = [register(repo) for repo in ("a/b-c", "a-b/c", "a/b_.c", "1/x", "m/1-x")]
    with registry.read() as session:
        services = {submissions.get(session, id_).dns_label for id_ in ids}
    assert len(set(ids)) == len(services) == 5


def test_only_the_legal_moves_are_made_and_each_is_logged(registry, register):
    for start, end in product(Status, Status):
        id_ = register()
        with registry.write() as session:
            submission = submissions.get(session, id_)
            submission.status = start
            if end in LEGAL[start]:
                submissions.move(session, submission, end, "a test")
                assert (
                    logs.read(session, id_)[-1].entry == f"{id_} status is now {end} due to a test"
                )
            else:
                with pytest.raises(InputError, match=f"cannot become {end}"):
                    submissions.move(session, submission, end, "a test")


def test_a_token_is_encrypted_and_erased_on_leaving_pending(registry, register):
    settings = Settings()
    id_ = register(token=tokens.seal(settings, "hf_planted"))
    with registry.write() as session:
        submission = submissions.get(session, id_)
        assert "planted" not in submission.hub_token
        assert tokens.unseal(settings, submission.hub_token) == "hf_planted"
        submissions.deactivate(session, submission, "a test")
    with registry.read() as session:
        assert submissions.get(session, id_).hub_token is None


def test_logs_are_separate_ordered_and_safe_to_print(registry, register):
    first, second = register(), register()
    with registry.write() as session:
        start = logs.read(session, first)[-1].number
        logs.append(session, first, "one\x00\x1b[2J")
        logs.append(session, second, "other")
        logs.append(session, first, "two https://cdn.example/file?signature=abc")
    with registry.read() as session:
        entries = [line.entry for line in logs.read(session, first, after=start)]
    assert entries == ["one  [2J", "two https://cdn.example/file?[redacted]"]


def test_a_mistyped_id_suggests_the_right_one(registry, register):
    register("owner/model")
    with registry.read() as session, pytest.raises(InputError, match="mean owner-model_v1"):
        submissions.get(session, "owner-model-v1")
