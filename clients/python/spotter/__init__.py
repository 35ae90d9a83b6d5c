"""The client of Spotter, the object-detection service. Start with Client or AsyncClient."""

from ._client import AsyncClient, Client
from ._connection import Tls
from ._errors import (
    BusyError,
    DeadlineError,
    InvalidRequestError,
    SpotterError,
    UnauthenticatedError,
    UnavailableError,
    UnknownModelError,
)
from ._options import Options, Region, Tiling
from ._pixels import PixelFormat, Pixels, Plane, YuvEncoding
from ._requests import Frame, Picture
from ._results import Box, Detection, Landmark, Model, Reply, Result, Timing

__all__ = [
    "AsyncClient",
    "Box",
    "BusyError",
    "Client",
    "DeadlineError",
    "Detection",
    "Frame",
    "InvalidRequestError",
    "Landmark",
    "Model",
    "Options",
    "Picture",
    "PixelFormat",
    "Pixels",
    "Plane",
    "Region",
    "Reply",
    "Result",
    "SpotterError",
    "Tiling",
    "Timing",
    "Tls",
    "UnauthenticatedError",
    "UnavailableError",
    "UnknownModelError",
    "YuvEncoding",
]
