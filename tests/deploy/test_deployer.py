"""The contract that every deployer keeps."""

from audition.deploy.deployer import Phase
from audition.schemas.chat import ChatRequest
from audition.serving.client import PredictorClient


def test_a_service_lives_until_its_own_generation_deletes_it(deployment):
    deployer = deployment.deployer
    assert deployer.watch("svc-v1").phase is Phase.MISSING
    assert not deployer.delete("svc-v1", 1)

    template = "$(HOME) $$ {{ ds }} '\"\n"  # none of which anything on the way may expand
    deployment.create(deployment.corrupt, generation=1)
    deployment.create(deployment.sound, generation=2, formatter={"response_template": template})
    ready = deployment.settled()
    assert (ready.phase, ready.generation) == (Phase.READY, 2), ready.error
    client = PredictorClient(ready.url, 60)
    assert client.predict(ChatRequest()).model_input.endswith(template)

    deployment.create(deployment.corrupt, generation=2)
    deployment.create(deployment.corrupt, generation=1)
    assert not deployer.delete("svc-v1", 1)
    assert deployer.watch("svc-v1") == ready
    assert deployer.inventory() == {"svc-v1": 2}

    assert deployer.delete("svc-v1", 2)
    assert deployer.watch("svc-v1").phase is Phase.MISSING
    assert deployer.inventory() == {}
    assert not PredictorClient(ready.url, 2).ready()


def test_a_service_that_dies_says_why(deployment):
    deployment.create(deployment.corrupt)
    state = deployment.settled()
    assert state.phase is Phase.FAILED
    assert "audition-manifest.json is missing" in str(state.error)
    assert deployment.deployer.inventory() == {"svc-v1": 1}
