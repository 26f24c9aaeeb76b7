"""The decoder of the Llama family as ONNX graphs, cut at every attention.

A stage is all that lies between two attentions. It treats each token alone, so the tokens of
several requests go through it together. Attention has no weights, and runs for each request on
its own keys and values. Loading a stage at a time also means that only one is ever held twice.
"""

from collections.abc import Mapping

from onnxruntime import InferenceSession

from audition.checkpoints.decoder_config import DecoderConfig
from audition.serving.onnx_engine.nodes import FLOAT, INT32, INT64, Nodes
from audition.serving.onnx_engine.products import add_linear
from audition.serving.onnx_engine.weights import Weights
from audition.system.processes import usable_cores

_MOST_THREADS = 16  # every stage has a pool of its own
_ATTENTION_INPUTS = {
    "qkv": FLOAT,
    "keys": FLOAT,
    "values": FLOAT,
    "last": INT32,
    "total": INT32,
    "cos": FLOAT,
    "sin": FLOAT,
    "positions": INT64,
    "bias": FLOAT,
}


def open_attention(config: DecoderConfig) -> InferenceSession:
    nodes, outputs = Nodes(), ["attended", "all_keys", "all_values"]
    qkv, *others = _ATTENTION_INPUTS
    nodes.add_many(
        "com.microsoft.GroupQueryAttention",
        [qkv, "", "", *others],
        outputs,
        num_heads=config.heads,
        kv_num_heads=config.kv_heads,
        do_rotary=1,
    )
    return _open(nodes, _ATTENTION_INPUTS, outputs)


def open_stage(config: DecoderConfig, weights: Weights, number: int) -> InferenceSession:
    """From `residual` and `attended` to the attention of this layer: its `qkv`, and the residual.

    The first takes and gives no more than the embeddings and the `qkv`. The last gives the logits.
    """
    stage, layer = _Stage(config, weights), f"model.layers.{number}"
    if number == 0:
        qkv = stage.qkv(stage.norm("residual", f"{layer}.input_layernorm"), layer)
        return _open(stage.nodes, {"residual": FLOAT}, [qkv])
    inputs, before = {"residual": FLOAT, "attended": FLOAT}, f"model.layers.{number - 1}"
    change = stage.linear("attended", f"{before}.self_attn.o_proj")
    hidden, residual = stage.add_norm("residual", change, f"{before}.post_attention_layernorm")
    change = stage.mlp(hidden, f"{before}.mlp")
    if number == config.layers:
        hidden, _ = stage.add_norm(residual, change, "model.norm")
        return _open(stage.nodes, inputs, [add_linear(stage.nodes, hidden, weights.head())])
    hidden, residual = stage.add_norm(residual, change, f"{layer}.input_layernorm")
    return _open(stage.nodes, inputs, [stage.qkv(hidden, layer), residual])


def _open(nodes: Nodes, inputs: Mapping[str, int], outputs: list[str]) -> InferenceSession:
    return nodes.open(inputs, dict.fromkeys(outputs, FLOAT), min(usable_cores(), _MOST_THREADS))


class _Stage:
    def __init__(self, config: DecoderConfig, weights: Weights) -> None:
        self.nodes = Nodes()
        self._config = config
        self._weights = weights

    def linear(self, hidden: str, *modules: str) -> str:
        return add_linear(self.nodes, hidden, *map(self._weights.linear, modules))

    def qkv(self, hidden: str, layer: str) -> str:
        config, module = self._config, f"{layer}.self_attn"
        qkv = self.linear(hidden, *(f"{module}.{part}_proj" for part in "qkv"))
        if not config.normed_heads:
            return qkv
        widths = [n * config.head_size for n in (config.heads, config.kv_heads, config.kv_heads)]
        query, key, value = self.nodes.split(qkv, widths)
        query = self._norm_heads(query, widths[0], f"{module}.q_norm")
        key = self._norm_heads(key, widths[1], f"{module}.k_norm")
        return self.nodes.add("Concat", query, key, value, axis=-1)

    def mlp(self, hidden: str, module: str) -> str:
        nodes = self.nodes
        halves = [self._weights.linear(f"{module}.{part}_proj") for part in ("gate", "up")]
        gate, up = nodes.split(add_linear(nodes, hidden, *halves), [h.outputs for h in halves])
        silu = nodes.add("com.microsoft.QuickGelu", gate, alpha=1.0)
        return self.linear(nodes.add("Mul", silu, up), f"{module}.down_proj")

    def norm(self, hidden: str, module: str) -> str:
        gain, epsilon = self._gain(module), self._config.epsilon
        return self.nodes.add(
            "SimplifiedLayerNormalization", hidden, gain, axis=-1, epsilon=epsilon
        )

    def add_norm(self, residual: str, change: str, module: str) -> tuple[str, str]:
        """The sum normalized, and the sum."""
        normed, _, _, summed = self.nodes.add_many(
            "com.microsoft.SkipSimplifiedLayerNormalization",
            [residual, change, self._gain(module)],
            [self.nodes.name(), "", "", self.nodes.name()],
            epsilon=self._config.epsilon,
        )
        return normed, summed

    def _norm_heads(self, hidden: str, width: int, module: str) -> str:
        heads = self.nodes.reshape(hidden, -1, self._config.head_size)
        return self.nodes.reshape(self.norm(heads, module), -1, width)

    def _gain(self, module: str) -> str:
        return self.nodes.weights(self._weights.floats(f"{module}.weight"))
