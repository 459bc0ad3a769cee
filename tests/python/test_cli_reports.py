"""The commands bench, profile and inspect."""

import re

import numpy as np
import pytest
import small_models as models
from onnx import helper

import offramp

SHAPES = models.DEMO / "shapes.onnx"


def lookups(token_types):
    """As a text encoder starts: token ids and token types, each an index into a table."""
    nodes = [
        helper.make_node("Gather", ["words", "ids"], ["word"]),
        helper.make_node("Gather", ["kinds", "types"], ["kind"]),
        helper.make_node("Add", ["word", "kind"], ["y"]),
    ]
    inputs = [models.tensor(name, ["batch", "length"], np.int64) for name in ("ids", "types")]
    tables = {"words": models.sample((9, 4)), "kinds": models.sample((token_types, 4))}
    return models.model(nodes, inputs, [models.tensor("y", ["batch", "length", 4])], tables)


def test_state_is_kept_by_the_session(cli):
    model = models.save(cli.folder, lookups(2))
    assert "expected an output and an input" in cli.error("bench", model, "--state", "y", status=2)
    assert "twice" in cli.error("bench", model, "--state", "y=ids", "--state", "y=types")
    nodes = [helper.make_node("Add", ["x", "before"], ["after"]), helper.make_node("Neg", ["after"], ["y"])]
    x, before, after, y = (models.tensor(name, [2]) for name in ("x", "before", "after", "y"))
    flags = [models.save(cli.folder, models.model(nodes, [x, before], [after, y])), "--state", "after=before"]
    np.save(cli.folder / "x.npy", np.float32([1, 2]))
    assert [(out["name"], out["values"]) for out in cli.json("run", *flags, "-i", "x.npy")["outputs"]] == [
        ("y", [-1, -2])
    ]
    assert [given["name"] for given in cli.json("bench", *flags, "--runs", 2)["inputs"]] == ["x"]


def test_state_whose_names_hold_an_equals_sign(cli):
    nodes = [helper.make_node("Add", ["x", "t=0"], ["t=1"]), helper.make_node("Neg", ["t=1"], ["y"])]
    x, before, after, y = (models.tensor(name, [2]) for name in ("x", "t=0", "t=1", "y"))
    model = models.save(cli.folder, models.model(nodes, [x, before], [after, y]))
    assert [given["name"] for given in cli.json("inspect", model, "--state", "t=1=t=0")["inputs"]] == ["x"]


def test_bench(cli):
    arguments = ["bench", models.save(cli.folder, models.dense()), "--shape", "x=7x256", "--threads", 3, "--runs", 11]
    report = cli.json(*arguments)
    assert report["inputs"] == [{"name": "x", "dtype": "float32", "shape": [7, 256]}]
    assert (report["runs"], report["threads"], report["flops"]) == (11, 3, 2 * 7 * 256 * 512)
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    assert min(report["open_ms"], report["first_run_ms"]) > 0
    assert re.search(r"x float32\[7,256\].*median +[\d.]+ ms +[\d.]+ GFLOP/s", cli.text(*arguments), re.DOTALL)


def test_bench_chooses_its_runs_and_names_the_instruction_set(cli, monkeypatch):
    monkeypatch.setenv("OFFRAMP_ISA", "scalar")
    report = cli.json("bench", SHAPES, "-i", models.DEMO / "star.png")
    assert report["instruction_set"] == "scalar"
    assert report["runs"] >= 3


@pytest.mark.parametrize("command", ["bench", "profile"])
@pytest.mark.parametrize(
    ("content", "flags", "shapes"),
    [
        (lookups(2), "", [[1, 128], [1, 128]]),
        (lookups(1), "", [[1, 128], [1, 128]]),
        (lookups(2), "--shape types=2x5", [[2, 5], [2, 5]]),
        (lookups(2), "-i ids.npy", [[1, 3], [1, 3]]),
        (models.identity(["n", "c", "h", "w"], np.float16), "", [[1, 3, 224, 224]]),
        (models.identity(["n", "side", "side", 3], np.uint8), "--shape 2x8x8x3", [[2, 8, 8, 3]]),
        (models.identity([], bool), "", [[]]),
    ],
    ids=["text", "a table of one row", "one shape for both", "one file for both", "picture", "unnamed", "scalar"],
)
def test_makes_up_inputs(cli, command, content, flags, shapes):
    np.save(cli.folder / "ids.npy", np.int64([[8, 0, 3]]))
    report = cli.json(command, models.save(cli.folder, content), "--runs", 1, *flags.split())
    assert [tensor["shape"] for tensor in report["inputs"]] == shapes


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--shape x=7x255", '--shape 7x255 does not fit input "x" float32[rows,256]'),
        ("--shape x=7", "does not fit"),
        ("--shape z=7x256", 'names no input of the model, which takes "x"'),
        ("--shape x=99999999999x256", "the inputs may have"),
    ],
)
def test_bad_shapes(cli, flags, message):
    assert message in cli.error("bench", models.save(cli.folder, models.dense()), *flags.split())


def test_a_failure_on_made_up_inputs_says_so(cli):
    nodes = [helper.make_node("Reshape", ["x", "shape"], ["y"])]
    content = models.model(
        nodes, [models.tensor("x", [1, "n"])], [models.tensor("y", None)], {"shape": np.int64([-1, 7])}
    )
    assert "made-up inputs: x float32[1,128]. Choose" in cli.error("bench", models.save(cli.folder, content))


def test_profile(cli):
    report = cli.json("profile", SHAPES)
    assert sum(node.pop("microseconds") for node in report["nodes"]) > 0
    assert {key: report[key] for key in ("nodes", "regions")} == offramp.Session(SHAPES).explain()

    _, steps, ops = (table.splitlines() for table in cli.text("profile", SHAPES).split("\n\n"))
    assert steps[0].split() == ["µs", "share", "GFLOP/s", "op", "kernel", "step"]
    assert [line.split()[-1] for line in steps[1:]] == [node["name"] for node in report["nodes"]]
    assert sum(float(line.split()[1].rstrip("%")) for line in steps[1:]) == pytest.approx(100, abs=0.05 * len(steps))
    microseconds, share, rate, op, count = ops[-1].split()
    assert (share, op, int(count)) == ("100.0%", "total", len(report["nodes"]))
    flops = sum(node["flops"] for node in report["nodes"])
    assert float(rate) == pytest.approx(flops / float(microseconds) / 1e3, rel=0.05, abs=0.1)


def test_inspect(cli):
    path = models.save(cli.folder, models.dense(rows=4))
    assert [line.split() for line in cli.text("inspect", path).splitlines()] == [
        ["input", "x", "float32[4,256]"],
        ["output", "y", "float32[4,512]"],
        [],
        ["op", "steps", "MFLOP"],
        ["matmul", "1", "1.0"],
        ["total", "1", "1.0"],
    ]


def test_inspect_leaves_out_a_cost_that_depends_on_the_inputs(cli):
    path = models.save(cli.folder, models.dense())
    assert "MFLOP" not in cli.text("inspect", path)
    ports = {
        "inputs": [{"name": "x", "dtype": "float32", "shape": ["rows", 256]}],
        "outputs": [{"name": "y", "dtype": "float32", "shape": ["rows", 512]}],
    }
    assert cli.json("inspect", path) == {
        **ports,
        "entries": [{"name": "main", **ports}],
        **offramp.Session(path).explain(),
    }


def test_inspect_dumps_the_graph(cli):
    graph = cli.text("inspect", SHAPES, "--graph")
    assert len(re.findall(r"= conv\b", graph)) == 5
    assert cli.json("inspect", SHAPES, "--graph")["graph"] == graph
