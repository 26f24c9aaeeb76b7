"""The damage that each scheme does, and the time and memory that it takes to measure."""

import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from audition.checkpoints.checkpoint import read_checkpoint
from audition.checkpoints.damage import measure_damage
from audition.checkpoints.families import Sizes
from audition.checkpoints.source import FolderSource
from audition.checkpoints.tensors import Tensor, write_header
from benchmarks.measuring import AUDITION, heading, row, run, smollm2

_LLAMA_3_70B_LAYER = {
    "hidden_size": 8192,
    "intermediate_size": 28672,
    "num_hidden_layers": 1,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
}


def write_wide(folder: Path, like: Path) -> Path:
    """One layer and the head of Llama 3 70B. Its weights are zeros, which take no disk."""
    config = json.loads((like / "config.json").read_text()) | _LLAMA_3_70B_LAYER
    shapes = Sizes.model_validate(config).shapes(config["vocab_size"])
    tensors = {name: Tensor("BF16", shape) for name, shape in shapes if name != "lm_head.weight"}
    folder.mkdir()
    with (folder / "model.safetensors").open("wb") as sink:
        write_header(sink, tensors)
        sink.truncate(sink.tell() + sum(tensor.bytes for tensor in tensors.values()))
    (folder / "config.json").write_text(json.dumps(config))
    shutil.copy(like / "tokenizer.json", folder)
    return folder


def measure(label: str, source: str, artifact: str) -> None:
    """In a process of its own, as a job is. With one thread, no time goes on spinning."""
    import torch

    torch.set_num_threads(1)
    checkpoint = read_checkpoint(FolderSource(Path(source)))
    damage = measure_damage(checkpoint, Path(artifact), Path(artifact))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e6
    figures = (f"{damage.mean_kl:.3g}", f"{damage.top1_agreement:.2f}")
    row(label, *figures, f"{time.process_time():.0f}", f"{megabytes:.0f}")


def main() -> None:
    heading("Model and scheme", "mean_kl", "top1_agreement", "One core, s", "Peak memory, MB")
    small = smollm2("360M")
    with tempfile.TemporaryDirectory() as temporary:
        out = Path(temporary, "out")
        for name, source, scheme in (
            *(("SmolLM2-360M", small, scheme) for scheme in ("w8a16", "fp8", "w4a16")),
            ("SmolLM2-1.7B", smollm2("1.7B"), "w8a16"),
            ("A 70B's layer and head", write_wide(Path(temporary, "wide"), small), "w8a16"),
        ):
            run(AUDITION, "quantize", source, out, "--scheme", scheme)
            command = ("-m", "benchmarks.damage", f"{name}, {scheme}", str(source), str(out))
            subprocess.run([sys.executable, *command], check=True)
            shutil.rmtree(out)


if __name__ == "__main__":
    measure(*sys.argv[1:]) if sys.argv[1:] else main()
