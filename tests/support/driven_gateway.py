"""A gateway whose runs are carried out, by the Driver in place of Airflow."""

from contextlib import contextmanager

from audition.pipeline.intake import open_run
from audition.pipeline.verdict import conclude
from audition.schemas.flow import Flow
from tests.support.gateway import AirflowStandIn, Gateway

PASSING, FAILING = 9, 1


class DrivenAirflow(AirflowStandIn):
    def __init__(self, driver):
        super().__init__()
        self.driver = driver
        self.score = PASSING  # the M-Eval that each model is given
        self.before_verdict = lambda: None

    def trigger(self, dag_id, run_id, conf):
        super().trigger(dag_id, run_id, conf)
        driver, flow = self.driver, Flow.of(dag_id)
        run = open_run(driver.platform, flow, run_id, conf)
        if flow is Flow.TEARDOWN:
            driver.stages(run, "delete_service", "delete_artifacts", "mark_torndown")
            return
        if evaluation := driver.deploy(run) if flow is Flow.SUBMISSION else run:
            self.before_verdict()
            driver.award(evaluation, self.score)
        conclude(driver.platform, run)


@contextmanager
def driven_gateway(make_driver, **settings):
    driver = make_driver(
        {"character_minimum": 5},
        stress={"requests": 1},
        gateway={"requests_per_minute": 100_000},  # tests poll faster than people do
        **settings,
    )
    with Gateway(driver.platform.settings, DrivenAirflow(driver)) as gateway:
        gateway.driver = driver
        yield gateway
