"""ONNX's standard backend interface. It needs the `onnx` package, which the rest of Offramp does not."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from offramp._error import Error
from offramp._options import Model, type_name
from offramp._session import Session

__all__ = ["is_compatible", "prepare", "run", "run_model", "run_node", "supports_device"]

# Test runners pass their own keywords along, such as tolerances.
_SESSION_OPTIONS = inspect.signature(Session).parameters.keys() - {"model"}
_NEWEST_OPSET = 27


class _Prepared(base.BackendRep):
    def __init__(self, session: Session) -> None:
        self._session = session
        self._inputs = [info.name for info in session.inputs]
        self._outputs: Any = base.namedtupledict("Outputs", [info.name for info in session.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list in the model's order, a dict, or a lone array. The result is indexed by position or by name."""
        outputs = self._session.run(_by_name(self._inputs, inputs), timeout=kwargs.get("timeout"))
        return self._outputs(*outputs.values())


def _by_name(names: Sequence[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = inputs if isinstance(inputs, Sequence) else [inputs]
    if len(values) != len(names):
        raise Error("invalid_input", f"{len(values)} inputs were given; expected {len(names)}: {', '.join(names)}")
    return dict(zip(names, values, strict=True))


def _describe(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, np.ndarray | np.generic):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
    if not isinstance(value, list | tuple) or not all(isinstance(item, np.ndarray | np.generic) for item in value):
        raise Error("invalid_input", f"input {name!r} is of type {type_name(value)}; expected NumPy arrays")
    dtype = value[0].dtype if value else np.dtype(np.float32)
    ranks = {tensor.ndim for tensor in value}
    shape = [None] * ranks.pop() if len(ranks) == 1 else None
    return helper.make_tensor_sequence_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"


def prepare(model: onnx.ModelProto | Model, device: str = "CPU", **kwargs: Any) -> base.BackendRep:
    """Compiles a model. It takes a path or bytes too, and Session's options. Other keywords are ignored."""
    if not supports_device(device):
        raise Error("device", f"the device is {device!r}; expected 'CPU'")
    options = {name: kwargs[name] for name in _SESSION_OPTIONS if name in kwargs}
    return _Prepared(Session(model.SerializeToString() if isinstance(model, onnx.ModelProto) else model, **options))


def is_compatible(model: onnx.ModelProto | Model, device: str = "CPU", **kwargs: Any) -> bool:
    """False where Offramp lacks the device or what the model needs, or past a limit. A damaged model raises Error."""
    try:
        prepare(model, device, **kwargs)
    except Error as error:
        if error.code in ("unsupported", "device", "limit"):
            return False
        raise
    return True


def run_model(model: onnx.ModelProto | Model, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
    return prepare(model, device, **kwargs).run(inputs, **kwargs)


run = run_model  # as onnxruntime.backend names it


def run_node(
    node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
) -> tuple[Any, ...]:
    """Runs one node, in the opset `opset_version` or else the newest. Its outputs' types are inferred."""
    feed = _by_name([name for name in node.input if name], inputs)
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    graph = helper.make_graph([node], "node", [_describe(name, value) for name, value in feed.items()], outputs)
    version = kwargs.get("opset_version", _NEWEST_OPSET)
    opsets = {"": version} if node.domain in ("", "ai.onnx") else {"": version, node.domain: 1}
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()])
    return run_model(model, feed, device, **kwargs)
