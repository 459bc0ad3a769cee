"""What is not a delegate's fault: the disk, a kill, a timeout, a fork, a model that is extreme."""

import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from faulty import assert_as_cpu, cached, chain, error_of, layer, normal, on_cpu, onnx_model, places
from kirin import IMAGE, small_cnn

import offramp

LARGE = layer(normal(3, 4096), rows="n")


def rows(count):
    return {"x": normal(count, 3)}


def test_a_full_cache_costs_a_warning_and_leaves_no_file(faulty, warnings, tmp_path):
    session = faulty.open(LARGE, cache_dir=tmp_path / "cache", fallback=False)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        assert_as_cpu(session, LARGE, rows(1))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (warning,) = warnings()
    assert "is not cached" in warning
    assert list((tmp_path / "cache").iterdir()) == []
    assert_as_cpu(session, LARGE, rows(2))
    assert [path.suffix for path in (tmp_path / "cache").iterdir()] == [".offramp"]


def run_python(folder, body, *before):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(offramp.__file__).parents[1]), *sys.path])}
    command = [*before, sys.executable, "-B", "-c", textwrap.dedent(body)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(("mount", "words"), [("size=16k", "No space left"), ("ro", "Read-only")])
def test_a_cache_on_a_full_or_read_only_disk(faulty, tmp_path, mount, words):
    mounting = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o {mount} none cache && exec "$@"', "sh"]
    (tmp_path / "cache").mkdir()
    if not shutil.which("unshare") or run_python(tmp_path, "", *mounting).returncode != 0:
        pytest.skip("no file system can be mounted here")
    body = f"""
        import os, offramp
        from test_delegate_faults import LARGE, assert_as_cpu, rows
        for isolate in (False, True):
            options = dict(cache_dir="cache", fallback=False, verify=True, isolate=isolate)
            assert_as_cpu(offramp.Session(LARGE, delegates=[{faulty.spec()!r}], **options), LARGE, rows(1))
        assert not [name for name in os.listdir("cache") if not name.endswith(".offramp")]
    """
    result = run_python(tmp_path, body, *mounting)
    assert result.returncode == 0, result.stderr
    assert words in result.stderr


@pytest.mark.parametrize("keeps", ["bytes", "folder"])
def test_a_cache_that_vanishes_is_made_again(faulty, warnings, tmp_path, keeps):
    options = {"cache_dir": tmp_path / "a/b", "verify": True, "fallback": False}
    session = faulty.open(LARGE, f"keeps={keeps}", **options)
    assert_as_cpu(session, LARGE, rows(1))
    shutil.rmtree(tmp_path / "a")
    for count in (1, 2):
        assert_as_cpu(session, LARGE, rows(count))
    later = faulty.open(LARGE, f"keeps={keeps}", **options)
    assert_as_cpu(later, LARGE, rows(2))
    assert (cached(later), warnings()) == ([True], [])


@pytest.mark.parametrize("writer", ["cache", "compile"])
def test_a_kill_during_a_write_leaves_nothing(faulty, tmp_path, writer):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no files without names")
    (tmp_path / "model.onnx").write_bytes(layer(normal(3, 4096)))
    (tmp_path / "model.ofr").write_bytes(b"older")
    write = {
        "cache": f"offramp.Session('model.onnx', delegates=[{faulty.spec()!r}], cache_dir='.')",
        "compile": "offramp.compile('model.onnx', 'model.ofr')",
    }
    body = f"""
        import resource, signal, offramp
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        {write[writer]}
    """
    assert run_python(tmp_path, body).returncode == -signal.SIGXFSZ
    assert sorted(os.listdir(tmp_path)) == ["model.ofr", "model.onnx"]
    assert (tmp_path / "model.ofr").read_bytes() == b"older"


@pytest.mark.parametrize("options", [{"verify": True}, {"verify": True, "isolate": True}, {"placement": "measured"}])
def test_timeouts_at_any_point_are_not_held_against_the_device(faulty, warnings, tmp_path, options):
    model = chain("Sin", "Tanh", "Cos", "Abs", shape="n,3")
    options |= {"cache_dir": tmp_path, "fallback": False}
    session = faulty.open(model, "slow=sin+cos", **options)
    timeout = 1e-4
    while True:
        try:
            session.run(rows(2), timeout=(timeout := timeout * 1.3))
            break
        except offramp.Error as error:
            assert (error.code, "timeout" in str(error)) == ("limit", True)
    assert timeout > 2e-4
    for each in (session, faulty.open(model, "slow=sin+cos", **options)):
        assert_as_cpu(each, model, rows(2))
        assert on_cpu(each) == {}
    assert warnings() == []


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("name", ["nnapi", "nnrt", "hiai"])
def test_a_forked_process_leaves_the_driver_alone(find_driver, name):
    driver, model = find_driver(name), small_cnn()
    driver.reset()
    spec = f"{name}:library={driver}"
    sessions = [offramp.Session(model, threads=1, delegates=[spec], fallback=True)]
    sessions[0].run(IMAGE)
    assert name in places(sessions[0]).values()

    def in_child():
        before = driver.report()
        sessions.append(offramp.Session(model, threads=1, delegates=[spec]))
        for session in sessions:
            assert_as_cpu(session, model, IMAGE)
            assert "forked" in on_cpu(session)["conv"]
        sessions.clear()
        assert (driver.report().calls, driver.report().live) == (before.calls, before.live)

    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
    assert_as_cpu(sessions[0], model, IMAGE, 1e-2)
    assert name in places(sessions[0]).values()


def test_a_delegates_text_has_a_limit():
    assert "16384" in error_of("limit", lambda: offramp.devices(["nnrt:library=" + "x" * 10_000_000]))


@pytest.mark.parametrize("name", ["qnn", "nnapi", "nnrt", "hiai", "opencl"])
def test_a_library_needs_a_name(name):
    assert "library is ''" in error_of("invalid_input", lambda: offramp.devices([f"{name}:library="]))


def test_auto_is_a_known_name():
    assert "auto" in error_of("invalid_input", lambda: offramp.devices(["absent"]))
    assert offramp.devices(["auto"]) == offramp.devices()


def test_sizes_beyond_32_bits_never_reach_a_driver(faulty):
    text = """(float[1,1,2,2] x, float[1,4] boxes, int64[1] images) => (float[1,1,1,1] y) {
        y = RoiAlign<sampling_ratio = 4294967297>(x, boxes, images) }"""
    assert "does not fit 32 bits" in on_cpu(faulty.open(onnx_model(text)))["Y"]

    text = """(bool go, float[1] x) => (float[1] y) { y = If(go) <
        then_branch = a () => (float[1] t) { e = Expand(x, size)  s = Sin(e)  t = ReduceMax(s) },
        else_branch = b () => (float[1] u) { u = Tanh(x) }> }"""
    session = faulty.open(onnx_model(text, size=np.array([2**31])))
    assert any("2^31 elements" in (node["reason"] or "") for node in session.explain()["nodes"])


def test_a_node_is_not_decomposed_without_end(find_driver):
    text = "(float[1,1,40,40,40,1,1] x) => (float[1,1,1,1,1,1,1] y) { y = Conv(x, w) }"
    model = onnx_model(text, w=normal(1, 1, 40, 40, 40, 1, 1))
    session = offramp.Session(model, delegates=[f"nnrt:library={find_driver('nnrt')}"])
    assert any("too many nodes" in node["reason"] for node in session.explain()["nodes"])
