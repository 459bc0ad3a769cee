#!/usr/bin/env python3
"""Time the OpenCL delegate on a device, beside a peer's GPU backend where one runs, and beside CLBlast's SGEMM.

    gpu.py                                    the first GPU, with the float models that zoo.py has made
    gpu.py resnet --options device=0,precision=fp32

The peer is OpenVINO, from requirements.txt, on whichever GPU it chooses. CLBlast is Debian's libclblast1.
Our times include the transfers, and CLBlast's do not.
"""

import argparse
import ctypes
import ctypes.util
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import engines
import numpy as np
import onnx.parser
from delegation import delegated_share, zoo_models

import offramp

SIZE = 512
ROUNDS = 9


def median_milliseconds(actions: list[Callable[[], object]]) -> list[float]:
    """They take turns, after a run each that does not count."""
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(1 + ROUNDS):
        for action, taken in zip(actions, times, strict=True):
            start = time.perf_counter()
            action()
            taken.append((time.perf_counter() - start) * 1e3)
    return [statistics.median(taken[1:]) for taken in times]


def clblast_sgemm(
    device_name: str, a: np.ndarray, b: np.ndarray
) -> tuple[Callable[[], None], Callable[[], np.ndarray]]:
    """A function that multiplies them on the device, and one that fetches the product."""
    cl, blast = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    all_types, device_name_key, copy_from_host, row_major, as_it_is = 0xFFFFFFFF, 0x102B, 32, 101, 111

    def objects(function: Any, *arguments: Any) -> list[ctypes.c_void_p]:
        found, count = (pointer * 32)(), ctypes.c_uint()
        function(*arguments, len(found), found, ctypes.byref(count))
        return [pointer(item) for item in found[: count.value]]

    def name_of(device: ctypes.c_void_p) -> str:
        name = ctypes.create_string_buffer(1024)
        cl.clGetDeviceInfo(device, device_name_key, size(len(name)), name, None)
        return name.value.decode()

    def create(function: Any, *arguments: Any) -> ctypes.c_void_p:
        function.restype = pointer
        if not (created := function(*arguments, None)):
            raise RuntimeError(f"{function.__name__} failed")
        return pointer(created)

    devices = [
        d for platform in objects(cl.clGetPlatformIDs) for d in objects(cl.clGetDeviceIDs, platform, size(all_types))
    ]
    device = next(device for device in devices if name_of(device) == device_name)
    context = create(cl.clCreateContext, None, 1, ctypes.byref(device), None, None)
    queue = create(cl.clCreateCommandQueue, context, device, size(0))
    product = np.zeros_like(a)
    buffers = [
        create(cl.clCreateBuffer, context, size(copy_from_host), size(x.nbytes), x.ctypes) for x in (a, b, product)
    ]
    left, right, result = ((buffer, size(0), size(SIZE)) for buffer in buffers)
    form = row_major, as_it_is, as_it_is, size(SIZE), size(SIZE), size(SIZE)

    def multiply() -> None:
        if status := blast.CLBlastSgemm(
            *form, ctypes.c_float(1), *left, *right, ctypes.c_float(0), *result, ctypes.byref(queue), None
        ):
            raise RuntimeError(f"CLBlastSgemm failed with {status}")
        cl.clFinish(queue)

    def fetch() -> np.ndarray:
        cl.clEnqueueReadBuffer(queue, buffers[2], 1, size(0), size(product.nbytes), product.ctypes, 0, None, None)
        return product

    return multiply, fetch


def race_gemm(spec: str, device_name: str) -> None:
    matrix = f"float[{SIZE},{SIZE}]"
    text = (
        f'<ir_version: 10, opset_import: ["": 21]> main ({matrix} a, {matrix} b) => ({matrix} y) {{ y = MatMul(a, b) }}'
    )
    session = offramp.Session(onnx.parser.parse_model(text).SerializeToString(), delegates=[spec], fallback=False)
    a, b = np.random.default_rng(0).standard_normal((2, SIZE, SIZE), np.float32)
    multiply, fetch = clblast_sgemm(device_name, a, b)
    times = median_milliseconds([lambda: session.run({"a": a, "b": b}), multiply])
    print(f"| {SIZE}×{SIZE}×{SIZE} | ms | GFLOP/s | error |\n|---|---|---|---|")
    products = {"Offramp": session.run({"a": a, "b": b})["y"], "CLBlast": fetch()}
    for (name, product), taken in zip(products.items(), times, strict=True):
        error = engines.distance([product], [a.astype(np.float64) @ b])
        print(f"| {name} | {taken:.1f} | {2 * SIZE**3 / taken / 1e6:.1f} | {error:.1g} |")


def openvino_on_gpu(model: Path, inputs: engines.Inputs) -> Callable[[], object]:
    import openvino as ov

    core = ov.Core()
    graph = core.read_model(model)
    graph.reshape({name: list(value.shape) for name, value in inputs.items()})
    request = core.compile_model(graph, "GPU", {"PERFORMANCE_HINT": "LATENCY"}).create_infer_request()
    return lambda: request.infer(inputs)


def peer_for(model: Path, inputs: engines.Inputs) -> Callable[[], object] | None:
    try:
        return openvino_on_gpu(model, inputs)
    except (ImportError, RuntimeError):
        return None


def race_model(spec: str, model: Path, inputs: engines.Inputs) -> None:
    session = offramp.Session(model, delegates=[spec])
    peer = peer_for(model, inputs)
    ours, *theirs = median_milliseconds([lambda: session.run(inputs), *([peer] if peer else [])])
    plan = session.explain()
    rate = sum(node["flops"] or 0 for node in plan["nodes"]) / ours / 1e6
    beside = f"{theirs[0]:.1f}" if theirs else "does not run"
    print(f"| {model.stem} | {delegated_share(plan):.1%} | {ours:.1f} | {rate:.1f} | {beside} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="^(?!.*(int8|batched))", help="for the models' file names")
    parser.add_argument("--options", default="", help="those of the delegate")
    arguments = parser.parse_args()
    spec = f"opencl:{arguments.options}"
    device = next((device for device in offramp.devices([spec]) if device["available"]), None)
    if not device:
        raise SystemExit(offramp.devices([spec])[0]["reason"])
    print(f"{device['name']}\n")
    if ctypes.util.find_library("clblast"):
        # CLBlast's is in 32 bits.
        race_gemm(re.sub("precision=[^,]*,?", "", spec).replace(":", ":precision=fp32,", 1), device["name"])
    else:
        print("CLBlast is not installed")
    print("\n| model | delegated | ms | GFLOP/s | OpenVINO's GPU, ms |\n|---|---|---|---|---|")
    for model, inputs in zoo_models():
        if re.search(arguments.pattern, model.name):
            race_model(spec, model, inputs)


if __name__ == "__main__":
    main()
