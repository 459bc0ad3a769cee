from collections.abc import Mapping
from typing import Any

from offramp import _native, _options
from offramp._options import Model, Path, Shapes


def compile(
    model: Model | Mapping[str, Model],
    output: Path,
    shapes: Shapes | None = None,
    target: str | None = None,
    **session_options: Any,
) -> None:
    """Writes `model` to the .ofr file `output`, whole or not at all. Releases the GIL.

    `shapes` fixes the sizes of inputs: {input: dims} in each entry that has that input, or {entry: {input: dims}}.
    `target` is the instruction set to pack the weights for, as OFFRAMP_ISA spells it; by default, this machine's. The
    file runs on any other too.

    `model` and the other options are a Session's. The file keeps `state`, and the regions that `delegates` compile.
    """
    _native.compile(
        _options.models(model),
        _options.output_path(output),
        *_options.input_shapes(shapes),
        _options.target_name(target),
        _options.session(**session_options),
    )
