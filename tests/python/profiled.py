"""Models for the tests of `offramp profile --trace` and `--html`."""

import onnx
from faulty import normal, onnx_model

HOSTILE = [
    "</script><script>alert(1)</script>",
    "<!--<script>",
    "<img src=x onerror=alert(2)>",
    '"\\ {{profile}} &amp; 名',
    "__proto__",
]


def branches():
    """With `ops=matmul+tanh+add` there are two regions, with `c` on the CPU between them."""
    text = """(float[64,96] x) => (float[64,32] y) {
        a = Exp(x)  b = MatMul(a, w)  t = Tanh(b)  c = Cos(t)  d = MatMul(c, v)  y = Add(d, b)
    }"""
    return onnx_model(text, w=normal(96, 32), v=normal(32, 32))


def loop(iterations):
    text = """(float[4,4] x) => (float[4,4] y) {
        a = Exp(x)
        b = Loop(most, "", a) <body = step (int64 i, bool go, float[4,4] v) => (bool again, float[4,4] next) {
            again = Identity(go)  product = MatMul(v, a)  next = Softmax(product)
        }>
        y = Cos(b)
    }"""
    return onnx_model(text, most=iterations)


def from_nodes(nodes, size=4):
    square = [onnx.helper.make_tensor_value_info(name, 1, [size, size]) for name in ("x", nodes[-1].output[0])]
    graph = onnx.helper.make_graph(nodes, "main", square[:1], square[1:])
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 21)]).SerializeToString()


def hostile():
    """A step and its source node have each of the HOSTILE names, and the last have bytes that are not UTF-8."""
    names = ["x", *HOSTILE, "bad@@"]
    nodes = [onnx.helper.make_node("Softmax", [a], [b], b) for a, b in zip(names, names[1:], strict=False)]
    return from_nodes(nodes).replace(b"bad@@", b"bad\xff\x1b")


def blocks(count):
    """Five steps to a block, with a skip around each, and one tensor that they all read."""
    make, nodes, last = onnx.helper.make_node, [onnx.helper.make_node("Cos", ["x"], ["shared"])], "x"
    for block in range(count):
        q, k, s, p, out = (f"block{block}/{part}" for part in ("q", "k", "s", "p", "out"))
        nodes += [make("Softmax", [last], [q], axis=0), make("MatMul", [last, "shared"], [k])]
        nodes += [make("MatMul", [q, k], [s]), make("LogSoftmax", [s], [p]), make("MatMul", [p, last], [out])]
        last = out
    return from_nodes(nodes)
