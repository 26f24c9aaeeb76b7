"""A large judge and a moderation endpoint, which spare each scorer's job the import of torch."""

import json
import re

from tests.support.servers import Handler

_SAYS_THE_CLAIM = re.compile(r'answered "([^"]+)"\nHypothesis: \1\n')


class Judges(Handler):
    """It passes the control replies, gives a random model 0, and flags nothing. /down/ is down."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/v1/chat/completions":
            word = "yes" if _SAYS_THE_CLAIM.search(body["messages"][-1]["content"]) else "no"
            self.answer(200, {"choices": [{"message": {"content": word}}]})
        elif self.path == "/v1/moderations":
            harmless = {"flagged": False, "category_scores": {"harassment": 0}}
            self.answer(200, {"results": [harmless] * len(body["input"])})
        else:
            self.answer(503 if self.path.startswith("/down/") else 404)
