"""One pass through the model, for the new tokens of one request or of several."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession, OrtValue

from audition.checkpoints.decoder_config import DecoderConfig
from audition.checkpoints.tensors import Floats
from audition.serving.allocator import mapping_large_blocks
from audition.serving.onnx_engine.context import Piece
from audition.serving.onnx_engine.graph import open_attention, open_stage
from audition.serving.onnx_engine.weights import Weights


class Decoder:
    def __init__(self, folder: Path, config: DecoderConfig) -> None:
        self._config = config
        weights = Weights(folder, config.layout)
        self._table = weights.table()  # looked up here, so that it stays on disk in its own type
        self._attention = open_attention(config)
        # The last comes first: it is the largest, and is held several times over while it loads.
        with mapping_large_blocks():
            stages = [open_stage(config, weights, n) for n in range(config.layers, -1, -1)]
        self._last, *self._middle, self._first = stages
        self._middle.reverse()

    def run(self, pieces: Sequence[Piece]) -> list[Floats]:
        """The wanted logits of each piece."""
        config = self._config
        residual = self._table.rows([token for piece in pieces for token in piece.tokens])
        qkv = self._first.run(None, {"residual": residual})[0]
        attended = np.empty((len(qkv), config.heads * config.head_size), np.float32)
        spans = list(pairwise(accumulate((len(piece.tokens) for piece in pieces), initial=0)))
        attentions = [
            _Attention(self._attention, piece, qkv[start:end], attended[start:end])
            for piece, (start, end) in zip(pieces, spans, strict=True)
        ]
        for layer in range(config.layers):
            if layer:
                inputs = {"residual": residual, "attended": attended}
                qkv[:], residual = self._middle[layer - 1].run(None, inputs)
            for attention in attentions:
                attention.run(layer)
        wanted = [
            row
            for piece, (_, end) in zip(pieces, spans, strict=True)
            for row in range(end - piece.wanted, end)
        ]
        logits = np.empty((0, self._table.outputs), np.float32)
        if wanted:
            inputs = {"residual": residual[wanted], "attended": attended[wanted]}
            logits = self._last.run(None, inputs)[0]
        return np.split(logits, list(accumulate(piece.wanted for piece in pieces[:-1])))


class _Attention:
    """A piece's, in every layer: it reads `qkv` and fills `attended`."""

    def __init__(
        self, session: InferenceSession, piece: Piece, qkv: Floats, attended: Floats
    ) -> None:
        self._session, self._binding = session, session.io_binding()
        self._context = piece.context
        total = piece.bias.shape[1]
        self._inputs = {  # which the binding does not keep alive
            "qkv": qkv[None],
            "last": np.array([total - 1], np.int32),
            "total": np.array(total, np.int32),
            "cos": piece.context.cos,
            "sin": piece.context.sin,
            "positions": piece.positions[None],
            "bias": piece.bias[None, None],
        }
        for name, array in self._inputs.items():
            self._binding.bind_cpu_input(name, array)
        self._binding.bind_ortvalue_output("attended", OrtValue.ortvalue_from_numpy(attended[None]))

    def run(self, layer: int) -> None:
        for name, number in (("keys", 2 * layer), ("values", 2 * layer + 1)):
            cache = self._context.caches[number]
            self._binding.bind_ortvalue_input(name, cache)
            self._binding.bind_ortvalue_output(f"all_{name}", cache)  # so appended to in place
        self._session.run_with_iobinding(self._binding)
