"""The command compile, and the others on .ofr files."""

import json
import os

import numpy as np
import pytest
import qnn
from compiled import cnn, flipped
from drivers import Driver, Report
from faulty import layer
from small_models import DEMO, dense, difference_and_sum, identity, save
from test_cli_tflite import signed_model

import offramp


def shapes(cli, *arguments):
    """Compiles, and gives {entry: its inputs' shapes}."""
    cli.text("compile", *arguments, "-o", "out.ofr")
    entries = cli.json("inspect", "out.ofr")["entries"]
    return {entry["name"]: [tensor["shape"] for tensor in entry["inputs"]] for entry in entries}


def test_a_compiled_model_names_the_shape(cli):
    report = cli.json("compile", DEMO / "shapes.onnx", "-o", "shapes.ofr")
    assert report == {"file": "shapes.ofr", "bytes": (cli.folder / "shapes.ofr").stat().st_size}
    assert cli.text("compile", "-o", "shapes.ofr", DEMO / "shapes.onnx").startswith("wrote shapes.ofr, ")
    flags = ["-i", DEMO / "star.png", "--labels", DEMO / "labels.txt"]
    assert cli.text("run", "shapes.ofr", *flags) == cli.text("run", DEMO / "shapes.onnx", *flags)


def test_the_command_and_python_write_the_same_bytes(cli):
    cli.text("compile", save(cli.folder, cnn()), "-o", "a.ofr", "--target", "neondot", "--shape", "x=1x3x9x9")
    offramp.compile(cnn(), cli.folder / "b.ofr", {"x": [1, 3, 9, 9]}, "neondot")
    assert (cli.folder / "a.ofr").read_bytes() == (cli.folder / "b.ofr").read_bytes()


def test_entries_are_named_or_go_by_their_files(cli):
    for name in ("first.onnx", "lr=0.1.onnx"):
        save(cli.folder, identity([2]), name)
    save(cli.folder, signed_model().bytes(), "signed.tflite")
    assert list(shapes(cli, "first.onnx")) == list(shapes(cli, "lr=0.1.onnx")) == ["main"]
    assert list(shapes(cli, "only=lr=0.1.onnx")) == ["only"]
    assert list(shapes(cli, "z=first.onnx", "first.onnx", "lr=0.1.onnx")) == ["z", "first", "lr=0.1"]
    assert list(shapes(cli, "signed.tflite")) == ["first", "second"]
    assert list(shapes(cli, "old=out.ofr", "first.onnx")) == ["old/first", "old/second", "first"]
    assert "first" in cli.error("compile", "first.onnx", "first.onnx", "-o", "out.ofr")


def test_shapes_go_by_entry_by_name_or_in_order(cli):
    path = save(cli.folder, difference_and_sum())
    assert shapes(cli, path, "--shape", "2x3", "--shape", "a=2x3") == {"main": [[2, 3], [2, 3]]}
    assert "too many" in cli.error("compile", path, "-o", "out.ofr", *["--shape", "2x3"] * 3)
    assert "twice" in cli.error("compile", path, "-o", "out.ofr", *["--shape", "main:a=2x3"] * 2)
    assert "other:a" in cli.error("compile", path, "-o", "out.ofr", "--shape", "other:a=2x3")

    save(cli.folder, identity(["n"], input_name="input:0"))
    both = [f"input={path}", f"b:c={path}"]
    assert shapes(cli, *both, "--shape", "input:0=4") == {"input": [[4]], "b:c": [[4]]}
    assert shapes(cli, *both, "--shape", "input:input:0=4") == {"input": [[4]], "b:c": [["n"]]}
    assert shapes(cli, *both, "--shape", "b:c:input:0=5", "--shape", "input:0=4") == {"input": [[4]], "b:c": [[5]]}


def test_every_command_takes_an_entry(cli):
    path = save(cli.folder, dense())
    shapes(cli, f"one={path}", f"many={path}", "--shape", "one:x=1x256", "--shape", "many:x=8x256")
    np.save(cli.folder / "x.npy", np.ones((8, 256), np.float32))
    assert cli.json("run", "out.ofr", "--entry", "many", "-i", "x.npy")["outputs"][0]["shape"] == [8, 512]
    for command in ("bench", "profile"):
        assert cli.json(command, "out.ofr", "--entry", "many", "--runs", 1)["inputs"][0]["shape"] == [8, 256]
    assert cli.json("explain", "out.ofr", "--entry", "many")["nodes"][0]["flops"] == 2 * 8 * 256 * 512
    assert '"one", "many"' in cli.error("run", "out.ofr", "--entry", "few", "-i", "x.npy")


def test_state_goes_into_the_file(cli):
    assert shapes(cli, save(cli.folder, difference_and_sum()), "--state", "and=b") == {"main": [["n", 3]]}


def test_inspect_describes_the_file(cli, find_driver):
    plugin = f"{find_driver('faulty')}:times=us"
    cli.text("compile", save(cli.folder, layer()), "-o", "out.ofr", "--target", "neon", "-d", plugin)
    report = cli.json("inspect", "out.ofr", "-d", plugin)
    release = offramp.__version__
    assert report["compiled"] == {"format_version": 1, "release": release, "target": "neon", "delegates": [plugin]}
    assert [region["cached"] for region in report["regions"]] == [True]
    head = f"format    version 1, written by Offramp {release}\ntarget    neon\ndelegate  {plugin}\n\ninput"
    assert cli.text("inspect", "out.ofr", "-d", plugin).startswith(head)
    assert "compiled" not in cli.json("inspect", "model.onnx")


def test_check_finds_a_flipped_weight(cli):
    cli.text("compile", save(cli.folder, dense()), "-o", "out.ofr")
    assert "match their checksum" in cli.text("inspect", "out.ofr", "--check")
    whole = (cli.folder / "out.ofr").read_bytes()
    for at in (len(whole) // 10, len(whole) // 2, len(whole) * 9 // 10):
        save(cli.folder, flipped(whole, at), "damaged.ofr")
        assert "checksum" not in cli.text("inspect", "damaged.ofr")
        assert "checksum" in cli.error("inspect", "damaged.ofr", "--check")
    assert json.loads(cli.run("inspect", "damaged.ofr", "--check", "--json").stdout)["error"]["code"] == "invalid_model"
    assert ".ofr" in cli.error("inspect", "model.onnx", "--check")


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["model.onnx"], 2, "--output"),
        (["-o", "out.ofr"], 2, "MODEL"),
        (["model.onnx", "-o", "out.ofr", "--shape", "x=big"], 2, "expected a shape"),
        (["model.onnx", "-o", "out.ofr", "--target", "mips"], 1, "neondot"),
        (["model.onnx", "-o", "out.ofr", "-d", "qnn:library=absent.so"], 1, "absent.so"),
        (["model.onnx", "-o", "model.onnx/out.ofr"], 1, "model.onnx/out.ofr"),
        (["model.onnx", "-o", "model.onnx"], 1, "model.onnx"),
        (["a=absent.onnx", "-o", "out.ofr"], 1, "absent.onnx"),
    ],
    ids=str,
)
def test_mistakes_write_nothing(cli, arguments, status, said):
    path = save(cli.folder, layer())
    assert said in cli.error("compile", *arguments, status=status)
    assert (list(cli.folder.iterdir()), path.read_bytes()) == ([path], layer())


def test_qnn_at_another_path_loads_the_binary_unless_its_release_differs(cli, find_driver):
    backend = qnn.wheel_folder() / "libQnnHtp.so"
    for name in ("a.ofr", "b.ofr"):
        cli.text("compile", save(cli.folder, qnn.cnn()), "-d", qnn.spec(library=backend), "-o", name)
    assert (cli.folder / "a.ofr").read_bytes() == (cli.folder / "b.ofr").read_bytes()

    def calls_and_log(**driver):
        settings = Driver.environment(backend=backend, report=cli.folder / "report", **driver)
        spec = qnn.spec(soc=None, library=find_driver("qnn_proxy"), performance="burst")
        result = cli.run("bench", "a.ofr", "--runs", 1, "--no-fallback", "-d", spec, env=os.environ | settings)
        assert result.returncode == 0, result.stderr
        return set(Report((cli.folder / "report").read_text()).calls), result.stderr

    assert calls_and_log() == ({"create_device", "load_context", "run"}, "")
    calls, log = calls_and_log(build="v2.99")
    assert "finalize" in calls and "load_context" not in calls
    assert "this is qnn on SM8650 (QNN v2.99)" in log


def test_a_missing_driver_is_an_error_and_no_fallback(cli):
    result = cli.run("compile", DEMO / "shapes.onnx", "-o", "a.ofr", "-d", "nnapi:library=absent.so")
    assert result.returncode == 1 and "cannot compile for nnapi" in result.stderr
    assert "falling back" not in result.stderr
