"""All of a home's services at once, also those that an earlier registry started."""

from pathlib import Path

from audition.deploy.local import LocalDeployer


def delete_dead(home: Path) -> None:
    for deployer in _deployers(home):
        deployer.delete_dead()


def delete_all(home: Path) -> None:
    for deployer in _deployers(home):
        deployer.delete_all()


def _deployers(home: Path) -> list[LocalDeployer]:
    return [LocalDeployer(folder) for folder in (home / "services").glob("*/")]
