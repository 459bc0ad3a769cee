"""The files that the fuzzers start from: the ONNX standard's cases, our TFLite cases and random networks, and what
Offramp makes of them."""

import contextlib
import io
import re
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import conform
import numpy as np
import onnx
import random_networks
import test_tflite_ops
from onnx import numpy_helper
from small_models import DTYPES, REPOSITORY, sample

import offramp

LARGEST = 16_384


def with_constant_inputs(folder: Path) -> bytes:
    """All but the first input become constants, as they are in real models."""
    model = onnx.load(folder / "model.onnx")
    for name, value in list(conform.read_case(folder)[0].items())[1:]:
        if isinstance(value, np.ndarray):
            model.graph.initializer.append(numpy_helper.from_array(value, name))
            model.graph.input.remove(next(info for info in model.graph.input if info.name == name))
    return model.SerializeToString()


@cache
def onnx_files() -> list[bytes]:
    files = [random_networks.make_case(seed).model.SerializeToString() for seed in range(100)]
    for folder in conform.case_folders():
        files += dict.fromkeys([(folder / "model.onnx").read_bytes(), with_constant_inputs(folder)])
    return [file for file in files if len(file) <= LARGEST]


@cache
def tflite_files() -> list[bytes]:
    cases = (case for given in test_tflite_ops.CASES.values() for case in given)
    models = (test_tflite_ops.model_of(variant) for case in cases for _, variant in test_tflite_ops.variants(case))
    return [bytes(model.bytes()) for model in models]


def compiled_files(scratch: Path) -> Iterator[Path]:
    for model in [*onnx_files()[::4], *tflite_files()[::4]]:
        with contextlib.suppress(offramp.Error):
            offramp.compile(model, scratch / "seed.ofr", threads=1)
            yield scratch / "seed.ofr"


def texts(scratch: Path, build: Path) -> Iterator[bytes]:
    for file in compiled_files(scratch):
        text = subprocess.check_output([build / "bin/offramp", "inspect", "--graph", file])
        yield text[text.find(b"input ") :].replace(b"= ...", b"= [1]")


def arrays() -> Iterator[bytes]:
    values = [sample(shape, dtype) for dtype in DTYPES for shape in [(), (0, 2), (2, 3, 4)] if dtype.kind != "V"]
    values += [np.asfortranarray(values[2]), values[2].astype(">f8"), values[2].astype("c8")]
    for value in values:
        for save in (np.save, np.savez, lambda file, x: np.savez_compressed(file, x=x, y=x)):
            save(file := io.BytesIO(), value)
            yield file.getvalue()
    for version in [(2, 0), (3, 0)]:
        np.lib.format.write_array(file := io.BytesIO(), values[2], version)
        yield file.getvalue()


def options() -> Iterator[bytes]:
    """Each delegate with each key, and each value that its page mentions."""
    for name, page in {"qnn": "qnn", "nnapi": "nnapi", "nnrt": "kirin", "hiai": "kirin", "opencl": "opencl"}.items():
        yield name.encode()
        for row in re.findall(r"^\| `\w+.*", (REPOSITORY / f"docs/{page}.md").read_text(), re.M):
            key, *values = re.findall(r"`([^`]+)`", row)
            yield from (f"{name}:{key.split('=')[0]}={value}".encode() for value in [*values[:4], "1", "a+b"])


def write(target: str, folder: Path, build: Path, release: Path) -> None:
    """`build` has the fuzzers, and `release` a quicker command."""
    folder.mkdir(parents=True)
    if target == "cache":
        subprocess.run([build / "bin/offramp_fuzz", f"--cache-seeds={folder}"], check=True, stderr=subprocess.DEVNULL)
        return
    files = {
        "onnx": onnx_files,
        "tflite": tflite_files,
        "ofr": lambda: (file.read_bytes() for file in compiled_files(folder.parent)),
        "text": lambda: texts(folder.parent, release),
        "graph": lambda: (np.random.default_rng(seed).bytes(64 + seed) for seed in range(500)),
        "arrays": arrays,
        "options": options,
        "delegated": lambda: onnx_files()[::3] + tflite_files()[::3],
    }[target]()
    for number, file in enumerate(files):
        (folder / str(number)).write_bytes(file)
