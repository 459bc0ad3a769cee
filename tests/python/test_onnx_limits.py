"""Small files that stand for too much, and large ones that must load in linear time."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_text import load, parse, refusal, run

import offramp

HEADER = '<domain: "local", opset_import: ["": 21, "local": 1]>'
X = np.float32([1, -2, 3])
TOO_MUCH = "more than 2 GiB"


def called(levels: int, body: str) -> onnx.ModelProto:
    """Calls a function from `a` to `b` with this body 2 ** levels times. It is the model's first function."""
    callers = (f"{HEADER} F{i + 1} (a) => (b) {{ t = local.F{i}(a) b = local.F{i}(t) }}" for i in range(levels))
    functions = f"{HEADER} F0 (a) => (b) {{ {body} }} {' '.join(callers)}"
    return parse(f"(float[3] x) => (y) {{ y = local.F{levels}(x) }} {functions}")


def field(number: int, payload: bytes) -> bytes:
    """For what protobuf's own writer refuses, or takes long over."""
    length, size = len(payload), bytearray()
    while length > 127:
        size.append(length & 127 | 128)
        length >>= 7
    return bytes([number << 3 | 2, *size, length]) + payload


def with_graph(graph: bytes) -> bytes:
    return onnx.ModelProto(ir_version=10, opset_import=[helper.make_opsetid("", 21)]).SerializeToString() + field(
        7, graph
    )


def nested(op_type: str, depth: int) -> bytes:
    """`depth` bodies within one another, the last of which negates x."""

    def ports(inputs, outputs) -> bytes:
        infos = [[helper.make_empty_tensor_value_info(name) for name in names] for names in (inputs, outputs)]
        return onnx.GraphProto(input=infos[0], output=infos[1]).SerializeToString()

    node = helper.make_node("Neg", ["x"], ["y"]).SerializeToString()
    for _ in range(depth):
        if op_type == "If":
            outer = helper.make_node("If", ["c"], ["y"], else_branch=parse("() => (x) {}").graph)
            name, body = b"then_branch", ports([], ["y"])
        else:
            outer = helper.make_node("Loop", ["once", "", "x"], ["y"])
            name, body = b"body", ports(["i", "go", "v"], ["go", "y"])
        node = outer.SerializeToString() + field(5, field(1, name) + field(6, field(1, node) + body))
    graph = parse("(bool c, float[3] x) => (y) <int64 once = {1}> {}").graph
    return with_graph(graph.SerializeToString() + field(1, node))


@pytest.mark.parametrize("op_type", ["If", "Loop"])
def test_the_deepest_nesting_runs_on_a_small_stack(op_type):
    def answer():
        return offramp.Session(nested(op_type, 64), threads=1).run({"c": np.array(True), "x": X})["y"]

    before = threading.stack_size(512 << 10)
    try:
        with ThreadPoolExecutor(1) as thread:
            assert thread.submit(answer).result().tolist() == (-X).tolist()
    finally:
        threading.stack_size(before)


@pytest.mark.parametrize("depth", [65, 2000])
def test_deeper_nesting_is_refused(depth):
    assert "64 deep" in refusal(nested("If", depth), "limit")


def test_messages_that_are_far_larger_in_memory_than_in_the_file():
    with pytest.raises(offramp.Error, match="memory") as caught:
        offramp.Session(with_graph(field(5, b"") * 1_000_000), memory_limit=50 << 20)
    assert caught.value.code == "limit"


def test_a_long_list_in_a_function_that_is_called_often():
    model = called(17, "b = Neg<__note = [0]>(a)")
    model.functions[0].node[0].attribute[0].ints.extend([0] * 100_000)
    assert TOO_MUCH in refusal(model, "limit")


def test_a_long_name_in_a_function_that_is_called_often():
    name = "n" * 1_000_000
    assert TOO_MUCH in refusal(called(17, f"{name} = Identity(a) b = Identity({name})"), "limit")


def test_a_constant_in_a_function_is_made_once():
    model = called(10, "c = Constant<value = int32[1] {0}>() n = Size(c) b = Identity(a)")
    model.functions[0].node[0].attribute[0].t.CopyFrom(
        helper.make_tensor("c", TensorProto.INT32, [1 << 18], [1] * (1 << 18))
    )
    session = offramp.Session(model.SerializeToString(), memory_limit=64 << 20)
    assert session.run({"x": X})["y"].tolist() == X.tolist()


def test_sparse_tensors_share_one_limit():
    model = parse("() => (small, large) {}")
    for name, size in [("small", 4), ("large", 2**29 - 2)]:
        values, indices = numpy_helper.from_array(X[:1], name), numpy_helper.from_array(np.int64([0]))
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [size]))
    assert "tensor large: the model's sparse tensors stand for more than 2 GiB" in refusal(model, "limit")


def test_long_names_are_shortened_and_stay_apart():
    first, second = ("é" * 5000 + middle + "é" * 5000 + "." for middle in "ab")
    model = parse("(float[n] x, float[m] z) => (y) { t = Concat<axis = 0>(x, z) y = Neg(t) }")
    for node, info, name in zip(model.graph.node, model.graph.input, [first, second], strict=True):
        node.name = info.type.tensor_type.shape.dim[0].dim_param = name
    session = load(model)
    assert session.run({"x": X, "z": X[:1]})["y"].tolist() == [-1, 2, -3, -1]
    sources = {source for node in session.explain()["nodes"] for source in node["sources"]}
    assert sources == {info.shape[0] for info in session.inputs} and len(sources) == 2
    assert all(len(source.encode()) < 1024 and source.endswith("éé.") for source in sources)


def test_a_list_of_refusals_ends():
    nodes = " ".join(f"t{i} = Odd{i}(x)" for i in range(300))
    inputs = ", ".join(f"string[1] s{i}" for i in range(250))
    lines = refusal(parse(f"(float[3] x, {inputs}) => (x) {{ {nodes} }}"), "unsupported").splitlines()
    assert (len(lines), lines[101], lines[-1]) == (203, "  and 200 more nodes", "  and 150 more values")


@pytest.mark.parametrize(
    ("inputs", "node", "code", "words"),
    [
        (f"float[{','.join('1' * 65)}] x", "Neg(x)", "limit", "65 dimensions"),
        ("float[3] x, int64[60000] axes", "Unsqueeze(x, axes)", "limit", "60001 dimensions"),
        ("float[3] x, int64[70000] shape", "Reshape(x, shape)", "limit", "70000 elements"),
        ("float[3] x, int64[2] at", "Slice(x, at, at, at)", "invalid_model", "2 axes; expected at most 1"),
        ("float[3] x", f'Einsum<equation = "i->{"i" * 99}">(x)', "limit", "99 dimensions"),
        ("float[1,1,3] x", f"MaxPool<kernel_shape = [2], strides = [{2**63 - 1}]>(x)", "limit", "strides include"),
    ],
    ids=["input", "Unsqueeze", "Reshape", "Slice", "Einsum", "MaxPool"],
)
def test_absurd_sizes_are_named(inputs, node, code, words):
    assert words in refusal(parse(f"({inputs}) => (y) {{ y = {node} }}"), code)


def test_a_sequence_that_is_edited_often_is_packed():
    count = 4100
    inserts = " ".join(f"s{i + 1} = SequenceInsert(s{i}, {'z' if i == count - 2 else 'x'})" for i in range(count))
    model = parse(f"""(float[3] x, float[1] z) => (n, y) <int64 last = {{-1}}> {{
        s0 = SequenceEmpty() {inserts} s = SequenceErase(s{count}) n = SequenceLength(s) y = SequenceAt(s, last) }}""")
    assert [y.tolist() for y in run(model, x=X, z=X[1:2])] == [count - 1, [-2]]
