"""`timeout` stops one huge op, of each family. Each would take from a second to many minutes, in little memory."""

import time

import numpy as np
import pytest
from onnx_text import parse

import offramp

PATIENCE = 20


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def quantised(node: str) -> str:
    return f"""(uint8[1, 2, n] x) => (uint8[?, ?, ?] y) <float s = {{0.5}}> {{
        real = DequantizeLinear(x, s)
        {node}
        y = QuantizeLinear(result, s)
    }}"""


def pool(kind: str, x: str = "x") -> str:
    return f'{kind}<kernel_shape = [1000000], auto_pad = "SAME_UPPER">({x})'


def disjoint_boxes(count: int):
    left = 2 * np.arange(count, dtype=np.float32)
    return np.stack([0 * left, left, 0 * left + 1, left + 1], axis=1)[None]


# A model, and its inputs for a size. The last number is a size that takes long; 4 takes no time.
CASES = {
    "convolution": (
        "(float[1, 1, n] x, float[1, 1, k] w) => (float[?, ?, ?] y) { y = Conv(x, w) }",
        lambda n: {"x": ones(1, 1, 2 * n), "w": ones(1, 1, n)},
        1_000_001,
    ),
    "depthwise convolution": (
        "(float[1, 2, n] x, float[2, 1, k] w) => (float[?, ?, ?] y) { y = Conv<group = 2>(x, w) }",
        lambda n: {"x": ones(1, 2, 4 * n), "w": ones(2, 1, n)},
        200_000,
    ),
    "transposed convolution": (
        "(float[1, 1, n] x, float[1, 1, k] w) => (float[?, ?, ?] y) { y = ConvTranspose<strides = [2]>(x, w) }",
        lambda n: {"x": ones(1, 1, n), "w": ones(1, 1, n)},
        1_000_002,
    ),
    "integer convolution": (
        "(uint8[1, 1, n] x, uint8[1, 1, k] w) => (int32[?, ?, ?] y) { y = ConvInteger(x, w) }",
        lambda n: {"x": ones(1, 1, 2 * n, dtype=np.uint8), "w": ones(1, 1, n, dtype=np.uint8)},
        200_000,
    ),
    "matmul": (
        "(int64[n, n] x) => (int64[?, ?] y) { y = MatMul(x, x) }",
        lambda n: {"x": ones(n, n, dtype=np.int64)},
        2048,
    ),
    "attention": (
        """(float[1, 1, n, 4] x) => (float[?, ?, ?, ?] y) {
            keys = Transpose<perm = [0, 1, 3, 2]>(x)
            scores = MatMul(x, keys)
            weights = Softmax(scores)
            y = MatMul(weights, x)
        }""",
        lambda n: {"x": ones(1, 1, n, 4)},
        500_000,
    ),
    "recurrent": (
        """(float[n, 1, 1] x, float[1, 2048, 1] w, float[1, 2048, 2048] r) => (float[?, ?, ?] y) {
            steps, y = RNN<hidden_size = 2048>(x, w, r)
        }""",
        lambda n: {"x": ones(n, 1, 1), "w": ones(1, 2048, 1), "r": ones(1, 2048, 2048)},
        4000,
    ),
    "pool": (
        f"(float[1, 1, n] x) => (float[?, ?, ?] y) {{ y = {pool('MaxPool')} }}",
        lambda n: {"x": ones(1, 1, n)},
        1_000_000,
    ),
    "integer pool": (
        quantised(f"result = {pool('AveragePool', 'real')}"),
        lambda n: {"x": ones(1, 2, n, dtype=np.uint8)},
        1_000_000,
    ),
    "roi pool": (
        """(float[1, 1, 4, 4] x, float[1, 4] box, int64[1] image) => (float[?, ?, ?, ?] y) {
            y = RoiAlign<output_height = 100, output_width = 100>(x, box, image)
        }""",
        lambda n: {"x": ones(1, 1, 4, 4), "box": np.float32([[0, 0, n, n]]), "image": np.int64([0])},
        100_000,
    ),
    "non-max suppression": (
        """(float[1, n, 4] boxes, float[1, 1, n] scores) => (int64[?, 3] y) <int64[1] most = {1000000}> {
            y = NonMaxSuppression(boxes, scores, most)
        }""",
        lambda n: {"boxes": disjoint_boxes(n), "scores": ones(1, 1, n)},
        400_000,
    ),
    "sort": (
        "(float[n] x) => (int64[?] y) { k = Shape(x) values, y = TopK(x, k) }",
        lambda n: {"x": noise(n)},
        4_000_000,
    ),
    "fourier": (
        "(float[32, n, 1] x) => (float[?, ?, ?] y) { y = DFT(x) }",
        lambda n: {"x": ones(32, n, 1)},
        2**17 + 1,
    ),
    "grid sample": (
        """(float[1, 1, 4, 4, 4, 4, 4] x, float[1, n, 1, 1, 1, 1, 5] grid) => (float[?, ?, ?, ?, ?, ?, ?] y) {
            y = GridSample<mode = "cubic", padding_mode = "border">(x, grid)
        }""",
        lambda n: {"x": ones(1, 1, 4, 4, 4, 4, 4), "grid": ones(1, n, 1, 1, 1, 1, 5)},
        1_000_000,
    ),
    "remainder": (
        "(double[n, 1] a, double[n] b) => (double[?, ?] y) { y = Mod<fmod = 1>(a, b) }",
        lambda n: {"a": np.full((n, 1), 1e300), "b": np.full(n, 3e-300)},
        2000,
    ),
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", CASES)
def test_timeout_stops_one_op_and_the_session_still_runs(name, threads):
    text, inputs_for, size = CASES[name]
    session = offramp.Session(parse(text).SerializeToString(), threads=threads)
    before = session.run(inputs_for(4))["y"]
    inputs = inputs_for(size)
    # The first time may be up while planning; the second run finds the plan, if it was made.
    for timeout in (0.1, 0.02):
        start = time.monotonic()
        with pytest.raises(offramp.Error, match="timeout") as caught:
            session.run(inputs, timeout=timeout)
        assert caught.value.code == "limit"
        assert time.monotonic() - start < PATIENCE
    np.testing.assert_array_equal(session.run(inputs_for(4))["y"], before)
