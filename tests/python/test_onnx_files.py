"""The ways in which a file can hold a graph and its weights."""

import os
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_text import load, parse, refusal, run

import offramp

X = np.array([1, -2, 3], np.float32)
WEIGHTS = np.arange(3, dtype=np.float32)


def constant_model(tensor) -> onnx.ModelProto:
    model = parse("() => (y) { y = Identity(w) }")
    (model.graph.initializer if isinstance(tensor, onnx.TensorProto) else model.graph.sparse_initializer).append(tensor)
    return model


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "dtype", [*"f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 ?".split(), ml_dtypes.bfloat16], ids=lambda dtype: np.dtype(dtype).name
)
def test_every_type_in_raw_and_typed_fields(dtype, raw):
    values = np.array([[0, 1, -3], [100, -1, 7]]).astype(dtype)
    tensor = helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(values.dtype), values.shape, values, raw=raw)
    (y,) = run(constant_model(tensor))
    assert (y.dtype, y.shape, y.tobytes()) == (values.dtype, values.shape, values.tobytes())


def test_repeated_fields_packed_or_not():
    def field(number: int, payload: bytes) -> bytes:
        return bytes([number << 3 | 2, len(payload)]) + payload

    one_float = bytes([4 << 3 | 5])
    tensor = field(1, b"\3") + b"\x10\1" + one_float + X[:1].tobytes() + field(4, X[1:].tobytes()) + field(8, b"w")
    # A second graph field is merged into the first.
    file = parse("() => (y) { y = Identity(w) }").SerializeToString() + field(7, field(5, tensor))
    assert offramp.Session(file).run({})["y"].tolist() == X.tolist()


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initializer(indices):
    values = numpy_helper.from_array(X[:2], "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [2, 3])
    assert run(constant_model(sparse))[0].tolist() == [[0, 1, 0], [0, 0, -2]]
    sparse.dims[1] = 2
    assert "out of range" in refusal(constant_model(sparse), "invalid_model")


def test_an_initializer_among_the_inputs_is_a_constant():
    model = parse("(float[3] w = {1, 2, 3}, float[3] x, float[1] unused) => (y, x, y) { y = Add(x, w) }")
    session = load(model)
    assert [info.name for info in session.inputs] == ["x", "unused"]
    outputs = session.run({"x": X, "unused": X[:1]})
    assert {name: value.tolist() for name, value in outputs.items()} == {"y": [2, 0, 6], "x": X.tolist()}


def test_a_long_model_in_reverse_order():
    model = parse("(float[3] t0) => (t20000) {}")
    model.graph.node.extend(helper.make_node("Identity", [f"t{i}"], [f"t{i + 1}"]) for i in reversed(range(20000)))
    assert run(model, t0=X)[0].tolist() == X.tolist()


@pytest.mark.parametrize("size", [None, -1, "", "?", "None", "-1"])
def test_unnamed_dimensions_are_independent(size):
    model = parse("(float[1,1] x) => (y) { y = Neg(x) }")
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [size, size]))
    assert run(model, x=np.ones((2, 3), np.float32))[0].shape == (2, 3)


def test_declared_shapes_give_only_names():
    session = load(parse("(float[n,3] x) => (float[rows,99] y) <float[7] t> { t = Neg(x) y = Concat<axis = 0>(t, x) }"))
    assert session.outputs[0].shape == ("rows", 3)
    assert session.run({"x": X[None]})["y"].shape == (2, 3)


def test_the_standard_domain_by_its_long_name():
    model = parse("(float[3] x) => (y) { y = ai.onnx.Relu(x) }")
    model.opset_import[0].domain = "ai.onnx"
    assert run(model, x=X)[0].tolist() == [1, 0, 3]


# Functions and branches

HEADER = '<domain: "local", opset_import: ["": 21, "local": 1]>'


def test_functions_nest_and_pass_attributes_on():
    model = parse(f"""(float[3] x) => (given, default, absent) {{
            [first] given = local.Outer<slope = 0.25>(x)
            default = local.Outer(x)
            absent = local.Inner(x)
        }}
        {HEADER} Outer <slope: float = 0.5> (a) => (b) {{ [call] b = local.Inner<k: float = @slope>(a) }}
        {HEADER} Inner <k> (a, low) => (b) {{ [leak] x = LeakyRelu<alpha: float = @k>(a) b = Clip(x, low) }}""")
    assert [y[1] for y in run(model, x=X)] == pytest.approx([-0.5, -1, -0.02])
    assert "first/call/leak" in [source for node in load(model).explain()["nodes"] for source in node["sources"]]


def test_overloads_have_their_own_bodies_and_opsets():
    model = parse(f"""(float[1,2,2] x) => (old, new) {{ old = local.F:old(x) new = local.F(x) }}
        <domain: "local", overload: "old", opset_import: ["": 11]> F (a) => (b) {{ b = Softmax(a) }}
        {HEADER} F (a) => (b) {{ b = Softmax(a) }}""")
    assert [y.flat[0] for y in run(model, x=np.ones((1, 2, 2), np.float32))] == [0.25, 0.5]


def test_recursion_is_refused():
    model = parse(f"""(float[3] x) => (y) {{ y = local.F(x) }}
        {HEADER} F (a) => (b) {{ b = local.G(a) }}
        {HEADER} G (a) => (b) {{ b = local.F(a) }}""")
    assert "function F calls itself" in refusal(model, "invalid_model")


@pytest.mark.parametrize(
    ("count", "body", "code", "words"),
    [(50, "t = {0}(a) b = {0}(t)", "limit", "1000000 nodes"), (100, "b = {0}(a)", "limit", "64 deep")],
)
def test_functions_that_grow_too_large_are_refused(count, body, code, words):
    callees = ["Neg", *(f"local.F{i}" for i in range(count))]
    functions = "".join(f"{HEADER} F{i} (a) => (b) {{ {body.format(callees[i])} }}" for i in range(count))
    assert words in refusal(parse(f"(float[3] x) => (y) {{ y = {callees[-1]}(x) }} {functions}"), code)


def branching(size: str) -> onnx.ModelProto:
    return parse(f"""(float[n,{size}] x) => (y) <int64[1] three = {{3}}> {{
        y = If(is_three) <
            then_branch = a () => (y) <float two = {{2}}> {{ y = Mul(late, two) }},
            else_branch = b () => (y) {{ y = Odd(x) }}>
        late = Neg(x)
        width = Shape<start = 1>(x)
        is_three = Equal(width, three)
    }}""")


def test_an_if_that_shapes_decide_is_its_branch():
    assert run(branching("3"), x=X[None])[0].tolist() == [[-2, 4, -6]]
    assert "Odd" in refusal(branching("4"), "unsupported")


def test_an_if_that_the_run_decides_is_refused_for_what_either_branch_holds():
    assert "Odd (1 node" in refusal(branching("m"), "unsupported")


# External data


def save_external(folder, data: bytes | None = WEIGHTS.tobytes(), **entries):
    tensor = onnx.TensorProto(name="w", dims=[3], data_type=onnx.TensorProto.FLOAT, data_location="EXTERNAL")
    for key, value in ({"location": "weights.bin"} | entries).items():
        tensor.external_data.add(key=key, value=str(value))
    folder.mkdir(parents=True, exist_ok=True)
    if data is not None:
        (folder / "weights.bin").write_bytes(data)
    (folder / "model.onnx").write_bytes(constant_model(tensor).SerializeToString())
    return folder / "model.onnx"


def weights_of(path) -> list[float]:
    return offramp.Session(path).run({})["y"].tolist()


def test_external_data_as_onnx_saves_it(tmp_path, monkeypatch):
    model = parse("(float[3] x) => (y) { c = Constant<value = float[1] {0}>() t = Add(x, w) y = Mul(t, c) }")
    model.graph.node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(X, "c"))
    model.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "w"))
    (tmp_path / "données").mkdir()
    options = {"location": "données/all.bin", "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, **options)
    monkeypatch.chdir(tmp_path)
    assert offramp.Session("model.onnx").run({"x": X})["y"].tolist() == ((X + WEIGHTS) * X).tolist()


def test_external_data_at_an_odd_offset(tmp_path):
    assert weights_of(save_external(tmp_path, b"x" + WEIGHTS.tobytes() + b"tail", offset=1)) == WEIGHTS.tolist()


def test_paths_with_spaces_and_other_scripts(tmp_path):
    model = save_external(tmp_path / "мои модели", location="重み 1/β w.bin")
    (model.parent / "重み 1").mkdir()
    (model.parent / "weights.bin").rename(model.parent / "重み 1/β w.bin")
    assert weights_of(model.rename(model.with_name("نموذج 1.onnx"))) == WEIGHTS.tolist()


def test_links_that_stay_in_the_models_folder(tmp_path):
    model = save_external(tmp_path / "real", location="here/link")
    (model.parent / "here").symlink_to(".")
    (model.parent / "link").symlink_to("weights.bin")
    (tmp_path / "alias").symlink_to("real")
    assert weights_of(model) == weights_of(tmp_path / "alias/model.onnx") == WEIGHTS.tolist()


def test_a_data_file_is_mapped_once_under_all_its_names(tmp_path):
    model = onnx.load(save_external(tmp_path), load_external_data=False)
    for index in range(1, 20):
        tensor = model.graph.initializer.add()
        tensor.CopyFrom(model.graph.initializer[0])
        tensor.name, tensor.external_data[0].value = f"w{index}", "./" * index + "weights.bin"
        model.graph.output.add(name=tensor.name)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    session = offramp.Session(tmp_path / "model.onnx")
    assert Path("/proc/self/maps").read_text().count(str(tmp_path / "weights.bin")) == 1
    assert session.run({})["w19"].tolist() == WEIGHTS.tolist()


@pytest.mark.parametrize("revision", ["0123", "0123/onnx"])
@pytest.mark.parametrize("shared_store", [False, True])
def test_external_data_in_the_hugging_face_cache(tmp_path, shared_store, revision):
    repository = tmp_path / "models--someone--model"
    model = save_external(repository / "snapshots" / revision)
    for index, file in enumerate(list(model.parent.iterdir())):
        blob = repository / f"blobs/{index}"
        for link, target in [(file, blob), (blob, tmp_path / f"blobs/0{index}/hash")][: 1 + shared_store]:
            target.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(os.path.relpath(link.rename(target), link.parent))
    assert weights_of(model) == WEIGHTS.tolist()


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"data": None}, "io", "weights.bin is missing"),
        ({"data": b"version https://git-lfs.github.com/spec/v1\n"}, "invalid_model", "Git LFS pointer"),
        ({"data": b"short"}, "invalid_model", "has 5 bytes"),
        ({"offset": 2**64 - 4}, "invalid_model", "has 12 bytes"),
        ({"offset": -4}, "invalid_model", "expected a number"),
        ({"length": 8}, "invalid_model", "need 12"),
        ({"location": ""}, "invalid_model", "inside the model's folder"),
        ({"location": "weights.bin\0.txt"}, "invalid_model", "inside the model's folder"),
        ({"location": "./" * 5000 + "weights.bin"}, "invalid_model", "10011 bytes"),
        ({"location": "."}, "io", "folder"),
    ],
)
def test_bad_external_data_is_named(tmp_path, options, code, words):
    message = refusal(save_external(tmp_path, **options), code)
    assert "tensor w" in message and words in message


def test_external_data_stays_in_the_models_folder(tmp_path):
    outside = tmp_path / "model-secrets/weights.bin"
    save_external(outside.parent)
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "link").symlink_to(outside)
    (folder / "linked").symlink_to(outside.parent)
    for location in (
        outside,
        "../model-secrets/weights.bin",
        "a/../../model-secrets/weights.bin",
        "link",
        "linked/weights.bin",
    ):
        assert "inside the model's folder" in refusal(save_external(folder, location=location), "invalid_model")


@pytest.mark.parametrize(
    ("folder", "outside"),
    [
        ("models--a--b/snapshots/0123", "models--a--b/token"),
        ("models--a--b/snapshots/0123", "models--a--b/blobs-2/0"),
        ("models--a--b/snapshots/0123", "models--c--d/blobs/0"),
        ("downloads/snapshots", "downloads/blobs/0"),
        ("downloads/snapshots/0123", "blobs/0"),
    ],
)
def test_a_folder_of_snapshots_opens_only_its_own_blobs(tmp_path, folder, outside):
    model = save_external(tmp_path / folder)
    link, target = model.with_name("weights.bin"), tmp_path / outside
    target.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(link.rename(target))
    assert "inside the model's folder" in refusal(model, "invalid_model")


def test_external_data_that_is_a_pipe_or_a_circle_of_links(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "circle").symlink_to("circle")
    assert "a pipe or a device" in refusal(save_external(tmp_path, location="pipe"), "io")
    assert "symbolic links" in refusal(save_external(tmp_path, location="circle"), "io")


def test_a_model_in_memory_cannot_have_external_data(tmp_path):
    assert "by its path" in refusal(save_external(tmp_path).read_bytes(), "invalid_model")
