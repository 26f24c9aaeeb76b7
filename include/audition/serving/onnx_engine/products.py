"""A linear layer as a product of integers.

ONNX Runtime's plain 8-bit product is over twice as fast as its blockwise one, but takes a single
scale for each token, and a few huge activations would then round all the others to zero. So the
activations and the weights are both turned by one orthogonal matrix before they are rounded. That
leaves their product as it was, and spreads any outlier evenly over the row. The idea is QuaRot's
(Ashkboos et al., 2024).
"""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from onnxruntime import InferenceSession

from audition.checkpoints.tensors import CHUNK_ELEMENTS, Floats
from audition.serving.onnx_engine.nodes import FLOAT, UINT8, Nodes
from audition.serving.onnx_engine.weights import Linear
from audition.system.processes import usable_cores

_TOP, _ZERO = np.float32(127), np.uint8(128)
_BLOCK = 32  # of 4-bit weights: activations share a scale in blocks of this width
_INT8_ACTIVATIONS = 4  # MatMulNBits' accuracy level. In float, a step takes many times as long


def add_linear(nodes: Nodes, rows: str, *linears: Linear) -> str:
    """The linears as one, with their outputs side by side."""
    product = _add_blockwise if linears[0].bits == 4 else _add_rotated
    result = product(nodes, rows, linears)
    if biases := [linear.bias for linear in linears if linear.bias is not None]:
        return nodes.add("Add", result, nodes.weights(np.concatenate(biases)))
    return result


def _add_rotated(nodes: Nodes, rows: str, linears: tuple[Linear, ...]) -> str:
    width = linears[0].width
    levels = np.empty((width, sum(linear.outputs for linear in linears)), np.uint8)
    scales = np.empty(levels.shape[1], np.float32)
    rounder, step = _rounder(width), max(64, CHUNK_ELEMENTS // width)

    def convert(linear: Linear, first: int, offset: int) -> None:
        rounded, largest = rounder.run(None, {"rows": linear.rows(slice(first, first + step))})
        columns = slice(offset + first, offset + first + len(rounded))
        levels[:, columns], scales[columns] = rounded.T, largest[:, 0] / _TOP**2

    chunks = [
        (linear, first, sum(earlier.outputs for earlier in linears[:number]))
        for number, linear in enumerate(linears)
        for first in range(0, linear.outputs, step)
    ]
    list(_converters().map(lambda chunk: convert(*chunk), chunks))
    rounded, largest = _add_rounding(nodes, _add_rotation(nodes, rows, width))
    # Unsigned weights: with signed ones, sums overflow on processors without VNNI.
    zero = nodes.constant(_ZERO)
    return nodes.add(
        "com.microsoft.MatMulIntegerToFloat",
        *(rounded, nodes.weights(levels), largest, nodes.weights(scales), zero, zero),
    )


@cache
def _converters() -> ThreadPoolExecutor:
    """One pool for all, since malloc keeps a heap for every thread that there has been."""
    return ThreadPoolExecutor(min(4, usable_cores()), "convert")


@cache
def _rounder(width: int) -> InferenceSession:
    """Does to rows of weights what the graph does to rows of activations."""
    nodes = Nodes()
    rounded, largest = _add_rounding(nodes, _add_rotation(nodes, "rows", width))
    return nodes.open({"rows": FLOAT}, {rounded: UINT8, largest: FLOAT}, threads=1)


def _add_rotation(nodes: Nodes, rows: str, width: int) -> str:
    """Each row is folded into a near square and turned from both sides, which takes little work."""
    short = max(side for side in range(1, math.isqrt(width) + 1) if width % side == 0)
    folded = nodes.reshape(rows, -1, short, width // short)
    folded = nodes.add("MatMul", folded, nodes.constant(_spreading(width // short).T))
    folded = nodes.add("MatMul", nodes.constant(_spreading(short)), folded)
    return nodes.reshape(folded, -1, width)


def _spreading(size: int) -> Floats:
    """An orthogonal matrix with no large entry: Hartley's. Mixed signs spread even rows too."""
    angles = 2 * np.pi * np.outer(range(size), range(size)) / size
    signs = np.random.default_rng(size).choice((-1, 1), size)
    return np.asarray((np.cos(angles) + np.sin(angles)) * signs / math.sqrt(size), np.float32)


def _add_rounding(nodes: Nodes, rows: str) -> tuple[str, str]:
    """Each row in 8 bits, and its largest size. That makes a row of zeros zero again."""
    largest = nodes.add("ReduceMax", nodes.add("Abs", rows), nodes.constant([1]))
    step, zero = nodes.constant(1 / _TOP), nodes.constant(_ZERO)
    return nodes.add("QuantizeLinear", nodes.add("Div", rows, largest), step, zero), largest


def _add_blockwise(nodes: Nodes, rows: str, linears: tuple[Linear, ...]) -> str:
    """4-bit weights stay as they are packed: turned, they would need twice the memory."""
    width = linears[0].width
    blocks, size = -(-width // _BLOCK), _BLOCK // 2
    packed = np.concatenate([linear.data for linear in linears])
    packed = np.pad(packed, ((0, 0), (0, blocks * size - packed.shape[1])))
    scales = np.concatenate([linear.scales for linear in linears])
    return nodes.add(
        "com.microsoft.MatMulNBits",
        rows,
        nodes.weights(packed.reshape(-1, blocks, size)),
        nodes.weights(scales.repeat(blocks // scales.shape[1], axis=1)),
        K=width,
        N=len(packed),
        bits=4,
        block_size=_BLOCK,
        accuracy_level=_INT8_ACTIVATIONS,
    )
