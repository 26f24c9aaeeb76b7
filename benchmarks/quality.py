"""How far each scheme, in the engine that serves it, strays from the source in float32."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from audition.checkpoints.damage import chat_text, compare
from audition.checkpoints.folders import quantize_into
from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.schemas.spec import Scheme
from audition.serving.loading import load_model
from audition.serving.onnx_engine.context import Context
from audition.serving.onnx_engine.decoder import Decoder
from audition.serving.onnx_engine.engine import CHUNK, read_config
from benchmarks.measuring import heading, row, smollm2, verdict

TARGET = 0.012
PROMPT, SAMPLES, STEPS = 512, 4, 64


def logits_of(model: Any, prompt: list[int], replies: list[list[int]]) -> tuple[Any, Any]:
    """After each token of the prompt, and after each token of each reply."""
    with torch.inference_mode():
        logits = model(torch.tensor([prompt + reply for reply in replies])).logits
    return logits[0, : len(prompt)], logits[:, len(prompt) :]


def onnx_logits(artifact: Path, prompt: list[int], replies: list[list[int]]) -> tuple[Any, Any]:
    """The same, with the replies fed a step at a time and side by side, as they are served."""
    config = read_config(artifact)
    decoder, context = (
        Decoder(artifact, config),
        Context(config, len(prompt) + sum(map(len, replies))),
    )
    pieces = context.read(prompt, CHUNK, wanted=len(prompt))
    prefill = np.concatenate([decoder.run([piece])[0] for piece in pieces])
    steps = [
        decoder.run([context.branch(dict(enumerate(tokens)), position)])[0]
        for position, tokens in enumerate(zip(*replies, strict=True), start=len(prompt))
    ]
    return torch.from_numpy(prefill), torch.from_numpy(np.stack(steps, axis=1))


def measure(source: Path, schemes: list[Scheme]) -> dict[Scheme, tuple[int, float, float]]:
    """For each scheme: its artifact's bytes, and its mean KL in prefill and in decode."""
    prompt = ChatTokenizer(FolderSource(source)).encode(chat_text())[:PROMPT]
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    torch.manual_seed(0)
    lengths = {"min_new_tokens": STEPS, "max_new_tokens": STEPS, "num_return_sequences": SAMPLES}
    replies = model.generate(torch.tensor([prompt]), do_sample=True, **lengths)[:, len(prompt) :]
    expected = logits_of(model, prompt, replies.tolist())
    results = {}
    for scheme in schemes:
        with tempfile.TemporaryDirectory() as temporary:
            artifact = Path(temporary, "artifact")
            size = quantize_into(FolderSource(source), artifact, scheme=scheme).bytes
            if scheme == "fp8":
                served = load_model("AutoModelForCausalLM", artifact, "model")
                found = logits_of(served, prompt, replies.tolist())
            else:
                found = onnx_logits(artifact, prompt, replies.tolist())
        prefill, decode = map(compare, expected, found)
        results[scheme] = (size, prefill.mean_kl, decode.mean_kl)
    return results


def main() -> None:
    transformers.logging.set_verbosity_error()
    heading("SmolLM2", "Scheme", "MB", "KL, prefill", "KL, decode", "Target", "Met")
    for size in ("135M", "360M"):
        for scheme, (bytes_, *kl) in measure(smollm2(size), ["w8a16", "fp8", "w4a16"]).items():
            met = verdict(str(TARGET), max(kl) <= TARGET) if scheme == "w8a16" else ("", "")
            row(size, scheme, f"{bytes_ / 1e6:.0f}", *(f"{value:.4f}" for value in kl), *met)


if __name__ == "__main__":
    main()
