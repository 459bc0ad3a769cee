#!/usr/bin/env python3
"""Time the opening of each model's .ofr file, beside the format's own runtime opening the model itself.

    opening.py [--threads N]... [--rounds N] [MODEL...]

A MODEL is a name from zoo.py or a path with its inputs beside it as .npz; the default is the whole zoo. The .ofr file
is made with no options. Each sample is a fresh process, which has imported its engine before the clock starts, and the
two engines take turns. Both files are in the page cache. It prints a Markdown table of medians, in milliseconds. Run it
on an otherwise idle machine.
"""

import argparse
import importlib
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import engines
import numpy as np
import zoo

WARM_RUNS = 7
COLUMNS = "model | threads | size / source | open | own runtime | lead | first result | warm run | first / warm"


class Sample(NamedTuple):
    open: float
    first_result: float = 0  # opening included
    warm_run: float = 0


def measure(engine: str, model: Path, inputs: engines.Inputs, threads: int) -> Sample:
    if engine == "litert":
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # it greets each model
    importlib.import_module(engines.MODULES.get(engine, engine))
    marks = [time.perf_counter()]
    run = engines.LOADERS[engine](model, inputs, threads)
    marks.append(time.perf_counter())
    if engine != "offramp":
        return Sample((marks[1] - marks[0]) * 1e3)
    for _ in range(1 + WARM_RUNS):
        run()
        marks.append(time.perf_counter())
    opening, first, *warm = (np.diff(marks) * 1e3).tolist()
    return Sample(opening, opening + first, statistics.median(warm))


def in_fresh_process(engine: str, model: Path, inputs: engines.Inputs, threads: int) -> Sample:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, engine, model, inputs, threads).result()


def row(model: Path, compiled: Path, threads: int, rounds: int) -> str:
    inputs = zoo.saved_inputs(model)
    entrants = [("offramp", compiled), (engines.OWN_RUNTIME[model.suffix].__name__, model)]
    # The first round only fills the page cache.
    _, *samples = [[in_fresh_process(*entrant, inputs, threads) for entrant in entrants] for _ in range(1 + rounds)]
    ours, theirs = (Sample(*medians) for medians in np.median(samples, axis=0))
    return (
        f"| {model.stem} | {threads} | {compiled.stat().st_size / model.stat().st_size:.2f} "
        f"| {ours.open:.1f} | {theirs.open:.1f} | {theirs.open / ours.open:.1f} "
        f"| {ours.first_result:.1f} | {ours.warm_run:.1f} | {ours.first_result / ours.warm_run:.2f} |"
    )


def main() -> None:
    import offramp  # not at the top, or the other engine's processes would load it too

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=[Path(file).stem for file in zoo.MODELS])
    parser.add_argument("--threads", type=int, action="append", help="once for each count; by default, 1 and 2")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()

    models = [zoo.find(name) for name in arguments.models]
    print(f"| {COLUMNS} |\n|---|{'--:|' * COLUMNS.count('|')}", flush=True)
    for model in models:
        # Beside the model, so that both files are on one file system.
        with tempfile.TemporaryDirectory(dir=model.parent) as folder:
            compiled = Path(folder) / f"{model.stem}.ofr"
            offramp.compile(model, compiled)
            for threads in arguments.threads or (1, 2):
                print(row(model, compiled, threads, arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
