#!/usr/bin/env python3
"""Check Offramp on seeded random networks, against ONNX Runtime with its optimiser off.

    random_networks.py 1000                             seeds 0 to 999
    random_networks.py 1 --first 417 --save bad.onnx    one seed, with its model kept
    random_networks.py 150 --delegate qnn:soc=SM8650 --tolerance 0.03 --share 0.9

Each network runs on every instruction set that this machine has, or else on the delegates.
Exits 1 if any is wrong or refused.
"""

import argparse
import os
import platform
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
from delegation import delegated_share
from network import Network, Tensor, need, reference_session
from random_layers import LAYERS, is_tame
from random_patterns import PATTERNS

import offramp

TOLERANCE = 1e-4
# A cap above what the processor has gives the best that it has.
INSTRUCTION_SETS = ["scalar", "avx2", "avx512"] if platform.machine() == "x86_64" else ["scalar", "neon"]


@dataclass
class Case:
    model: onnx.ModelProto
    feeds: list[dict[str, np.ndarray]]
    layers: list[str]


def first_input(net: Network) -> Tensor:
    batch, channels = net.pick(1, 1, 2, 3), net.pick(1, 3, 4, 8, 16, net.between(2, 40))
    limits = net.pick([24, 24], [24, 24], [24, 24], [40, 9], [60], [60], [6, 7, 8], [])
    shape = [batch, channels, *(net.between(1, limit) for limit in limits)]
    is_sequence = len(shape) == 3 and net.chance(0.5)
    dynamic = [net.runs > 1 and axis != (2 if is_sequence else 1) and net.chance(0.7) for axis in range(len(shape))]
    shapes = [shape] + [
        [net.between(1, size + (5 if axis else 1)) if dynamic[axis] else size for axis, size in enumerate(shape)]
        for _ in range(net.runs - 1)
    ]
    names = [net.pick(f"size{axis}", f"size{axis}", None) for axis in range(len(shape))]
    return net.add_input([net.normal(shape) for shape in shapes], names)


def make_case(seed: int) -> Case:
    net = Network(seed, runs=3 if seed % 2 else 1)
    results, layers = [first_input(net)], []
    length = net.between(2, 9)
    while len(layers) < length:
        layer = net.pick(*LAYERS, *PATTERNS)

        def tamed(net: Network, x: Tensor, layer=layer) -> Tensor:
            y = layer(net, x)
            need(is_tame(y))
            return y

        if y := net.attempt(tamed, results[-1] if net.chance(0.85) else net.pick(*results)):
            results.append(y)
            layers.append(layer.__name__)
    read = {name for node in net.nodes for name in node.input}
    outputs = [y for y in results[1:] if y.name not in read]
    inner = [t for t in net.tensors if t.values[0].dtype == np.float32 and is_tame(t)]
    outputs += [net.pick(*inner, results[0]) for _ in range(net.pick(0, 0, 1, 3))]
    return Case(net.model(list(dict.fromkeys(outputs))), net.feeds(), layers)


def error(got: np.ndarray, want: np.ndarray) -> float:
    """The larger of the relative L2 error and the worst element's error relative to the largest element."""
    if (got.shape, got.dtype) != (want.shape, want.dtype) or not np.isfinite(got).all():
        return np.inf
    difference = got.astype(np.float64) - want
    return max(np.linalg.norm(difference) / np.linalg.norm(want), np.abs(difference).max() / np.abs(want).max())


def compare(case: Case, session: offramp.Session, expected: list[list[np.ndarray]]) -> tuple[float, str]:
    worst = 0.0, ""
    # The first shapes come again at the end, when their plan is an old one.
    for run in [*range(len(case.feeds)), 0]:
        outputs = session.run(case.feeds[run])
        for info, want in zip(case.model.graph.output, expected[run], strict=True):
            worst = max(worst, (error(outputs[info.name], want), f"{info.name} in run {run}"))
    return worst


def expected_outputs(case: Case) -> list[list[np.ndarray]]:
    reference = reference_session(case.model)
    return [reference.run(None, feed) for feed in case.feeds]


def check(case: Case, seed: int) -> tuple[float, str]:
    """The largest error, and where it is. A refusal raises offramp.Error."""
    expected = expected_outputs(case)
    worst = 0.0, ""
    for index, isa in enumerate(INSTRUCTION_SETS):
        threads = 1 + (seed + index) % 3
        with mock.patch.dict(os.environ, OFFRAMP_ISA=isa):
            session = offramp.Session(case.model.SerializeToString(), threads=threads)
        largest, place = compare(case, session, expected)
        worst = max(worst, (largest, f"{place}, on {isa} with {threads} threads"))
    return worst


def check_delegated(case: Case, delegates: list[str], verify: bool = False) -> tuple[float, str, float]:
    """As `check`, and the share of the arithmetic that was delegated."""
    session = offramp.Session(case.model.SerializeToString(), threads=1, delegates=delegates, verify=verify)
    return *compare(case, session, expected_outputs(case)), delegated_share(session.explain())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--save", type=Path, help="write each model here before it runs")
    parser.add_argument("-d", "--delegate", action="append", default=[])
    parser.add_argument("--verify", action="store_true", help="a node that it moves gives a warning")
    parser.add_argument("--tolerance", type=float, default=TOLERANCE)
    parser.add_argument("--share", type=float, default=0, help="fail if the mean delegated share is below this")
    arguments = parser.parse_args()
    errors, shares = [], []
    for seed in range(arguments.first, arguments.first + arguments.count):
        case = make_case(seed)
        if arguments.save:
            onnx.save(case.model, arguments.save)
        try:
            if arguments.delegate:
                worst, place, share = check_delegated(case, arguments.delegate, arguments.verify)
            else:
                worst, place, share = *check(case, seed), 0.0
        except offramp.Error as refusal:
            worst, place, share = np.inf, str(refusal), 0.0
        errors.append(worst)
        shares.append(share)
        if worst > arguments.tolerance:
            print(f"seed {seed}: error {worst:.2g}: {place} ({', '.join(case.layers)})", flush=True)
    passed = [worst for worst in errors if worst <= arguments.tolerance]
    print(
        f"{len(passed)} of {len(errors)} within {arguments.tolerance};"
        f" the largest error of those is {max(passed, default=0):.2g}"
    )
    if arguments.delegate:
        print(f"on average, {np.mean(shares):.1%} of the arithmetic was delegated")
    raise SystemExit(len(passed) < len(errors) or bool(np.mean(shares) < arguments.share))


if __name__ == "__main__":
    main()
