from typing import Any, TypeAlias, final

from numpy.typing import NDArray

from offramp._options import SessionOptions
from offramp._reports import Device, Explanation, Profile

# Name, element type, shape, quantisation and alias.
Info: TypeAlias = tuple[str, int, list[int | str] | None, tuple[list[float], list[int], int] | None, str]
Input: TypeAlias = tuple[int, NDArray[Any]] | list[tuple[int, NDArray[Any]]] | None
Output: TypeAlias = tuple[int, list[int], memoryview] | list[tuple[int, list[int], memoryview]] | None
Models: TypeAlias = str | bytes | dict[str, str | bytes]

def version() -> str: ...
def dtype_names() -> list[str]: ...
def open(model: Models, options: SessionOptions, /) -> Session: ...
def compile(
    model: Models,
    output: str,
    shapes: dict[str, list[int]],
    entry_shapes: dict[str, dict[str, list[int]]],
    target: str,
    options: SessionOptions,
    /,
) -> None: ...
def devices(delegates: list[str], /) -> list[Device]: ...

@final
class Session:
    def entries(self) -> list[tuple[str, list[Info], list[Info]]]: ...
    def run(self, inputs: list[tuple[str, Input]], entry: str, timeout: float, /) -> list[tuple[str, Output]]: ...
    def reset(self) -> None: ...
    def explain(self, entry: str, /) -> Explanation: ...
    def profile(self, inputs: list[tuple[str, Input]], entry: str, timeout: float, /) -> Profile: ...
