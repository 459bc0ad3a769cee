"""Valid runs that break an assumption on which the model was compiled."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_text import assert_as_onnx_runtime, load, parse, run_error
from test_onnx_ops import floats

import offramp

DENSE = (
    "(float[n,4,h,w] x) => (y) { a = GlobalAveragePool(x) s = Squeeze(a) p = MatMul(s, w) y = Softmax<axis = 0>(p) }"
)


def dense():
    model = parse(DENSE)
    model.graph.initializer.append(numpy_helper.from_array(floats(4, 300), "w"))
    return model


def test_sizes_of_one_name_may_differ_where_the_ops_allow_it():
    model = parse("(float[n,d] x, float[n,d] z) => (y, s) { y = Concat<axis = 1>(x, z) s = Shape(z) }")
    feeds = [{"x": floats(2, a), "z": floats(2, b)} for a, b in [(3, 5), (3, 3), (4, 1), (2, 2)]]
    session = assert_as_onnx_runtime(model, *feeds)
    assert "where d is 3 as in the input x" in run_error(session, x=floats(2, 3), z=floats(4, 5))
    assert "where n is 2 as in the input x" in run_error(session, x=floats(2, 3), z=floats(4, 3))


def test_a_picture_need_not_be_square_because_its_axes_share_a_name():
    model = parse("(float[1,2,side,side] x) => (y) { s = Shape(x) t = Transpose(x) y = Reshape(t, s) }")
    assert_as_onnx_runtime(model, {"x": floats(1, 2, 3, 5)}, {"x": floats(1, 2, 4, 4)})


def test_a_squeeze_without_axes_removes_whichever_are_one_in_the_run():
    model = parse("(float[a,b,c,2] x) => (y) { s = Squeeze(x) y = Transpose(s) }")
    # More patterns than are kept.
    assert_as_onnx_runtime(model, *[{"x": floats(*np.add(sizes, 1), 2)} for sizes in np.ndindex(2, 2, 2)])


BRANCHES = "If(c) <then_branch = p () => (a) {{ {0} }}, else_branch = q () => (b) {{ b = Shape(x) }}>"


@pytest.mark.parametrize(
    "nodes",
    [
        "s = Squeeze(x) y = Shape(s)",
        "s = Squeeze(x) r = Relu(s) t = Shape(r) y = ConstantOfShape(t)",
        "s = Squeeze(x) r = ReduceSum<keepdims = 0>(s, first) y = Size(r)",
        "s = Squeeze(x) t = Shape(s) n = Size(t) f = Cast<to = 1>(n) y = Mul(s, f)",
        "s = Squeeze(x) y = " + BRANCHES.format("a = Shape(s)"),
        "y = " + BRANCHES.format("s = Squeeze(x) a = Shape(s)"),
        """y = Loop(once, c) <body = step (int64 i, bool go) => (bool on, int64[?] a) {
            on = Identity(go) s = Squeeze(x) a = Shape(s) }>""",
    ],
)
def test_the_shape_of_a_squeeze_without_axes_is_that_of_the_run(nodes):
    model = parse(f"(float[n,3] x, bool c) => (y) <int64[1] first = {{0}}, int64 once = {{1}}> {{ {nodes} }}")
    assert_as_onnx_runtime(model, *({"x": floats(n, 3), "c": np.array(True)} for n in (2, 1)))


def test_explain_and_profile_follow_the_latest_run():
    session = load(dense())
    for batch in (1, 3, 1):
        x = floats(batch, 4, 2, 2)
        session.run({"x": x})
        for report in (session.explain(), session.profile({"x": x})):
            assert [node["flops"] for node in report["nodes"] if node["op"] == "matmul"] == [batch * 4 * 300 * 2]


def test_external_data_is_found_after_a_change_of_directory(tmp_path, monkeypatch):
    x = floats(1, 4, 2, 2)
    expected = assert_as_onnx_runtime(dense(), {"x": x}).run({"x": x})["y"]
    monkeypatch.chdir(tmp_path)
    onnx.save(dense(), "model.onnx", save_as_external_data=True, location="weights")
    session = offramp.Session("model.onnx")
    monkeypatch.chdir(tmp_path.parent)
    np.testing.assert_array_equal(session.run({"x": x})["y"], expected)


@pytest.mark.parametrize("threads", [1, 2])
def test_callers_on_several_threads(threads):
    feeds = [{"x": floats(1 + index % 2, 4, 1 + index % 3, 1 + index % 5)} for index in range(60)]
    alone, shared = load(dense()), offramp.Session(dense().SerializeToString(), threads)
    with ThreadPoolExecutor(4) as pool:
        for feed, outputs in zip(feeds, pool.map(shared.run, feeds), strict=True):
            np.testing.assert_array_equal(outputs["y"], alone.run(feed)["y"], strict=True)


def test_a_size_that_comes_from_data_is_still_checked():
    session = load(parse("(float[n] x) => (y) { i = NonZero(x) s = Squeeze(i) y = Concat<axis = 0>(s, s) }"))
    assert session.run({"x": np.float32([0, 1, 1])})["y"].tolist() == [1, 2, 1, 2]
    assert "cannot remove a dynamic axis of size 1" in run_error(session, x=np.float32([0, 1, 0]))


def test_of_a_squeeze_of_such_a_size_the_count_is_known_and_the_shape_is_not():
    text = "(float[n] x) => (y) {{ i = NonZero(x) s = Squeeze(i) y = {}(s) }}"
    x = np.float32([0, 1, 0])
    assert_as_onnx_runtime(parse(text.format("Size")), {"x": x})
    assert "cannot remove a dynamic axis of size 1" in run_error(load(parse(text.format("Shape"))), x=x)
