"""The command diff."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
import qnn
from faulty import X, chain, normal, onnx_model
from small_models import save


@pytest.fixture
def plugin(find_driver):
    return str(find_driver("faulty"))


@pytest.fixture
def arguments(cli):
    """Up to the delegate, for SIN0, COS1 and TANH2."""
    np.save(cli.folder / "x.npy", X["x"])
    return ["diff", save(cli.folder, chain("Sin", "Cos", "Tanh")), "-i", "x.npy", "-d"]


def first_bad(report):
    return report["nodes"][report["first_bad"]]


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def reproduce(cli, printed):
    """Gives the printed command to a shell, and returns its report."""
    line = printed.splitlines()[-1]
    environment = os.environ | {"PATH": f"{cli.path.parent}:{os.environ['PATH']}"}
    return json.loads(subprocess.check_output(f"{line} --json", shell=True, cwd=cli.folder, env=environment))


def test_it_names_the_bad_node(cli, plugin, arguments):
    report = cli.json(*arguments, f"{plugin}:wrong=cos")
    sin, cos, tanh = report["nodes"]
    assert [node["verdict"] for node in report["nodes"]] == ["ok", "fault", "ok"]
    assert (report["first_bad"], report["made_up"], report["reproducer"]) == (1, [], None)
    assert (cos["sources"], cos["device"], cos["overflow"], sin["reason"]) == (["COS1"], "faulty", None, None)
    assert tanh["alone"] < 1e-5 < 0.1 < tanh["accumulated"] == pytest.approx(report["outputs"][0]["error"])
    assert (sin["least"], sin["greatest"]) == pytest.approx((np.sin(X["x"]).min(), np.sin(X["x"]).max()))

    printed = cli.text(*arguments, f"{plugin}:wrong=cos")
    figures = f"{cos['alone']:.1e} {cos['accumulated']:.1e} {cos['least']:.4g} {cos['greatest']:.4g}"
    assert f"{figures} fault faulty cos COS1".split() in map(str.split, printed.splitlines())
    assert f"{report['outputs'][0]['error']:.1e}  tanh2\n" in printed
    assert printed.endswith(f"the first bad node is COS1 (cos on faulty): {cos['reason']}\n")
    assert "made up" not in printed


def test_without_a_bad_node_nothing_is_written(cli, plugin, arguments):
    assert cli.text(*arguments, plugin, "-o", "out").endswith("no node is bad\nnothing was written\n")
    report = cli.json(*arguments, plugin, "-o", "out")
    assert (report["first_bad"], report["reproducer"]) == (None, None)
    assert not (cli.folder / "out").exists()
    result = cli.run(*arguments, f"{plugin}:ops=matmul")
    assert result.returncode == 0 and "no node was compared" in result.stdout


def test_it_says_which_inputs_are_made_up(cli, plugin):
    text = "(float[n,3] x, int64[2] i) => (float[2,3] y) { s = Sin(x) y = Gather(s, i) }"
    np.save(cli.folder / "x.npy", normal(1, 3))
    arguments = ["diff", save(cli.folder, onnx_model(text)), "-d", plugin]
    assert cli.json(*arguments)["made_up"] == ["x", "i"]
    assert re.search(r"^made up +i;", cli.text(*arguments, "-i", "x.npy"), re.MULTILINE)


@pytest.mark.parametrize("folder", ["out", "-it's $HOME"])
def test_the_reproducer_shows_the_fault_again(cli, plugin, folder):
    text = "(float[2,3] x) => (float[2,3] y) { z = Sin(x) a = Cos(x) d = Sub(z, a) y = Tanh(d) }"
    np.save(cli.folder / "x.npy", X["x"])
    arguments = ["diff", save(cli.folder, onnx_model(text)), "-i", "x.npy", "-d", f"{plugin}:wrong=sub"]
    arguments += [f"--output={folder}", "--tolerance", 0.125]
    printed = cli.text(*arguments)
    assert printed.endswith("--tolerance 0.125\n")
    (node,) = reproduce(cli, printed)["nodes"]
    report = cli.json(*arguments)
    assert (node["op"], node["verdict"], node["alone"]) == ("sub", "fault", first_bad(report)["alone"])

    saved = report["reproducer"]
    (expected,), (found,) = ([np.load(cli.folder / one["file"]) for one in saved[key]] for key in ("expected", "found"))
    np.testing.assert_allclose(expected, np.sin(X["x"]) - np.cos(X["x"]), atol=1e-6)
    np.testing.assert_allclose(found, expected + 1, atol=1e-6)
    model = onnx.load(cli.folder / saved["model"])
    assert [one["name"] for one in saved["inputs"]] == [one.name for one in model.graph.input]
    assert first_bad(cli.json(*saved["command"][1:]))["op"] == "sub"


@pytest.mark.parametrize("name", ["</script>", "../../x", "\x1b[2J\n$(touch here)'"])
def test_names_stay_text(cli, plugin, name):
    model = onnx.load_from_string(chain("Sin"))
    node = model.graph.node[0]
    node.name = node.input[0] = model.graph.input[0].name = name
    node.output[0] = model.graph.output[0].name = name + "y"
    arguments = ["diff", save(cli.folder, model.SerializeToString()), "-d", f"{plugin}:wrong=sin", "-o", "a/b"]
    assert first_bad(cli.json(*arguments))["sources"] == [name]
    printed = cli.text(*arguments)
    assert "the first bad node is " + name.replace("\x1b", r"\x1b").replace("\n", r"\x0a") in printed
    assert "\x1b" not in printed
    assert first_bad(reproduce(cli, printed))["verdict"] == "fault"
    folders = sorted(map(os.path.dirname, files_in(cli.folder)))
    assert folders == ["", "a/b", "a/b/cpu", "a/b/device", "a/b/inputs"]


def test_overflow_that_a_later_op_hides(cli):
    qnn.wheel_folder()
    text = """(float[1,64] x) => (float[1,64] y) {
        r = Relu(x) s = Mul(r, r) m = ReduceMean(s) q = Sqrt(m) d = Div(r, q) y = Tanh(d) }"""
    x = np.linspace(-100, 900, 64, dtype=np.float32)[None]
    np.save(cli.folder / "x.npy", x)
    arguments = ["diff", save(cli.folder, onnx_model(text)), "-i", "x.npy", "-d", qnn.spec(), "-o", "out"]
    report = json.loads(cli.text(*arguments, "--json"), parse_constant=pytest.fail)
    node = first_bad(report)
    assert (node["sources"], node["verdict"], node["overflow"]) == (["S"], "overflow", np.mean(x > 256))
    assert report["outputs"][0]["error"] > 0.1
    assert first_bad(cli.json(*report["reproducer"]["command"][1:]))["verdict"] == "overflow"


def test_an_infinite_error_is_still_a_number(cli, plugin):
    np.save(cli.folder / "x.npy", np.float32([1, 20]))
    arguments = ["diff", save(cli.folder, chain("Exp", shape="2")), "-i", "x.npy", "-d", f"{plugin}:half=1"]
    report = cli.json(*arguments)
    assert report["outputs"][0]["error"] == first_bad(report)["alone"] == sys.float_info.max
    assert re.search(r"inf +inf +2.718 +4.852e\+08 +50.0% +overflow", cli.text(*arguments))


def test_saturation(cli, plugin):
    text = """(int8[4] x) => (int8[4] y) {
        d = DequantizeLinear(x, scale, zero) a = Add(d, d) y = QuantizeLinear(a, scale, zero) }"""
    np.save(cli.folder / "x.npy", np.int8([1, -2, 3, 100]))
    model = onnx_model(text, scale=np.float32(0.5), zero=np.int8(0))
    arguments = ["diff", save(cli.folder, model), "-i", "x.npy", "-d", plugin]
    (node,) = cli.json(*arguments)["nodes"]
    assert (node["least"], node["greatest"], node["saturation"]) == (-2, 63.5, 0.25)
    assert re.search(r"greatest +saturation +verdict.*\n.* 63.5 +25.0% +ok", cli.text(*arguments))


def test_it_leaves_no_verdict(cli, plugin, arguments):
    flags = [f"{plugin}:wrong=cos", "--verify", "--cache-dir", "cache"]
    cli.text(*arguments, *flags)
    plan = cli.json("explain", arguments[1], "-d", *flags)
    assert {node["device"] for node in plan["nodes"]} == {"faulty"}


def test_refusals(cli, plugin, arguments):
    assert "--delegate is required" in cli.error(*arguments[:-1], status=2)
    result = cli.run("diff", arguments[1], "-d", f"{plugin}:absent=1", "--json")
    assert (result.returncode, json.loads(result.stdout)["error"]["code"]) == (1, "device")
    assert "made-up" not in result.stderr

    model = arguments[1].read_bytes()
    assert "would replace the model" in cli.error(*arguments, f"{plugin}:wrong=cos", "-o", ".")
    assert arguments[1].read_bytes() == model
    result = cli.run(*arguments, f"{plugin}:wrong=cos", "-o", "x.npy")
    assert result.returncode == 1 and "cannot write" in result.stderr and "COS1" in result.stdout
