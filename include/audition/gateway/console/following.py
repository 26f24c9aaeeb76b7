"""How often a page that keeps itself up to date asks again."""

from audition.gateway.caller import Caller

_SHARE_OF_RATE_LIMIT = 0.1  # the most that an open page takes


def poll_seconds(caller: Caller, wanted: float) -> float:
    per_minute = caller.gateway.settings.gateway.requests_per_minute
    return max(wanted, 60 / (_SHARE_OF_RATE_LIMIT * per_minute))
