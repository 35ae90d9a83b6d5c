"""An ONNX detector as the calls that its PyTorch original makes, for PyTorch's time on a GPU."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from torch.nn import functional

Tensor = Any
# Takes the node's attributes and then its inputs. Integer constants come as lists.
Operator = Callable[..., Any]


def convolve(given: dict[str, Any], x: Tensor, weights: Tensor, bias: Tensor = None) -> Tensor:
    padding = given.get("pads", [0, 0])[:2]
    stride, dilation = given.get("strides", 1), given.get("dilations", 1)
    return functional.conv2d(x, weights, bias, stride, padding, dilation, given.get("group", 1))


def resize(_: object, x: Tensor, _roi: object, scales: Tensor, sizes: Any = None) -> Tensor:
    return functional.interpolate(x, size=sizes[2:]) if sizes else upsample(x, scales)


def upsample(x: Tensor, scales: Sequence[float]) -> Tensor:
    return functional.interpolate(x, scale_factor=tuple(scales[2:]))


def cut(_: object, x: Any, starts: Any, ends: Any, axes: Any = (0,), steps: Any = (1,)) -> Any:
    part = slice(starts[0], ends[0], steps[0])
    return x[part] if isinstance(x, list) else x[(slice(None),) * (axes[0] % x.dim()) + (part,)]


def join(given: dict[str, Any], *parts: Any) -> Any:
    if isinstance(parts[0], list):
        return [value for part in parts for value in part]
    return torch.cat(parts, given["axis"])


OPERATORS: dict[str, Operator] = {
    "Add": lambda _, a, b: a + b,
    "Concat": join,
    "Conv": convolve,
    "Div": lambda _, a, b: a / b,
    "InstanceNormalization": lambda given, x, scale, shift: functional.instance_norm(
        x, weight=scale, bias=shift, eps=given.get("epsilon", 1e-5)
    ),
    "MaxPool": lambda given, x: functional.max_pool2d(
        x, given["kernel_shape"], given["strides"], given["pads"][:2]
    ),
    "Mul": lambda _, a, b: a * b,
    "Relu": lambda _, x: functional.relu(x),
    "Reshape": lambda _, x, shape: x.reshape([n or x.shape[i] for i, n in enumerate(shape)]),
    "Resize": resize,
    "Shape": lambda _, x: list(x.shape),
    "Sigmoid": lambda _, x: torch.sigmoid(x),
    "Silu": lambda _, x: functional.silu(x),
    "Slice": cut,
    "Softmax": lambda given, x: torch.softmax(x, given.get("axis", -1)),
    "Split": lambda given, x, sizes=None: x.split(sizes or given["split"], given["axis"]),
    "Sub": lambda _, a, b: a - b,
    "Transpose": lambda given, x: x.permute(given["perm"]),
}


def with_silu(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """The exporter writes one call of PyTorch's as a Sigmoid and a Mul."""
    result: list[onnx.NodeProto] = []
    sigmoids = {node.output[0]: node for node in nodes if node.op_type == "Sigmoid"}
    for node in nodes:
        gate = sigmoids.get(node.input[1]) if node.op_type == "Mul" else None
        if gate is not None and gate.input[0] == node.input[0]:
            result.remove(gate)
            result.append(onnx.helper.make_node("Silu", gate.input, node.output))
        else:
            result.append(node)
    return result


class TorchGraph:
    def __init__(self, file: Path, device: str, dtype: Any) -> None:
        graph = onnx.load(file).graph
        tensors = {tensor.name: tensor for tensor in graph.initializer}
        tensors |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
        scales = {node.input[2] for node in graph.node if node.op_type == "Resize"}
        self.constants: dict[str, Any] = {"": None}
        for name, tensor in tensors.items():
            array = onnx.numpy_helper.to_array(tensor)
            is_list = array.dtype.kind == "i" or name in scales
            value = array.tolist() if is_list else torch.tensor(array, device=device, dtype=dtype)
            self.constants[name] = value
        self.input = graph.input[0].name
        self.outputs = [output.name for output in graph.output]
        self.calls = [
            (
                OPERATORS[node.op_type],
                {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute},
                list(node.input),
                list(node.output),
            )
            for node in with_silu(graph.node)
            if node.op_type != "Constant"
        ]

    def __call__(self, picture: Tensor) -> list[Tensor]:
        values = self.constants | {self.input: picture}
        for operator, attributes, inputs, outputs in self.calls:
            result = operator(attributes, *[values[name] for name in inputs])
            values.update(zip(outputs, result if len(outputs) > 1 else [result], strict=True))
        return [values[name] for name in self.outputs]
