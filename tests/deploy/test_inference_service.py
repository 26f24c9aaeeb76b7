import pytest
import yaml

from audition.deploy.deployer import ServiceSpec
from audition.deploy.inference_service import render_service, service_gpus
from audition.errors import InputError
from audition.schemas.names import MAX_ID_LENGTH
from audition.schemas.record import ModelFacts
from audition.serving.config import PredictorConfig
from audition.settings.cluster import Cluster
from tests.support.commands import Shell

GPUS = Cluster(gpus=8, node_selector={"pool": "a"}, gpu_node_selector={"gpu": "l4"})


def facts(billions):
    return ModelFacts(revision="", architecture="", parameters=int(billions * 1e9), bytes=1)


def predictor(cluster, **params):
    config = PredictorConfig(
        name="a", model="s3://m/1/", reward="s3://r/2/", generation_params=params
    )
    return render_service(cluster, ServiceSpec(1, config, facts(8), facts(0.3)))["spec"][
        "predictor"
    ]


def test_on_gpus_the_predictor_stands_beside_vllm():
    spec = predictor(GPUS)
    engine, ours = spec["containers"]
    assert (engine["name"], ours["name"]) == ("kserve-container", "transformer-container")
    assert {"--max-model-len=576", "--generation-config=vllm"} <= set(engine["command"])
    assert engine["resources"]["limits"]["nvidia.com/gpu"] == "1"
    assert "nvidia.com/gpu" not in ours["resources"]["limits"]
    assert spec["nodeSelector"] == {"pool": "a", "gpu": "l4"}


def test_without_gpus_it_stands_alone_with_memory_for_the_model():
    spec = predictor(GPUS.model_copy(update={"gpus": 0}))
    (ours,) = spec["containers"]
    assert ours["name"] == "kserve-container"
    assert int(ours["resources"]["limits"]["memory"].removesuffix("M")) > 8 * 4000
    assert spec["nodeSelector"] == {"pool": "a"}


@pytest.mark.parametrize(("billions", "gpus"), [(0.1, 1), (13, 1), (20, 2), (34, 4), (70, 8)])
def test_gpus_follow_the_models_size(billions, gpus):
    assert service_gpus(GPUS, facts(billions)) == gpus


@pytest.mark.parametrize(("bits", "gpus"), [(4, 1), (8, 2), (16, 4)])
def test_gpus_follow_the_scheme(bits, gpus):
    assert service_gpus(GPUS, facts(20).model_copy(update={"served_bits": bits})) == gpus


def test_a_temperature_that_vllm_refuses_is_refused():
    with pytest.raises(InputError, match="at most 2"):
        predictor(GPUS, temperature=2.5)


def test_the_longest_name_fits_in_the_longest_namespace():
    longest = "n" * (52 - len("m-") - MAX_ID_LENGTH)
    assert Cluster(namespace=longest).namespace == longest
    with pytest.raises(ValueError, match="at most 18"):
        Cluster(namespace=f"{longest}n")


def test_render_prints_the_manifest(home, hub):
    shell = Shell(home, HF_ENDPOINT=hub.url, AUDITION_CLUSTER__GPUS="2")
    text = shell.run("render", "tiny/llama", "--reward-repo", "tiny/reward").stdout
    manifest = yaml.safe_load(text)
    assert manifest["metadata"]["name"] == "tiny-llama-v1"
    assert manifest["metadata"]["annotations"]["serving.kserve.io/deploymentMode"] == "Standard"
    assert len(manifest["spec"]["predictor"]["containers"]) == 2
    assert "&id" not in text
