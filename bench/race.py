#!/usr/bin/env python3
"""Time Offramp beside its peers, interleaved in one run, each engine in a process of its own.

    race.py [--threads N] [--rounds N] [--engines a,b] [--json FILE] [MODEL...]

A MODEL is a name from zoo.py or a path with its inputs beside it as .npz; the default is the
whole zoo. An engine whose answer is wrong, or that cannot load the model, is left out.
A "lead" is the best peer's figure divided by Offramp's. Run it on an otherwise idle machine.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import statistics
import time
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

import engines
import zoo

SLICE_SECONDS = 0.25
FLOAT_TOLERANCE = 1e-3
QUANTISED_TOLERANCE = 0.25  # one step of rounding early in a deep net grows this far among the peers


def memory_mib(field: str) -> float:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def serve(engine: str, model: Path, inputs: engines.Inputs, threads: int, pipe: Connection) -> None:
    if engine != "offramp":
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        importlib.import_module(engines.MODULES.get(engine, engine))
        before, start = memory_mib("VmRSS"), time.perf_counter()
        run = engines.LOADERS[engine](model, inputs, threads)
        outputs = run()
        first = time.perf_counter() - start
        run()
        pipe.send({"outputs": outputs, "first_ms": first * 1e3, "peak_mib": memory_mib("VmHWM") - before})
    except Exception as error:
        pipe.send({"failed": str(error)[:200]})
        return
    while pipe.recv():
        times: list[float] = []
        end = time.perf_counter() + SLICE_SECONDS
        while len(times) < 2 or time.perf_counter() < end:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        pipe.send(min(times) * 1e3)


def race(model: Path, names: list[str], threads: int, rounds: int) -> dict[str, dict]:
    inputs = zoo.saved_inputs(model)
    expected = engines.reference(model, inputs)
    tolerance = QUANTISED_TOLERANCE if "int8" in model.stem else FLOAT_TOLERANCE
    context = multiprocessing.get_context("spawn")
    results: dict[str, dict] = {}
    workers: dict[str, tuple[Connection, BaseProcess, list[float]]] = {}
    for name in names:
        engines.convert(name, model, inputs)
        pipe, child = context.Pipe()
        process = context.Process(target=serve, args=(name, model, inputs, threads, child), daemon=True)
        process.start()
        child.close()
        try:
            result = results[name] = pipe.recv()
        except EOFError:
            result = results[name] = {"failed": "crashed"}
        if "failed" in result:
            continue
        result["error"] = engines.distance(result.pop("outputs"), expected)
        if result["error"] > tolerance:
            result["failed"] = f"wrong by {result['error']:.2g}"
            pipe.send(False)
        else:
            workers[name] = (pipe, process, [])
    for _ in range(rounds):
        for pipe, _, times in workers.values():
            time.sleep(0.05)  # lets the last engine's threads stop spinning
            pipe.send(True)
            times.append(pipe.recv())
    for name, (pipe, worker, times) in workers.items():
        pipe.send(False)
        worker.join()
        results[name]["ms"] = statistics.median(times)
    return results


def lead(results: dict[str, dict], figure: str = "ms") -> float:
    """The best peer's figure over Offramp's; 0 where Offramp has none."""
    timed = {name: result[figure] for name, result in results.items() if "ms" in result}
    ours = timed.pop("offramp", None)
    return min(timed.values()) / ours if ours and timed else 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=[Path(file).stem for file in zoo.MODELS])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--engines", type=lambda text: text.split(","))
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()

    report = {}
    for model in map(zoo.find, arguments.models):
        entrants = [
            engine
            for engine in ["offramp", *engines.PEERS[model.suffix]]
            if not arguments.engines or engine in arguments.engines
        ]
        results = report[model.stem] = race(model, entrants, arguments.threads, arguments.rounds)
        print(f"{model.stem}: lead {lead(results):.2f}")
        for engine, result in results.items():
            row = result.get("failed") or (
                "{ms:9.2f} ms   first result {first_ms:7.0f} ms   peak {peak_mib:5.0f} MiB   error {error:.1e}"
            ).format(**result)
            print(f"  {engine:12} {row}", flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps(report, indent=1))
    for figure, title in (("peak_mib", "memory"), ("first_ms", "first result"), ("ms", "speed")):
        leads = [lead(results, figure) for results in report.values()]
        mean = statistics.geometric_mean(leads) if all(leads) else 0.0
        print(f"lead in {title}, {arguments.threads} thread(s): geometric mean {mean:.2f}, worst {min(leads):.2f}")


if __name__ == "__main__":
    main()
