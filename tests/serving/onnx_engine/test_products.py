import numpy as np
import pytest

from audition.serving.onnx_engine.nodes import FLOAT, Nodes
from audition.serving.onnx_engine.products import add_linear
from audition.serving.onnx_engine.weights import Linear


def product(rows, *matrices):
    linears = [Linear(matrix.view(np.uint8), matrix.shape[1], "F32") for matrix in matrices]
    result = add_linear(nodes := Nodes(), "rows", *linears)
    return nodes.open({"rows": FLOAT}, {result: FLOAT}, 1).run(None, {"rows": rows})[0]


@pytest.mark.parametrize("width", [50, 97, 960, 2560])
def test_a_rounded_product_is_within_two_percent_whatever_the_activations(width):
    rng = np.random.default_rng(0)
    weights = rng.standard_normal((700, width), np.float32)  # more than one chunk
    weights[0] = 0
    rows = rng.standard_normal((6, width), np.float32)
    rows[1, 7] = width / 4  # rounded as it is, this would take most of the others' bits
    rows[2] *= 1e4
    rows[3] = 1
    rows[4] = 0
    rows[5] = weights[1]  # the largest sums that there can be
    expected = rows @ weights.T
    error = np.linalg.norm(product(rows, weights[:300], weights[300:]) - expected, axis=1)
    assert (error <= 0.02 * np.linalg.norm(expected, axis=1)).all()
