"""What a Session holds, measured in a process of its own."""

import subprocess
import sys

import numpy as np
import onnx
from onnx import numpy_helper
from onnx_text import parse

MEASURING = """
import re, sys, numpy as np, offramp
def peak():
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def growth_mib(tmp_path, text, weights, script):
    """Between the script's two calls of peak()."""
    model = parse(text)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.save(model, tmp_path / "model.onnx")
    printed = subprocess.check_output([sys.executable, "-c", MEASURING + script, tmp_path / "model.onnx"])
    before, after = map(int, printed.split())
    return (after - before) / 1024


def test_new_widths_leave_nothing_behind(tmp_path):
    text = "(float[1, 128, 3, w] x) => (float[1, 128, 3, w] y) { y = Conv<group = 128, pads = [1, 1, 1, 1]>(x, k) }"
    script = """
session = offramp.Session(sys.argv[1], threads=1)
for width in range(900, 500, -1):
    session.run({"x": np.zeros((1, 128, 3, width), "f")})
    if width in (850, 501):
        peak()
"""
    assert growth_mib(tmp_path, text, {"k": np.ones((128, 1, 3, 3), "f")}, script) < 20


def test_scaled_weights_are_held_once(tmp_path):
    random = np.random.default_rng(0)
    layers = range(48)
    weights = {f"w{i}": random.standard_normal((512, 512), "f") for i in layers}
    weights["scale"] = random.uniform(0.03, 0.05, 512).astype("f")
    nodes = " ".join(f"p{i} = MatMul(t{i}, w{i}) s{i} = Mul(p{i}, scale) t{i + 1} = Tanh(s{i})" for i in layers)
    script = 'peak(); offramp.Session(sys.argv[1], threads=1).run({"t0": np.ones((1, 512), "f")}); peak()'
    assert growth_mib(tmp_path, f"(float[1, 512] t0) => (float[1, 512] t48) {{ {nodes} }}", weights, script) < 1.5 * 48
