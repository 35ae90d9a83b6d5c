"""Reads an exported model back into a detector, so that fine-tuning needs no checkpoint."""

import ast
from collections.abc import Iterator
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from .errors import InputError
from .family import STRIDES
from .network import Detector


def load_exported(file: Path) -> Detector:
    """`file` is what `export` wrote for the builtin design, in float or quantized since."""
    contents = file.read_bytes()
    try:
        model = onnx.load_from_string(contents)
        names = ast.literal_eval({p.key: p.value for p in model.metadata_props}["names"])
        detector = Detector("builtin", list(names.values()), pretrained=False)
        _restore_layers(detector.eval(), _read_layers(model.graph))
    except Exception as error:  # protobuf's errors share no narrower base with the others
        raise InputError(f"{file} is not an export of this detector: {error!r}") from error
    return detector


def _read_layers(graph: onnx.GraphProto) -> Iterator[list[Tensor]]:
    """Yields the weights and bias of each layer, in the order in which they run."""
    constants = {c.name: torch.tensor(onnx.numpy_helper.to_array(c)) for c in graph.initializer}
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
        elif node.op_type == "DequantizeLinear" and node.input[0] in constants:
            # Weights are symmetric, with one scale for each filter.
            codes, scales = constants[node.input[0]], constants[node.input[1]]
            constants[node.output[0]] = codes * scales.view(-1, *[1] * (codes.dim() - 1))
        elif node.op_type in ("Conv", "InstanceNormalization"):
            yield [constants[name] for name in node.input[1:]]


def _restore_layers(detector: Detector, layers: Iterator[list[Tensor]]) -> None:
    bias = torch.zeros(())
    for module in _modules_in_running_order(detector):
        if isinstance(module, nn.Conv2d | nn.InstanceNorm2d):
            weight, *biases = next(layers)
            bias = biases[0] if biases else torch.zeros(())
            module.weight.data.copy_(weight.view_as(module.weight))
            if module.bias is not None:
                module.bias.data.copy_(bias)
        elif isinstance(module, nn.BatchNorm2d):
            # The export folded it into the convolution before it, and only the bias is left to add.
            module.bias.data.copy_(bias)
            module.running_var.fill_(1 - module.eps)
    if next(layers, None) is not None:
        raise ValueError("it has too many layers")


def _modules_in_running_order(detector: Detector) -> list[nn.Module]:
    order: list[nn.Module] = []
    with nn.modules.module.register_module_forward_pre_hook(lambda module, _: order.append(module)):
        detector(torch.zeros(1, 3, STRIDES[-1], STRIDES[-1]))
    return order
