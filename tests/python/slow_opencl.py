"""The OpenCL delegate on real models, on many random networks, and under Oclgrind. `make opencl` runs it."""

import re
import subprocess

import engines
import numpy as np
import pytest
import random_networks
import zoo
from delegation import delegated_share
from opencl_cases import AS_GPU, LARGE_CASES

import offramp

IN_HALVES = ["resnet18", "mobilenetv2", "efficientnet-b0", "dinov2-small", "minilm"]
OTHERS = ["detector", "unet", "inception-v3", "swin-tiny", "t5-small-encoder"]


def spec(precision):
    return f"opencl:device=0,precision={precision}"


@pytest.mark.parametrize(
    ("name", "precision"), [(name, "fp32") for name in IN_HALVES + OTHERS] + [(name, "fp16") for name in IN_HALVES]
)
def test_a_model(name, precision):
    model = zoo.ZOO / f"{name}.onnx"
    inputs = dict(np.load(model.with_suffix(".npz")))
    session = offramp.Session(model, threads=1, delegates=[spec(precision)])
    error = engines.distance(list(session.run(inputs).values()), engines.reference(model, inputs))
    plan = session.explain()
    print(f"| {name} | {precision} | {delegated_share(plan):.1%} | {len(plan['regions'])} | {error:.2g} |")
    assert error < (1e-4 if precision == "fp32" else 0.04)
    assert delegated_share(plan) >= 0.99 and len(plan["regions"]) <= 2


def test_random_networks():
    results = [random_networks.check_delegated(random_networks.make_case(seed), [spec("fp32")]) for seed in range(150)]
    errors, _, shares = zip(*results, strict=True)
    print(f"the largest error is {max(errors):.2g}, and on average {np.mean(shares):.1%} is delegated")
    assert [seed for seed, error in enumerate(errors) if error > random_networks.TOLERANCE] == []
    assert np.mean(shares) > 0.9


@pytest.mark.parametrize(("columns", "rows"), [(8, 4), (4, 8), (8, 8)])
def test_a_tile_that_a_gpu_may_choose(find_driver, columns, rows):
    """The work-items are counted for the first tile, which is smaller, and those that are left over do nothing."""
    driver = find_driver("opencl_proxy")
    driver.reset(**AS_GPU, source=f"#undef COLUMNS\n#undef ROWS\n#define COLUMNS {columns}\n#define ROWS {rows}")
    for name in ("matmul", "conv", "groups", "depthwise", "transposed"):
        model, inputs = LARGE_CASES[name]
        session = offramp.Session(model, delegates=[f"{spec('fp32')},library={driver}"], fallback=False)
        assert engines.distance([session.run(inputs)["y"]], [offramp.Session(model).run(inputs)["y"]]) < 1e-5, name


def under_oclgrind(cli, *arguments):
    """It reports to standard error. Its device counts as a GPU."""
    checks = ["--data-races", "--uniform-writes", "--check-api"]
    command = ["oclgrind", *checks, cli.path, *arguments]
    result = subprocess.run(command, capture_output=True, cwd=cli.folder, encoding="utf-8")
    assert (result.returncode, result.stderr[:3000]) == (0, "")
    return result.stdout


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_the_op_suite_under_oclgrind(cli, precision):
    assert "Oclgrind" in under_oclgrind(cli, "devices", "-d", spec(precision))
    summary = under_oclgrind(cli, "devices", "--test", "-d", spec(precision)).splitlines()[-1]
    print(summary)
    assert re.search(r": [3-9]\d\d passed, \d+ declined, 0 failed$", summary)


@pytest.mark.parametrize("name", LARGE_CASES)
def test_shapes_of_several_tiles_under_oclgrind(cli, name):
    model, inputs = LARGE_CASES[name]
    (cli.folder / "model.onnx").write_bytes(model)
    for key, value in inputs.items():
        np.save(cli.folder / key, value)
    files = [f"{key}.npy" for key in inputs]
    under_oclgrind(cli, "run", "model.onnx", "-d", spec("fp32"), "--no-fallback", "-o", ".", "-i", *files)
    assert engines.distance([np.load(cli.folder / "y.npy")], [offramp.Session(model).run(inputs)["y"]]) < 1e-5
