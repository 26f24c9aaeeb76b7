"""What local processes add to the deployers' contract."""

import psutil

from audition.deploy.local import LocalDeployer
from tests.support.deployments import Deployment
from tests.support.processes import is_alive
from tests.support.servers import eventually


def test_a_service_whose_starter_died_before_noting_it_can_be_found_and_deleted(zoo, tmp_path):
    deployment = Deployment(LocalDeployer(tmp_path / "services"), str(zoo / "model-artifact"), "")
    folder = tmp_path / "services/svc-v1"
    deployment.create(deployment.sound)
    (service,) = (p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(folder))
    try:
        (folder / "process.json").unlink()
        assert deployment.deployer.inventory() == {"svc-v1": 0}
        assert deployment.deployer.delete("svc-v1", 0)
        eventually(lambda: not is_alive(service), 1)
        assert not folder.exists()
    finally:
        if is_alive(service):
            service.kill()
