import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from faulty import assert_as_cpu, cached, normal, on_cpu, onnx_model
from small_models import DEMO, REPOSITORY

import offramp


def test_the_demo_names_the_star(cli):
    top = cli.json("run", DEMO / "shapes.onnx", "-i", DEMO / "star.png", "--labels", DEMO / "labels.txt")["top"]
    assert top[0]["label"] == "star"
    assert (DEMO / "shapes.onnx").stat().st_size < 200_000


def test_the_c_api_through_ctypes():
    library = Path(offramp.__file__).parents[2] / "lib/libofframp.so"
    if not library.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{library} is absent: run `make build`")

    def name_shape(model):
        script = REPOSITORY / "examples/name_shape.py"
        arguments = [sys.executable, "-S", script, library, model, DEMO / "labels.txt"]
        return subprocess.run(arguments, capture_output=True, text=True)

    assert name_shape(DEMO / "shapes.onnx").stdout == "cross\n"
    assert "a PNG picture" in name_shape(DEMO / "star.png").stderr


@pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is absent")
def test_the_example_delegate_builds_from_the_headers_alone(cli, tmp_path):
    shutil.copytree(REPOSITORY / "examples/delegate", tmp_path / "toy")
    shutil.copytree(REPOSITORY / "include", tmp_path / "headers")
    for step in (["-B", "build", "-G", "Ninja", f"-DOFFRAMP_INCLUDE_DIR={tmp_path}/headers"], ["--build", "build"]):
        subprocess.run(["cmake", *step], cwd=tmp_path / "toy", check=True)
    toy = tmp_path / "toy/build/toy.so"

    text = """(float[n,3] x) => (float[n,5] y) {
        a = Gemm(x, w, b)  r = Relu(a)  s = Sin(r)  m = Mul(s, a)  y = Softmax(m) }"""
    model = onnx_model(text, w=normal(3, 5), b=normal(5))
    for hit in (False, True):
        session = offramp.Session(model, delegates=[f"{toy}:memory_mb=1"], cache_dir=tmp_path / "cache")
        assert_as_cpu(session, model)
        assert (list(on_cpu(session)), cached(session)) == (["S"], [hit, hit])
    events = session.profile({"x": normal(2, 3)})["regions"][0]["events"]
    assert [event["sources"] for event in events] == [["A"], ["A"], ["R"]]
    assert_as_cpu(session, model, {"x": normal(40_000, 3)})
    assert "memory_mb=1" in on_cpu(session)["A"]
    assert re.search(r": [1-9]\d* passed, \d+ declined, 0 failed", cli.text("devices", "--test", "-d", toy))


@pytest.mark.skipif(sys.version_info < (3, 11), reason="tokenizers needs Python 3.11")
def test_semantic_search(hub_file, tmp_path):
    for name in ("onnx/model.onnx", "tokenizer.json"):
        hub_file("Xenova/all-MiniLM-L6-v2", name)

    def nearest(*arguments):
        script = REPOSITORY / "examples/semantic_search.py"
        return subprocess.check_output([sys.executable, script, *arguments], encoding="utf-8").splitlines()[0]

    assert "Wrap the loaf" in nearest("how do I keep bread from going stale?")
    # More than a batch, with a passage longer than the model takes, as Windows saves it.
    passages = ["My laptop will not charge.", "", *(f"Bus {number} is late." for number in range(40)), "rain " * 600]
    (tmp_path / "notes.txt").write_text("\r\n".join(passages), "utf-8-sig")
    assert nearest("computer battery trouble", tmp_path / "notes.txt").endswith("  My laptop will not charge.")


def test_find_speech(corpus, tmp_path):
    def find(samples, rate=16_000, **encoding):
        soundfile.write(tmp_path / "sound.wav", samples, rate, **encoding)
        arguments = [REPOSITORY / "examples/find_speech.py", corpus / "onnx/silero-vad.onnx", tmp_path / "sound.wav"]
        printed = subprocess.check_output([sys.executable, *arguments], text=True)
        return np.array(re.findall(r"([0-9.]+) s", printed), float).reshape(-1, 2)

    speech, rate = soundfile.read(corpus / "inputs/speech-16k.wav")
    loud = np.flatnonzero(abs(speech) > 0.05)
    speech = speech[loud[0] : loud[-1]]
    hiss = np.random.default_rng(0).normal(0, 0.002, 2 * rate)
    twice = np.concatenate([hiss, speech, hiss, speech, hiss])
    length = len(speech) / rate
    found = find(twice)
    np.testing.assert_allclose(found, [[2, 2 + length], [4 + length, 4 + 2 * length]], atol=0.35)
    from_a_studio = np.stack([soxr.resample(twice, rate, 44_100)] * 2, axis=1)
    np.testing.assert_allclose(find(from_a_studio, 44_100, subtype="PCM_24", format="WAVEX"), found, atol=0.1)
    assert find(hiss).size == 0
