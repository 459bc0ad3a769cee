"""Attention with a mask for each query and key, which must never be held whole."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx_text import assert_as_onnx_runtime, parse

HEADS = "float[n, 2, t, 4] x, bool[n, t] kept) => (float[n, 2, t, 4] y)"
CAUSAL = f"({HEADS} {{ y = Attention<is_causal = 1>(x, x, x) }}"
# As PyTorch exports a decoder: positions and padding become a bias, which two layers share.
EXPORTED = f"""({HEADS} <int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}, int64[1] second = {{1}},
                         int64[2] middle = {{1, 2}}, float none = {{0}}, float lowest = {{-3.4028235e38}}> {{
    sizes = Shape(x)
    length = Gather(sizes, two)
    keys = Range(zero, length, one)
    queries = Unsqueeze(keys, second)
    earlier = LessOrEqual(keys, queries)
    padding = Unsqueeze(kept, middle)
    seen = And(earlier, padding)
    bias = Where(seen, none, lowest)
    {{}}
}}""".replace(
    "{}",
    "\n".join(
        f"""{a}_t = Transpose<perm = [0, 1, 3, 2]>({a})
            {a}_scores = MatMul({a}, {a}_t)
            {a}_biased = Add({a}_scores, bias)
            {a}_weights = Softmax({a}_biased)
            {b} = MatMul({a}_weights, {a})"""
        for a, b in ("xh", "hy")
    ),
)
# Each sample has its own row for each query, and the heads' axis comes late.
SEGMENTS = f"""({HEADS} <int64[1] second = {{1}}, int64[1] third = {{2}}> {{
    rows = Unsqueeze(kept, third)
    columns = Unsqueeze(kept, second)
    same = Equal(rows, columns)
    mask = Unsqueeze(same, second)
    y = Attention(x, x, x, mask)
}}"""
MODELS = pytest.mark.parametrize("text", [CAUSAL, EXPORTED, SEGMENTS], ids=["causal", "exported", "segments"])

PEAK = """
import re, sys, numpy as np, offramp
session = offramp.Session(sys.argv[1], threads=2)
for length in 600, 6000:
    session.run({"x": np.ones((1, 2, length, 4), "f"), "kept": np.ones((1, length), bool)})
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@MODELS
def test_bands_of_queries_give_the_whole_answer(text):
    random = np.random.default_rng(0)
    feeds = [
        {"x": random.standard_normal((n, 2, t, 4), np.float32), "kept": random.random((n, t)) < 0.7}
        for n, t in [(2, 770), (1, 9), (2, 1)]
    ]
    assert_as_onnx_runtime(parse(text, 23), *feeds)


@MODELS
def test_memory_grows_linearly(text, tmp_path):
    onnx.save(parse(text, 23), tmp_path / "model.onnx")
    command = [sys.executable, "-c", PEAK, tmp_path / "model.onnx"]
    short, long = map(int, subprocess.run(command, capture_output=True, check=True).stdout.split())
    assert (long - short) * 1024 < 6000**2 / 2  # half a byte for each query and key
