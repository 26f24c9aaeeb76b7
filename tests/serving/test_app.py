import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest
import requests

from audition.serving.client import PredictorClient
from audition.serving.config import PredictorConfig
from audition.serving.onnx_engine.engine import OnnxEngine
from tests.support.in_process import InProcessDeployer

CHAT = {"memory": "A captain.", "chat_history": [{"sender": "User", "message": "Hello"}], "seed": 1}


@pytest.fixture
def serve(zoo):
    deployer = InProcessDeployer()

    def serve(reward=True, **params):
        config = PredictorConfig(
            model=str(zoo / "model-artifact"),
            reward=str(zoo / "reward-artifact") if reward else None,
            reward_formatter="vicuna",
            generation_params={"max_output_tokens": 12} | params,
            serving={"queue": 2, "batch": 1},
        )
        deployer.create({"generation": 1, "predictor": config.model_dump()})
        return deployer.watch("model").url

    yield serve
    deployer.delete("model", 1)


def predict(url, *instances):
    response = requests.post(f"{url}:predict", json={"instances": instances})
    return response.json()["predictions"]


def test_the_reward_models_favourite_is_served(serve):
    url = serve(best_of=5)
    assert requests.get(url).json() == {"name": "model", "ready": True}
    assert PredictorClient(url, 5).runtime() == ("ONNX Runtime", "CPU")
    first, again, other = predict(url, CHAT, CHAT, CHAT | {"seed": 2})
    assert first == again != other
    assert len({candidate["text"] for candidate in first["candidates"]}) == 5
    assert first["model_output"] == max(first["candidates"], key=lambda c: c["reward"])["text"]
    assert first["model_input"] == "Bot's Persona: A captain.\n####\n\n<START>\nUser: Hello\nBot:"
    assert first["reward_input"].startswith("### Instruction:\nA captain.")


def test_with_no_reward_model_the_first_sample_wins(serve):
    (prediction,) = predict(serve(reward=False), CHAT)
    assert prediction["model_output"] == prediction["candidates"][0]["text"]
    assert prediction["reward_input"] is prediction["candidates"][0]["reward"] is None


def test_greedy_samples_are_alike(serve):
    (prediction,) = predict(serve(temperature=0), CHAT)
    assert prediction["candidates"] == prediction["candidates"][:1] * 4


def test_lengths_are_honoured(serve):
    url = serve(stopping_words=list("aeiot"), max_input_tokens=256)
    long = CHAT | {"prompt": "word " * 1000}
    free, forced = predict(url, long, long | {"min_output_tokens": 99})
    assert 250 < free["prompt_tokens"] <= 256
    assert min(candidate["tokens"] for candidate in free["candidates"]) < 12
    assert {candidate["tokens"] for candidate in forced["candidates"]} == {12}


class Held:
    """Holds every generation at its start, until `release` is set."""

    def __init__(self, monkeypatch):
        self.begun, self.release, self.seeds = threading.Event(), threading.Event(), []
        generate = OnnxEngine.generate

        def held(engine, prompt, params, seed, *rest):
            self.seeds.append(seed)
            self.begun.set()
            assert self.release.wait(60)
            return generate(engine, prompt, params, seed, *rest)

        monkeypatch.setattr(OnnxEngine, "generate", held)


def post(url, seed, timeout=60):
    body = {"instances": [CHAT | {"seed": seed}]}
    return requests.post(f"{url}:predict", json=body, timeout=timeout)


def test_requests_queue_up_to_the_limit_and_readiness_still_answers(serve, monkeypatch):
    url, held = serve(reward=False), Held(monkeypatch)
    with ThreadPoolExecutor(5) as pool:
        answers = as_completed([pool.submit(post, url, seed) for seed in range(5)])
        for refused in (next(answers).result(), next(answers).result()):
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
            assert "queue is full" in refused.json()["error"]
        assert held.begun.wait(60)
        assert requests.get(url, timeout=30).ok
        assert len(held.seeds) == 1
        held.release.set()
        assert [answer.result().status_code for answer in answers] == [200] * 3
    assert post(url, 0).ok


def test_a_caller_that_gave_up_is_not_generated_for(serve, monkeypatch):
    url, held = serve(reward=False), Held(monkeypatch)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(post, url, 1)
        assert held.begun.wait(60)
        with pytest.raises(requests.Timeout):
            post(url, 2, timeout=0.5)
        assert requests.get(url).ok  # by which time the server has seen the connection close
        held.release.set()
    assert post(url, 3).ok
    assert held.seeds == [1, 3]


def test_errors_are_kserves(serve):
    url = serve()
    for address, body, status, message in [
        (f"{url}x", b'{"instances": [{}]}', 404, "no model 'modelx'"),
        (url, b"{", 400, "Invalid JSON"),
        (url, b'{"instances": []}', 400, "instances"),
        (url, b'{"instances": [{"memry": ""}]}', 400, "Did you mean memory?"),
        (url, b" " * 1_000_001, 413, "over"),
    ]:
        response = requests.post(f"{address}:predict", data=body)
        assert response.status_code == status
        assert message in response.json()["error"]
