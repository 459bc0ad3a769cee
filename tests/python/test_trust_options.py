"""The options for verification, isolation and placement, and their reports, in Python and in the command."""

import json
import re

import numpy as np
import pytest
from faulty import X, chain, error_of, places
from small_models import save

import offramp

MODEL = chain("Sin", "Cos")


@pytest.fixture
def plugin(find_driver):
    return str(find_driver("faulty"))


@pytest.mark.parametrize(
    ("option", "values"),
    [
        ("placement", ["fastest", "", 1, ["greedy"]]),
        ("verify", ["yes", 0, -0.1, float("nan"), float("inf"), np.zeros(2)]),
        ("verify_every", [0, -1, 1.5, True, "2", 2**31]),
        ("isolate", ["no", None]),
        ("driver_timeout", [0, -1, float("nan"), 10**400, True, "1"]),
    ],
)
def test_wrong_arguments(tmp_path, option, values):
    for value in values:
        for call in (offramp.Session, lambda model, **options: offramp.compile(model, tmp_path / "a.ofr", **options)):
            message = error_of("invalid_input", lambda: call(MODEL, **{option: value}))  # noqa: B023
            assert message.startswith(f"{option} is {value!r}; expected")


@pytest.mark.parametrize(
    "flags",
    [
        "--placement fastest",
        "--tolerance 0",
        "--tolerance nan",
        "--tolerance 1%",
        "--verify-every 0",
        "--driver-timeout=-1",
        "--driver-timeout 1e999",
        "--no-verify --verify",
        "--no-verify --tolerance 0.1",
        "--no-verify --verify-every 2",
    ],
)
def test_wrong_flags(cli, flags):
    assert re.match("--[a-z-]+", flags)[0] in cli.error("explain", "model.onnx", *flags.split(), status=2)


@pytest.mark.parametrize(
    ("options", "flags", "device"),
    [
        ({}, [], "faulty"),
        ({"verify": False}, ["--no-verify"], "faulty"),
        ({"verify": True}, ["--verify"], "cpu"),
        ({"verify": 1}, ["--verify"], "cpu"),
        ({"verify": np.float32(0.01)}, ["--tolerance", 0.01], "cpu"),
        ({"verify": 100}, ["--tolerance", 100], "faulty"),
        ({"verify_every": np.int64(2)}, ["--verify-every", 2], "cpu"),
    ],
)
def test_python_and_the_command_verify_alike(cli, faulty, options, flags, device):
    session = faulty.open(MODEL, "wrong=cos", **options)
    session.run(X)
    assert places(session) == {"SIN0": "faulty", "COS1": device}
    (region,) = session.explain()["regions"]
    assert ("error" in region) == any(options.values())
    np.save(cli.folder / "x.npy", X["x"])
    result = cli.run(
        "explain", save(cli.folder, MODEL), "-d", faulty.spec("wrong=cos"), "-i", "x.npy", *flags, "--json"
    )
    assert json.loads(result.stdout)["regions"] == [region]


def test_explain_prints_checked_errors(cli, plugin):
    arguments = ["explain", save(cli.folder, MODEL), "-d", f"{plugin}:half=1", "--verify"]
    unchecked = cli.text(*arguments)
    assert "checked error" not in unchecked and "give them with -i" in unchecked
    np.save(cli.folder / "x.npy", X["x"])
    (region,) = cli.json(*arguments, "-i", "x.npy")["regions"]
    checked = cli.text(*arguments, "-i", "x.npy")
    assert re.search(rf"checked error\n.* no +{region['error']:.1e}\n", checked) and "-i" not in checked


def test_measurements(cli, faulty):
    assert "measurements" not in faulty.open(MODEL, placement="greedy").explain()
    cache = cli.folder / "cache"
    faulty.open(MODEL, placement="measured", cache_dir=cache).run(X)
    measurements = faulty.open(MODEL, placement="measured", cache_dir=cache).explain()["measurements"]
    arguments = ["explain", save(cli.folder, MODEL), "-d", faulty.spec(), "--threads", 1]
    arguments += ["--placement", "measured", "--cache-dir", cache]
    assert cli.json(*arguments)["measurements"] == measurements
    first = measurements[0]
    cpu, device = first["times"]
    assert (first["nodes"], first["cached"], cpu["device"], device["device"]) == (
        ["sin0", "cos1"],
        True,
        "cpu",
        "faulty",
    )
    row = f"cpu {cpu['microseconds']:.1f}, faulty {device['microseconds']:.1f} {first['chosen']} yes SIN0, COS1"
    assert row.split() in map(str.split, cli.text(*arguments).splitlines())


@pytest.mark.parametrize("command", ["bench --runs 1", "profile --runs 1", "explain --shape 2x3"])
def test_made_up_inputs_leave_no_verdict(cli, plugin, command):
    flags = [save(cli.folder, MODEL), "-d", plugin, "--verify", "--cache-dir", "cache"]
    name, *own = command.split()

    def remembered():
        return "error" in json.loads(cli.run("explain", *flags, "--json").stdout)["regions"][0]

    assert "only on made-up inputs" in cli.run(name, *flags, *own).stdout
    assert not remembered()
    np.save(cli.folder / "x.npy", X["x"])
    assert "made-up" not in cli.run(name, *flags, *own, "-i", "x.npy").stdout
    assert remembered()
