import pytest

from audition.serving.client import Busy, PredictorClient
from audition.submission.chat import ChatRequest, Prediction
from tests.support.servers import Handler, Server


def test_only_a_patient_caller_waits_for_a_place_in_the_queue():
    said = Prediction(
        model_input="", model_output="Hello", reward_input=None, candidates=[], prompt_tokens=1
    )
    answers = [(200, {"predictions": [said.model_dump()]}), *[(503, {"error": "Full."})] * 2]

    class Service(Handler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.answer(*answers.pop())

    with Server(Service) as server:
        client = PredictorClient(f"{server.url}/v1/models/model", 60)
        with pytest.raises(Busy):
            client.reply(ChatRequest())
        assert client.patient_reply(ChatRequest()) == "Hello"
