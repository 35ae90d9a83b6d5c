"""Turns a folder of ONNX's node tests into seeds for the fuzzer, with constant weights."""

import sys
from pathlib import Path

import onnx

MAX_BYTES = 8000


def main(cases: Path, seeds: Path) -> None:
    seeds.mkdir(parents=True, exist_ok=True)
    for case in cases.iterdir():
        model = onnx.load(case / "model.onnx")
        for index, declared in list(enumerate(model.graph.input))[1:]:
            path = case / "test_data_set_0" / f"input_{index}.pb"
            if path.exists():
                tensor = onnx.load_tensor(path)
                values = onnx.numpy_helper.to_array(tensor)
                # In typed fields, which the mutator can change.
                model.graph.initializer.append(
                    onnx.helper.make_tensor(declared.name, tensor.data_type, values.shape, values)
                )
        if model.ByteSize() <= MAX_BYTES:
            onnx.save(model, seeds / f"{case.name}.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
