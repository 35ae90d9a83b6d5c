"""Writes the onnx package's node tests to a folder, in the layout of Debian's libonnx-testdata."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case import node


def main(folder: Path) -> None:
    for case in node.collect_testcases(None):
        assert case.model is not None and case.data_sets is not None
        data = folder / case.name / "test_data_set_0"
        data.mkdir(parents=True)
        onnx.save(case.model, data.parent / "model.onnx")
        for stem, values in zip(("input", "output"), case.data_sets[0], strict=True):
            for index, value in enumerate(values):
                if isinstance(value, np.ndarray | np.generic):
                    value = onnx.numpy_helper.from_array(np.asarray(value))
                # The others are sequences and optionals, whose models are refused.
                if isinstance(value, onnx.TensorProto):
                    onnx.save_tensor(value, data / f"{stem}_{index}.pb")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
