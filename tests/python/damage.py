"""Truncates models or flips their bits, and checks that each then gives a result or an offramp.Error.

    damage.py COUNT [PATTERN]

The models are those of the corpus, and what `compile` makes of them. Each damaged one is opened and run in a process of
its own, with 4 GB of address space and ten seconds. It needs bench/ on PYTHONPATH.
"""

import argparse
import collections
import contextlib
import json
import math
import os
import re
import resource
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import numpy as np
import zoo
from small_models import REPOSITORY

import offramp

ADDRESS_SPACE = 4 << 30
SECONDS = 10
RUN_SECONDS = 5
VERDICTS = ["ran", "refused to open", "refused to run"]


def structure_of(content: bytes) -> np.ndarray:
    """The blocks of 64 bytes that are more like names and small numbers than like weights."""
    blocks = np.frombuffer(content, np.uint8)[: len(content) // 64 * 64].reshape(-1, 64)
    return np.flatnonzero(((blocks < 128).mean(axis=1) > 0.85) & blocks.any(axis=1))


def damaged(content: bytes, structure: np.ndarray, seed: int) -> bytes:
    random = np.random.default_rng(seed)
    if seed % 5 == 0:
        return content[: random.integers(len(content))]
    result = bytearray(content)
    for _ in range(random.choice([1, 1, 1, 2, 4, 16])):
        # A flip in the weights only changes the answer, and most of a file is weights.
        is_aimed = len(structure) > 0 and random.random() < 0.9
        place = random.choice(structure) * 64 + random.integers(64) if is_aimed else random.integers(len(content))
        result[place] ^= 1 << random.integers(8)
    return bytes(result)


def input_for(info: offramp.TensorInfo, valid: dict) -> np.ndarray | list | None:
    """The valid input if it still fits."""
    if info.shape is None:
        return []
    given = valid.get(info.name)
    if given is not None and given.dtype == info.dtype and given.ndim == len(info.shape):
        if all(isinstance(size, str) or size == own for size, own in zip(info.shape, given.shape, strict=True)):
            return given
    shape = [2 if isinstance(size, str) else size for size in info.shape]
    return np.zeros(shape, info.dtype) if math.prod(size or 1 for size in shape) < 1 << 26 else None


def verdict_on(model: Path | bytes, valid: dict) -> int:
    try:
        session = offramp.Session(model, threads=1)
    except offramp.Error:
        return 1
    try:
        session.run({info.name: input_for(info, valid) for info in session.inputs}, timeout=RUN_SECONDS)
    except offramp.Error:
        return 2
    return 0


def start(make_model, valid: dict) -> int:
    """Returns the id of the child that tries it."""
    if child := os.fork():
        return child
    status = 100
    try:
        resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
        model = make_model()
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(SECONDS)
        status = 10 + verdict_on(model, valid)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def try_all(cases) -> collections.Counter:
    """A case is a name, a function that gives the model, and valid inputs."""
    counts, running = collections.Counter(), {}

    def collect():
        child, status = os.wait()
        code = os.waitstatus_to_exitcode(status)
        verdict = VERDICTS[code - 10] if 10 <= code <= 12 else "hung" if code == -signal.SIGALRM else "crashed"
        counts[verdict] += 1
        name = running.pop(child)
        if verdict not in VERDICTS:
            print(f"{name} {verdict}", flush=True)

    for name, make_model, valid in cases:
        running[start(make_model, valid)] = name
        if len(running) >= os.cpu_count():
            collect()
    while running:
        collect()
    return counts


def corpus_cases(corpus: Path, count: int, pattern: str = ""):
    entries = [entry for entry in json.loads((corpus / "models.json").read_text()) if re.search(pattern, entry["file"])]
    for number, entry in enumerate(entries):
        content, valid = (corpus / entry["file"]).read_bytes(), zoo.corpus_inputs(entry, 0)
        forms = [(entry["file"], content, structure_of(content))] * 3
        with tempfile.TemporaryDirectory() as folder, contextlib.suppress(offramp.Error):
            offramp.compile(content, f"{folder}/model.ofr", threads=1)
            compiled = Path(f"{folder}/model.ofr").read_bytes()
            forms.append((f"{entry['file']}, compiled,", compiled, structure_of(compiled)))
        for seed in range(number, count, len(entries)):
            name, *form = forms[seed // len(entries) % len(forms)]
            yield f"{name} with seed {seed}", lambda form=form, seed=seed: damaged(*form, seed), valid


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("count", type=int)
    parser.add_argument("pattern", nargs="?", default="")
    arguments = parser.parse_args()
    counts = try_all(corpus_cases(REPOSITORY.parent / "shared/corpus", arguments.count, arguments.pattern))
    print(", ".join(f"{count:,} {verdict}" for verdict, count in counts.most_common()))
    sys.exit(not set(counts) <= set(VERDICTS))


if __name__ == "__main__":
    main()
