#!/usr/bin/env python3
"""Plant a fault in one op of the test plug-in, in seeded random networks, and see that `verify` and `diff` name it.

    planted_faults.py build/release 100

The op is one whose fault changes the network's answer, and a seed that has none is passed over. Exits 1 on any miss.
"""

import argparse
import itertools
import json
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from random_networks import error, make_case

import offramp

FLAWS = ["offset", "factor", "element", "nan"]


def nodes_by_op(session: offramp.Session, feed) -> dict[str, set[str]]:
    """The steps in which the plug-in runs each of its ops. A step that is decomposed has several."""
    steps = defaultdict(set)
    for region in session.profile(feed)["regions"]:
        for event in region["events"]:
            if event["node"] and event["name"].startswith("time of "):
                steps[event["name"].removeprefix("time of ")].add(event["node"])
    return steps


def distance(session: offramp.Session, feed, expected) -> float:
    return max(error(value, expected[name]) for name, value in session.run(feed).items())


def delegated(session: offramp.Session) -> set[str]:
    return {node for region in session.explain()["regions"] for node in region["nodes"]}


def run_diff(command: Path, model: bytes, feed, spec: str):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.onnx").write_bytes(model)
        for name, value in feed.items():
            np.save(Path(folder, name), value)
        inputs = [f"{name}={name}.npy" for name in feed]
        arguments = [command, "diff", "model.onnx", "--threads", "1", "--json", "-d", spec, "-i", *inputs]
        return json.loads(subprocess.run(arguments, cwd=folder, capture_output=True, check=True).stdout)


def try_seed(seed: int, plugin: Path, command: Path) -> str | None:
    """What went wrong, which may be nothing. None for a network in which no fault shows."""
    case = make_case(seed)
    model, feed = case.model.SerializeToString(), case.feeds[0]
    half = seed // len(FLAWS) % 2
    sound = f"{plugin}:half={half}"
    limit = 0.05 if half else 1e-4
    expected = offramp.Session(model, threads=1).run(feed)

    def open_with(spec: str, **options) -> offramp.Session:
        return offramp.Session(model, threads=1, delegates=[spec], **options)

    unchecked, checked = open_with(f"{sound},times=us"), open_with(sound, verify=True)
    steps = nodes_by_op(unchecked, feed)
    checked.run(feed)
    if moved := delegated(unchecked) - delegated(checked):
        return f"with no fault, verify moves {moved}"

    for op in np.random.default_rng(seed).permutation(sorted(steps)):
        spec = f"{sound},wrong={op},flaw={FLAWS[seed % len(FLAWS)]}"
        if len(steps[op]) != 1 or distance(open_with(spec), feed, expected) < 0.03:
            continue
        session = open_with(spec, verify=True)
        if (off := distance(session, feed, expected)) > limit:
            return f"{op}: the answer is {off:.2g} off"
        nodes = session.explain()["nodes"]
        blamed = {node["name"] for node in nodes if "wrong answer" in (node["reason"] or "")}
        (step,) = [node for node in unchecked.explain()["nodes"] if node["name"] in steps[op]]
        sources = {source for node in nodes if node["name"] in blamed for source in node["sources"]}
        moved = [node for node in nodes if node["name"] in delegated(unchecked) - delegated(session) - blamed]
        if (
            not sources >= set(step["sources"])
            or any("only move data" not in node["reason"] for node in moved)
            or len(blamed) != 1
        ):
            return f"{op}: verify blames {blamed} and moves {moved}; expected {step}"
        report = run_diff(command, model, feed, spec)
        bad = [node["name"] for node in report["nodes"] if node["verdict"] != "ok"]
        return "" if bad == [step["name"]] else f"{op}: diff names {bad}; expected {step['name']}"
    return None


def misses(count: int, plugin: Path, command: Path) -> list[str]:
    outcomes = ((seed, try_seed(seed, plugin, command)) for seed in itertools.count())
    planted = itertools.islice(((seed, miss) for seed, miss in outcomes if miss is not None), count)
    return [f"seed {seed}: {miss}" for seed, miss in planted if miss]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("count", type=int)
    arguments = parser.parse_args()
    os.environ.setdefault("OFFRAMP_LOG", "error")
    build = arguments.build.resolve()
    missed = misses(arguments.count, build / "test-drivers/faulty.so", build / "bin/offramp")
    print(*missed, f"the fault was named in {arguments.count - len(missed)} of {arguments.count} networks", sep="\n")
    raise SystemExit(bool(missed))


if __name__ == "__main__":
    main()
