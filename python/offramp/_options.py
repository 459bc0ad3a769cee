"""Checks the arguments of a Session and of `compile`, and gives each the one form that the native module takes."""

import numbers
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, get_args

import numpy as np

from offramp._error import Error, ErrorCode

Path = str | os.PathLike[str]
Model = Path | bytes | bytearray | memoryview
Delegates = Sequence[Path] | Path
Shapes = Mapping[str, Sequence[int] | Mapping[str, Sequence[int]]]
Sizes = dict[str, list[int]]
Placement = Literal["greedy", "measured"]


class SessionOptions(TypedDict):
    threads: int
    state: dict[str, str]
    delegates: list[str]
    fallback: bool
    cache_dir: str
    placement: Placement | None
    verify: bool | None
    tolerance: float
    verify_every: int
    isolate: bool
    driver_timeout: float
    memory_limit: int


def type_name(value: object) -> str:
    return type(value).__name__


def models(model: Model | Mapping[str, Model]) -> str | bytes | dict[str, str | bytes]:
    if not isinstance(model, Mapping):
        return _model(model, "the model")
    for entry in model:
        if not isinstance(entry, str):
            raise Error("invalid_input", f"an entry's name is {entry!r}; expected a str")
    return {entry: _model(source, f"the model of entry {entry!r}") for entry, source in model.items()}


def session(
    *,
    threads: int | None = None,
    state: Mapping[str, str] | None = None,
    delegates: Delegates | None = None,
    fallback: bool = True,
    cache_dir: Path | None = None,
    placement: Placement | None = None,
    verify: bool | float | None = None,
    verify_every: int | None = None,
    isolate: bool = False,
    driver_timeout: float | None = None,
    memory_limit: int | None = None,
) -> SessionOptions:
    verifies, tolerance = verification(verify)
    return {
        "threads": thread_count(threads),
        "state": state_pairs(state),
        "delegates": delegate_specs(delegates),
        "fallback": flag("fallback", fallback),
        "cache_dir": cache_folder(cache_dir),
        "placement": placement_rule(placement),
        "verify": verifies,
        "tolerance": tolerance,
        "verify_every": run_count(verify_every),
        "isolate": flag("isolate", isolate),
        "driver_timeout": seconds("driver_timeout", driver_timeout),
        "memory_limit": byte_count(memory_limit),
    }


def thread_count(threads: int | None) -> int:
    if threads is None:
        return 0
    if not isinstance(threads, numbers.Integral) or not 0 <= threads < 2**31:
        raise Error("invalid_input", f"threads is {threads!r}; expected a number of threads, or None for every core")
    return int(threads)


def state_pairs(state: Mapping[str, str] | None) -> dict[str, str]:
    if state is None:
        return {}
    if not isinstance(state, Mapping) or not all(isinstance(name, str) for pair in state.items() for name in pair):
        raise Error("invalid_input", f"state is {state!r}; expected a dict of output name: input name")
    return dict(state)


def delegate_specs(delegates: Delegates | None) -> list[str]:
    if delegates is None:
        return []
    specs = [delegates] if isinstance(delegates, str | os.PathLike) else delegates
    if not isinstance(specs, Sequence) or not all(isinstance(spec, str | os.PathLike) for spec in specs):
        raise Error("invalid_input", f'delegates is {delegates!r}; expected a list such as ["qnn:soc=SM8650"]')
    return [_system_text(spec, "a delegate", "invalid_input") for spec in specs]


def flag(name: str, value: bool) -> bool:
    if not isinstance(value, numbers.Integral | np.bool_):
        raise Error("invalid_input", f"{name} is {value!r}; expected True or False")
    return bool(value)


def cache_folder(cache_dir: Path | None) -> str:
    if cache_dir is None:
        return ""
    if not isinstance(cache_dir, str | os.PathLike):
        raise Error("invalid_input", f"cache_dir is {cache_dir!r}; expected a path, or None for no cache")
    return _system_text(cache_dir, "cache_dir", "io")


def placement_rule(placement: Placement | None) -> Placement | None:
    if placement is not None and not (isinstance(placement, str) and placement in get_args(Placement)):
        raise Error("invalid_input", f'placement is {placement!r}; expected "greedy" or "measured"')
    return placement


def verification(verify: bool | float | None) -> tuple[bool | None, float]:
    """Whether to verify, if the caller has said, and the tolerance, or 0 for the default."""
    if verify is None:
        return None, 0.0
    # As a tolerance, the 1 that was meant as True would let nearly any answer through.
    if isinstance(verify, bool | np.bool_) or (isinstance(verify, numbers.Integral) and verify == 1):
        return bool(verify), 0.0
    if not _is_positive(verify, numbers.Real, sys.float_info.max):
        raise Error("invalid_input", f"verify is {verify!r}; expected True, False or a tolerance above 0, such as 0.01")
    return True, float(verify)


def run_count(verify_every: int | None) -> int:
    if verify_every is not None and not _is_positive(verify_every, numbers.Integral, 2**31 - 1):
        raise Error("invalid_input", f"verify_every is {verify_every!r}; expected a number of runs above 0, or None")
    return int(verify_every or 0)


def seconds(name: str, value: float | None) -> float:
    if value is not None and not _is_positive(value, numbers.Real, sys.float_info.max):
        raise Error("invalid_input", f"{name} is {value!r}; expected seconds above 0, or None")
    return float(value or 0)


def byte_count(memory_limit: int | None) -> int:
    if memory_limit is not None and not (_is_positive(memory_limit, numbers.Real, 2**63 - 1) and memory_limit >= 1):
        raise Error("invalid_input", f"memory_limit is {memory_limit!r}; expected a number of bytes above 0, or None")
    return int(memory_limit or 0)


def output_path(output: Path) -> str:
    if not isinstance(output, str | os.PathLike):
        raise Error("invalid_input", f"the output is of type {type_name(output)}; expected a path")
    return _system_text(output, "the path of the output", "io")


def target_name(target: str | None) -> str:
    if target is not None and not isinstance(target, str):
        raise Error("invalid_input", f'target is {target!r}; expected a name such as "neondot", or None')
    return target or ""


def input_shapes(shapes: Shapes | None) -> tuple[Sizes, dict[str, Sizes]]:
    """Those for every entry, and those for each one."""
    if shapes is None:
        return {}, {}
    if not isinstance(shapes, Mapping) or not all(isinstance(name, str) for name in shapes):
        raise Error("invalid_input", f"shapes is {shapes!r}; expected {{input: dims}} or {{entry: {{input: dims}}}}")
    common, by_entry = {}, {}
    for name, value in shapes.items():
        if isinstance(value, Mapping):
            by_entry[name] = {input_name: _sizes(input_name, dims) for input_name, dims in value.items()}
        else:
            common[name] = _sizes(name, value)
    return common, by_entry


def _sizes(name: str, dims: Sequence[int]) -> list[int]:
    if not isinstance(name, str):
        raise Error("invalid_input", f"an input's name is {name!r}; expected a str")
    sizes = dims.tolist() if isinstance(dims, np.ndarray) else dims
    if not isinstance(sizes, list | tuple) or not all(_is_size(size) for size in sizes):
        raise Error("invalid_input", f"the shape of {name!r} is {dims!r}; expected sizes, such as [1, 3, 224, 224]")
    return [int(size) for size in sizes]


def _is_positive(value: Any, kind: type[Any], most: float) -> bool:
    number = value.item() if isinstance(value, np.generic) else value
    return isinstance(number, kind) and not isinstance(number, bool) and 0 < number <= most


def _is_size(size: object) -> bool:
    return isinstance(size, numbers.Integral) and 0 <= int(size) < 2**63


def _model(model: Model, subject: str) -> str | bytes:
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if not isinstance(model, str | os.PathLike):
        raise Error("invalid_input", f"{subject} is of type {type_name(model)}; expected a path or bytes")
    return _system_text(model, f"the path of {subject}", "io")


def _system_text(path: Path, subject: str, code: ErrorCode) -> str:
    """The text whose UTF-8 is what the file system calls `path`, whatever the locale."""
    try:
        name = os.fsencode(path)
    except UnicodeEncodeError as error:
        raise Error(code, f"{subject} holds a character that the file system cannot encode") from error
    if b"\0" in name:
        raise Error(code, f"{subject} holds a null character")
    return name.decode("utf-8", "surrogateescape")
