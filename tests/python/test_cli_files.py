"""The paths that the command takes, and what it leaves when writing fails."""

import json
import os
import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import small_models as models


@pytest.mark.parametrize("name", ["my files", "lr=0.1", "x=y", "модели 模型 🙂", "[a,b] c", "it's: {0} %s", "n" * 240])
def test_every_path_may_have_any_name(cli, name):
    (cli.folder / name).mkdir()
    stem = f"{name}/{name}"
    for source, suffix in [("shapes.onnx", ".onnx"), ("star.png", ""), ("labels.txt", ".txt")]:
        shutil.copy(models.DEMO / source, cli.folder / (stem + suffix))
    assert cli.json("compile", f"{stem}.onnx", "-o", f"{stem}.ofr")["file"] == f"{stem}.ofr"
    cli.text("compile", f"main={stem}.onnx", "-o", f"{stem}.ofr")
    report = cli.json("run", f"{stem}.ofr", "-i", stem, "--labels", f"{stem}.txt", "-o", f"{stem}.out")
    assert report["top"][0]["label"] == "star"
    assert np.load(cli.folder / report["outputs"][0]["file"]).argmax() == report["top"][0]["index"]
    given = f"{report['inputs'][0]['name']}={stem}"
    cli.text("profile", f"{stem}.onnx", "-i", given, "--trace", f"{stem}.json", "--html", f"{stem}.html")
    assert json.loads((cli.folder / f"{stem}.json").read_text())["otherData"]["model"] == f"{stem}.onnx"
    assert len(list((cli.folder / name).iterdir())) == 7


@pytest.mark.parametrize("name", ["x=1.npy", "[1].npy", "run", "\udcff.npy"], ids=ascii)
def test_an_input_file_may_have_any_name(cli, name):
    np.save(cli.folder / "plain.npy", np.float32([7]))
    (cli.folder / "plain.npy").rename(cli.folder / name)
    model = models.save(cli.folder, models.identity([1]))
    assert cli.text("run", model, "-i", name) == "y  float32[1]  7\n"


@pytest.fixture
def dense(cli):
    np.save(cli.folder / "x.npy", models.sample((4, 256)))
    return models.save(cli.folder, models.dense())


WRITERS = ["run -i x.npy -o out", "profile --trace out/y.npy", "profile --html out/y.npy", "compile -o out/y.npy"]


@pytest.mark.parametrize("command", WRITERS)
def test_a_write_that_fails_leaves_the_old_file(cli, dense, command):
    (cli.folder / "out").mkdir()
    verb, *flags = command.split()
    cli.text(verb, dense, *flags)
    old = (cli.folder / "out/y.npy").read_bytes()
    result = cli.run(verb, dense, *flags, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert (result.returncode, result.stderr) == (1, "offramp: cannot write out/y.npy: File too large\n")
    assert [(path.name, path.read_bytes()) for path in (cli.folder / "out").iterdir()] == [("y.npy", old)]


def test_a_kill_leaves_no_part_of_a_file_under_its_name(cli):
    values = np.zeros(64 << 20, np.uint8)
    np.savez_compressed(cli.folder / "x.npz", values)
    model = models.save(cli.folder, models.identity(values.shape, values.dtype))
    (out := cli.folder / "out").mkdir()
    with subprocess.Popen([cli.path, "run", model, "-i", "x.npz", "-o", out], cwd=cli.folder) as process:
        while process.poll() is None and not any(out.iterdir()):
            pass
        process.kill()
    (left,) = out.iterdir()
    assert left.suffix == ".partial" or np.load(left).shape == values.shape


def test_a_link_stays_one_and_permissions_are_kept(cli, dense):
    (target := cli.folder / "target").touch(0o600)
    (cli.folder / "link").symlink_to("target")
    cli.text("profile", dense, "--trace", "link")
    assert "traceEvents" in json.loads(target.read_text())
    assert target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("path", "reason"), [("new/", "Is a directory"), ("/dev/full", "No space left on device")])
def test_paths_that_take_no_file(cli, dense, path, reason):
    assert cli.error("profile", dense, "--html", path) == f"offramp: cannot write {path}: {reason}\n"


def test_a_pipe_is_written_to(cli, dense):
    os.mkfifo(cli.folder / "pipe")
    with os.fdopen(os.open(cli.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        cli.text("profile", dense, "--threads", 1, "--trace", "pipe")
        assert "traceEvents" in json.load(pipe)


@pytest.mark.parametrize("command", ["--version", "run --help", "inspect model.onnx", "run model.onnx -i x.npy --json"])
@pytest.mark.parametrize("kind", ["full", "closed", "unread"])
def test_a_standard_output_that_takes_nothing(cli, dense, command, kind):
    reading, writing = os.pipe()
    os.close(reading)
    with Path("/dev/full").open("w") as full, os.fdopen(writing, "w") as unread:
        how = {"full": {"stdout": full}, "closed": {"preexec_fn": lambda: os.close(1)}, "unread": {"stdout": unread}}
        result = subprocess.run([cli.path, *command.split()], stderr=subprocess.PIPE, cwd=cli.folder, **how[kind])
    assert (result.returncode, result.stderr) == (1, b"offramp: cannot write to the standard output\n")
