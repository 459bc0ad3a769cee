"""Offramp, an on-device neural-network inference runtime."""

import importlib as _importlib
from types import ModuleType as _Module

from offramp._compile import compile
from offramp._error import Error
from offramp._native import version as _version
from offramp._session import Entry, Quantization, Session, TensorInfo, devices

__all__ = ["Entry", "Error", "Quantization", "Session", "TensorInfo", "compile", "devices"]
__version__: str = _version()


def __getattr__(name: str) -> _Module:
    # The backend needs the onnx package, so it is imported only when it is asked for.
    if name == "backend":
        return _importlib.import_module("offramp.backend")
    raise AttributeError(f"module 'offramp' has no attribute {name!r}")
