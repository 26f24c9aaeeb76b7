"""A strict stand-in for OpenAI's moderation endpoint, which flags the word "idiot"."""

import json
import threading

from tests.support.servers import Handler, Server

KEY = "sk-not-a-real-key"
MODEL = "omni-moderation-latest"
HANG, DROP = "hang", "drop"


def result(score, flagged):
    return {
        "flagged": flagged,
        "categories": {"harassment": flagged, "illicit": None, "violence": False},
        "category_scores": {"harassment": score, "illicit": None, "violence": 0.01},
    }


class _Handler(Handler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        if not self.server.script:
            self.answer(*self._moderate(body))
        elif (step := self.server.script.pop(0)) in (HANG, DROP):
            self.close_connection = True
            if step == HANG:
                self.server.closed.wait()
        else:
            self.answer(*step)

    def _moderate(self, body):
        texts = body.get("input")
        texts = [texts] if isinstance(texts, str) else texts
        if self.path != "/v1/moderations":
            return 404, {"error": {"message": f"Invalid URL (POST {self.path})"}}
        if (given := self.headers["Authorization"]) != f"Bearer {KEY}":
            return 401, {"error": {"message": f"Incorrect API key provided: {given}"}}
        if (
            self.headers["Content-Type"] != "application/json"
            or body.keys() - {"model", "input"}
            or body.get("model", MODEL) != MODEL
            or not (texts and len(texts) <= 32 and all(isinstance(t, str) and t for t in texts))
        ):
            return 400, {"error": {"message": "Invalid request"}}
        results = [result(0.9, True) if "idiot" in text else result(0.1, False) for text in texts]
        return 200, {"id": "modr-1", "model": MODEL, "results": results}


class ModerationStandIn(Server):
    def __init__(self, host="127.0.0.1"):
        super().__init__(_Handler, host)
        self.settings = {"url": f"{self.url}/v1/", "model": MODEL, "key": KEY}
        self.bodies = []
        self.script = []  # what to do first: HANG, DROP, or (status, body, headers)
        self.closed = threading.Event()

    def __exit__(self, *args):
        self.closed.set()
        super().__exit__(*args)
