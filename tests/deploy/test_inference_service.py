import pytest
import yaml

from audition.deploy.inference_service import render_service, require_supported, service_gpus
from audition.errors import InputError
from audition.schemas.names import service_name
from audition.schemas.record import ModelFacts
from audition.schemas.spec import GenerationParams
from audition.services.specs import service_spec
from audition.settings import Settings
from audition.settings.cluster import Cluster
from tests.support.commands import Shell

GPUS = Cluster(gpus=8, node_selector={"pool": "a"}, gpu_node_selector={"gpu": "l4"})


def facts(billions):
    return ModelFacts(revision="", architecture="", parameters=int(billions * 1e9), bytes=1)


def predictor(cluster, context=None, **params):
    model = facts(8).model_copy(update={"context": context})
    spec = service_spec(Settings(), "a", "s3://m/1/", model, [GenerationParams(**params)], 2)
    return render_service(cluster, spec)["spec"]["predictor"]


@pytest.mark.parametrize(
    ("context", "asked", "length"), [(131072, 512, 5120), (2048, 512, 2048), (131072, 8000, 8064)]
)
def test_the_context_follows_the_limits_the_model_and_older_submissions(context, asked, length):
    engine, _ = predictor(GPUS, context, max_input_tokens=asked)["containers"]
    assert f"--max-model-len={length}" in engine["command"]


def test_the_predictor_gets_only_the_key_that_reads():
    engine, ours = predictor(GPUS)["containers"]
    secrets = {e["name"]: e["valueFrom"]["secretKeyRef"] for e in ours["env"] if "valueFrom" in e}
    assert secrets["AWS_SECRET_ACCESS_KEY"]["name"] == "audition-storage-read"
    assert "AWS_" not in str(engine)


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
    assert int(ours["resources"]["limits"]["memory"].removesuffix("M")) > 8 * 6000 + 2000
    assert spec["nodeSelector"] == {"pool": "a"}


@pytest.mark.parametrize(("billions", "gpus"), [(0.1, 1), (13, 1), (20, 2), (34, 4), (70, 8)])
def test_gpus_follow_the_models_size(billions, gpus):
    assert service_gpus(GPUS, facts(billions)) == gpus


@pytest.mark.parametrize(("bits", "gpus"), [(4, 1), (8, 2), (16, 4)])
def test_gpus_follow_the_scheme(bits, gpus):
    assert service_gpus(GPUS, facts(20).model_copy(update={"served_bits": bits})) == gpus


def test_a_temperature_that_vllm_refuses_is_refused():
    with pytest.raises(InputError, match="at most 2"):
        require_supported(GPUS, GenerationParams(temperature=2.5))


def test_the_longest_name_fits_in_the_longest_namespace():
    longest = "n" * (52 - 34)
    assert len(service_name("0" * 16, "a key")) <= 34
    assert Cluster(namespace=longest).namespace == longest
    with pytest.raises(ValueError, match="at most 18"):
        Cluster(namespace=f"{longest}n")


def test_render_prints_the_manifest(home, hub):
    shell = Shell(home, HF_ENDPOINT=hub.url, AUDITION_CLUSTER__GPUS="2")
    text = shell.run("render", "tiny/llama", "--reward-repo", "tiny/reward").stdout
    manifest = yaml.safe_load(text)
    assert manifest["metadata"]["name"].startswith("model-")
    assert manifest["metadata"]["annotations"]["serving.kserve.io/deploymentMode"] == "Standard"
    assert len(manifest["spec"]["predictor"]["containers"]) == 2
    assert "&id" not in text
