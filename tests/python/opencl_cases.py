"""What the tests of the OpenCL delegate share. They run on the system's first device, which in CI is PoCL."""

import numpy as np
from faulty import normal, onnx_model

# Numbers of OpenCL's queries, as tests/drivers/opencl_proxy takes them.
AS_GPU = {"info_1000": 4}
GROUP_LIMITS = ("info_1004", "info_1005", "info_11b0")
LARGEST_BUFFER, GLOBAL_MEMORY, LOCAL_MEMORY, UNIFIED = "info_1010", "info_101f", "info_1023", "info_1035"

CNN = onnx_model(
    """(float[1,5,9,7] x) => (float[1,18,9,7] y) {
       a = Conv<pads = [1,1,1,1]>(x, w)  b = Relu(a)  c = Conv(b, v)  d = Add(c, b)  y = Relu(d) }""",
    w=normal(18, 5, 3, 3, seed=1),
    v=normal(18, 18, 1, 1, seed=2),
)
IMAGE = {"x": normal(1, 5, 9, 7)}


def case(inputs, body, **constants):
    """A model whose inputs have these shapes, and values for them."""
    declared = ", ".join(f"float[{','.join(map(str, shape))}] {name}" for name, shape in inputs.items())
    weights = {name: normal(*v, seed=9) if isinstance(v, tuple) else v for name, v in constants.items()}
    values = {name: normal(*shape, seed=seed) for seed, (name, shape) in enumerate(inputs.items())}
    return onnx_model(f"({declared}) => (y) {{ {body} }}", **weights), values


def attention(queries, keys, depth, width):
    """The first keys are masked, so that a whole block of them is."""
    mask = np.where(np.arange(keys) < keys // 2, -np.inf, 0).astype(np.float32)
    return case(
        {"q": (2, 2, queries, depth), "k": (2, 2, keys, depth), "v": (2, 2, keys, width)},
        "t = Transpose<perm = [0,1,3,2]>(k)  s = MatMul(q, t)  m = Add(s, mask)  p = Softmax(m)  y = MatMul(p, v)",
        mask=mask,
    )


# Larger than the op suite's: each has several tiles, work-groups or blocks, and then a part of one.
LARGE_CASES = {
    "attention": attention(37, 141, 10, 70),
    "matmul": case({"a": (3, 37, 23), "b": (3, 23, 41)}, "y = MatMul(a, b)"),
    "one_row": case({"a": (1, 50)}, "y = MatMul(a, b)", b=(50, 301)),
    "conv": (CNN, IMAGE),
    "groups": case({"x": (2, 18, 9, 6)}, "y = Conv<group = 2, strides = [2,1]>(x, w, b)", w=(38, 9, 2, 3), b=(38,)),
    "depthwise": case({"x": (2, 37, 9, 7)}, "y = Conv<group = 37, pads = [1,1,1,1]>(x, w)", w=(37, 1, 3, 3)),
    "transposed": case(
        {"x": (2, 6, 5, 7)}, "y = ConvTranspose<strides = [3,2], pads = [1,0,2,1]>(x, w)", w=(6, 19, 4, 3)
    ),
    "softmax": case({"x": (3, 1031)}, "y = Softmax(x)"),
    "softmax_across": case({"x": (2, 75, 11)}, "y = Softmax<axis = 1>(x)"),
    "layer_norm": case({"x": (70, 101)}, "y = LayerNormalization(x, s, b)", s=(101,), b=(101,)),
    "instance_norm": case({"x": (2, 7, 13, 11)}, "y = InstanceNormalization(x, s, b)", s=(7,), b=(7,)),
    "mean": case({"x": (3, 203, 35)}, "y = ReduceMean<axes = [1]>(x)"),
    "max": case({"x": (5, 1001)}, "y = ReduceMax<axes = [1]>(x)"),
}
