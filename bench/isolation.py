#!/usr/bin/env python3
"""Time what `isolate` adds to a run, and to opening a Session.

isolation.py build/test-drivers/faulty.so
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import onnx.parser

import offramp

ROUNDS = 15
# The elements of the input, the seconds between runs, and the runs in a round. A pause lets the cores fall asleep.
CASES = {"64 bytes": (16, 0.0, 200), "64 bytes, 5 ms apart": (16, 0.005, 20), "588 KiB": (3 * 224 * 224, 0.0, 5)}


def relu(size: int) -> bytes:
    text = f'<ir_version: 10, opset_import: ["": 21]> main (float[{size}] x) => (float[{size}] y) {{ y = Relu(x) }}'
    return onnx.parser.parse_model(text).SerializeToString()


def microseconds(action: Callable[[], object], pause: float) -> float:
    if pause:
        time.sleep(pause)
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1e6


def compare(name: str, actions: list[Callable[[], object]], pause: float, calls: int) -> None:
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(ROUNDS):
        for action, taken in zip(actions, times, strict=True):
            taken += [microseconds(action, pause) for _ in range(calls)]
    here, isolated = map(statistics.median, times)
    print(f"| {name} | {here:.0f} | {isolated:.0f} | {isolated - here:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("delegate")
    open_session = partial(offramp.Session, threads=1, delegates=[parser.parse_args().delegate], fallback=False)
    print("| median, µs | in process | isolated | added |\n|---|---|---|---|")
    for name, (size, pause, calls) in CASES.items():
        inputs = {"x": np.linspace(-1, 1, size, dtype=np.float32)}
        sessions = [open_session(relu(size), isolate=isolate) for isolate in (False, True)]
        np.testing.assert_equal(sessions[0].run(inputs), sessions[1].run(inputs))
        compare(f"a run of {name}", [partial(session.run, inputs) for session in sessions], pause, calls)
    compare("opening and closing", [partial(open_session, relu(16), isolate=on) for on in (False, True)], 0, 1)


if __name__ == "__main__":
    main()
