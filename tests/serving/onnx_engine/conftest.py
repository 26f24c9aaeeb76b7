import numpy as np
import pytest

from audition.serving.onnx_engine import products


@pytest.fixture
def unrounded(monkeypatch):
    """Products in float. Rounding to 8 bits would hide a small error, or magnify a harmless one."""

    def in_float(nodes, rows, linears):
        weights = np.concatenate([linear.rows(slice(None)) for linear in linears])
        return nodes.add("MatMul", rows, nodes.weights(weights.T.copy()))

    monkeypatch.setattr(products, "_add_rotated", in_float)
    monkeypatch.setattr(products, "_INT8_ACTIVATIONS", 0)
