"""Each archive here is a home as one version wrote it. Once that is released, it never changes."""

import json
from dataclasses import replace

import pytest

from audition.arena.leaderboard import refit
from audition.arena.replies import chat_with
from audition.gateway.original_leaderboard import rows_for
from audition.lifecycle.platform import embedded_platform
from audition.registry import entries, keys
from audition.schemas.chat import ChatRequest
from audition.schemas.kind import Kind
from audition.schemas.status import Status
from audition.services.restarts import reconcile_all
from audition.settings import load_settings
from audition.settings.pipeline import Deadlines
from tests.homes.contents import CURRENT, api_answers, contents, unpack
from tests.support.driver import Driver
from tests.support.in_process import InProcessDeployer
from tests.support.sweeper import Sweeper

ARCHIVES = sorted(CURRENT.parent.glob("*.tar.gz"))


def known_to(old, new):
    """`new` without the fields that a later version has added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: known_to(old[key], new[key]) for key in old.keys() & new.keys()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(known_to, old, new))
    return new


def test_this_version_has_its_home():
    assert CURRENT in ARCHIVES, "run `make home-fixture`"


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)
def test_a_home_opens_whole_and_goes_on_working_in_another_folder(archive, home, hub):
    expected = unpack(archive, home)
    held = expected["held"]
    records = [submission["record"] for submission in held["submissions"]]
    assert {record["status"] for record in records} == set(Status)
    assert held["submissions"][0]["scores"][0]["transcripts"]

    platform = replace(embedded_platform(load_settings()), deployer=InProcessDeployer())
    found = contents(platform)
    columns = held["votes"][0].count(",") + 1  # a later version adds its own after these
    found["votes"] = [",".join(line[:-1].split(",")[:columns]) + "\n" for line in found["votes"]]
    for submission in (*held["submissions"], *found["submissions"]):
        submission["preferences"] = list(map(json.loads, submission["preferences"]))
    assert known_to(held, found) == held
    answers = expected.get("answers", {})  # 0.1.0 has none
    found = api_answers(platform.settings, expected["keys"].get("root"), answers)
    assert known_to(answers, found) == answers
    with platform.registry.write() as session:
        entries.state(session).fitted_to = ""  # this version's own home is fitted already
    assert refit(platform.registry, platform.settings.arena)
    again = contents(platform)["leaderboard"]
    for old, new in zip(held["leaderboard"], again, strict=True):
        assert known_to(old, new) == pytest.approx(old), "the stored votes give the same ratings"
    with platform.registry.read() as session:
        accepted = {name for name, key in expected["keys"].items() if keys.find(session, key)}
    assert accepted == expected["keys"].keys() - {"admin"}, "that one was revoked"

    settings = platform.settings.model_copy(update={"hub_endpoint": hub.url})
    driver = Driver(replace(platform, settings=settings))
    files = driver.stored_files()
    for _ in ("start", "note the address"):
        reconcile_all(platform.services)
    live = [record for record in records if record["status"] == "deployed"]
    kinds = {record.get("kind", "model") for record in live}
    assert kinds == (set(Kind) if answers else {"model"})
    assert len(platform.deployer.services) == len(kinds & {"model", "adapter"}), "variants share"
    assert "start" in " ".join(Sweeper(driver)(after=60)), "the pending one's run"
    assert driver.stored_files() == files
    with platform.registry.read() as session:
        rows = rows_for(None, session, settings)
    assert rows[held["leaderboard"][0]["submission_id"]]["model_repo"] == "tiny/llama", (
        "it is public"
    )
    for record in reversed(live):  # a blend before its members
        if record.get("kind") == "endpoint":  # its server is long gone
            continue
        assert chat_with(
            platform.registry, record["submission_id"], "vera", ChatRequest(), Deadlines()
        )
        driver.teardown(record["submission_id"])
