"""Requests that fit a server's size limit, and that could cost it far more than their size."""

import json
import re
import tracemalloc

from fastapi.routing import APIRoute

JSON, FORM = "application/json", "application/x-www-form-urlencoded"
TURN, PART = {"sender": "", "message": ""}, {"type": "text", "text": ""}


def routes_of(app):
    """Each method and path, with `model` for every parameter."""
    return [
        (method, re.sub(r"\{.*?\}", "model", route.path))
        for route in app.routes
        if isinstance(route, APIRoute)
        for method in route.methods
    ]


def encoded(value):
    return json.dumps(value, separators=(",", ":")).encode()


def keys(count):
    return {f"{number:x}": 0 for number in range(count)}


def message(parts):
    return {"model": "m", "messages": [{"role": "user", "content": parts}]}


def flat(content_type, size):
    """The same size as one string, under a key that no route knows."""
    return b"x=".ljust(size, b"a") if content_type == FORM else encoded({"x": "a" * (size - 8)})


# Refused whatever the route: the content type, the body and the status.
OVER_A_LIMIT = {
    "160,000 parts": (JSON, encoded(message([{}] * 160_000)), 413),
    "numbers": (JSON, encoded({"chat_history": [0] * 240_000}), 413),
    "strings": (JSON, encoded({"stopping_words": [""] * 160_000}), 413),
    "keys": (JSON, encoded(keys(50_000)), 413),
    "keys in large objects": (JSON, encoded({"instances": [keys(600)] * 2}), 413),
    "nesting": (JSON, b"[" * 33 + b"]" * 33, 400),
    "open brackets": (JSON, b"[" * 490_000, 400),
    "after a backslash": (JSON, encoded(["\\", *[0] * 200_000, "\\"]), 413),
    "after a BOM": (JSON, b"\xef\xbb\xbf \n" + encoded([0] * 200_000), 413),
    # In UTF-16, one of this character's bytes is a quote's.
    "UTF-16": (JSON, ('["\u2200",' + "0," * 121_000 + '"\u2200"]').encode("utf-16"), 413),
    "an odd type": ("application/x+json", encoded([0] * 200_000), 413),
}
FORMS_OVER_A_LIMIT = {
    "fields": (FORM, b"a=&" * 160_000, 413),
    "separators": (FORM, b"&" * 490_000, 413),
    "stray percent signs": (FORM, b"key=" + b"%" * 490_000, 400),
    "stray bytes": (FORM, b"key=" + b"%41\xff" * 120_000, 400),
    "escapes": (FORM, b"key=" + b"%41" * 160_000, 413),
    "multipart": ("multipart/form-data; boundary=a", b"\r\n--" * 120_000, 400),
}


def within_the_limits(max_values):
    """The costliest bodies that reach a route."""
    turns = max_values // 3 - 10
    chat = {"chat_history": [keys(570)], **keys(569)}
    chats = {
        "bad turns": {"chat_history": [{}] * (max_values // 2 - 10)},
        "a bad last turn": {"chat_history": [TURN] * turns + [0]},
        "unknown keys": chat,
    }
    nested = dict.fromkeys(("formatter", "reward_formatter", "generation_params"), keys(290))
    bodies = {
        **chats,
        **{f"{name} in an instance": {"instances": [each]} for name, each in chats.items()},
        "unknown keys in every instance": {
            "instances": [{"chat_history": [keys(20)], **keys(19)}] * 16
        },
        "unknown keys in a spec": nested | keys(290),
        "unknown keys in a variant": {"variant": nested, "chat": keys(290)},
        "bad parts": message([{}] * (max_values // 2 - 10)),
        "a bad last part": message([PART] * turns + [0]),
        "bad words": {"stopping_words": [0] * (max_values - 10)},
        "JSON in text": {
            "formatter": json.dumps(keys(9000)),
            "stopping_words": '[""' + ",0" * 9000,
        },
        "long numbers": {"seed": [10**4000] * 120},
    }
    return {name: (JSON, encoded(body)) for name, body in bodies.items()} | {
        "escapes in many fields": (FORM, (b"key=" + b"%41" * 16_000 + b"&") * 10),
        "many fields": (FORM, b"&".join(b"%d=" % number for number in range(1000))),
    }


def allocated(send, *arguments):
    """The answer, and the most bytes that the process took meanwhile."""
    tracemalloc.start()
    try:
        return send(*arguments), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
