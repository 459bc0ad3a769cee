#!/usr/bin/env python3
"""Time a batch of ten against a batch of one, interleaved. A ratio under 10 means that batching pays.

batches.py [--threads N] [--rounds N]
"""

import argparse
import statistics
import timeit
from pathlib import Path

import engines
import numpy as np
import zoo

BATCH = 10
MODELS = [*zoo.BATCHED, "minilm.onnx", "minilm-int8.onnx"]


def best_seconds(run: engines.Run) -> float:
    return min(timeit.repeat(run, repeat=2, number=1))


def batch_ratio(model: Path, threads: int, rounds: int) -> float:
    sample = {name: value[:1] for name, value in zoo.saved_inputs(model).items()}
    one = engines.offramp(model, sample, threads)
    many = engines.offramp(model, {name: value.repeat(BATCH, 0) for name, value in sample.items()}, threads)

    def one_by_one() -> list[np.ndarray]:
        return [output for _ in range(BATCH) for output in one()]

    return statistics.median(BATCH * best_seconds(many) / best_seconds(one_by_one) for _ in range(rounds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    for file in MODELS:
        ratio = batch_ratio(zoo.ZOO / file, arguments.threads, arguments.rounds)
        print(f"{Path(file).stem:24} {ratio:.2f}", flush=True)


if __name__ == "__main__":
    main()
