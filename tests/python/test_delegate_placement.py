"""Where nodes go, and what is converted on the way."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from faulty import X, assert_as_cpu, chain, error_of, layer, normal, on_cpu, onnx_model, places

import offramp


@pytest.fixture(autouse=True)
def no_warning(warnings):
    yield
    assert warnings() == []


def test_explain_names_the_regions_and_their_nodes(faulty):
    model = chain("Sin", "Tanh", "Erf", "Cos")
    session = faulty.open(model, "without=mul")
    plan = session.explain()
    assert json.loads(json.dumps(plan)) == plan
    assert places(session) == {"SIN0": "faulty", "TANH1": "faulty", "ERF2": "cpu", "COS3": "faulty"}
    assert "it knows no erf" in on_cpu(session)["ERF2"]
    sin, tanh, _, cos = plan["nodes"]
    assert (sin["op"], sin["kernel"], sin["reason"], sin["flops"]) == ("sin", None, None, 6)
    assert plan["regions"] == [
        {"device": "faulty", "nodes": [sin["name"], tanh["name"]], "cached": False},
        {"device": "faulty", "nodes": [cos["name"]], "cached": False},
    ]
    assert_as_cpu(session, model)
    assert faulty.noted("run") == ["sin+tanh", "cos"]


def test_there_is_no_reason_where_no_delegate_was_asked_for():
    plan = offramp.Session(chain("Sin"), delegates=[]).explain()
    assert ([node["reason"] for node in plan["nodes"]], plan["regions"]) == ([None], [])


def test_delegates_are_asked_in_order(faulty, tmp_path):
    other = faulty.copy(tmp_path, "other")
    model = chain("Sin", "Tanh", "Cos", "Exp")
    specs = [faulty.spec("ops=sin+tanh"), other.spec("ops=tanh+cos")]
    for order, tanh in ((specs, "faulty"), (specs[::-1], "other")):
        session = offramp.Session(model, threads=1, delegates=order)
        assert places(session) == {"SIN0": "faulty", "TANH1": tanh, "COS2": "other", "EXP3": "cpu"}
        assert all(name in on_cpu(session)["EXP3"] for name in ("faulty", "other"))
        assert_as_cpu(session, model)


def test_branches_share_a_region_unless_that_makes_a_cycle(faulty):
    apart = onnx_model("(float[2,3] x) => (float[2,3] a, float[2,3] b, float[2,3] c) { a=Sin(x) b=Exp(x) c=Cos(x) }")
    around = onnx_model("(float[2,3] x) => (float[2,3] y) { a = Sin(x) b = Exp(a) y = Sub(a, b) }")
    for model, regions in ((apart, 1), (around, 2)):
        session = faulty.open(model, "without=exp")
        assert len(session.explain()["regions"]) == regions
        assert_as_cpu(session, model)


def test_a_region_that_only_moves_data_stays_on_the_cpu(faulty):
    model = onnx_model("""(float[2,3] x) => (float[3,4] y) {
        s = Sin(x)  a = Exp(s)  t = Transpose(a)  c = Concat<axis = 1>(t, t)  y = Softmax(c) }""")
    session = faulty.open(model, "ops=sin+transpose+concat+reshape")
    assert "move" in on_cpu(session)["C"]
    assert faulty.noted("compile") == ["sin"]
    assert places(faulty.open(model, "ops=concat+softmax"))["C"] == "faulty"


def test_a_fused_op_is_taken_in_parts(faulty):
    model = onnx_model("(float[2,3] x) => (float[2,3] y) { s = Sigmoid(x) y = Mul(x, s) }")
    assert [node["op"] for node in offramp.Session(model).explain()["nodes"]] == ["silu"]
    assert_as_cpu(faulty.open(model, "ops=sigmoid+mul", fallback=False), model)
    assert faulty.noted("run") == ["sigmoid+mul"]


def test_outputs_that_are_inputs_constants_or_repeated(faulty):
    text = """(float[2,3] x, float s) => (float[2,3] a, float[2,3] b, float[2,3] c, float[2] d, float e, float[2,3] f) {
        a = Sin(x)  b = Identity(a)  c = Identity(x)  d = Identity(k)  e = Cos(s)  f = Mul(a, a) }"""
    model = onnx_model(text, k=normal(2))
    assert_as_cpu(faulty.open(model, fallback=False), model, {**X, "s": np.float32(2)})


def test_empty_tensors_never_reach_a_delegate(faulty):
    model = onnx_model("(float[2,3] x, float[n] e) => (float[2,3] y, float[n] z) { y = Sin(x) z = Cos(e) }")
    session = faulty.open(model)
    assert_as_cpu(session, model, {**X, "e": normal(0)})
    assert faulty.noted("compile") == ["sin"]


CONVOLUTIONS = onnx_model(
    """(float[1,3,6,5] x) => (float[1,2,2,3] y) {
        a = Conv<pads = [1,0,0,2]>(x, w, b)  r = Relu(a)  m = Mul(r, a)  y = Conv<strides = [2,1]>(m, v) }""",
    w=normal(4, 3, 3, 3) / 4,
    b=normal(4),
    v=normal(2, 4, 3, 3) / 4,
)


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ("", 1e-5),
        ("channels_first=1", 1e-5),
        ("dtypes=float16", 2e-2),
        ("dtypes=float16,channels_first=1,without=cast", 2e-2),
    ],
)
def test_layout_and_precision_are_converted_at_the_edges(faulty, options, tolerance):
    session = faulty.open(CONVOLUTIONS, options, fallback=False)
    assert_as_cpu(session, CONVOLUTIONS, {"x": normal(1, 3, 6, 5)}, tolerance)
    (ops,) = faulty.noted("run")
    assert "conv+relu+mul+conv" in ops
    assert ("transpose" in ops) == ("channels_first" not in options)


@pytest.mark.parametrize("dtypes", ["int8+int32", "uint8+int32"])
def test_a_quantised_product_is_one_node_in_either_sign(faulty, dtypes):
    text = """(int8[2,3] x) => (int8[2,4] y) {
        a = DequantizeLinear(x, s, z)  b = DequantizeLinear(w, s)  p = MatMul(a, b)  y = QuantizeLinear(p, t, z) }"""
    weights = np.int8(normal(3, 4) * 40)
    model = onnx_model(text, w=weights, s=np.float32(0.02), t=np.float32(0.037), z=np.int8(-3))
    session = faulty.open(model, f"dtypes={dtypes}", fallback=False)
    assert_as_cpu(session, model, {"x": np.int8([[-128, 0, 127], [5, -77, 30]])})
    assert faulty.noted("run") == ["matmul"]


LOOKUP = onnx_model(
    "(int64[4] i) => (float[4,3] y, int64[4,1] k) { g = Gather(table, i) y = Sin(g) k = ArgMax<axis = 1>(y) }",
    table=normal(5, 3),
)


@pytest.mark.parametrize("dtypes", ["float32+int32", "float32+int64"])
def test_indices_are_narrowed_wrapped_and_checked(faulty, dtypes):
    session = faulty.open(LOOKUP, f"dtypes={dtypes}")
    for bad in (5, -6, 2**32 + 1, -(2**63)):
        assert "G" in error_of("invalid_input", lambda: session.run({"i": np.int64([0, 1, bad, 2])}))  # noqa: B023
    assert_as_cpu(session, LOOKUP, {"i": np.int64([4, -1, 0, -5])})
    assert places(session) == {"G": "faulty", "Y": "faulty", "K": "faulty"}


def test_constant_indices_are_wrapped(faulty):
    text = "(float[2,3] x) => (float[2,3] y) { s = Sin(x) y = Gather<axis = 1>(s, i) }"
    model = onnx_model(text, i=np.int64([-1, 0, -2]))
    assert_as_cpu(faulty.open(model, "dtypes=float32+int32", fallback=False), model)


@pytest.mark.parametrize("options", ["half=1", "dtypes=float16+bool"])
@pytest.mark.parametrize("masked", [-1e9, np.finfo(np.float32).min])
def test_huge_mask_constants_survive_half_precision(faulty, options, masked):
    text = """(float[2,3] x, float[2,3] keep) => (float[2,3] y) {
        drop = Sub(one, keep)  bias = Mul(drop, masked)  scores = Add(x, bias)  y = Softmax(scores) }"""
    model = onnx_model(text, one=np.float32(1), masked=np.float32(masked))
    session = faulty.open(model, options)
    assert_as_cpu(session, model, {**X, "keep": np.float32([[1, 0, 1], [1, 1, 0]])}, 2e-3)
    assert places(session)["Y"] == "faulty"


def test_each_set_of_shapes_is_compiled_once(faulty):
    model = layer(rows="n")
    session = faulty.open(model, fallback=False)
    assert faulty.count("compile") == 0
    assert session.explain()["regions"] == []
    for rows in (1, 4, 1, 4, 2):
        assert_as_cpu(session, model, {"x": normal(rows, 3)})
        assert session.explain()["nodes"][0]["flops"] == 2 * rows * 3 * 8
    assert faulty.noted("compile") == ["matmul+tanh"] * 3


def test_what_was_compiled_for_old_shapes_is_freed(faulty):
    session = faulty.open(layer(rows="n"))
    for rows in range(1, 80):
        session.run({"x": normal(rows, 3)})
    assert len(faulty.noted("run")) == 79
    assert faulty.report().live["compiled"] < 40


def test_a_shape_that_depends_on_data_stays_on_the_cpu(faulty):
    model = onnx_model("""(float[2,3] x) => (float[2,n] y) {
        r = Relu(x)  found = NonZero(r)  real = Cast<to = 1>(found)  y = Sin(real) }""")
    session = faulty.open(model)
    for seed in range(3):
        assert_as_cpu(session, model, {"x": normal(2, 3, seed=seed)})
    assert places(session)["R"] == "faulty"
    assert "FOUND" in on_cpu(session)


def test_control_flow(faulty):
    model = onnx_model("""(float[2,3] x, bool flag, int64 count) => (float[2,3] y) {
        a = Sin(x)
        b = If(flag) <then_branch = yes () => (float[2,3] t) { t = Tanh(a) },
                      else_branch = no () => (float[2,3] e) { e = Cos(a) }>
        c = Loop(count, , b) <body = each (int64 i, bool go, float[2,3] v) => (bool on, float[2,3] w) {
            on = Identity(go)  u = Mul(v, a)  w = Sigmoid(u) }>
        y = Exp(c) }""")
    session = faulty.open(model)
    for flag, count in ((True, 3), (False, 0), (False, 2)):
        assert_as_cpu(session, model, {**X, "flag": np.bool_(flag), "count": np.int64(count)})
    assert (places(session)["A"], places(session)["Y"]) == ("faulty", "faulty")
    assert {"B", "C"} <= set(on_cpu(session))
    assert {"tanh", "cos", "mul+sigmoid"} <= set(faulty.noted("run"))


def test_state(faulty):
    model = onnx_model("""(float[2,3] x, float[2,3] before) => (float[2,3] after, float[2,3] y) {
        after = Add(x, before)  y = Neg(after) }""")
    session = faulty.open(model, state={"after": "before"}, fallback=False)
    for times in (1, 2, 3):
        np.testing.assert_allclose(session.run(X)["y"], -times * X["x"], 1e-6)
    session.profile(X)
    np.testing.assert_allclose(session.run(X)["y"], -4 * X["x"], 1e-6)
    session.reset()
    np.testing.assert_allclose(session.run(X)["y"], -X["x"], 1e-6)


def test_seeded_draws_go_on_when_the_shapes_change(faulty):
    model = onnx_model("(float[n,3] x) => (float[n,3] y) { r = RandomNormalLike<seed = 1.0>(x) y = Sin(r) }")
    session, plain = faulty.open(model), offramp.Session(model)
    for rows in (2, 4, 2):
        inputs = {"x": normal(rows, 3)}
        np.testing.assert_allclose(session.run(inputs)["y"], plain.run(inputs)["y"], atol=1e-6)


def test_threads_call_at_once(faulty):
    model = chain("Sin", "Exp", "Cos", shape="n,64")
    session = faulty.open(model, "without=exp")

    def call(number):
        x = normal(1 + number % 12, 64, seed=number)
        np.testing.assert_allclose(session.run({"x": x})["cos2"], np.cos(np.exp(np.sin(x))), atol=1e-5)
        assert len((session.profile({"x": x}) if number % 5 == 0 else session.explain())["regions"]) == 2

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, range(120)))


@pytest.mark.parametrize("unit", ["us", "cycles"])
def test_a_profile_shares_time_as_the_driver_does(faulty, unit):
    profile = faulty.open(layer(), f"times={unit}").profile(X)
    (region,) = profile["regions"]
    product, tanh = profile["nodes"]
    assert tanh["microseconds"] == pytest.approx(2 * product["microseconds"])
    assert region["microseconds"] == pytest.approx(product["microseconds"] + tanh["microseconds"])
    assert region["events"] == [
        {"name": "nodes run", "value": 2, "unit": "nodes", "node": None, "sources": []},
        {"name": "time of matmul", "value": 1, "unit": unit, "node": product["name"], "sources": ["T"]},
        {"name": "time of tanh", "value": 2, "unit": unit, "node": tanh["name"], "sources": ["Y"]},
    ]


def test_a_profile_shares_time_by_arithmetic_where_the_driver_gives_none(faulty):
    product, tanh = faulty.open(layer()).profile(X)["nodes"]
    assert product["microseconds"] / tanh["microseconds"] == pytest.approx(product["flops"] / tanh["flops"], 0.1)


def test_a_node_that_is_refused_only_beside_others_is_no_failure(find_driver):
    """The device takes bytes as quantised or as plain numbers, but not one tensor as both."""
    model = onnx_model("""(float[2,3] x) => (float[2,3] y, float[2,3] z) <float scale = {0.05}, int8 zero = {3}> {
        t = Tanh(x)  q = QuantizeLinear(t, scale, zero)  d = DequantizeLinear(q, scale, zero)  y = Sin(d)
        c = Cast<to = 1>(q)  z = Cos(c) }""")
    session = offramp.Session(model, threads=1, delegates=[f"nnrt:library={find_driver('nnrt')},fp16=false"])
    assert on_cpu(session).keys() == {"C"}
    assert "beside the nodes before it" in on_cpu(session)["C"]
    assert_as_cpu(session, model)


def test_a_reshape_to_a_scalar_is_delegated(faulty):
    model = onnx_model("(float[1,1] x) => (float y) <int64[0] none = {}> { s = Sin(x)  y = Reshape(s, none) }")
    session = faulty.open(model)
    assert on_cpu(session) == {}
    assert_as_cpu(session, model, {"x": normal(1, 1)})


def test_a_branch_is_delegated_though_the_shapes_do_not_fit_the_other(faulty):
    text = """(float[2,n] x, bool three) => (float[2,4] y) {
        b = If(three) <then_branch = yes () => (float[2,4] t) { t = MatMul(x, for_three) },
                       else_branch = no () => (float[2,4] e) { e = MatMul(x, for_five) }>
        y = Sin(b) }"""
    model = onnx_model(text, for_three=normal(3, 4), for_five=normal(5, 4))
    session = faulty.open(model, fallback=False)
    for width in (3, 5):
        assert_as_cpu(session, model, {"x": normal(2, width), "three": np.bool_(width == 3)})
    assert "matmul" in error_of("invalid_input", lambda: session.run({**X, "three": np.bool_(False)}))


def test_a_step_that_the_cpu_fuses_into_a_product_keeps_its_reason(faulty):
    model = onnx_model("(float[2,3] x) => (float[2,8] y) { t = MatMul(x, w)  r = Relu(t)  y = Cos(r) }", w=normal(3, 8))
    node, _ = faulty.open(model, "ops=cos").explain()["nodes"]
    assert "matmul is switched off" in node["reason"] and "relu is switched off" in node["reason"]
