from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offramp import _native, _options
from offramp._elements import DTYPE_NUMBERS, DTYPES, from_native, to_native
from offramp._error import Error
from offramp._options import Delegates, Model, Path, Placement, type_name
from offramp._reports import Device, Explanation, Profile

Array = NDArray[Any] | np.generic
Inputs = Mapping[str, Array | Sequence[Array] | None]


class Quantization(NamedTuple):
    """An integer stands for (integer - zero_point) * scale. With an `axis`, each index along it has its own pair."""

    scale: float | tuple[float, ...]
    zero_point: int | tuple[int, ...]
    axis: int | None = None


class TensorInfo(NamedTuple):
    """An input or output. A dimension that is known only when the model runs is a str, and a sequence has no shape."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...] | None
    quantization: Quantization | None = None


class Entry(NamedTuple):
    """One of the functions of a model."""

    inputs: list[TensorInfo]
    outputs: list[TensorInfo]


class _Outputs(dict[str, Any]):
    """Also answers to the names that a TFLite signature has for its keys."""

    aliases: dict[str, str]

    def __missing__(self, alias: str) -> Any:
        if alias not in self.aliases:
            raise KeyError(alias)
        return self[self.aliases[alias]]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self.aliases

    def get(self, name: str, default: Any = None, /) -> Any:
        return self[name] if name in self else default


class Session:
    """A compiled model. Several threads may call it at once; they share its weights.

    `model` is the path of an ONNX, TFLite or .ofr file, or its bytes, or {entry: model} for several that share equal
    weights. A file is mapped, and must not be overwritten in place while the Session lives. By default, `threads` is
    the number of cores that this process may use.

    `delegates` are in order of preference, each "name:key=value,key=value" with the path of a plug-in allowed as the
    name. What they do not take runs on the CPU, or is an error with `fallback=False`. What they compile is kept in
    `cache_dir`, as are measurements and verdicts. "auto" stands for each built-in one that finds a device.

    `placement` is "greedy", where a delegate gets all that it takes, or "measured", where it gets only what runs
    fastest there. `verify`, which is True or a relative tolerance, checks each region against the CPU on its first run
    and moves the nodes that it gets wrong; `verify_every` checks again on every Nth run. Left out, they are "greedy"
    and False or, with "auto", "measured" and True.

    `isolate` runs the drivers in a child process, where a call that takes over `driver_timeout` seconds is a hang.

    `state` is {output: input}. The Session feeds each such output to its input in the next run, starting from zeros,
    and neither is then among `inputs` and `outputs`.

    `memory_limit` is the bytes that it may hold at once, while it opens too. By default it is the machine's memory.
    """

    __module__ = "offramp"

    def __init__(
        self,
        model: Model | Mapping[str, Model],
        threads: int | None = None,
        *,
        delegates: Delegates | None = None,
        fallback: bool = True,
        cache_dir: Path | None = None,
        state: Mapping[str, str] | None = None,
        placement: Placement | None = None,
        verify: bool | float | None = None,
        verify_every: int | None = None,
        isolate: bool = False,
        driver_timeout: float | None = None,
        memory_limit: int | None = None,
    ) -> None:
        options = _options.session(
            threads=threads,
            state=state,
            delegates=delegates,
            fallback=fallback,
            cache_dir=cache_dir,
            placement=placement,
            verify=verify,
            verify_every=verify_every,
            isolate=isolate,
            driver_timeout=driver_timeout,
            memory_limit=memory_limit,
        )
        self._native = _native.open(_options.models(model), options)
        self._aliases = {
            entry: {alias: name for name, *_, alias in outputs if alias} for entry, _, outputs in self._native.entries()
        }
        self._aliases[""] = next(iter(self._aliases.values()))

    @property
    def entries(self) -> dict[str, Entry]:
        """The model's functions. The first is the one that is used where none is named."""
        return {name: Entry(_described(ins), _described(outs)) for name, ins, outs in self._native.entries()}

    @property
    def inputs(self) -> list[TensorInfo]:
        return next(iter(self.entries.values())).inputs

    @property
    def outputs(self) -> list[TensorInfo]:
        return next(iter(self.entries.values())).outputs

    def run(self, inputs: Inputs, entry: str | None = None, timeout: float | None = None) -> dict[str, Any]:
        """Takes every input by name, and returns the outputs in the model's order. Releases the GIL.

        A value is an array, a list of arrays for a sequence, or None for an absent optional. A run that takes over
        `timeout` seconds raises `limit`. That and Ctrl-C leave the Session and its state as they were.
        """
        results = self._native.run(_native_inputs(inputs), _entry_name(entry), _options.seconds("timeout", timeout))
        outputs = {name: _from_native(value) for name, value in results}
        if aliases := self._aliases[entry or ""]:
            outputs = _Outputs(outputs)
            outputs.aliases = aliases
        return outputs

    def reset(self) -> None:
        """Puts the state, and the model's own variables, back to their start."""
        self._native.reset()

    def explain(self, entry: str | None = None) -> Explanation:
        """The steps of the latest run or, before any, of the shapes that the model declares."""
        return self._native.explain(_entry_name(entry))

    def profile(self, inputs: Inputs, entry: str | None = None, timeout: float | None = None) -> Profile:
        """Runs the model, once to warm up and once more to time it: `explain()`, with "microseconds" on each node."""
        return self._native.profile(_native_inputs(inputs), _entry_name(entry), _options.seconds("timeout", timeout))


def devices(delegates: Delegates | None = None) -> list[Device]:
    """The devices that these delegates find or, given none, that every built-in one finds."""
    return _native.devices(_options.delegate_specs(delegates))


def _entry_name(entry: str | None) -> str:
    if entry is not None and not isinstance(entry, str):
        raise Error("invalid_input", f"the entry is {entry!r}; expected a name, or None for the first")
    return entry or ""


def _quantization(scales: list[float], zero_points: list[int], axis: int) -> Quantization:
    if len(scales) == 1:
        return Quantization(scales[0], zero_points[0])
    return Quantization(tuple(scales), tuple(zero_points), axis)


def _described(tensors: "list[_native.Info]") -> list[TensorInfo]:
    return [
        TensorInfo(name, DTYPES[number], None if shape is None else tuple(shape), scales and _quantization(*scales))
        for name, number, shape, scales, _ in tensors
    ]


def _from_native(value: "_native.Output") -> Any:
    if isinstance(value, tuple):
        number, shape, elements = value
        return from_native(number, shape, elements)
    return None if value is None else [_from_native(tensor) for tensor in value]


def _native_inputs(inputs: Inputs) -> "list[tuple[str, _native.Input]]":
    if not isinstance(inputs, Mapping):
        raise Error("invalid_input", f"the inputs are of type {type_name(inputs)}; expected a dict of name: array")
    return [(name, _native_input(name, value)) for name, value in inputs.items()]


def _native_input(name: str, value: Any) -> "_native.Input":
    if not isinstance(name, str):
        raise Error("invalid_input", f"an input's name is {name!r}; expected a str")
    if isinstance(value, list | tuple) and all(isinstance(item, np.ndarray | np.generic) for item in value):
        return [_dense(name, item) for item in value]
    return None if value is None else _dense(name, value)


def _dense(name: str, value: Array) -> tuple[int, NDArray[Any]]:
    """The array in row-major order and this machine's byte order, copied only if it is not so already."""
    if not isinstance(value, np.ndarray | np.generic):
        raise Error("invalid_input", f"input {name!r} is of type {type_name(value)}; expected a NumPy array")
    dtype = value.dtype if value.dtype.isnative else value.dtype.newbyteorder("=")
    number = DTYPE_NUMBERS.get(dtype)
    if number is None:
        known = ", ".join(map(str, DTYPES))
        raise Error("invalid_input", f"input {name!r} holds {value.dtype}; expected one of {known}")
    return number, to_native(number, np.asarray(value, dtype, order="C"))
