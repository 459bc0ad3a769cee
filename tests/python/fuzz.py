"""Runs the fuzzers of tests/fuzz, as many at once as there are cores, and exits with 1 if any finds something.

    fuzz.py BUILD --seconds 1200 [TARGET...]    goes on from the corpus that it has kept in BUILD/fuzz
    fuzz.py BUILD --runs 3000                   a seeded pass from the seeds alone

It needs the package and bench/ on PYTHONPATH.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fuzz_seeds

import offramp

TARGETS = ["onnx", "tflite", "ofr", "text", "graph", "arrays", "cache", "options", "delegated"]
ENVIRONMENT = os.environ | {"OFFRAMP_LOG": "error", "UBSAN_OPTIONS": "print_stacktrace=1"}


def fuzz(target: str, arguments: argparse.Namespace) -> bool:
    folder = arguments.build / "fuzz" / target
    corpus = folder / ("corpus" if arguments.seconds else "pass")
    shutil.rmtree(folder / "pass", ignore_errors=True)
    corpus.mkdir(exist_ok=True)
    seeds = len(list((folder / "seeds").iterdir()))
    length = [f"-max_total_time={arguments.seconds}"]
    if not arguments.seconds:
        length = ["-seed=1", f"-runs={seeds + arguments.runs}"]
    command = [arguments.build / "bin/offramp_fuzz", f"--target={target}", *length, "-timeout=25", "-rss_limit_mb=3000"]
    command += [f"-max_len={1024 if target in ('graph', 'options') else 200_000}", f"-artifact_prefix={folder}/"]
    command += ["-entropic=0"]  # with this many edges, that schedule takes most of the time
    with open(folder / "log", "w") as log:
        result = subprocess.run([*command, corpus, folder / "seeds"], stderr=log, env=ENVIRONMENT)
    lines = (folder / "log").read_text(errors="replace").splitlines()
    if result.returncode:
        print(f"{target} has found something:", *lines[-80:], sep="\n", flush=True)
    else:
        runs, edges = re.match(r"#(\d+)\s+DONE\s+cov: (\d+)", next(line for line in lines if "DONE" in line)).groups()
        print(f"{target}: {int(runs):,} inputs from {seeds:,} seeds reached {int(edges):,} edges", flush=True)
    return result.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("targets", nargs="*", default=TARGETS)
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("--seconds", type=int)
    length.add_argument("--runs", type=int)
    arguments = parser.parse_intermixed_args()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for target in arguments.targets:
            if not (seeds := arguments.build / "fuzz" / target / "seeds").exists():
                fuzz_seeds.write(target, seeds, arguments.build, Path(offramp.__file__).parents[2])
        sys.exit(not all(list(pool.map(lambda target: fuzz(target, arguments), arguments.targets))))


if __name__ == "__main__":
    main()
