"""The built-in model in float, for tests that compare back ends closely.

In int8, a last bit that differs can round a tensor the other way, and that moves scores visibly.
"""

from pathlib import Path

import onnx

BUILTIN = Path(__file__).parents[2] / "models/builtin.onnx"


def write_float_builtin(folder: Path) -> Path:
    model = onnx.load(BUILTIN)
    weights = {tensor.name for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type in ("QuantizeLinear", "DequantizeLinear") and node.input[0] not in weights:
            node.CopyFrom(onnx.helper.make_node("Identity", node.input[:1], node.output))
    onnx.save(model, folder / "float.onnx")
    return folder / "float.onnx"
