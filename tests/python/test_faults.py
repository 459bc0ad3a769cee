"""What can go wrong around a Session: a failed allocation, Ctrl-C and a fork. It must stay usable after each."""

import multiprocessing
import os
import signal
import subprocess
import threading

import numpy as np
import pytest
from onnx import numpy_helper
from onnx_text import parse
from small_models import DEMO, WEIGHTS, dense, save
from test_tflite_models import accumulator

import offramp

# `make faults` tries every allocation.
TRIALS = os.environ.get("OFFRAMP_ALLOCATIONS", "40")
RANDOM = np.random.default_rng(0)


def with_weights(text, **weights):
    model = parse(text)
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items())
    return model.SerializeToString()


def stateful_loop():
    text = """(int64 count, float[2, 8] x, float[2, 8] sum) => (float[2, 8] y, float[2, 8] next_sum, parts, places) {
      t = Loop<body = body (int64 i, bool on, float[2, 8] a) => (bool still, float[2, 8] b) {
        still = Identity(on) p = MatMul(a, w) b = Tanh(p)
      }>(count, go, x)
      next_sum = Add(sum, t)
      y = Neg(next_sum)
      parts = SplitToSequence(y)
      places = NonZero(x)
    }"""
    return with_weights(text, w=RANDOM.standard_normal((8, 8), "f"), go=True)


def quantised():
    text = """(float[n, 4, 6, 6] x) => (y) {
      q = QuantizeLinear(x, scale, zero) a = DequantizeLinear(q, scale, zero) k = DequantizeLinear(w, scale)
      c = Conv(a, k) r = QuantizeLinear(c, scale, zero) y = DequantizeLinear(r, scale, zero)
    }"""
    return with_weights(text, w=RANDOM.integers(-3, 4, (8, 4, 3, 3), "i1"), scale=np.float32(0.1), zero=np.uint8(128))


MODELS = {
    "convolutions": lambda: (DEMO / "shapes.onnx").read_bytes(),
    "stateful loop": stateful_loop,
    "quantised": quantised,
    "variant": lambda: with_weights("(float[n] a, float[n] b) => (y) { y = Concat<axis = 0>(a, b) }"),
    "tflite": lambda: bytes(accumulator().bytes()),
}


def fail_allocations(cli, model, *delegates):
    command = [cli.path.with_name("fail_allocations"), model, cli.folder / "out", TRIALS, *delegates]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OFFRAMP_LOG": "error"})
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("allocations tried") == 4
    print(result.stdout)


@pytest.mark.parametrize("name", MODELS)
def test_a_failed_allocation_is_a_limit_and_harms_nothing(cli, name):
    fail_allocations(cli, save(cli.folder, MODELS[name]()))


def test_a_failed_allocation_with_a_compiled_model(cli):
    offramp.compile(quantised(), cli.folder / "model.ofr")
    fail_allocations(cli, cli.folder / "model.ofr")


LAYER = with_weights("(float[1, 4] x) => (y) { p = MatMul(x, w) y = Relu(p) }", w=np.eye(4, dtype="f"))


def test_a_failed_allocation_with_a_plug_in(cli):
    fail_allocations(cli, save(cli.folder, LAYER), cli.path.parents[1] / "examples/delegate/toy.so")


@pytest.mark.parametrize("name", ["nnapi", "nnrt", "hiai"])
def test_a_failed_allocation_with_a_delegate(cli, find_driver, name):
    fail_allocations(cli, save(cli.folder, LAYER), f"{name}:library={find_driver(name)}")


def endless():
    """Gives `sum` + 1 after `count` idle iterations, and keeps that as its state."""
    text = """(int64 count, float[1] sum) => (float[1] y, float[1] next_sum) {
      t = Loop<body = body (int64 i, bool on, float[1] a) => (bool still, float[1] b) {
        still = Identity(on) b = Abs(a)
      }>(count, go, sum)
      next_sum = Add(t, one)
      y = Identity(next_sum)
    }"""
    return with_weights(text, go=True, one=np.ones(1, "f"))


FOREVER, BRIEFLY = {"count": np.array(2**62)}, {"count": np.array(3)}


def counter(**options):
    return offramp.Session(endless(), state={"next_sum": "sum"}, **options)


@pytest.mark.parametrize("call", ["run", "profile"])
def test_a_timeout_stops_an_endless_loop_and_leaves_the_state(call):
    session = counter()
    assert session.run(BRIEFLY, timeout=100)["y"] == 1
    with pytest.raises(offramp.Error, match="timeout of 0.05 s") as caught:
        getattr(session, call)(FOREVER, timeout=0.05)
    assert caught.value.code == "limit"
    assert session.run(BRIEFLY)["y"] == 2


def test_a_timeout_covers_the_wait_for_another_callers_state():
    session = counter()
    errors = []

    def run(timeout):
        with pytest.raises(offramp.Error, match="timeout"):
            session.run(FOREVER, timeout=timeout)
        errors.append(timeout)

    slow = threading.Thread(target=run, args=[2])
    slow.start()
    slow.join(0.2)
    run(0.05)
    slow.join()
    assert errors == [0.05, 2]


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), "1", True])
def test_a_wrong_timeout_is_refused(timeout):
    with pytest.raises(offramp.Error, match="timeout is") as caught:
        counter().run(BRIEFLY, timeout=timeout)
    assert caught.value.code == "invalid_input"


def press_ctrl_c_soon():
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()


def in_a_child(function, *arguments):
    """pytest-xdist may run a test on another thread than the main one, which alone gets signals."""
    child = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def interrupt_a_run():
    session = counter()
    press_ctrl_c_soon()
    with pytest.raises(KeyboardInterrupt):
        session.run(FOREVER)
    assert session.run(BRIEFLY)["y"] == 1


def interrupt_one_op():
    text = "(float[1, 1, h, w] x, float[1, 1, a, b] k) => (y) { y = Conv(x, k) }"
    session = offramp.Session(with_weights(text), threads=2)
    press_ctrl_c_soon()
    with pytest.raises(KeyboardInterrupt):
        session.run({"x": np.ones((1, 1, 3000, 3000), "f"), "k": np.ones((1, 1, 1000, 1000), "f")})
    assert session.run({"x": np.ones((1, 1, 2, 2), "f"), "k": np.ones((1, 1, 2, 2), "f")})["y"] == 4


def doubling(depth):
    """A file of a few kilobytes, whose functions come to 2**depth nodes."""
    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    functions = [f"{header} f{i + 1} (x) => (y) {{ t = local.f{i}(x) y = local.f{i}(t) }}" for i in range(depth)]
    first = f"{header} f0 (x) => (y) {{ y = Softmax(x) }}"
    return with_weights(f"(float[2] x) => (y) {{ y = local.f{depth}(x) }} {first} {' '.join(functions)}")


def interrupt_opening():
    model = doubling(18)
    press_ctrl_c_soon()
    with pytest.raises(KeyboardInterrupt) as caught:
        offramp.Session(model)
    assert not hasattr(caught.traceback[-1].locals["self"], "_native")


def interrupt_the_wait_for_a_worker():
    """The first of two long tasks ends, and its thread is the one that hears of the signal."""
    session = offramp.Session(with_weights("(float[2, n] x) => (y) { y = Softmax(x) }"), threads=2)
    for thread in map(int, os.listdir("/proc/self/task")):
        os.sched_setaffinity(thread, [min(os.sched_getaffinity(0))])
        os.setpriority(os.PRIO_PROCESS, thread, os.nice(0) if thread == os.getpid() else 19)
    x = np.ones((2, 1 << 23), "f")
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for delay in (0.02, 0.05, 0.1):
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, delay)
            while True:
                session.run({"x": x})


def let_a_handler_return():
    session, signals = counter(), []
    signal.signal(signal.SIGINT, lambda *_: signals.append(1))
    press_ctrl_c_soon()
    with pytest.raises(offramp.Error, match="timeout"):
        session.run(FOREVER, timeout=1)
    assert signals == [1]


@pytest.mark.parametrize(
    "scene",
    [interrupt_a_run, interrupt_one_op, interrupt_the_wait_for_a_worker, interrupt_opening, let_a_handler_return],
)
def test_ctrl_c(scene):
    in_a_child(scene)


def test_a_session_works_on_both_sides_of_a_fork():
    x = RANDOM.standard_normal((64, 256), "f")
    session, counting = offramp.Session(dense(), threads=2), counter(threads=2)
    expected = session.run({"x": x})["y"]
    assert np.allclose(expected, np.maximum(x @ WEIGHTS, 0), atol=1e-4)
    counting.run(BRIEFLY)

    def go_on(forks):
        assert np.array_equal(session.run({"x": x})["y"], expected)
        assert np.array_equal(session.run({"x": x[:40]})["y"], expected[:40])
        if forks:
            in_a_child(go_on, forks - 1)
        assert counting.run(BRIEFLY)["y"] == 2

    go_on(2)
