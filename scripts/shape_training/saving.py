"""Saving a network for ONNX Runtime, in 8-bit integers, which run over twice as fast as floats."""

import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static
from torch import nn

from napari_cytoseg.segmentation.shapes import networks
from napari_cytoseg.segmentation.shapes.evidence import ZERO_CODE
from shape_training.streamlining import streamlined


class _Examples(CalibrationDataReader):
    def __init__(self, batches: list[np.ndarray]) -> None:
        self._inputs = ({"planes": batch.astype(np.float32)} for batch in batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._inputs, None)


def _taking_bytes(model: onnx.ModelProto) -> onnx.ModelProto:
    """Without the step that would round the input, since the engine's planes are bytes already."""
    graph = model.graph
    (rounding,) = (node for node in graph.node if "planes" in node.input)
    graph.node.remove(rounding)
    for node in graph.node:
        node.input[:] = ["planes" if name == rounding.output[0] else name for name in node.input]
    graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    return model


def save(name: networks.Name, network: nn.Module, batches: list[np.ndarray], free_axes: list[int]) -> None:
    """`batches` of input set each layer's range. Whole numbers are codes, less `ZERO_CODE`."""
    are_codes = batches[0].dtype.kind == "i"
    as_codes = {"planes": [{"scale": np.array(1, np.float32), "zero_point": np.array(ZERO_CODE, np.uint8)}]}
    network.eval().to(memory_format=torch.contiguous_format)
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        floats, integers = Path(folder, "floats.onnx"), Path(folder, "integers.onnx")
        example, axes = torch.from_numpy(batches[0]).float(), {"planes": free_axes}
        torch.onnx.export(
            network,
            example,
            floats,
            input_names=["planes"],
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
        quantize_static(
            floats,
            integers,
            _Examples(batches),
            quant_format=QuantFormat.QOperator,
            per_channel=True,
            reduce_range=True,  # Without it, sums overflow on processors older than about 2019.
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            # The few numbers that decide whether there is a cell stay exact.
            nodes_to_exclude=[node.name for node in onnx.load(floats).graph.node if "verdicts" in node.name],
            extra_options={"TensorQuantOverrides": as_codes} if are_codes else {},
        )
        model = onnx.load(integers)
    onnx.save(streamlined(_taking_bytes(model) if are_codes else model), networks.WEIGHTS / f"{name}.onnx")
    networks.forget_sessions()
