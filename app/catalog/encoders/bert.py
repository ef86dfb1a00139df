"""Conversion of a BERT checkpoint to an ONNX graph with 8-bit weights.

All publishers ship safetensors, while their ONNX exports vary or are missing. Building the graph
here lets any BERT model, from Hugging Face or a local directory, run without torch.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

FUSED_DOMAIN = "com.microsoft"
FUSED_OPERATORS = {"DynamicQuantizeMatMul", "Gelu", "MultiHeadAttention"}
# Without VNNI, a CPU sums byte products in 16 bits, which full 8-bit weights would overflow.
MAX_QUANTIZED_WEIGHT = 63


def convert_to_onnx(checkpoint: Path) -> bytes:
    """Build a graph from one unpadded sequence to its hidden states, or a classifier's logits."""
    config = json.loads((checkpoint / "config.json").read_bytes())
    if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
        raise ValueError(
            f"model_type {config.get('model_type')!r} with hidden_act {config.get('hidden_act')!r}"
            " is not supported; expected 'bert' with 'gelu'"
        )
    graph = _GraphBuilder(load_file(checkpoint / "model.safetensors"), config)
    states = graph.add_embeddings()
    for layer in range(config["num_hidden_layers"]):
        states = graph.add_encoder_layer(states, f"encoder.layer.{layer}")
    if "BertForSequenceClassification" in config["architectures"]:
        cls_state = graph.add_node("Gather", states, graph.add_constant(np.array([0])), axis=1)
        states = graph.add_node("Tanh", graph.add_float_linear(cls_state, "pooler.dense"))
    if "classifier.weight" in graph.weights:
        states = graph.add_float_linear(states, "classifier")
    return graph.serialize_model(states)


class _GraphBuilder:
    def __init__(self, weights: dict[str, NDArray[Any]], config: dict[str, Any]) -> None:
        self.weights = {
            name.removeprefix("bert."): values.astype(np.float32, copy=False)
            for name, values in weights.items()
        }
        self.config = config
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add_embeddings(self) -> str:
        total = self.add_lookup("word", "ids")
        total = self.add_node("Add", total, self.add_lookup("token_type", "types"))
        total = self.add_node("Add", total, self.add_lookup("position", "positions"))
        return self.add_layer_norm(total, "embeddings")

    def add_encoder_layer(self, states: str, name: str) -> str:
        projections = [
            self.add_quantized_linear(states, f"{name}.attention.self.{projection}")
            for projection in ("query", "key", "value")
        ]
        head_count = self.config["num_attention_heads"]
        attention_output = self.add_node("MultiHeadAttention", *projections, num_heads=head_count)
        states = self.add_residual(states, attention_output, f"{name}.attention.output")
        intermediate = self.add_node(
            "Gelu", self.add_quantized_linear(states, f"{name}.intermediate.dense")
        )
        return self.add_residual(states, intermediate, f"{name}.output")

    def add_residual(self, states: str, update: str, name: str) -> str:
        return self.add_layer_norm(
            self.add_node("Add", states, self.add_quantized_linear(update, f"{name}.dense")), name
        )

    def add_lookup(self, table: str, rows: str) -> str:
        float16_table = self.weights[f"embeddings.{table}_embeddings.weight"].astype(np.float16)
        embeddings = self.add_node("Gather", self.add_constant(float16_table), rows)
        return self.add_node("Cast", embeddings, to=TensorProto.FLOAT)

    def add_layer_norm(self, states: str, name: str) -> str:
        scale, bias = map(self.add_constant, self.get_parameters(f"{name}.LayerNorm"))
        epsilon = self.config["layer_norm_eps"]
        return self.add_node("LayerNormalization", states, scale, bias, epsilon=epsilon)

    def add_quantized_linear(self, states: str, name: str) -> str:
        weight, bias = self.get_parameters(name)
        scale = np.abs(weight).max(axis=1).clip(min=1e-9) / MAX_QUANTIZED_WEIGHT
        quantized = np.round(weight.T / scale).astype(np.int8)
        inputs = (
            states,
            self.add_constant(quantized),
            self.add_constant(scale),
            "",
            self.add_constant(bias),
        )
        return self.add_node("DynamicQuantizeMatMul", *inputs)

    def add_float_linear(self, states: str, name: str) -> str:
        weight, bias = self.get_parameters(name)
        product = self.add_node("MatMul", states, self.add_constant(weight.T))
        return self.add_node("Add", product, self.add_constant(bias))

    def get_parameters(self, name: str) -> tuple[NDArray[Any], NDArray[Any]]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def add_constant(self, values: NDArray[Any]) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(values, name))
        return name

    def add_node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"node{len(self.nodes)}"
        domain = FUSED_DOMAIN if operator in FUSED_OPERATORS else ""
        self.nodes.append(helper.make_node(operator, inputs, [name], domain=domain, **attributes))
        return name

    def serialize_model(self, output: str) -> bytes:
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"])
            for name in ("ids", "types", "positions")
        ]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self.nodes, "bert", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED_DOMAIN, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        return bytes(model.SerializeToString())
