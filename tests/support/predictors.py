"""Services for tests: the real app around any engine, and a handler that only speaks like one."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.serving.app import create_app
from audition.serving.config import PredictorConfig
from audition.serving.engine import Sample
from audition.serving.predictor import Predictor
from audition.serving.protocol import Answer, Event, Failure, ReplyRequest
from tests.support.servers import Handler


class ServiceHandler(Handler):
    def read_request(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        return ReplyRequest.model_validate_json(body)

    def reply(self, prediction):
        answer = Answer(prediction=prediction, queue_seconds=0, work_seconds=0.1)
        events = (Event(text=prediction.model_output), Event(answer=answer))
        self.answer(200, "".join(f"{event.model_dump_json()}\n" for event in events).encode())

    def fail(self, status, error):
        self.answer(status, Failure.of(error).model_dump())


class ScriptedEngine:
    """`script` is given each prompt's text, and yields the pieces of its reply."""

    name = "scripted"
    concurrency = 1

    def __init__(self, tokenizer, script):
        self._tokenizer, self._script = tokenizer, script

    def generate(self, prompt, params, seed, on_text=None, start=None):
        pieces = []
        for piece in self._script(self._tokenizer.decode(prompt)):
            pieces.append(piece)
            if on_text:
                on_text(piece)
        return [Sample("".join(pieces), len(pieces))] * params.best_of


@contextmanager
def running(predictor, *, managed=True):
    """Yields the model's address."""
    app = create_app("model", predictor, managed=managed)
    listener = socket.create_server(("127.0.0.1", 0), backlog=256)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1/models/model"
    finally:
        server.should_exit = True
        thread.join()


def scripted_service(zoo, script, **serving):
    tokenizer = ChatTokenizer(FolderSource(zoo / "model-artifact"))
    config = PredictorConfig(model="unused", serving=serving)
    return running(Predictor(config, tokenizer, ScriptedEngine(tokenizer, script), None))


@contextmanager
def silent_service():
    """As a stopped process: the kernel takes each connection, and nothing reads it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1/models/model"
