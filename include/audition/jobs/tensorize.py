"""The job that turns a reward model into its artifact."""

import tempfile
from pathlib import Path
from typing import Literal

from audition.artifacts import open_store
from audition.artifacts.manifest import ArtifactWriter, Manifest
from audition.jobs.job import ArtifactJob


class TensorizeJob(ArtifactJob[Manifest]):
    kind: Literal["tensorize"] = "tensorize"

    def run(self) -> Manifest:
        from audition.checkpoints.preflight import read_reward_model
        from audition.checkpoints.tensorizer import tensorize

        model = read_reward_model(self.open_source())
        out = ArtifactWriter(open_store(self.store), self.prefix)
        with tempfile.TemporaryDirectory() as scratch:
            manifest = tensorize(model, Path(scratch), out)
        self.require_unchanged()
        return manifest
