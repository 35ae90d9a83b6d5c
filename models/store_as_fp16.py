"""Halves an ONNX file by storing its convolution weights as fp16. It still computes in f32."""

import argparse
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


def store_as_fp16(graph: onnx.GraphProto) -> None:
    """Puts a Cast behind each weight, which a runtime folds away when it loads the model."""
    names = {node.input[1] for node in graph.node if node.op_type == "Conv"}
    for tensor in graph.initializer:
        if tensor.name not in names or tensor.data_type != onnx.TensorProto.FLOAT:
            continue
        name = tensor.name
        halves = numpy_helper.to_array(tensor).astype(np.float16)
        if not np.isfinite(halves).all():
            raise ValueError(f"{name} does not fit in fp16")
        tensor.CopyFrom(numpy_helper.from_array(halves, f"{name}_fp16"))
        cast = helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
        graph.node.insert(0, cast)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    model = onnx.load(arguments.source)
    store_as_fp16(model.graph)
    onnx.checker.check_model(model)
    onnx.save(model, arguments.output)


if __name__ == "__main__":
    main()
