from collections.abc import Mapping

from offramp import _native, _options
from offramp._options import Delegates, Model, Path, Placement, Shapes


def compile(
    model: Model | Mapping[str, Model],
    output: Path,
    shapes: Shapes | None = None,
    target: str | None = None,
    *,
    threads: int | None = None,
    delegates: Delegates | None = None,
    fallback: bool = True,
    cache_dir: Path | None = None,
    state: Mapping[str, str] | None = None,
    placement: Placement | None = None,
    verify: bool | float | None = None,
    verify_every: int | None = None,
    isolate: bool = False,
    driver_timeout: float | None = None,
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
        _options.session(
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
        ),
    )
