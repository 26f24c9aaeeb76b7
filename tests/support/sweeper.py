"""Sweeps a driver's platform, in the place of Airflow."""

from audition.schemas.flow import Flow
from audition.sweep import sweep

DAY = 86_400


class Sweeper:
    """`live` is the run ids that its Airflow has at work. It takes any other for lost."""

    def __init__(self, driver):
        self.driver, self.platform = driver, driver.platform
        self.live, self.started = driver.airflow.live, []

    def report(self, after=0, **options):
        """The teardowns that the sweep starts are carried out."""
        self.driver.let_pass(after)
        before = len(self.driver.airflow.started)
        report = sweep(self.platform, "tick", **options)
        for run in self.driver.airflow.started[before:]:
            self.started.append(run)
            if run.flow is Flow.TEARDOWN:
                self.driver.finish_teardown(run)
                self.lose(run)
        return report

    def __call__(self, after=0):
        """The actions of a sweep that meets no error, and that a dry run foretold."""
        self.driver.let_pass(after)
        before = self._everything()
        foretold = self.report(dry_run=True)
        assert self._everything() == before, "the dry run changed something"
        report = self.report()
        assert foretold.errors == report.errors == []
        assert foretold.actions[:1] == report.actions[:1]
        return report.actions

    def lose(self, run):
        self.live.discard(run.run_id)

    def _everything(self):
        with self.platform.registry.engine.connect() as connection:
            rows = list(connection.connection.driver_connection.iterdump())
        services = self.platform.deployer.inventory()
        return rows, self.driver.stored_files(), services, list(self.started)
