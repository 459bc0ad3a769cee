import json

import numpy as np
import pytest
import small_models as models
from onnx import parser

ENDLESS = """<ir_version: 9, opset_import: ["": 18]>
    graph (float[n] x) => (float[n] y) {
        yes = Constant<value = bool {1}>()
        y = Loop("", yes, x) <body = body (int64 i, bool on, float[n] a) => (bool still, float[n] b) {
            still = Identity(on)
            b = Neg(a)
        }>
    }"""


def limit_message(cli, *arguments):
    result = cli.run(*arguments, "--json")
    error = json.loads(result.stdout)["error"]
    assert (result.returncode, error["code"]) == (1, "limit")
    return error["message"]


@pytest.fixture(params=["bench", "profile", "explain", "diff"])
def command(request, find_driver):
    """Each of those that make inputs up."""
    return [request.param, "-d", find_driver("faulty")] if request.param == "diff" else [request.param]


def test_timeout_ends_an_endless_run(cli):
    np.save(cli.folder / "x.npy", np.float32([1]))
    model = models.save(cli.folder, parser.parse_model(ENDLESS).SerializeToString())
    assert "timeout" in limit_message(cli, "run", model, "-i", "x.npy", "--timeout", 0.05)


def test_timeout_with_made_up_inputs(cli, command):
    model = models.save(cli.folder, parser.parse_model(ENDLESS).SerializeToString())
    assert "timeout" in limit_message(cli, *command, "--timeout", 0.05, model)


@pytest.mark.parametrize(
    ("shape", "flags", "message"),
    [
        (["n", 2**29], [], "float32[1,536870912] needs 2147483648 bytes, and the inputs may have 1073741824"),
        (["n", 2**20], ["--memory-limit", "1M"], "needs 4194304 bytes, and the inputs may have 1048576"),
        ([f"d{axis}" for axis in range(12)], [], "is too large"),
    ],
    ids=["by default", "as asked", "many axes"],
)
def test_absurd_inputs_are_not_made_up(cli, command, shape, flags, message):
    error = limit_message(cli, *command, "--threads", 1, *flags, models.save(cli.folder, models.identity(shape)))
    assert error.startswith('cannot make up input "x": ')
    assert message in error


def test_inputs_count_together(cli):
    model = models.save(cli.folder, models.difference_and_sum())
    error = limit_message(cli, "bench", model, "--shape", "50000x3", "--memory-limit", "1M")
    assert '"b": float32[50000,3] needs 600000 bytes beside the others\' 600000' in error


def test_a_picture_does_not_fill_an_absurd_batch(cli):
    model = models.save(cli.folder, models.identity([10_000, 3, "h", "w"]))
    assert "float32[10000,3,224,224] needs" in limit_message(cli, "run", model, "-i", models.DEMO / "star.png")


@pytest.mark.parametrize("size", ["64M", "64mb", "1GiB", "67108864"])
def test_memory_limit_bounds_the_session(cli, size):
    np.save(cli.folder / "x.npy", models.sample((1000, 256)))
    arguments = "run", models.save(cli.folder, models.dense()), "-i", "x.npy", "--threads", 2, "--memory-limit"
    assert "float32[1000,512]" in cli.text(*arguments, size)
    assert "memory_limit is 1048576 bytes" in limit_message(cli, *arguments, "1M")


@pytest.mark.parametrize("flag", ["--memory-limit", "--timeout"])
@pytest.mark.parametrize("value", ["0", "-1", "lots", "1.5G", "99999999999E"])
def test_wrong_limits(cli, flag, value):
    assert f'{flag}: found "{value}"; expected' in cli.error("run", "m", f"{flag}={value}", status=2)
