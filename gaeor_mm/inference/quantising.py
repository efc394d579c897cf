"""Dynamic int8 for an ONNX graph, sparing the places where it costs the most accuracy."""

import copy
from pathlib import Path

import numpy as np
import onnx
from onnx.helper import make_node
from onnxruntime.quantization import quantize_dynamic

from gaeor_mm.errors import InputError

_CONSTANTS = {"int8_last_axis": np.array([-1]), "int8_least_peak": np.array(0.2, np.float32)}


def _by_token(product: onnx.NodeProto) -> list[onnx.NodeProto]:
    """The same product, with each token divided by its peak first and multiplied by it after.

    The quantiser has one scale for a whole tensor, and after a GELU a few huge tokens would set it.
    """
    tokens, result = product.input[0], product.output[0]
    peak, scale, scaled, small = (f"{result}_{n}" for n in ("peak", "scale", "scaled", "small"))
    product.input[0], product.output[0] = scaled, small
    return [
        make_node("ReduceMax", [tokens, "int8_last_axis"], [peak]),
        make_node("Max", [peak, "int8_least_peak"], [scale]),
        make_node("Div", [tokens, scale], [scaled]),
        product,
        make_node("Mul", [small, scale], [result]),
    ]


def quantise(model: onnx.ModelProto, scratch: Path) -> onnx.ModelProto:
    """The model with its backbone's linear layers in int8.

    Swin's first stage and patch merging stay in float32, and so do the neck and the head, which
    are Gemm nodes. All are small and sensitive.
    """
    graph = model.graph
    shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    nodes = copy.deepcopy(list(graph.node))
    linear = {
        node.name: shapes[node.input[1]]
        for node in nodes
        if node.op_type == "MatMul" and len(shapes.get(node.input[1], ())) == 2
    }
    widest = max(map(min, linear.values()), default=0)
    chosen = {
        name: (inputs, outputs)
        for name, (inputs, outputs) in linear.items()
        if 4 * min(inputs, outputs) >= widest and inputs != 2 * outputs
    }
    if not chosen:
        raise InputError("--int8 takes a Swin or a ViT; this backbone has no linear layers")
    after_gelu = {name for name, (inputs, outputs) in chosen.items() if inputs > outputs}
    del graph.node[:], graph.value_info[:]
    for node in nodes:
        graph.node.extend(_by_token(node) if node.name in after_gelu else [node])
    graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in _CONSTANTS.items())
    # Seven bits, as processors without VNNI overflow with eight.
    quantize_dynamic(
        model, scratch, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=[*chosen]
    )
    return onnx.load(scratch)
