from audition.schemas.chat import ChatRequest, Prediction
from audition.serving.client import PredictorClient
from tests.support.servers import Handler, Server

SAID = Prediction(
    model_input="", model_output="Hello", reward_input=None, candidates=[], prompt_tokens=1
)
HELLO = {"predictions": [SAID.model_dump()]}


def test_no_request_goes_over_a_connection_that_the_service_is_about_to_close():
    class Service(Handler):
        def handle(self):
            self.handle_one_request()
            self.rfile.read(1)  # hangs up at the worst moment: as the next request arrives

        def do_GET(self):
            self.answer(200)

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.answer(200, HELLO)

    with Server(Service) as server:
        client = PredictorClient(f"{server.url}/v1/models/model", 60)
        assert client.ready()
        assert [client.predict(ChatRequest()).model_output for _ in range(2)] == ["Hello", "Hello"]
