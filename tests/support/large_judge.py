"""A stand-in for a chat endpoint, for the answers that a real server cannot be made to give."""

import json
import math
import re

from tests.support.servers import Handler, Server

KEY = "planted-judge-key"


def completion(text, tokens=None, finish_reason="stop"):
    """`tokens` has, for each token of the text, the odds of the likeliest. The first was drawn."""
    content = [
        {
            "token": next(iter(odds)),
            "logprob": math.log(next(iter(odds.values()))),
            "top_logprobs": [{"token": t, "logprob": math.log(p)} for t, p in odds.items()],
        }
        for odds in tokens or ()
    ]
    message = {"role": "assistant", "content": text}
    logprobs = {"content": content} if tokens else None
    return {"choices": [{"message": message, "logprobs": logprobs, "finish_reason": finish_reason}]}


def literal(body):
    """Yes to a reply that holds the claim, and the second lowest mark on any other topic."""
    found = re.search(r'answered "(.*)"\nHypothesis: (.*)', body["messages"][-1]["content"])
    return 200, completion("2" if not found else "Yes." if found[2] in found[1] else "No.")


class _Handler(Handler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != f"Bearer {KEY}":
            self.answer(401)
        elif (self.path, body["model"]) != ("/v1/chat/completions", "big"):
            self.answer(404)
        else:
            self.server.bodies.append(body)
            self.answer(*self.server.answer(body))


class JudgeStandIn(Server):
    def __init__(self, answer=literal, host="127.0.0.1"):
        super().__init__(_Handler, host)
        self.answer, self.bodies = answer, []
        self.settings = {"url": f"{self.url}/v1", "model": "big", "key": KEY}
