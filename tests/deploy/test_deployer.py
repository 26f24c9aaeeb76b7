"""The contract that every deployer keeps."""

from audition.deploy.deployer import Phase
from audition.schemas.chat import ChatRequest
from audition.serving.client import PredictorClient


def test_a_service_lives_until_its_own_attempt_deletes_it(site):
    deployer = site.deployer
    assert deployer.watch("svc-v1").phase is Phase.MISSING
    assert not deployer.delete("svc-v1", 1)

    template = "$(HOME) $$ {{ ds }} '\"\n"  # none of which anything on the way may expand
    site.create(site.damaged, attempt=1)
    site.create(site.sound, attempt=2, formatter={"response_template": template})
    ready = site.settled()
    assert (ready.phase, ready.attempt) == (Phase.READY, 2)
    client = PredictorClient(ready.url, 60)
    assert client.predict(ChatRequest()).model_input.endswith(template)

    site.create(site.damaged, attempt=2)
    site.create(site.damaged, attempt=1)
    assert not deployer.delete("svc-v1", 1)
    assert deployer.watch("svc-v1") == ready
    assert deployer.inventory() == {"svc-v1": 2}

    assert deployer.delete("svc-v1", 2)
    assert deployer.watch("svc-v1").phase is Phase.MISSING
    assert deployer.inventory() == {}
    assert not PredictorClient(ready.url, 2).ready()


def test_a_service_that_dies_says_why(site):
    site.create(site.damaged)
    state = site.settled()
    assert state.phase is Phase.FAILED
    assert "audition-manifest.json is missing" in str(state.error)
    assert site.deployer.inventory() == {"svc-v1": 1}
