import pytest

from audition.deploy.local import LocalDeployer
from tests.support.deployments import Deployment, kserve_deployment
from tests.support.in_process import InProcessDeployer


@pytest.fixture(params=["local", "in-process", pytest.param("kserve", marks=pytest.mark.cluster)])
def deployment(request, zoo, tmp_path):
    if request.param == "kserve":
        with kserve_deployment(request) as deployment:
            yield deployment
        return
    deployer = LocalDeployer(tmp_path / "svc") if request.param == "local" else InProcessDeployer()
    yield Deployment(deployer, str(zoo / "model-artifact"), str(zoo / "llama"))
    deployer.delete("svc-v1", 99)
