"""Checking regions against the CPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import qnn
from faulty import X, assert_as_cpu, chain, error_of, layer, normal, on_cpu, onnx_model, places

import offramp

MODEL = chain("Sin", "Tanh", "Cos", "Abs", "Exp", "Sigmoid")
ZEROS = {"x": np.zeros((2, 3), np.float32)}
NORMALISER = onnx_model("""(float[1,64] x) => (float[1,64] y) {
    r = Relu(x)  s = Mul(r, r)  m = ReduceMean(s)  q = Sqrt(m)  d = Div(r, q)  y = Tanh(d) }""")
LARGE = {"x": np.linspace(-100, 900, 64, dtype=np.float32)[None]}
# The sum of x and 1000 keeps only one bit of x in a 16-bit float.
CANCELLING = onnx_model(
    "(float[2,3] x) => (float[2,3] y) { a = Sin(x)  b = Add(a, k)  c = Abs(b)  d = Sub(c, k)  y = Tanh(d) }",
    k=np.float32(1000),
)


def errors(session):
    return [region.get("error") for region in session.explain()["regions"]]


def calls_in(faulty, action):
    before = len(faulty.report().calls)
    action()
    return faulty.report().calls[before:]


def test_a_right_device_keeps_all_and_is_then_only_run(faulty, warnings):
    session = faulty.open(MODEL, verify=True)
    assert errors(session) == [None]
    assert_as_cpu(session, MODEL)
    assert calls_in(faulty, lambda: session.run(X)) == ["run"]
    assert errors(session)[0] < 1e-6
    assert (on_cpu(session), warnings()) == ({}, [])


@pytest.mark.parametrize("half", [0, 1])
@pytest.mark.parametrize("flaw", ["offset", "factor", "element", "nan"])
def test_only_the_wrong_node_moves_and_the_same_run_is_right(faulty, warnings, flaw, half):
    session = faulty.open(MODEL, f"wrong=cos,flaw={flaw},half={half}", verify=True)
    assert_as_cpu(session, MODEL, tolerance=2e-3 if half else 1e-5)
    assert list(on_cpu(session)) == ["COS2"] and "wrong answer" in on_cpu(session)["COS2"]
    (warning,) = warnings()
    assert "COS2" in warning
    assert calls_in(faulty, lambda: session.run(X)) == ["run", "run"]


def test_without_verify_nothing_is_checked(faulty):
    session = faulty.open(MODEL, "wrong=cos")
    with pytest.raises(AssertionError):
        assert_as_cpu(session, MODEL)


def test_one_wrong_element_of_many(faulty):
    model = chain("Sin", "Cos", shape="300,300")
    session = faulty.open(model, "wrong=cos,flaw=element,half=1", verify=True)
    assert_as_cpu(session, model, {"x": normal(300, 300)}, 2e-3)


def test_all_faults_are_found_in_one_pass(faulty):
    model = chain("Sin", "Cos", "Tanh", "Cos", "Erf", "Sin", "Cos")
    session = faulty.open(model, "wrong=cos", verify=True)
    calls = calls_in(faulty, lambda: assert_as_cpu(session, model))
    assert list(on_cpu(session)) == ["COS1", "COS3", "ERF4", "COS6"]
    assert calls.count("compile") == 6  # the steps of two regions, the new placement, and the steps of its three


def test_a_fault_that_shows_only_beside_another_node(faulty):
    session = faulty.open(MODEL, "wrong=abs,after=tanh", verify=True)
    assert_as_cpu(session, MODEL)
    assert list(on_cpu(session)) == ["ABS3"] and "beside" in on_cpu(session)["ABS3"]


def test_the_next_delegate_takes_a_wrong_node_and_is_checked_too(faulty, tmp_path):
    second, third = faulty.copy(tmp_path, "second"), faulty.copy(tmp_path, "third")
    delegates = [faulty.spec("wrong=cos"), second.spec("wrong=cos,flaw=factor"), third.spec()]
    session = offramp.Session(MODEL, delegates=delegates, verify=True)
    assert_as_cpu(session, MODEL)
    assert {node: device for node, device in places(session).items() if device != "faulty"} == {"COS2": "third"}


def test_without_fallback_a_wrong_node_is_an_error(faulty):
    session = faulty.open(MODEL, "wrong=cos", verify=True, fallback=False)
    for _ in range(2):
        assert "COS2" in error_of("device", lambda: session.run(X))


def test_threads_that_start_together_all_get_right_answers(faulty):
    session = faulty.open(MODEL, "wrong=cos", verify=True)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: assert_as_cpu(session, MODEL, {"x": normal(2, 3, seed=seed)}), range(16)))
    assert list(on_cpu(session)) == ["COS2"]


def test_state_advances_once(faulty):
    model = onnx_model("(float[2,3] x, float[2,3] h) => (float[2,3] y, float[2,3] n) { n = Add(x, h)  y = Cos(n) }")
    session = faulty.open(model, "wrong=cos", verify=True, state={"n": "h"})
    for count in (1, 2, 3):
        np.testing.assert_allclose(session.run(X)["y"], np.cos(count * X["x"]), atol=1e-6)


def test_each_shape_is_checked(faulty):
    model = chain("Sin", "Cos", shape="n,3")
    session = faulty.open(model, "wrong=cos", verify=True)
    for rows in (2, 5, 2):
        assert_as_cpu(session, model, {"x": normal(rows, 3)})


def test_a_fault_in_a_late_iteration_of_a_loop(faulty):
    model = onnx_model(
        """(float[2,3] x) => (float[2,3] y) { y = Loop(count, go, x) <body = g (int64 i, bool c, float[2,3] a)
           => (bool d, float[2,3] e) { d = Identity(c)  b = Abs(a)  e = Add(b, b) }> }""",
        count=np.int64(12),
        go=True,
    )
    session = faulty.open(model, "wrong=abs,from=100", verify=True)
    assert_as_cpu(session, model)
    assert {node["op"]: node["device"] for node in session.explain()["nodes"]}.items() >= {
        ("abs", "cpu"),
        ("add", "faulty"),
    }


def test_a_branch_is_checked_when_it_is_first_taken(faulty):
    model = onnx_model("""(float[2,3] x, bool c) => (float[2,3] y) { y = If(c)
        <then_branch = t () => (float[2,3] a) { a = Sin(x) }, else_branch = e () => (float[2,3] b) { b = Cos(x) }> }""")
    session = faulty.open(model, "wrong=cos", verify=True)
    for condition in (True, True, False):
        assert_as_cpu(session, model, X | {"c": np.array(condition)})


def test_a_warm_up_on_zeros_does_not_count(faulty, tmp_path):
    model = layer()
    session = faulty.open(model, "wrong=matmul,flaw=factor", verify=True, cache_dir=tmp_path)
    session.run(ZEROS)
    assert (on_cpu(session), errors(session)) == ({}, [None])
    assert_as_cpu(session, model)
    assert list(on_cpu(session)) == ["T"]


def test_a_warm_up_that_overflows_gets_the_cpus_answer_and_moves_nothing(faulty):
    model = onnx_model(
        "(float[2,3] x) => (float[2,3] y) { a = Abs(x)  b = Add(a, e)  c = Div(k, b)  y = Mul(c, x) }",
        e=np.float32(1e-3),
        k=np.float32(100),
    )
    session = faulty.open(model, "half=1", verify=True)
    for inputs in (ZEROS, ZEROS, X):
        assert_as_cpu(session, model, inputs, 3e-3)
    assert on_cpu(session) == {}


def test_what_a_state_of_zeros_hides_is_found_in_the_next_run(faulty, tmp_path):
    model = onnx_model(
        "(float[2,3] x, float[2,3] h) => (float[2,3] n, float[2,3] y) { t = MatMul(h, w)  n = Add(x, t)  y = Neg(n) }",
        w=normal(3, 3, seed=4),
    )
    options = {"verify": True, "state": {"n": "h"}, "cache_dir": tmp_path}
    faulty.open(model, "wrong=matmul,flaw=factor", **options).run(X)
    session, cpu = faulty.open(model, "wrong=matmul,flaw=factor", **options), offramp.Session(model, state={"n": "h"})
    for inputs in (ZEROS, ZEROS, X, X, X):
        np.testing.assert_allclose(session.run(inputs)["y"], cpu.run(inputs)["y"], atol=1e-5)


@pytest.mark.parametrize("flaw", ["offset", "factor"])
def test_a_nan_in_the_first_input_proves_nothing(faulty, flaw):
    model, x = layer(rows=1), X["x"][:1]
    session = faulty.open(model, f"wrong=matmul,flaw={flaw}", verify=True)
    for inputs in (x * 0, x * np.nan, x):
        assert_as_cpu(session, model, {"x": inputs})


@pytest.mark.parametrize("ending", ["y = Concat<axis = 1>(p, q)", "c = Less(q, p)  y = Where(c, p, x)"])
def test_a_fault_that_the_first_answer_hardly_shows(faulty, ending):
    model = onnx_model(
        f"(float[2,3] x) => (float[2,n] y) {{ p = Mul(x, k)  q = Sigmoid(x)  {ending} }}", k=np.float32(640)
    )
    session = faulty.open(model, "half=1,wrong=sigmoid,flaw=factor", verify=True)
    session.run(X)
    assert list(on_cpu(session)) == ["Q"]


def test_a_long_region_is_compared_a_few_steps_at_a_time(faulty):
    model = chain(*["Sin", "Cos"] * 30, "Abs", "Neg", "Sigmoid", "Neg", "Relu")
    session = faulty.open(model, "wrong=abs", verify=True)
    session.run(X)
    assert list(on_cpu(session)) == ["ABS60"]
    assert max(bundle.count("|") + 1 for bundle in faulty.noted("compile")) == 32


def test_a_sum_that_cancels_is_no_fault(faulty):
    model = onnx_model("(float[64,9] x) => (float[64,9] y) { m = ReduceMean<axes = [0]>(x)  y = Sub(x, m) }")
    x = normal(64, 9)
    session = faulty.open(model, verify=True)
    session.run({"x": x - x.mean(0)})
    assert on_cpu(session) == {}


def test_seeded_draws_are_those_of_the_cpu(faulty):
    model = onnx_model("(float[2,3] x) => (float[2,3] y) { r = RandomUniformLike<seed = 1.0>(x)  y = Cos(r) }")
    session, cpu = faulty.open(model, "wrong=cos", verify=True), offramp.Session(model)
    for _ in range(2):
        np.testing.assert_allclose(session.run(X)["y"], cpu.run(X)["y"], atol=1e-6)


class TestRounding:
    DEEP = chain(*["Tanh", "Exp", "Sin", "Exp", "Cos"] * 4, shape="8,16")
    INPUTS = {"x": normal(8, 16)}

    def test_what_accumulates_is_no_fault(self, faulty):
        model = onnx_model(
            "(float[2,3] x) => (float[2,3] y) { a = Add(x, k)  b = Abs(a)  y = Sub(b, k) }", k=np.float32(50)
        )
        session = faulty.open(model, "half=1", verify=True, verify_every=1)
        assert "compile" in calls_in(faulty, lambda: session.run(X))
        assert on_cpu(session) == {} and 2e-3 < errors(session)[0] < 5e-2
        # It is not looked into again.
        assert calls_in(faulty, lambda: session.run(X)) == ["run"]

    def test_too_much_of_it_moves_the_nodes_that_cause_it(self, faulty):
        session = faulty.open(CANCELLING, "half=1", verify=True)
        assert_as_cpu(session, CANCELLING, tolerance=2e-3)
        assert list(on_cpu(session)) == ["B", "C", "D"] and "rounding" in on_cpu(session)["B"]

    def test_a_tolerance_sets_how_much_is_too_much(self, faulty):
        for options in ("half=1", "wrong=tanh,flaw=factor"):
            loose = faulty.open(CANCELLING, options, verify=0.9)
            loose.run(X)
            assert on_cpu(loose) == {}
        strict = faulty.open(self.DEEP, "half=1", verify=1e-5)
        assert_as_cpu(strict, self.DEEP, self.INPUTS, 1e-4)

    def test_a_close_call_may_go_either_way(self, faulty):
        model = onnx_model("(float[1,3] x) => (int64[1,1] y) { a = Exp(x)  y = ArgMax<axis = 1>(a) }")
        session = faulty.open(model, "half=1", verify=True)
        assert session.run({"x": np.array([[1, 1.0001, 0]], np.float32)})["y"] == 0
        assert on_cpu(session) == {}
        wrong = faulty.open(model, "half=1,wrong=arg_max", verify=True)
        assert wrong.run({"x": np.array([[1, 2, 0]], np.float32)})["y"] == 1

    def test_many_that_go_the_wrong_way_are_too_much(self, faulty):
        model = onnx_model(
            "(float[200,10] x) => (int64[200,1] y) { a = Add(x, k)  y = ArgMax<axis = 1>(a) }", k=np.float32(1000)
        )
        assert_as_cpu(faulty.open(model, "half=1", verify=True), model, {"x": normal(200, 10)})

    def test_a_mask_is_no_overflow_and_hides_no_fault(self, faulty):
        mask = np.array([0, 0, np.finfo(np.float32).min], np.float32)
        model = onnx_model("(float[2,3] x) => (float[2,3] y) { a = Add(x, m)  y = Softmax(a) }", m=mask)
        for options, moved in (("half=1", []), ("wrong=add,flaw=factor", ["A"])):
            session = faulty.open(model, options, verify=True)
            assert_as_cpu(session, model, tolerance=2e-3)
            assert list(on_cpu(session)) == moved

    def test_quantised_steps(self, faulty):
        model = onnx_model(
            """(float[2,3] x) => (float[2,3] y) { q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)
               t = Tanh(d)  r = QuantizeLinear(t, s, z)  e = DequantizeLinear(r, s, z)  f = Sin(e)  y = Cos(f) }""",
            s=np.float32(0.02),
            z=np.uint8(128),
        )
        for options, moved in (("half=1", ""), ("wrong=tanh", "T"), ("wrong=cos,after=sin,flaw=factor", "Y")):
            session = faulty.open(model, options, verify=True)
            assert_as_cpu(session, model, tolerance=0.02)
            assert set(on_cpu(session)) & set("TFY") == set(moved)


class TestOverflow:
    def assert_only_the_overflow_moves(self, session):
        assert qnn.error_of(session, NORMALISER, LARGE) < 0.01
        assert list(on_cpu(session)) == ["S", "M", "Q"]
        assert all("overflow" in reason for reason in on_cpu(session).values())

    def test_on_the_emulator(self):
        qnn.wheel_folder()
        assert 0.2 < qnn.error_of(qnn.session(NORMALISER), NORMALISER, LARGE) < 0.25
        self.assert_only_the_overflow_moves(offramp.Session(NORMALISER, delegates=[qnn.spec()], verify=True))

    @pytest.mark.parametrize("options", ["half=1", "dtypes=float16"])
    def test_that_gives_infinity(self, faulty, options):
        self.assert_only_the_overflow_moves(faulty.open(NORMALISER, options, verify=True))

    def test_that_the_answer_does_not_show(self, faulty):
        model = onnx_model("(float[1,64] x) => (float[1,64] y) { a = Abs(x)  s = Mul(a, a)  y = Tanh(s) }")
        assert qnn.error_of(faulty.open(model, "half=1"), model, LARGE) < 1e-3
        session = faulty.open(model, "half=1", verify=True)
        session.run(LARGE)
        assert list(on_cpu(session)) == ["S", "Y"]

    def test_of_an_input_moves_only_its_readers(self, faulty):
        model = chain("Abs", "Tanh", "Exp")
        session = faulty.open(model, "half=1", verify=True)
        session.run(X)
        assert_as_cpu(session, model, {"x": X["x"] * 1e7}, 2e-3)
        assert list(on_cpu(session)) == ["ABS0", "TANH1"]

    def test_of_one_input_is_not_held_against_later_ones(self, faulty, tmp_path):
        model, huge = chain("Abs", "Tanh"), {"x": X["x"] * 1e7}
        strict = faulty.open(model, "half=1", verify=True, fallback=False)
        strict.run(X)
        assert "ABS0" in error_of("device", lambda: strict.run(huge))
        assert_as_cpu(strict, model, tolerance=2e-3)
        session = faulty.open(model, "half=1", verify=True, cache_dir=tmp_path)
        session.run(X)
        session.run(huge)
        assert on_cpu(faulty.open(model, "half=1", verify=True, cache_dir=tmp_path)) == {}


class TestLaterRuns:
    MODEL = chain("Abs", "Neg", "Abs")
    BIG = {"x": X["x"] * 1000}

    def test_a_nan_starts_a_check(self, faulty):
        session = faulty.open(self.MODEL, "wrong=neg,flaw=nan,from=100", verify=True)
        session.run(X)
        assert on_cpu(session) == {}
        assert_as_cpu(session, self.MODEL, self.BIG)
        assert list(on_cpu(session)) == ["NEG1"]

    def test_an_infinity_that_the_cpu_gives_too_moves_nothing(self, faulty):
        model = chain("Exp", "Neg")
        session = faulty.open(model, verify=True)
        session.run(X)
        for inputs in (self.BIG, self.BIG):
            assert calls_in(faulty, lambda: assert_as_cpu(session, model, inputs)) == ["run"]  # noqa: B023

    def test_a_nan_in_the_input_gets_the_cpus_answer_and_moves_nothing(self, faulty):
        inputs = {"x": np.where(X["x"] > 0.5, np.nan, self.BIG["x"])}
        session = faulty.open(self.MODEL, "wrong=neg,from=100", verify=True)
        session.run(X)
        assert_as_cpu(session, self.MODEL, inputs)
        assert on_cpu(session) == {}

    def test_verify_every(self, faulty):
        session = faulty.open(self.MODEL, "wrong=neg,flaw=factor,from=100", verify_every=4)
        session.run(X)
        right = [qnn.error_of(session, self.MODEL, self.BIG) < 1e-6 for _ in range(4)]
        assert right == [False, False, True, True]


class TestTheCache:
    def open(self, faulty, folder, model=MODEL, options="wrong=cos", **more):
        return faulty.open(model, options, cache_dir=folder, **{"verify": True} | more)

    def test_remembers_the_verdict(self, faulty, tmp_path):
        self.open(faulty, tmp_path).run(X)
        faulty.reset()
        session = self.open(faulty, tmp_path)
        assert list(on_cpu(session)) == ["COS2"] and None not in errors(session)
        assert_as_cpu(session, MODEL)
        assert (faulty.count("compile"), faulty.count("run")) == (0, 2)

    def test_trusts_a_pass(self, faulty, tmp_path):
        model, options = TestLaterRuns.MODEL, "wrong=neg,flaw=factor,from=100"
        self.open(faulty, tmp_path, model, options).run(X)
        assert qnn.error_of(self.open(faulty, tmp_path, model, options), model, TestLaterRuns.BIG) > 0.04

    def test_holds_for_one_driver_model_and_tolerance(self, faulty, tmp_path):
        self.open(faulty, tmp_path, layer(), "wrong=tanh").run(X)
        assert list(on_cpu(self.open(faulty, tmp_path, layer(), "wrong=tanh"))) == ["Y"]
        assert on_cpu(self.open(faulty, tmp_path, layer(normal(3, 8, seed=2)), "wrong=tanh")) == {}
        assert on_cpu(self.open(faulty, tmp_path, layer(), "wrong=tanh", verify=0.5)) == {}
        faulty.set(version=2)
        assert on_cpu(self.open(faulty, tmp_path, layer(), "wrong=tanh")) == {}

    def test_forgets_a_failure_during_the_check(self, faulty, tmp_path):
        faulty.set(fail="run:2")
        assert_as_cpu(self.open(faulty, tmp_path), MODEL)
        faulty.reset()
        session = self.open(faulty, tmp_path)
        assert_as_cpu(session, MODEL)
        assert list(on_cpu(session)) == ["COS2"]

    def test_checks_again_when_it_is_damaged(self, faulty, tmp_path):
        self.open(faulty, tmp_path).run(X)
        for file in tmp_path.glob("*.offramp"):
            file.write_bytes(file.read_bytes()[:-3])
        assert_as_cpu(self.open(faulty, tmp_path), MODEL)

    def test_serves_a_compiled_file(self, faulty, tmp_path):
        model, path = layer(normal(3, 64, seed=3)), tmp_path / "layer.ofr"
        offramp.compile(model, path)
        assert_as_cpu(self.open(faulty, tmp_path, path, "wrong=matmul"), model)
        assert list(on_cpu(self.open(faulty, tmp_path, path, "wrong=matmul"))) == ["T"]
