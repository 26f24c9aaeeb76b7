"""Running the graph. A prompt and all its samples lie in one sequence, kept apart by a mask."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from onnxruntime import GraphOptimizationLevel, InferenceSession, OrtValue, SessionOptions

from audition.checkpoints.tensors import Floats
from audition.serving.onnx_engine.architecture import Architecture
from audition.serving.onnx_engine.graph import Graph
from audition.serving.onnx_engine.weights import Weights
from audition.system.processes import usable_cores

_PROMPT = -1  # the owner of the tokens that every sample sees
_CHUNK = 128  # of a prompt, at a time: attention's memory is quadratic in it
_HIDDEN = np.float32(-1e30)


def _open_session(graph: Graph) -> InferenceSession:
    options = SessionOptions()
    options.intra_op_num_threads = usable_cores()
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # it would keep a plan for every length that it meets
    options.graph_optimization_level = GraphOptimizationLevel.ORT_DISABLE_ALL
    # Threads spin while they wait. Unbounded, that took a third of the speed on shared cores.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "20")
    values = [OrtValue.ortvalue_from_numpy(array) for array in graph.arrays.values()]
    options.add_external_initializers(list(graph.arrays), values)
    return InferenceSession(graph.serialize(), options, ["CPUExecutionProvider"])


class Decoder:
    def __init__(self, folder: Path, architecture: Architecture) -> None:
        self._architecture = architecture
        self._weights = Weights(folder, architecture.layout)
        self._session = _open_session(Graph(architecture, self._weights))
        self._allocate(_CHUNK)

    def _allocate(self, slots: int) -> None:
        shape = self._architecture
        self._kv = np.zeros((2 * shape.layers, shape.kv_heads, slots, shape.head_size), np.float32)
        self._owners, self._positions = np.zeros((2, slots), np.int64)
        self._used = 0
        # The operator wants a row for every slot, although positions stay lower.
        self._cos, self._sin = shape.rotations(slots)
        self._binding = self._session.io_binding()
        for number, cache in enumerate(self._kv):  # as input and output, so appended to in place
            value = OrtValue.ortvalue_from_numpy(cache[None])
            self._binding.bind_ortvalue_input(f"past{number}", value)
            self._binding.bind_ortvalue_output(f"present{number}", value)

    @property
    def kv(self) -> Floats:
        """Of the sequence so far: a view, which the next `read` overwrites."""
        return self._kv[:, :, : self._used]

    def read(
        self, prompt: Sequence[int], room: int, known: Sequence[Floats] = (), wanted: int = 1
    ) -> Floats:
        """Begin a sequence, and give the logits after each of the prompt's last `wanted` tokens.

        `room` is for the samples' tokens, and `known` is the KV of the prompt's first pieces.
        """
        if len(prompt) + room > len(self._owners):
            self._allocate(-(-(len(prompt) + room) // _CHUNK) * _CHUNK)
        self._used = sum(piece.shape[2] for piece in known)
        if known:
            np.concatenate(known, axis=2, out=self.kv)
        self._owners[:] = _PROMPT
        self._positions[:] = np.arange(len(self._positions))
        logits = []
        for start in range(self._used, len(prompt), _CHUNK):
            tokens = list(prompt[start : start + _CHUNK])
            unwanted = len(prompt) - wanted - start
            logits.append(self._run(tokens, max(0, len(tokens) - max(0, unwanted))))
        return np.concatenate(logits)

    def branch(self, newest: dict[int, int], position: int) -> Floats:
        """Append one token to each of these samples, and give the logits after each."""
        slots = slice(self._used, self._used + len(newest))
        self._owners[slots], self._positions[slots] = list(newest), position
        return self._run(list(newest.values()), len(newest))

    def _run(self, tokens: list[int], wanted: int) -> Floats:
        start, total = self._used, self._used + len(tokens)
        owners, positions = self._owners[:total], self._positions[:total]
        # The operator adds the causal mask itself.
        visible = (owners == _PROMPT) | (owners == owners[start:, None])
        if window := self._architecture.window:  # its own window counts slots, not positions
            visible &= positions > positions[start:, None] - window
        inputs = {
            "embeddings": self._weights.embed(tokens)[None],
            "positions": positions[None, start:],
            "keep": np.arange(len(tokens) - wanted, len(tokens)),
            "last": np.array([total - 1], np.int32),
            "total": np.array(total, np.int32),
            "cos": self._cos,
            "sin": self._sin,
            "bias": np.where(visible, np.float32(0), _HIDDEN)[None, None],
        }
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, array)
        logits = np.empty((wanted, self._weights.vocabulary), np.float32)
        self._binding.bind_ortvalue_output("logits", OrtValue.ortvalue_from_numpy(logits[None]))
        self._session.run_with_iobinding(self._binding)
        self._used = total
        return logits
