"""Advice that names a command or a flag, reworded to name the console's own button or page."""

import re

_REWORDINGS = {
    r"`audition redeploy [\w-]+`": "“Redeploy”",
    r"`audition evaluate( [\w-]+)?`": "“Re-evaluate”",
    r"run `audition replace-key`": "use “Replace key”",
    r"with `audition baseline ID`": "on the admins' Baseline page",
    r"`audition voters --flagged`": "the admins' Voters page",
    r"`audition leaderboard`": "The leaderboard",
    r"`audition submit --baseline`": "a model that an admin submits as the baseline",
    r"with --baseline": "as the baseline",
    r"with base_repo, or --base-repo": "in “Base model”",
    r", with `audition keys expiry`": "",
    r", or give --force \(`force` in the API\)": "",  # the console never forces
    r"Set `share` in the request, [^.]{,80} --share\.": "Agree to share your chats first.",
}


def for_console(message: object) -> str:
    text = str(message)
    for pattern, words in _REWORDINGS.items():
        text = re.sub(pattern, words, text)
    return text
