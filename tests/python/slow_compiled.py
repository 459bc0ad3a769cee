"""The checks of .ofr files that are too slow for CI: `make compiled`. They need the models that bench/zoo.py makes."""

import conform
import numpy as np
import onnx
import pytest
import qnn
import zoo
from compiled import assert_as_source, assert_same_bits, corpus_entries, distance_from_source
from onnx import helper
from small_models import tensor
from test_conformance import REFUSED

import offramp

ZOO = [zoo.ZOO / file for file in zoo.MODELS | zoo.OTHERS | zoo.BATCHED]
CORPUS = corpus_entries(zoo.CORPUS)
PATHS = {path.stem: path for path in ZOO} | {name: entry["path"] for name, entry in CORPUS.items()}
every_model = pytest.mark.parametrize("name", PATHS)


@pytest.fixture
def ofr(tmp_path):
    """pytest would keep the files of its latest three runs."""
    yield tmp_path / "model.ofr"
    for path in tmp_path.iterdir():
        path.unlink()


def usual_inputs(name):
    return zoo.corpus_inputs(CORPUS[name]) if name in CORPUS else dict(np.load(PATHS[name].with_suffix(".npz")))


def other_inputs(name):
    """Of other sizes, for the models that take any."""
    usual = usual_inputs(name)
    if name.startswith("minilm"):
        return [zoo.sentence(length) for length in (1, 7, 300)]
    if name.endswith("batched"):
        return [{"image": zoo.normal(batch, 3, 224, 224)} for batch in (1, 5)]
    if name == "piper":
        return [usual | {"input": usual["input"][:, :size], "input_lengths": np.array([size])} for size in (3, 21)]
    if name == "ppocr-rec-en":
        return [{"x": zoo.normal(batch, 3, 32, width)} for batch, width in ((1, 32), (3, 100))]
    if name == "silero-vad":
        return [{"input": zoo.normal(3, 288), "state": zoo.normal(2, 3, 128), "sr": np.array(8000)}]
    if name == "magika-v3-3":
        return [{"bytes": usual["bytes"].repeat(3, axis=0)}]
    return []


@every_model
def test_the_same_bits_and_bytes_in_a_file_near_the_size_of_the_weights(ofr, name):
    session = assert_as_source(PATHS[name], ofr, usual_inputs(name), *other_inputs(name), usual_inputs(name))
    has_winograd = any("winograd" in (node["kernel"] or "") for node in session.explain()["nodes"])
    # float16 weights are kept as the float32 that the CPU computes with.
    widening = 2 if "fp16" in name else 1
    program = 2**19  # with its tables, which outweigh a tiny quantised LSTM
    assert ofr.stat().st_size < (2.5 if has_winograd else 1.25) * widening * PATHS[name].stat().st_size + program
    offramp.compile(PATHS[name], ofr.with_name("again.ofr"), threads=1)
    assert ofr.with_name("again.ofr").read_bytes() == ofr.read_bytes()


@every_model
def test_right_answers_on_lesser_processors(ofr, monkeypatch, name):
    offramp.compile(PATHS[name], ofr)
    for isa in ("scalar", "avx2"):
        monkeypatch.setenv("OFFRAMP_ISA", isa)
        assert distance_from_source(ofr, PATHS[name], usual_inputs(name)) < 1e-5, isa


@every_model
def test_the_same_bits_from_files_for_other_processors(ofr, name):
    for target in ("neon", "neondot", "neoni8mm", "amx"):
        assert_as_source(PATHS[name], ofr, usual_inputs(name), target=target)


@pytest.mark.parametrize("name", [*CORPUS, "resnet18", "minilm", "mobilenetv2-int8"])
def test_qnn_s_regions_serve_beside_another_processor(ofr, monkeypatch, name):
    qnn.wheel_folder()
    inputs = usual_inputs(name)
    offramp.compile(PATHS[name], ofr, {key: value.shape for key, value in inputs.items()})
    source = qnn.session(ofr.read_bytes(), fallback=True)
    offramp.compile(ofr, ofr, target="neoni8mm", delegates=qnn.spec())
    assert_same_bits(qnn.session(ofr, fallback=True), source, inputs)
    monkeypatch.setenv("OFFRAMP_ISA", "scalar")
    assert set(qnn.cached(qnn.session(ofr, fallback=True, soc=None))) == {True}


def test_the_standard_s_cases_give_the_same_bits(ofr):
    for folder in conform.case_folders():
        if REFUSED.search(folder.name):
            continue
        print(folder.name)
        inputs, _ = conform.read_case(folder)
        assert_as_source(folder / "model.onnx", ofr, inputs)
        # As they come, the cases feed even their weights.
        model = onnx.load(folder / "model.onnx")
        if len(inputs) > 1 and all(info.type.HasField("tensor_type") for info in model.graph.input):
            model.graph.initializer.extend(onnx.numpy_helper.from_array(inputs.pop(key), key) for key in [*inputs][1:])
            assert_as_source(model.SerializeToString(), ofr, inputs)
            assert_as_source(model.SerializeToString(), ofr, inputs, target="neondot")


@pytest.mark.parametrize("name", ["minilm", "minilm-int8"])
def test_two_lengths_of_minilm_share_their_weights(ofr, name):
    lengths = {"short": 32, "long": 128}
    shapes = {entry: dict.fromkeys(zoo.sentence(1), [1, length]) for entry, length in lengths.items()}
    offramp.compile(PATHS[name], ofr, shapes["long"])
    one = ofr.stat().st_size
    offramp.compile(dict.fromkeys(lengths, PATHS[name]), ofr, shapes)
    assert ofr.stat().st_size < 1.1 * one
    session, source = offramp.Session(ofr), offramp.Session(PATHS[name])
    for entry, length in lengths.items():
        assert_same_bits(session, source, zoo.sentence(length, padding=5), entry=entry)


def test_a_file_over_4_gb(ofr, cli):
    """One table is over 4 GiB itself, and packed weights lie on both sides of it."""
    width, rows = 1024, 2**20 + 999
    picks = np.array([0, 2**19 + 1, 2**20 + 1, rows - 1])
    picked, (first, last) = zoo.normal(4, width), zoo.normal(2, width, width, seed=1) / 32
    with ofr.with_name("table").open("wb") as file:
        for row, values in zip(picks, picked, strict=True):
            file.seek(int(row) * values.nbytes)
            file.write(values.tobytes())
    table = onnx.TensorProto(name="table", dims=[rows, width], data_type=onnx.TensorProto.FLOAT, data_location=1)
    table.external_data.add(key="location", value="table")
    steps = [("MatMul", "x", "first", "a"), ("Gather", "table", "ids", "b"), ("Add", "a", "b", "c")]
    nodes = [helper.make_node(op, [a, b], [out]) for op, a, b, out in [*steps, ("MatMul", "c", "last", "y")]]
    weights = [onnx.numpy_helper.from_array(first, "first"), table, onnx.numpy_helper.from_array(last, "last")]
    inputs = [tensor("x", [4, width]), tensor("ids", [4], np.int64)]
    graph = helper.make_graph(nodes, "large", inputs, [tensor("y", [4, width])], weights)
    ofr.with_name("model.onnx").write_bytes(helper.make_model(graph).SerializeToString())

    offramp.compile(ofr.with_name("model.onnx"), ofr)
    ofr.with_name("table").unlink()
    assert ofr.stat().st_size > 2**32
    x = zoo.normal(4, width, seed=2)
    y = offramp.Session(ofr).run({"x": x, "ids": picks})["y"]
    np.testing.assert_allclose(y, (x @ first + picked) @ last, rtol=0, atol=1e-4)
    assert "match their checksum" in cli.text("inspect", ofr, "--check")
