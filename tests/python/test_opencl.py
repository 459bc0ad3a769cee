"""The OpenCL delegate. `make opencl` runs more of it: see slow_opencl.py."""

import gc
import multiprocessing
import os
import re

import engines
import numpy as np
import pytest
import random_networks
from delegation import delegated_share
from faulty import assert_as_cpu, cached, chain, error_of, layer, normal, on_cpu, onnx_model
from opencl_cases import (
    AS_GPU,
    CNN,
    GLOBAL_MEMORY,
    GROUP_LIMITS,
    IMAGE,
    LARGE_CASES,
    LARGEST_BUFFER,
    LOCAL_MEMORY,
    UNIFIED,
    case,
)

import offramp

SPEC = "opencl:device=0,precision=fp32"


@pytest.fixture(autouse=True, scope="module")
def has_a_device():
    if not offramp.devices([SPEC])[0]["available"]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "there is no OpenCL device: install ocl-icd-libopencl1 pocl-opencl-icd"
        )


class Proxy:
    def __init__(self, driver):
        self.driver = driver
        self.reset = driver.reset
        self.report = driver.report

    def spec(self, options="device=0,precision=fp32"):
        return f"opencl:library={self.driver},{options}"

    def open(self, model=CNN, **options):
        return offramp.Session(model, threads=1, delegates=[self.spec()], **options)

    def noted(self, kind):
        notes = [note.split() for note in self.report().notes]
        return [[int(number) for number in numbers] for first, *numbers in notes if first == kind]


@pytest.fixture
def proxy(find_driver):
    driver = find_driver("opencl_proxy")
    driver.reset()
    before = driver.report().live
    yield Proxy(driver)
    gc.collect()
    assert (driver.report().complaints, driver.report().live - before) == ([], {})


def distance(session, model, inputs):
    expected = offramp.Session(model, threads=1).run(inputs)
    return engines.distance(list(session.run(inputs).values()), list(expected.values()))


def test_the_op_suite(cli):
    assert re.search(r": [3-9]\d\d passed, \d+ declined, 0 failed$", cli.text("devices", "--test", "-d", SPEC))


def test_random_networks():
    for seed in range(5):
        error, place, _ = random_networks.check_delegated(random_networks.make_case(seed), [SPEC])
        assert error <= random_networks.TOLERANCE, f"seed {seed}: {place}"


@pytest.mark.parametrize("settings", [{}, AS_GPU], ids=["cpu", "gpu"])
def test_shapes_of_several_tiles(proxy, settings):
    proxy.reset(**settings)
    for name, (model, inputs) in LARGE_CASES.items():
        assert distance(proxy.open(model, fallback=False), model, inputs) < 1e-5, name


class TestOptions:
    def test_only_a_gpu_is_used_unasked_and_in_halves(self, proxy):
        proxy.reset(info_1000=2)
        spec = proxy.spec("")
        assert "device=0" in offramp.devices([spec])[0]["reason"]
        assert "no GPU" in error_of("device", lambda: offramp.Session(CNN, delegates=[spec], fallback=False))
        proxy.reset(**AS_GPU)
        assert 1e-5 < distance(offramp.Session(CNN, delegates=[spec], fallback=False), CNN, IMAGE) < 2e-3

    def test_a_device_by_a_part_of_its_name(self):
        name = offramp.devices([SPEC])[0]["name"]
        assert offramp.devices([f"opencl:device={name[1:6].upper()}"])[0]["name"] == name
        for absent in ("no such thing", "99"):
            assert name in offramp.devices([f"opencl:device={absent}"])[0]["reason"]

    @pytest.mark.parametrize("options", ["precision=fp64", "device=", "precision=int8,library=absent.so"])
    def test_a_wrong_value(self, options):
        assert "expected" in error_of("invalid_input", lambda: offramp.Session(CNN, delegates=[f"opencl:{options}"]))


class TestARun:
    @pytest.mark.parametrize("unified", [0, 1])
    def test_only_transfers_launches_and_waits_once(self, proxy, unified):
        proxy.reset(**{UNIFIED: unified})
        session = proxy.open()
        assert_as_cpu(session, CNN, IMAGE, 1e-4)
        proxy.reset()
        assert_as_cpu(session, CNN, {"x": -IMAGE["x"]}, 1e-4)
        report = proxy.report()
        transfers = {"MapBuffer", "UnmapMemObject"} if unified else {"WriteBuffer", "ReadBuffer"}
        assert set(report.calls) == {"clFinish", *(f"clEnqueue{name}" for name in {"NDRangeKernel", *transfers})}
        assert report.notes["wait"] == 1

    def test_has_one_kernel_for_a_product_and_what_follows_it(self):
        profile = offramp.Session(CNN, delegates=[SPEC]).profile(IMAGE)
        (region,) = profile["regions"]
        ops = {node["name"]: node["op"] for node in profile["nodes"]}
        assert [ops[event["node"]] for event in region["events"] if event["name"] == "product"] == ["conv", "conv"]
        assert all(event["unit"] == "us" and event["value"] > 0 for event in region["events"])
        assert not any(node["microseconds"] for node in profile["nodes"] if node["op"] in ("relu", "add"))

    def test_has_its_activations_take_turns_in_two_buffers(self, proxy):
        model = chain(*["Sin", "Cos"] * 8, shape="100")
        assert_as_cpu(proxy.open(model), model, {"x": normal(100)})
        assert proxy.report().notes["buffer 400"] == 4  # with the input and the output

    def test_may_give_one_tensor_under_several_shapes(self):
        model = onnx_model(
            "(float[2,3] x) => (a, b, c) { a = Sin(x)  b = Reshape(a, s)  c = Reshape(a, t) }",
            s=np.array([6]),
            t=np.array([3, 2]),
        )
        assert_as_cpu(offramp.Session(model, delegates=[SPEC]), model)

    def test_may_be_checked_and_isolated(self, warnings):
        session = offramp.Session(CNN, delegates=[SPEC], verify=True, isolate=True)
        assert_as_cpu(session, CNN, IMAGE, 1e-4)
        assert (delegated_share(session.explain()), warnings()) == (1, [])

    def test_in_a_forked_process_falls_back(self):
        session = offramp.Session(CNN, threads=1, delegates=[SPEC])
        session.run(IMAGE)

        def run():
            assert_as_cpu(session, CNN, IMAGE, 1e-4)
            assert "forked" in on_cpu(session)["A"]

        child = multiprocessing.get_context("fork").Process(target=run)
        child.start()
        child.join(60)
        child.kill()
        assert child.exitcode == 0


class TestLimits:
    def test_of_work_groups(self, proxy):
        proxy.reset(**AS_GPU, **dict.fromkeys(GROUP_LIMITS, 16))
        for name in ("attention", "softmax"):
            model, inputs = LARGE_CASES[name]
            assert distance(proxy.open(model, fallback=False), model, inputs) < 1e-5
        assert max(map(np.prod, proxy.noted("launch"))) == 16

    def test_of_a_kernels_own_work_groups(self, proxy):
        proxy.reset(**AS_GPU, **{GROUP_LIMITS[-1]: 16})
        model, inputs = LARGE_CASES["softmax"]
        assert distance(proxy.open(model, fallback=False), model, inputs) < 1e-5

    def test_of_local_memory(self, proxy):
        model, inputs = LARGE_CASES["attention"]
        for limit, fused in ((1 << 10, False), (5 << 10, True)):
            proxy.reset(**{LOCAL_MEMORY: limit})
            (region,) = proxy.open(model).profile(inputs)["regions"]
            assert ("attention" in {event["name"] for event in region["events"]}) == fused

    @pytest.mark.parametrize("limit", [LARGEST_BUFFER, GLOBAL_MEMORY])
    def test_of_memory(self, proxy, limit):
        proxy.reset(**{limit: 4000})
        model = layer(normal(3, 400, seed=1), rows=1)
        session = proxy.open(model)
        assert_as_cpu(session, model, {"x": normal(1, 3)})
        assert "4000" in on_cpu(session)["T"] and max(proxy.noted("buffer"), default=[0]) <= [4000]


class TestFailures:
    def test_a_build_gives_the_drivers_log(self, proxy):
        proxy.reset(source="#error a dark day")
        session = proxy.open(chain("Sin"))
        assert_as_cpu(session, chain("Sin"))
        assert "a dark day" in on_cpu(session)["SIN0"]

    def test_an_allocation_gives_its_cause(self, proxy):
        proxy.reset(fail="clCreateBuffer")
        assert "clCreateBuffer failed: the device is out of resources" in on_cpu(proxy.open(chain("Sin")))["SIN0"]

    def test_of_each_function_in_turn(self, proxy, tmp_path):
        model, inputs = layer(), {"x": normal(2, 3)}

        def run_twice(**options):
            session = proxy.open(model, **options)
            for _ in range(2):
                assert_as_cpu(session, model, inputs)

        run_twice(cache_dir=tmp_path)
        proxy.reset()
        run_twice(cache_dir=tmp_path)
        calls = proxy.report().calls
        for function in set(calls):
            for number in {1, calls.count(function)}:
                proxy.reset(fail=f"{function}:{number}")
                run_twice(cache_dir=tmp_path)


def test_a_second_session_builds_and_tunes_nothing(proxy, tmp_path):
    model, inputs = layer(normal(128, 96, seed=1), rows=128), {"x": normal(128, 128)}
    first = proxy.open(model, cache_dir=tmp_path)
    assert "clGetEventProfilingInfo" in proxy.report().calls, "it times the product"
    expected = first.run(inputs)
    proxy.reset()
    second = proxy.open(model, cache_dir=tmp_path)
    calls = proxy.report().calls
    assert cached(second) == [True] and "clCreateProgramWithSource" not in calls
    assert calls.count("clEnqueueNDRangeKernel") == 1  # it packs the weights
    np.testing.assert_equal(second.run(inputs), expected)


def test_other_shapes_share_the_weights(proxy):
    model = onnx_model("(float[n,3] x) => (y) { t = MatMul(x, w)  y = Tanh(t) }", w=normal(3, 101))
    session = proxy.open(model, fallback=False)
    for rows in (2, 5, 7):
        assert_as_cpu(session, model, {"x": normal(rows, 3)})
    assert (proxy.report().notes[f"buffer {3 * 101 * 4}"], proxy.report().notes[f"buffer {3 * 112 * 4}"]) == (1, 1)


def test_in_halves_only_a_row_of_infinite_masks_gives_zeros():
    model, inputs = case(
        {"q": (1, 2, 3, 4), "k": (1, 2, 5, 4), "v": (1, 2, 5, 4)},
        """t = Transpose<perm = [0,1,3,2]>(k)  s = MatMul(q, t)  m = Add(s, mask)  p = Softmax(m)
           n = IsNaN(p)  z = Where(n, zero, p)  y = MatMul(z, v)""",
        mask=np.array([[0], [-10000], [-np.inf]], np.float32).repeat(5, axis=1),
        zero=np.float32(0),
    )
    session = offramp.Session(model, delegates=["opencl:device=0,precision=fp16"], fallback=False)
    assert "attention" in {node["op"] for node in session.explain()["nodes"]}
    assert distance(session, model, inputs) < 5e-3
