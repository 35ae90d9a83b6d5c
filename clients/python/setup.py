"""The metadata is here because Ubuntu 22.04's pip overlooks pyproject.toml's [project] table."""

from importlib import resources
from pathlib import Path

from grpc_tools import protoc
from setuptools import setup

HERE = Path(__file__).resolve().parent
PROTO = HERE.parent.parent / "proto"


def describe_messages() -> None:
    """Generated code would tie the package to one version of protobuf. Descriptors do not."""
    arguments = [
        "protoc",
        f"-I{PROTO}",
        f"-I{resources.files('grpc_tools') / '_proto'}",
        "--include_imports",
        f"--descriptor_set_out={HERE / 'spotter/detection.binpb'}",
        "spotter/v1/detection.proto",
    ]
    if protoc.main(arguments) != 0:
        raise SystemExit(f"cannot compile the messages in {PROTO}")


# A source distribution has the descriptors, and not the rest of the repository.
if not (HERE / "PKG-INFO").exists():
    describe_messages()

setup(
    name="spotter-client",
    version="0.1.0",
    description="Client of Spotter, the object-detection service",
    license="Apache-2.0",
    packages=["spotter"],
    package_data={"spotter": ["py.typed", "detection.binpb"]},
    python_requires=">=3.10",
    install_requires=["grpcio>=1.41", "protobuf>=3.12"],
)
