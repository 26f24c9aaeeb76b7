"""A runner and a deployer that use threads, and so spare each test the import of torch."""

import os
import socket
import threading
from dataclasses import dataclass
from unittest import mock

import uvicorn

from audition.deploy.deployer import Phase, ServiceState
from audition.errors import AuditionError, PlatformError
from audition.jobs.__main__ import run_job_at
from audition.serving.app import create_app
from audition.serving.config import PredictorConfig
from audition.serving.predictor import load_predictor


class InProcessRunner:
    def __init__(self):
        self.launches = []

    def run(self, launch, on_line):
        self.launches.append(launch)
        with mock.patch.dict(os.environ, launch.secrets):
            run_job_at(*launch.arguments)

    def stop(self):
        pass

    def clean(self, submission_id):
        pass

    def inventory(self):
        return set()

    def discard(self, job):
        pass


@dataclass
class _Service:
    state: ServiceState
    server: uvicorn.Server | None = None
    thread: threading.Thread | None = None


class InProcessDeployer:
    """`script` lists how the next services start: "hang", or an error to die with."""

    def __init__(self):
        self.services = {}
        self.script = []

    def template(self, service):
        return {"attempt": service.attempt, "predictor": service.predictor.model_dump(mode="json")}

    def create(self, definition):
        config, attempt = PredictorConfig(**definition["predictor"]), definition["attempt"]
        self.delete(config.name, attempt - 1)
        if config.name not in self.services:
            try:
                self.services[config.name] = self._start(config, attempt)
            except AuditionError as error:
                self.services[config.name] = _Service(
                    ServiceState(Phase.FAILED, attempt, error=error)
                )

    def _start(self, config, attempt):
        if self.script:
            if (fate := self.script.pop(0)) == "hang":
                return _Service(ServiceState(Phase.STARTING, attempt))
            raise fate
        app = create_app(config.name, load_predictor(config), managed=True)
        listener = socket.create_server(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1/models/{config.name}"
        server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        return _Service(ServiceState(Phase.READY, attempt, url), server, thread)

    def watch(self, name):
        return self.services[name].state if name in self.services else ServiceState(Phase.MISSING)

    def inventory(self):
        return {name: service.state.attempt for name, service in self.services.items()}

    def delete(self, name, attempt):
        if name not in self.services or self.services[name].state.attempt > attempt:
            return False
        service = self.services.pop(name)
        if service.server:
            service.server.should_exit = True
            service.thread.join()
        return True

    def kill(self, name):
        attempt = self.watch(name).attempt
        self.delete(name, attempt)
        error = PlatformError("The service ended. Its last output: Segmentation fault")
        self.services[name] = _Service(ServiceState(Phase.FAILED, attempt, error=error))
