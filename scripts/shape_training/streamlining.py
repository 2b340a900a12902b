"""Rewriting a quantised network so that it gives nearly the same answers in two thirds of the time.

As exported, much of its time goes on converting and moving numbers. Here they stay bytes from the first
layer to the last, with the channels of a pixel side by side.
"""

from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

# ONNX Runtime's kernel is slow for fewer output channels than this.
_LANES, _MOST_PIXELS = 32, 4


class _Bytes(NamedTuple):
    """A quantised (N, H, W, C) tensor."""

    name: str
    scale: np.ndarray
    zero: np.ndarray


class _Graph:
    """The new graph, and what each tensor of the old one has become."""

    def __init__(self, old: onnx.GraphProto) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.values = {tensor.name: numpy_helper.to_array(tensor) for tensor in old.initializer}
        self.tensors: dict[str, _Bytes | str] = {}
        self.readers = {name: node for node in old.node for name in node.input}

    def add(self, operator: str, *inputs: object, **attributes: object) -> str:
        """Inputs are names or arrays, and a `_Bytes` stands for its three parts."""
        names = []
        for part in (part for item in inputs for part in (item if isinstance(item, _Bytes) else [item])):
            if not isinstance(part, str):
                self.constants.append(numpy_helper.from_array(np.asarray(part), f"c{len(self.constants)}"))
            names.append(part if isinstance(part, str) else self.constants[-1].name)
        domain = "com.microsoft" if operator.startswith("QLinear") else ""
        output = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

    def moved(self, operator: str, tensor: _Bytes, *inputs: object, **attributes: object) -> _Bytes:
        return tensor._replace(name=self.add(operator, tensor.name, *inputs, **attributes))

    def floats(self, name: str) -> str | np.ndarray:
        tensor = self.tensors.get(name, self.values.get(name))
        return self.add("DequantizeLinear", tensor) if isinstance(tensor, _Bytes) else tensor

    def range_of(self, names: list[str]) -> list[np.ndarray]:
        return [self.values[name] for name in names]


def _attributes(node: onnx.NodeProto) -> dict[str, object]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _convolution(graph: _Graph, node: onnx.NodeProto) -> _Bytes:
    """A layer with few channels works out several pixels of a row at once, as if they were more channels."""
    source, given = graph.tensors[node.input[0]], _attributes(node)
    expected, _, weights, scales, zeros, scale, zero, bias = graph.range_of(node.input[1:])
    bias = np.rint(bias * np.float64(expected / source.scale)).astype(np.int32)
    (outputs, inputs, height, width), (down, across) = weights.shape, given["strides"]
    count = min(max(_LANES // outputs, 1), _MOST_PIXELS)
    if graph.readers[node.output[0]].op_type == "Resize":
        count, weights = 2, np.concatenate([weights, weights])
    elif count > 1 and width == 1:
        source = graph.moved("Reshape", source, [0, 0, -1, count * inputs])
        weights = np.kron(np.eye(count, dtype=np.int8)[..., None, None], weights)
    elif count > 1:
        wide = np.zeros((count, outputs, inputs, height, width + (count - 1) * across), np.int8)
        for pixel in range(count):
            wide[pixel, ..., pixel * across :][..., :width] = weights
        weights, across = np.concatenate(wide), count * across
    scales, zeros, bias = (np.tile(values, count) for values in (scales, zeros, bias))
    options = {"strides": [down, across], "pads": given["pads"], "dilations": given["dilations"]}
    name = graph.add(
        "QLinearConv", source, weights, scales, zeros, scale, zero, bias, channels_last=1, **options
    )
    result = _Bytes(name, scale, zero)
    return result if count == 1 else graph.moved("Reshape", result, [0, 0, -1, outputs])


def _doubled(graph: _Graph, node: onnx.NodeProto) -> _Bytes:
    """The convolution before it has doubled the columns already."""
    rows = graph.tensors[node.input[0]]
    doubled = graph.moved("Concat", rows, rows.name, axis=2)
    sides = graph.add("Mul", graph.add("Shape", rows.name), [1, 2, 1, 1])
    return graph.moved("Reshape", doubled, sides)


def _joined(graph: _Graph, node: onnx.NodeProto) -> _Bytes | str:
    parts = node.input[2::3]
    if _attributes(node)["axis"] == 1:
        return graph.add("Concat", *map(graph.floats, parts), axis=1)
    # The last ray before the first and, for a stride of 1, the first after the last.
    whole = graph.tensors[parts[1]]
    last, first = (graph.add("Gather", whole.name, [row], axis=1) for row in (-1, 0))
    return whole._replace(name=graph.add("Concat", *[last, whole.name, first][: len(parts)], axis=1))


def _arithmetic(graph: _Graph, node: onnx.NodeProto) -> _Bytes:
    names, (scale, zero) = node.input[:-2:3], graph.range_of(node.input[-2:])
    first, *others = (graph.tensors.get(name, graph.values.get(name)) for name in names)
    if others and not isinstance(others[0], _Bytes):
        return first._replace(scale=np.float32(first.scale * others[0]))
    return _Bytes(graph.add(node.op_type, first, *others, scale, zero), scale, zero)


def _mean(graph: _Graph, node: onnx.NodeProto) -> _Bytes | str:
    source = graph.tensors[node.input[0]]
    if not _attributes(node)["keepdims"]:
        return graph.add("ReduceMean", graph.floats(node.input[0]), axes=[1, 2], keepdims=0)
    limits = graph.range_of(graph.readers[node.output[0]].input[1:])
    return _Bytes(graph.add("QLinearGlobalAveragePool", source, *limits, channels_last=1), *limits)


def _shuffled(graph: _Graph, node: onnx.NodeProto) -> str:
    """Four channels become a square of pixels, and the result is (N, C, H, W) floats."""
    source = graph.tensors[node.input[0]]
    sides = graph.add("Shape", source.name, start=1, end=3)
    # Each step moves a single axis, for which there is a quick kernel.
    for order, first, growth in (
        ([0, 3, 1, 2], [0, -1, 2], [1, 1]),
        ([0, 1, 3, 4, 2], [0, -1, 2], [1, 2]),
        ([0, 1, 3, 2, 4], [0, 0], [2, 2]),
    ):
        shape = graph.add("Concat", first, graph.add("Mul", sides, growth), axis=0)
        source = graph.moved("Reshape", graph.moved("Transpose", source, perm=order), shape)
    return graph.add("DequantizeLinear", source)


def _translated(graph: _Graph, node: onnx.NodeProto) -> _Bytes | str | None:
    source = graph.tensors.get(node.input[0]) if node.input else None
    match node.op_type:
        case "Constant":
            graph.values[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
            return None
        case "QuantizeLinear" if node.input[0] in graph.values:
            graph.values[node.output[0]] = graph.values[node.input[0]]
            return None
        case "QuantizeLinear" | "DequantizeLinear" | "Cast" | "Slice":
            return source
        case "QLinearSigmoid" if isinstance(source, str):
            return graph.add("Sigmoid", source)
        case "QLinearAdd" | "QLinearMul" | "QLinearSigmoid":
            return _arithmetic(graph, node)
    rewrites = {
        "QLinearConv": _convolution,
        "Resize": _doubled,
        "QLinearConcat": _joined,
        "ReduceMean": _mean,
        "DepthToSpace": _shuffled,
    }
    if node.op_type in rewrites:
        return rewrites[node.op_type](graph, node)
    return graph.add(node.op_type, *map(graph.floats, node.input), **_attributes(node))


def streamlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """It gives what `model` does. It takes the same floats or, in place of planes of bytes, (N, H, W, C)."""
    old, graph = model.graph, _Graph(model.graph)
    first = next(node for node in old.node if node.op_type == "QLinearConv")
    limits, planes = graph.range_of(first.input[1:3]), old.input[0]
    if planes.type.tensor_type.elem_type == onnx.TensorProto.UINT8:
        planes = helper.make_tensor_value_info(planes.name, onnx.TensorProto.UINT8, None)
        graph.tensors[planes.name] = _Bytes(planes.name, *limits)
    else:
        codes = _Bytes(graph.add("QuantizeLinear", planes.name, *limits), *limits)
        graph.tensors[planes.name] = graph.moved("Transpose", codes, perm=[0, 2, 3, 1])
    for node in old.node:
        if (tensor := _translated(graph, node)) is not None:
            graph.tensors[node.output[0]] = tensor
    outputs = [
        helper.make_tensor_value_info(graph.floats(output.name), onnx.TensorProto.FLOAT, None)
        for output in old.output
    ]
    new = helper.make_graph(graph.nodes, old.name, [planes], outputs, graph.constants)
    return helper.make_model(new, opset_imports=model.opset_import, ir_version=model.ir_version)
