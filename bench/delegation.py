#!/usr/bin/env python3
"""Measure how much of each model a delegate takes, and how far its answers are from the format's own runtime.

    delegation.py qnn:soc=SM8650                    the models that zoo.py has made
    delegation.py qnn:soc=SM8650 resnet --reasons   those that match, with what stayed on the CPU
    delegation.py qnn:soc=SM8650 --corpus           the corpus
    delegation.py qnn:soc=SM8650 --verify           with what `verify` moves, and the time of the first run

It prints a Markdown table. Each model runs in a process of its own. Exits 1 if one crashes or hangs.
"""

import argparse
import collections
import json
import multiprocessing
import re
import time
from collections.abc import Iterator, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import engines
import zoo

import offramp

SECONDS_PER_MODEL = 900
VERDICTS = "wrong answer|floats overflow|rounding here|no part of it|fails to run alone"


def delegated_share(plan: Mapping[str, Any]) -> float:
    """Of the arithmetic in what `Session.explain` gives. Where there is none, nothing is left to delegate."""
    total = sum(node["flops"] or 0 for node in plan["nodes"])
    return sum(node["flops"] or 0 for node in plan["nodes"] if node["device"] != "cpu") / total if total else 1.0


def zoo_models() -> Iterator[tuple[Path, engines.Inputs]]:
    for model in (zoo.ZOO / file for file in zoo.MODELS):
        if model.exists():
            yield model, zoo.saved_inputs(model)


def corpus_models() -> Iterator[tuple[Path, engines.Inputs]]:
    for entry in json.loads((zoo.CORPUS / "models.json").read_text()):
        if "edgetpu" not in entry["file"]:
            yield zoo.CORPUS / entry["file"], zoo.corpus_inputs(entry)


def measure(model: Path, inputs: engines.Inputs, arguments: argparse.Namespace, result: Connection) -> None:
    try:
        session = offramp.Session(model, threads=1, delegates=arguments.delegate.split(), verify=arguments.verify)
        start = time.perf_counter()
        outputs = list(session.run(inputs).values())
        seconds = time.perf_counter() - start
    except offramp.Error as error:
        result.send(f"refused: {error} | | |")
        return
    plan = session.explain()
    distance = engines.distance(outputs, engines.reference(model, inputs))
    row = f"{delegated_share(plan):.1%} | {len(plan['regions'])} | {distance:.2g} |"
    if arguments.verify:
        moved = sum(bool(re.search(VERDICTS, node["reason"] or "")) for node in plan["nodes"])
        row += f" {moved} | {seconds:.1f} |"
    left = collections.Counter((node["op"], node["reason"]) for node in plan["nodes"] if node["device"] == "cpu")
    lines = [f"\n    {count} {op}: {reason}" for (op, reason), count in left.most_common(12) if arguments.reasons]
    result.send(row + "".join(lines))


def isolated(model: Path, inputs: engines.Inputs, arguments: argparse.Namespace) -> str | None:
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=measure, args=(model, inputs, arguments, sender))
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(SECONDS_PER_MODEL) else None
    except EOFError:
        return None
    finally:
        process.kill()
        process.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("delegate", help="several are separated by spaces")
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the models' file names")
    parser.add_argument("--corpus", action="store_true")
    parser.add_argument("--reasons", action="store_true")
    parser.add_argument("--verify", action="store_true")
    arguments = parser.parse_args()
    columns = ["model", "delegated", "regions", "relative L2 error", *["moved", "first run, s"] * arguments.verify]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)
    faults = 0
    for model, inputs in corpus_models() if arguments.corpus else zoo_models():
        if re.search(arguments.pattern, model.name):
            row = isolated(model, inputs, arguments)
            faults += row is None
            print(f"| {model.name} | {row or 'crashed or hung | | |'}", flush=True)
    raise SystemExit(faults > 0)


if __name__ == "__main__":
    main()
