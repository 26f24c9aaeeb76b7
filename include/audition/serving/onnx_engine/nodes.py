"""Building an ONNX graph node by node, and opening a session on it."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import GraphOptimizationLevel, InferenceSession, OrtValue, SessionOptions

FLOAT, INT32, INT64 = TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64
UINT8 = TensorProto.UINT8


class Nodes:
    def __init__(self) -> None:
        self._arrays: dict[str, NDArray[Any]] = {}
        self._nodes: list[Any] = []
        self._initializers: list[Any] = []
        self._names = (f"v{number}" for number in count())

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.add_many(operator, inputs, [self.name()], **attributes)[0]

    def add_many(
        self, operator: str, inputs: Sequence[str], outputs: list[str], **attributes: Any
    ) -> list[str]:
        domain, _, kind = operator.rpartition(".")
        self._nodes.append(helper.make_node(kind, inputs, outputs, domain=domain, **attributes))
        return outputs

    def name(self) -> str:
        return next(self._names)

    def constant(self, value: Any) -> str:
        """A small array, such as a shape."""
        self._initializers.append(numpy_helper.from_array(np.asarray(value), name := self.name()))
        return name

    def weights(self, array: NDArray[Any]) -> str:
        """A large one. It is kept outside the model, whose limit is 2 GB."""
        self._arrays[name := self.name()] = array
        placeholder = TensorProto(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        placeholder.external_data.add(key="location", value="memory")
        self._initializers.append(placeholder)
        return name

    def reshape(self, tensor: str, *shape: int) -> str:
        return self.add("Reshape", tensor, self.constant(shape))

    def split(self, tensor: str, widths: Sequence[int]) -> list[str]:
        names = [self.name() for _ in widths]
        return self.add_many("Split", [tensor, self.constant(widths)], names, axis=-1)

    def open(
        self, inputs: Mapping[str, int], outputs: Mapping[str, int], threads: int
    ) -> InferenceSession:
        """The session copies the weights, so they can be dropped with this object."""
        described = (
            [helper.make_tensor_value_info(name, kind, None) for name, kind in group.items()]
            for group in (inputs, outputs)
        )
        graph = helper.make_graph(
            self._nodes, "graph", next(described), next(described), self._initializers
        )
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, ir_version=10, opset_imports=opsets)
        options = SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # it would keep a plan for every length that it meets
        options.enable_cpu_mem_arena = False  # each session's would keep the most it ever needed
        options.graph_optimization_level = GraphOptimizationLevel.ORT_DISABLE_ALL
        # Threads spin while they wait. Unbounded, that took a third of the speed on shared cores.
        options.add_session_config_entry("session.intra_op.spin_duration_us", "20")
        # Each session has threads of its own, and the next one's need the cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        values = [OrtValue.ortvalue_from_numpy(array) for array in self._arrays.values()]
        options.add_external_initializers(list(self._arrays), values)
        return InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
