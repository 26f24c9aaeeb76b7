"""Write this version's home, which every later version must open whole: `make home-fixture`."""

import json
import os
import shutil
import sqlite3
import tarfile
import tempfile
from contextlib import chdir, closing
from dataclasses import replace
from pathlib import Path

from audition.arena import battles, replies, thumbs
from audition.arena.leaderboard import refit
from audition.lifecycle.platform import embedded_platform
from audition.registry import keys
from audition.schemas.chat import ChatRequest
from audition.schemas.role import Role
from audition.schemas.standing import Winner
from audition.settings import load_settings
from audition.settings.pipeline import Deadlines
from tests.homes.contents import API_PATHS, CURRENT, api_answers, contents
from tests.homes.contest import run_contest
from tests.support.adapters import save_adapter
from tests.support.commands import Shell
from tests.support.driver import Driver
from tests.support.hub import HubStandIn
from tests.support.in_process import InProcessDeployer, InProcessRunner
from tests.support.judges import save_tiny_classifier, save_tiny_judge
from tests.support.models import save_chat_model, save_reward_model
from tests.support.trainings import QUICK_TRAINING

_KEPT = ("audition.toml", "registry.db", "secret.key", "personas", "artifacts")


def _submit_all(driver):
    """One in each status, and a second that is admitted. Returns the admitted ones' ids."""
    judged = driver.submit("tiny/llama", model_name="Lärche").submission_id
    second = driver.award(driver.deploy(driver.register("tiny/llama", temperature=0.5)), 9)
    settings = driver.platform.settings
    gates = settings.gates.model_copy(update={"character_minimum": 6.5})
    strict = replace(driver.platform, settings=settings.model_copy(update={"gates": gates}))
    Driver(strict).submit("tiny/llama", formatter="chatml")
    driver.submit("tiny/missing")
    driver.deactivate(driver.awarded("tiny/llama", 9))
    driver.teardown(driver.awarded("tiny/llama", 9))
    driver.register("tiny/private", "the token of a pending submission")
    return judged, second.submission_id


def _play(platform, submission_id):
    registry, rules = platform.registry, platform.settings.arena
    for winner in (*Winner, Winner.LEFT):
        battle = battles.open_battle(registry, rules, Deadlines(), "vera", ChatRequest())
        with registry.write() as session:
            battles.vote(session, battle.battle_id, "vera", winner)
    reply = replies.chat_with(registry, submission_id, "vera", ChatRequest(), Deadlines())
    with registry.write() as session:
        thumbs.give(session, reply.reply_id, "vera", True, "Très bien")
        secrets = {name: keys.create(session, name, Role(name)) for name in map(str, Role)}
        keys.revoke(session, "admin")
    refit(registry, rules)
    return secrets


def _hide_folder(platform, folder):
    """A claim names its reward model's folder, which a moved home must do without."""
    platform.registry.engine.dispose()
    with closing(sqlite3.connect(platform.settings.home / "registry.db")) as database:
        with database:
            query = "UPDATE service_claims SET reward_uri = replace(reward_uri, ?, '/elsewhere')"
            database.execute(query, (str(folder),))
        database.execute("VACUUM")


def _write(folder, hub):
    home = folder / "home"
    os.environ["AUDITION_HOME"] = str(home)
    hub.publish("tiny/llama", save_chat_model(folder / "llama"))
    reward = save_reward_model(folder / "reward", hidden_size=16, num_hidden_layers=1)
    hub.publish("tiny/reward", reward)
    hub.publish("tiny/lora", save_adapter(folder / "lora", folder / "llama", "tiny/llama"))
    # The judges go by relative names, since each score records its judge's.
    gates = {
        "character_judge": save_tiny_judge(folder / "judge").name,
        "safety_classifier": save_tiny_classifier(folder / "classifier").name,
        "character_minimum": 0,
    }
    Shell(home).configure(
        reward_repo="tiny/reward",
        gates=gates,
        capacity={"memory_gb": 16},
        reward_training=QUICK_TRAINING | {"min_pairs": 10},
    )
    shutil.copytree(CURRENT.parents[2] / "examples/personas", home / "personas")
    plain = embedded_platform(load_settings())
    settings = plain.settings.model_copy(update={"hub_endpoint": hub.url})
    platform = replace(
        plain, settings=settings, runner=InProcessRunner(), deployer=InProcessDeployer()
    )
    models = _submit_all(driver := Driver(platform))
    secrets = _play(platform, models[0]) | run_contest(driver, models)
    refit(plain.registry, settings.arena)
    answers = api_answers(plain.settings, secrets["root"], API_PATHS)
    expected = {"held": contents(plain), "keys": secrets, "answers": answers}
    (folder / "expected.json").write_text(json.dumps(expected))
    _hide_folder(plain, folder)

    def anonymous(member):
        if member.isfile() and str(folder).encode() in (folder / member.name).read_bytes():
            raise SystemExit(f"{member.name} names a folder of this machine.")
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(CURRENT, "w:gz") as archive:
        for name in ("expected.json", *(f"home/{name}" for name in _KEPT)):
            archive.add(name, filter=anonymous)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), HubStandIn() as stand_in:
        _write(Path(scratch).resolve(), stand_in)
    print(f"Wrote {CURRENT} ({CURRENT.stat().st_size // 1000} kB)")
