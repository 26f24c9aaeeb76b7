"""The scheduled look at the pool: refit the ratings, and retire whom the rules name."""

import logging

from audition.arena.leaderboard import refit
from audition.arena.retirement import Decision
from audition.arena.review import gather, review
from audition.pipeline.platform import Platform
from audition.registry import entries, pool_capacity

log = logging.getLogger(__name__)


def retire_losers(platform: Platform, *, dry_run: bool) -> list[Decision]:
    settings = platform.settings
    refit(platform.registry, settings.arena)
    with platform.registry.read() as session:
        evidence = gather(session, settings.retirement, settings.arena)
    with platform.registry.write() as session:
        room = pool_capacity.room_for_pool(session, platform.sizing.budget)
        decisions = review(session, evidence, settings.retirement, room=room, dry_run=dry_run)
        if warning := entries.baseline_warning(session):
            log.warning("%s", warning)
    for each in decisions:
        verb = "Would retire" if dry_run else "Retired"
        verb = f"Spared, as {each.spared_as}," if each.spared_as else verb
        log.info("%s %s, named for %s", verb, each.submission_id, each.reason)
    return decisions
