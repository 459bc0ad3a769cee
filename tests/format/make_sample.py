"""Write the sample of a new format version: make_sample.py version-N.ofr

It needs tests/python and bench on its path. Beside each entry with weights is one named "ENTRY case". Its outputs are
constants: the inputs, and what ONNX's reference makes of them. Samples that are in the repository are never written
again.
"""

import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser
from onnx.reference import ReferenceEvaluator
from test_cli_tflite import signed_model
from test_tflite_models import accumulator

import offramp

random = np.random.default_rng(1)


def floats(*shape, scale=1.0):
    return (random.uniform(-1, 1, shape) * scale).astype(np.float32)


def model(text, **weights):
    made = parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> {text}')
    made.graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items())
    return made


PICTURE = model(
    """picture (float[1,16,12,12] x) => (float[1,8,13,13] y) {
      a = Conv <pads=[1,1,1,1]> (x, square)
      b = Relu(a)
      c = Conv <strides=[2,2]> (b, wide)
      y = ConvTranspose <strides=[2,2]> (c, up)
    }""",
    square=floats(16, 16, 3, 3, scale=0.1),
    wide=floats(80, 16, 1, 1, scale=0.3),
    up=floats(80, 8, 3, 3, scale=0.1),
)
BYTES = model(
    """bytes (uint8[rows,70] x) => (int32[rows,128] y) { y = MatMulInteger(x, w) }""",
    w=(random.normal(0, 20, (70, 128)).clip(-127, 127) * (np.arange(70) // 4 != 3)[:, None]).astype(np.int8),
)
LOOP = model(
    """repeat (int64 count, float[n,16] x, float[n,16] memory) => (float[n,16] y, float[n,16] next_memory) {
      y = Loop <body = body (int64 i, bool on, float[n,16] before) => (bool still, float[n,16] after) {
        still = Identity(on)
        product = MatMul(before, w)
        after = Tanh(product)
      }> (count, go, x)
      next_memory = Add(memory, y)
    }""",
    w=floats(16, 16, scale=0.5),
    go=True,
)
CASES = {
    "picture": (PICTURE, {"x": floats(1, 16, 12, 12)}),
    "bytes": (BYTES, {"x": random.integers(0, 256, (3, 70), np.uint8)}),
    "loop": (LOOP, {"count": np.array(3), "x": floats(2, 16), "memory": np.zeros((2, 16), np.float32)}),
}

VARIANTS = model(
    """variants (float[n,d] x, float[n,d] z) => (y) { c = Concat <axis=1> (x, z) s = Squeeze(c) y = Transpose(s) }"""
)
PORTS = model(
    """ports (seq(float[1,3]) list, float[1,3] x, optional(float[1,3]) maybe) => (longer, present) {
      longer = SequenceInsert(list, x)
      present = OptionalHasElement(maybe)
    }"""
)


def case_model(values):
    nodes = [helper.make_node("Constant", [], [name], value=numpy_helper.from_array(value)) for name, value in values]
    outputs = [onnx.ValueInfoProto(name=name) for name, _ in values]
    return helper.make_model(helper.make_graph(nodes, "case", [], outputs), opset_imports=[helper.make_opsetid("", 19)])


def main():
    entries = {}
    for name, (made, inputs) in CASES.items():
        entries[name] = made.SerializeToString()
        (expected,) = ReferenceEvaluator(made).run(["y"], inputs)
        given = [(key, value) for key, value in inputs.items() if key != "memory"]
        entries[f"{name} case"] = case_model([*given, ("y", expected)]).SerializeToString()
    entries |= {"variants": VARIANTS.SerializeToString(), "ports": PORTS.SerializeToString()}
    entries |= {"signed": signed_model().bytes(), "variable": accumulator().bytes()}
    offramp.compile(entries, sys.argv[1], target="avx2", state={"next_memory": "memory"})


if __name__ == "__main__":
    main()
