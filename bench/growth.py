"""How opening a model grows with its nodes, and memory with runs and with shapes.

growth.py [FORM...] [--nodes 10000 100000] [--rounds N]
"""

import argparse
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import offramp

Parts = tuple[list[onnx.NodeProto], list[str], list[str]]
WIDTH = 8
CONSTANTS = {"w": np.eye(WIDTH, dtype="f"), "b": np.ones(WIDTH, "f"), "zero": np.array([0]), "rest": np.array([-1])}


def chain(count: int) -> Parts:
    ops = [("MatMul", ["w"]), ("Add", ["b"]), ("Tanh", []), ("Mul", ["b"]), ("Softmax", [])]
    nodes = [helper.make_node(ops[i % 5][0], [f"t{i}", *ops[i % 5][1]], [f"t{i + 1}"]) for i in range(count)]
    return nodes, ["t0"], [f"t{count}"]


def element_wise(count: int) -> Parts:
    """One long run of steps that could all be fused."""
    nodes = [helper.make_node(["Sin", "Neg", "Relu"][i % 3], [f"t{i}"], [f"t{i + 1}"]) for i in range(count)]
    return nodes, ["t0"], [f"t{count}"]


def wide(count: int) -> Parts:
    """Every result is alive until the last node."""
    nodes = [helper.make_node("Softmax", [f"t{i}"], [f"t{i + 1}"]) for i in range(count - 1)]
    return [*nodes, helper.make_node("Concat", [f"t{i}" for i in range(count)], ["y"], axis=1)], ["t0"], ["y"]


def ports(count: int) -> Parts:
    inputs, outputs = [f"x{i}" for i in range(count)], [f"y{i}" for i in range(count)]
    return [helper.make_node("Relu", [x], [y]) for x, y in zip(inputs, outputs, strict=True)], inputs, outputs


def views(count: int) -> Parts:
    """Shape arithmetic and transposes, nearly all of which the passes remove."""

    def block(i: int) -> Iterator[onnx.NodeProto]:
        yield helper.make_node("Shape", [f"t{i}"], [f"s{i}"])
        yield helper.make_node("Gather", [f"s{i}", "zero"], [f"n{i}"])
        yield helper.make_node("Concat", [f"n{i}", "rest"], [f"c{i}"], axis=0)
        yield helper.make_node("Reshape", [f"t{i}", f"c{i}"], [f"r{i}"])
        yield helper.make_node("Transpose", [f"r{i}"], [f"u{i}"])
        yield helper.make_node("Sigmoid", [f"u{i}"], [f"v{i}"])
        yield helper.make_node("Transpose", [f"v{i}"], [f"w{i}"])
        yield helper.make_node("Add", [f"w{i}", f"t{i}"], [f"t{i + 1}"])

    return [node for i in range(count // 8) for node in block(i)], ["t0"], [f"t{count // 8}"]


FORMS: list[Callable[[int], Parts]] = [chain, element_wise, wide, ports, views]


def model_of(parts: Parts) -> bytes:
    nodes, inputs, outputs = parts
    graph = helper.make_graph(
        nodes,
        "growth",
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", WIDTH]) for name in inputs],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in CONSTANTS.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]).SerializeToString()


def seconds_to_first_answer(model: bytes, inputs: list[str]) -> float:
    x = np.ones((2, WIDTH), "f")
    start = time.process_time()
    session = offramp.Session(model, threads=1)
    session.run(dict.fromkeys(inputs, x))
    return time.process_time() - start


def resident_mib() -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def memory_over(rows: list[int]) -> str:
    """After a tenth of the runs, half, and all."""
    session = offramp.Session(model_of(chain(20)), threads=2)
    readings = []
    for run, count in enumerate(rows, 1):
        session.run({"t0": np.ones((count, WIDTH), "f")})
        if run in (len(rows) // 10, len(rows) // 2, len(rows)):
            readings.append(f"{resident_mib():.1f} MiB after {run:,}")
    return ", ".join(readings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, nargs="+", default=[10_000, 100_000, 300_000])
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("forms", nargs="*", default=[form.__name__ for form in FORMS])
    arguments = parser.parse_args()
    print("runs:  ", memory_over([4] * 100_000))
    print("shapes:", memory_over(list(range(1000, 0, -1))))
    print("shapes:", memory_over(list(range(20_000, 0, -1))))
    for form in (form for form in FORMS if form.__name__ in arguments.forms):
        cases = [(model_of(parts), parts[1]) for parts in map(form, arguments.nodes)]
        times = [[seconds_to_first_answer(*case) for case in cases] for _ in range(arguments.rounds)]
        per_node = np.min(times, axis=0) / arguments.nodes * 1e6
        print(f"{form.__name__:14}", *(f"{value:6.0f}" for value in per_node), " microseconds a node", flush=True)


if __name__ == "__main__":
    main()
