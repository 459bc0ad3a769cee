"""TFLite models of several ops or subgraphs, and what surrounds the ops in a file."""

import io
import struct
import zipfile

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from flatbuffers import flexbuffers
from tflite_cases import USUAL, floats, ints, weights
from tflite_writer import (
    Model,
    Subgraph,
    assert_close,
    check,
    constant,
    fed,
    litert,
    narrow,
    one_op,
    options,
    result,
    table,
)

import offramp


def refusal(model, code="unsupported"):
    with pytest.raises(offramp.Error) as raised:
        offramp.Session(model if isinstance(model, bytes) else model.bytes())
    assert raised.value.code == code, raised.value
    return str(raised.value)


def dense_model():
    inputs = [fed(floats(2, 8), name="x"), weights(4, 8), weights(4)]
    return one_op("FULLY_CONNECTED", inputs, [result(name="y")], options("FullyConnected"))


def function(model, op, *inputs):
    """A subgraph of one op."""
    body = Subgraph(model)
    return body.gives(body.op(op, [fed(x) for x in inputs], result(narrow(inputs[0]).dtype.name))).index


def handle(subgraph, name="v"):
    return subgraph.op("VAR_HANDLE", [], result("resource"), options("VarHandle", container="", sharedName=name))


def accumulate(subgraph, resource, x, shape=(3,)):
    total = subgraph.op("ADD", [subgraph.op("READ_VARIABLE", [resource], result(shape=shape)), x], result(shape=shape))
    subgraph.ops("ASSIGN_VARIABLE", [resource, total], [])
    return total


def initialise(model, *subgraphs, value=(1.0, 2.0, 3.0)):
    start = Subgraph(model)
    start.ops("ASSIGN_VARIABLE", [handle(start), value(start) if callable(value) else constant(value)], [])
    for subgraph in subgraphs:
        subgraph.ops("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))


def counting_loop(grow=False):
    """while i < n: x = x * w + w, or x with one more row."""
    model = Model()
    values = [0, 4, floats(1, 3), floats(3)]
    test, body = Subgraph(model), Subgraph(model)
    i, n, *_ = (test.tensor(fed(x)) for x in values)
    test.gives(test.op("LESS", [i, n], result("bool")))
    i, n, x, w = (body.tensor(fed(x)) for x in values)
    y = body.op("ADD", [body.op("MUL", [x, w]), w])
    y = body.op("CONCATENATION", [y, x], result(), options("Concatenation")) if grow else y
    body.gives(body.op("ADD", [i, constant(1)], result("int32")), n, y, w)
    inputs = [constant(0), fed(4, name="n"), fed(values[2], name="x"), constant(values[3])]
    settings = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    outputs = model.main.ops("WHILE", inputs, [result("int32"), result("int32"), result(), result()], settings)
    return model.main.gives(outputs[2], outputs[0]).model


@pytest.mark.parametrize("grow", [False, True])
def test_while_runs_as_often_as_its_condition_says(grow):
    model = counting_loop(grow)
    for count in (4, 0, 1):
        check(model, feeds=[model.main.feeds | {"n": narrow(count)}])


@pytest.mark.parametrize(("step", "items", "op"), [(1, 1, "scatter_nd"), (2, 1, "concat"), (1, 2, "concat")])
def test_setting_an_item_of_a_list_needs_no_slices(step, items, op):
    model = Model()
    main = model.main
    rows, index = main.tensor(fed(floats(5, 2, 3))), main.tensor(fed(0, name="i"))

    def bounds(head, rest):
        head = main.op("RESHAPE", [head, constant([1])], result("int32", shape=(1,)))
        return main.op("CONCATENATION", [head, constant([rest] * 2)], result("int32"), options("Concatenation"))

    before = main.op("SLICE", [rows, constant([0] * 3), bounds(index, -1)])
    following = main.op("ADD", [index, constant(step)], result("int32"))
    after = main.op("SLICE", [rows, bounds(following, 0), constant([-1] * 3)])
    main.gives(main.op("CONCATENATION", [before, fed(floats(items, 2, 3)), after], None, options("Concatenation")))
    session = check(model, feeds=[main.feeds | {"i": narrow(i)} for i in (0, 2, 5 - step)])
    assert session.explain()["nodes"][-1]["op"] == op


def branching():
    model, x = Model(), floats(3)
    settings = options(
        "If", thenSubgraphIndex=function(model, "MUL", x, x), elseSubgraphIndex=function(model, "SUB", x, x)
    )
    inputs = [fed([True], name="which"), fed(x), weights(3)]
    return model.main.gives(model.main.op("IF", inputs, result(shape=(3,)), settings)).model


def test_if_takes_either_branch():
    model = branching()
    check(model, feeds=[model.main.feeds | {"which": narrow([which])} for which in (True, False, True)])


@pytest.mark.parametrize("count", [1, 2, 3, 70])
def test_case_takes_the_last_branch_for_an_index_out_of_range(count):
    model, x = Model(), floats(3)
    branches = [Subgraph(model) for _ in range(count)]
    for branch in branches:
        branch.gives(branch.op("ADD", [fed(x), constant(float(branch.index))]))
    settings = options("StablehloCase", branchSubgraphIndices=[branch.index for branch in branches])
    model.main.gives(model.main.op("STABLEHLO_CASE", [fed(0, name="i"), fed(x)], result(shape=(3,)), settings))
    session = offramp.Session(model.bytes())
    for i in range(-2, count + 2):
        taken = branches[i if 0 <= i < count else -1]
        assert_close(session.run(model.main.feeds | {"i": narrow(i)}).values(), [x + taken.index])
    if count == 3:
        check(model, resolver=USUAL, feeds=[model.main.feeds | {"i": narrow(i)} for i in (0, 1, 2, 3, -1)])


def test_a_composite_is_its_decomposition():
    model, x = Model(), floats(2, 3)
    settings = options("StableHLOComposite", name="odml.any", decompositionSubgraphIndex=function(model, "MUL", x, x))
    settings.compositeAttributes = [0, 0, 0]
    check(
        model.main.gives(model.main.op("STABLEHLO_COMPOSITE", [fed(x), fed(-x)], result(shape=(2, 3)), settings)).model
    )


@pytest.mark.parametrize("op", ["STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM", None])
def test_scatter_combines_updates_and_drops_those_outside(op):
    model = Model()
    if not op:
        body = Subgraph(model)
        body.gives([body.tensor(fed(0.0)) for _ in range(2)][1])
    settings = options("StablehloScatter", updateWindowDims=[0, 2], insertedWindowDims=[0], indexVectorDim=1)
    settings.scatterDimsToOperandDims = [1, 0]
    settings.updateComputationSubgraphIndex = function(model, op, 0.0, 0.0) if op else body.index
    places = np.array([[0, 1], [3, 2], [0, 9], [2, 0]] + [[1, 1]] * bool(op))
    inputs = [fed(floats(3, 4, 2)), fed(places), fed(floats(2, len(places), 2))]
    check(model.main.gives(model.main.op("STABLEHLO_SCATTER", inputs, result(), settings)).model)


@pytest.mark.parametrize("op", ["STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"])
def test_reduce_window(op):
    model = Model()
    settings = options("StablehloReduceWindow", windowDimensions=[1, 2, 3], windowStrides=[1, 2, 1])
    settings.baseDilations, settings.windowDilations, settings.padding = [1, 2, 1], [1, 1, 2], [0, 0, 1, 2, -1, 1]
    settings.bodySubgraphIndex = function(model, op, 0.0, 0.0)
    inputs = [fed(floats(2, 4, 8)), constant(0.5)]
    check(model.main.gives(model.main.op("STABLEHLO_REDUCE_WINDOW", inputs, result(), settings)).model)


def accumulator():
    model = Model()
    initialise(model, model.main)
    return model.main.gives(accumulate(model.main, handle(model.main), fed(floats(3)))).model


def test_a_variable_starts_as_call_once_sets_it_and_lasts_until_a_reset():
    model = accumulator()
    session = check(model, runs=3)
    session.reset()
    assert_close(session.run(model.main.feeds).values(), litert(model.bytes())(model.main.feeds))
    assert len(session.inputs) == len(session.outputs) == 1


@pytest.mark.parametrize("kind", ["FILL", "DEQUANTIZE"])
def test_a_variable_may_start_as_something_computed(kind):
    model, size = Model(), 300_000
    inputs = [constant([size]), constant(2.0)] if kind == "FILL" else [constant(ints(size, dtype="int8"), scale=0.5)]
    initialise(model, model.main, value=lambda start: start.op(kind, inputs, result(shape=(size,))))
    check(model.main.gives(accumulate(model.main, handle(model.main), fed(1.0), (size,))).model, runs=2)


def test_a_loop_updates_a_variable_through_its_handle():
    model = Model()
    initialise(model, model.main)
    test, body = Subgraph(model), Subgraph(model)
    arguments = [fed(0), fed(0, type="resource")]
    test.gives(test.op("LESS", [[test.tensor(x) for x in arguments][0], constant(3)], result("bool")))
    i, resource = (body.tensor(x) for x in arguments)
    accumulate(body, resource, body.op("CAST", [i]))
    body.gives(body.op("ADD", [i, constant(1)], result("int32")), resource)
    settings = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    _, resource = model.main.ops("WHILE", [fed(0), handle(model.main)], [result("int32"), result("resource")], settings)
    check(model.main.gives(model.main.op("READ_VARIABLE", [resource], result(shape=(3,)))).model, runs=2)


def test_only_the_branch_that_is_taken_updates_a_variable():
    model, x = Model(), floats(3)
    initialise(model, model.main)
    adding = Subgraph(model)
    adding.gives(accumulate(adding, handle(adding), fed(x)))
    settings = options("If", thenSubgraphIndex=adding.index, elseSubgraphIndex=function(model, "NEG", x))
    y = model.main.op("IF", [fed([True], name="which"), fed(x)], result(shape=(3,)), settings)
    model.main.gives(y, model.main.op("READ_VARIABLE", [handle(model.main)], result(shape=(3,))))
    check(model, feeds=[model.main.feeds | {"which": narrow([which])} for which in (True, False, True)])


def test_signatures_are_entries_that_share_variables():
    model = Model()
    peek = Subgraph(model)
    initialise(model, model.main, peek)
    x = model.main.tensor(fed(floats(3), name="add_x:0"))
    total = accumulate(model.main, handle(model.main), x)
    model.main.gives(model.main.op("NEG", [x], result(name="Call:1")), total)
    read = peek.op("READ_VARIABLE", [handle(peek)], result(shape=(3,)))
    peek.gives(peek.op("MUL", [read, fed(2.0, name="peek_by:0")], result(name="Peek:0")))
    model.sign("peek", peek, ["by"], ["scaled"])
    model.sign("add", model.main, ["x"], ["negated", "a_total"])

    session, reference = offramp.Session(model.bytes()), Interpreter(model_content=model.bytes())
    assert list(session.entries) == ["add", "peek"]
    assert [info.name for info in session.outputs] == [detail["name"] for detail in reference.get_output_details()]
    for entry, inputs in [("add", {"x": floats(3)}), ("peek", {"by": narrow(2.0)})] * 2:
        outputs, expected = session.run(inputs, entry), reference.get_signature_runner(entry)(**inputs)
        assert_close([outputs[name] for name in expected], expected.values())
    assert list(session.run({"peek_by:0": narrow(1.0)}, "peek")) == ["Peek:0"]


def test_ports_have_quantisation_dynamic_sizes_and_names_of_their_own():
    model = Model()
    x = fed(ints(1, 3, dtype="uint8"), scale=0.5, zero=3, name="", dynamic=(0,))
    y = model.main.op("QUANTIZE", [x], result("int8", scale=0.25, zero=-7, name="y"))
    session = offramp.Session(model.main.gives(y, y).model.bytes())
    (given,) = session.inputs
    assert (given.name, type(given.shape[0]), given.shape[1]) == ("input_0", str, 3)
    assert (given.quantization.scale, given.quantization.zero_point) == (0.5, 3)
    assert [(info.name, info.quantization.zero_point) for info in session.outputs] == [("y", -7), ("y.1", -7)]
    assert session.run({"input_0": np.full((5, 3), 4, np.uint8)})["y"].tolist() == [[-5] * 3] * 5


def test_an_output_may_be_an_input_or_a_constant():
    model = Model()
    check(model.main.gives(fed(floats(2)), weights(3)).model)


def test_squeeze_takes_its_axes_from_the_declared_rank_where_sizes_are_dynamic():
    x = fed(floats(2, 1, 3), dynamic=(0,))
    check(one_op("SQUEEZE", [x], [result(shape=(2, 3))], options("Squeeze")))
    x = fed(floats(1, 1, 3), dynamic=(0, 1))
    check(one_op("SQUEEZE", [x], [result(shape=(3,))], options("Squeeze")))
    assert "only when the model runs" in refusal(one_op("SQUEEZE", [x], [result(shape=(1, 3))], options("Squeeze")))


def test_a_list_for_each_axis_may_have_its_length_left_open():
    x, counts = fed(floats(3, 4)), fed(np.array([1, 2], np.int32), dynamic=(0,))
    check(one_op("SLICE", [x, counts, fed(np.array([2, -1], np.int32), dynamic=(0,))], [result()]))
    check(one_op("TILE", [x, counts], [result()]))


def sparse(dense, block, index_type="Int32Vector"):
    """Rows of blocks of 1 by `block`, of which those that are all zero are left out."""
    blocks = dense.reshape(len(dense), -1, block)
    kept = blocks.any(2)
    tag = ["Int32Vector", "Uint16Vector", "Uint8Vector"].index(index_type) + 1
    columns = table("DimensionMetadata", format=1, arraySegmentsType=tag, arrayIndicesType=tag)
    columns.arraySegments = table(index_type, values=[0, *np.cumsum(kept.sum(1)).tolist()])
    columns.arrayIndices = table(index_type, values=np.nonzero(kept)[1].tolist())
    levels = [table("DimensionMetadata", denseSize=len(dense)), columns]
    levels += [table("DimensionMetadata", denseSize=block)] * (block > 1)
    order = list(range(len(levels)))
    sparsity = table(
        "SparsityParameters", traversalOrder=order, blockMap=[1] if block > 1 else None, dimMetadata=levels
    )
    return constant(blocks[kept], shape=dense.shape, fields={"sparsity": sparsity})


def thinned(block):
    return floats(6, 16) * (floats(6, 16 // block) > 0).repeat(block, 1)


@pytest.mark.parametrize(("block", "index_type"), [(1, "Int32Vector"), (4, "Uint16Vector"), (2, "Uint8Vector")])
def test_sparse_weights(block, index_type):
    dense, x = thinned(block), floats(3, 16)
    session = check(one_op("DENSIFY", [sparse(dense, block, index_type)], [result()]))
    assert_close(session.run({}).values(), [dense])
    inputs = [fed(x), sparse(dense, block, index_type), None]
    check(one_op("FULLY_CONNECTED", inputs, [result()], options("FullyConnected")))


def test_a_sparse_tensor_may_be_listed_by_columns():
    dense = thinned(1)
    tensor = sparse(dense.T, 1).but(shape=dense.shape)
    tensor.fields["sparsity"].traversalOrder = [1, 0]
    assert_close(offramp.Session(one_op("DENSIFY", [tensor], [result()]).bytes()).run({}).values(), [dense])


@pytest.mark.parametrize("op", ["FULLY_CONNECTED", "EMBEDDING_LOOKUP"])
def test_weights_in_blocks(op):
    integers, scales = ints(4, 64, low=-8, high=8, dtype="int8"), floats(4, 2, low=0.1).astype("float16")
    model, real = Model(), integers * scales.astype("float32").repeat(32, 1)
    blocks = table("BlockwiseQuantization", scales=model.main.tensor(constant(scales)), zeroPoints=-1, blockSize=32)
    quantization = table("QuantizationParameters", detailsType=2, details=blocks)
    packed = constant(integers, type="int4", fields={"quantization": quantization})
    x, ids = floats(2, 64), narrow([3, 1])
    inputs, expected = (
        ([fed(x), packed, None], x @ real.T) if op == "FULLY_CONNECTED" else ([fed(ids), packed], real[ids])
    )
    model.main.gives(model.main.op(op, inputs))
    assert_close(offramp.Session(model.bytes()).run(model.main.feeds).values(), [expected])


def test_the_first_dynamic_range_models_call_int8_weights_uint8():
    x, integers = floats(2, 16), ints(4, 16, low=-127, high=128, dtype="int8")
    model = one_op("FULLY_CONNECTED", [fed(x), constant(integers.view("uint8"), scale=0.01), None], [result()])
    assert_close(check(model, 0.03).run(model.main.feeds).values(), [x @ integers.T * np.float32(0.01)])


def test_buffers_after_the_flatbuffer_and_metadata_after_those(tmp_path):
    model, archive = dense_model(), io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("labels.txt", "cat\ndog\n")
    expected = litert(model.bytes())(model.main.feeds)
    for offset in (None, 4096, 4099):
        (tmp_path / "model.tflite").write_bytes(model.bytes(offset) + archive.getvalue())
        assert_close(offramp.Session(tmp_path / "model.tflite").run(model.main.feeds).values(), expected)
    assert "cut short" in refusal(model.bytes(4096)[:-20], "invalid_model")


def test_a_buffer_beyond_the_two_gibibytes_of_a_flatbuffer(tmp_path):
    model, near, far = dense_model(), 4321, 5 << 30
    content = model.bytes(near)
    head = content[:near]
    for start in (0, len(model.buffers[1])):
        head = head.replace(struct.pack("Q", near + start), struct.pack("Q", far + start))
    with open(tmp_path / "model.tflite", "wb") as file:
        file.write(head)
        file.seek(far)
        file.write(content[near:])
    outputs = offramp.Session(tmp_path / "model.tflite").run(model.main.feeds)
    (tmp_path / "model.tflite").unlink()
    assert_close(outputs.values(), litert(model.bytes())(model.main.feeds))


def test_mediapipes_unpooling_puts_each_greatest_element_back():
    model, x = Model(), floats(2, 4, 6, 3)
    settings = struct.pack("10i", 1, 3, 2, 3, 2, 0, 0, 0, 0, 0)
    pooled, places = model.main.ops("MaxPoolingWithArgmax2D", [fed(x)], [result(), result()], settings)
    model.main.gives(pooled, model.main.op("MaxUnpooling2D", [pooled, places], result(), settings))
    greatest = x.reshape(2, 2, 2, 2, 3, 3).max((2, 4))
    expected = [greatest, np.where(x == greatest.repeat(2, 1).repeat(3, 2), x, 0)]
    assert_close(offramp.Session(model.bytes()).run(model.main.feeds).values(), expected)


def test_mediapipes_crop_around_landmarks():
    """A picture whose pixels hold their own places shows where each pixel of the crop comes from."""
    settings = flexbuffers.Builder()
    with settings.Map():
        for key, value in dict(left_rotation_idx=1, right_rotation_idx=0, output_width=6, output_height=4).items():
            settings.Int(key, value)
        for key, value in dict(scale_x=3.0, scale_y=2.0, target_rotation_radians=0.25).items():
            settings.Float(key, value)
        settings.TypedVectorFromElements("subset_idxs", [0, 1, 3])
    settings = bytes(settings.Finish())
    landmarks, points = narrow([[[8, 7, 1.0], [3, 3, 2], [90, 90, 3], [2, 8, 4]]]), floats(1, 5, 3)
    picture = np.stack(np.meshgrid(np.arange(12), np.arange(10)), -1)[None].astype(np.float32)
    model = Model()
    matrix = model.main.op("Landmarks2TransformMatrix", [fed(landmarks)], None, settings)
    crop = model.main.op("TransformTensorBilinear", [fed(picture), matrix], None, settings)
    model.main.gives(model.main.op("TransformLandmarks", [fed(points), matrix]), crop)

    # Points of the plane are complex numbers here.
    plane = landmarks[0, :, 0] + 1j * landmarks[0, :, 1]
    turn = np.exp(1j * (np.angle(plane[0] - plane[1]) - 0.25))
    upright = plane[[0, 1, 3]] / turn

    def place(x, y):
        across = (upright.real.max() + upright.real.min()) / 2 + (x / 6 - 0.5) * 3 * np.ptp(upright.real)
        down = (upright.imag.max() + upright.imag.min()) / 2 + (y / 4 - 0.5) * 2 * np.ptp(upright.imag)
        return ((across + 1j * down) * turn).astype(np.complex64)[..., None].view(np.float32)

    sources = place(*np.meshgrid(np.arange(6) + 0.5, np.arange(4) + 0.5))[None] - 0.5
    inside = ((sources >= 0) & (sources <= [11, 9])).all(-1, keepdims=True)
    assert 0.1 < inside.mean() < 0.9
    expected = [np.dstack([place(points[..., 0], points[..., 1]), points[..., 2]]), sources * inside]
    assert_close(offramp.Session(model.bytes()).run(model.main.feeds).values(), expected)


def test_random_ops_draw_from_their_distributions():
    def draw(op, inputs, dtype="float32"):
        model = one_op(op, inputs, [result(dtype)], options("Random", seed=1, seed2=2))
        (values,) = offramp.Session(model.bytes()).run(model.main.feeds).values()
        (other,) = litert(model.bytes())(model.main.feeds)
        assert (values.shape, values.dtype) == (other.shape, other.dtype)
        return values

    uniform, normal = (draw(op, [constant([100, 100])]) for op in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"))
    np.testing.assert_allclose(np.quantile(uniform, [0, 0.3, 1]), [0, 0.3, 1], atol=0.02)
    np.testing.assert_allclose([normal.mean(), normal.std()], [0, 1], atol=0.04)
    chances = narrow([[0.1, 0.2, 0.7], [0.5, 0.5, 1e-9]])
    picks = draw("MULTINOMIAL", [fed(np.log(chances)), constant(10000)], "int64")
    np.testing.assert_allclose([np.bincount(row, minlength=3) / 10000 for row in picks], chances, atol=0.02)


def test_one_error_lists_all_that_is_unsupported():
    model = branching()
    main, branch = model.main, model.subgraphs[1]
    for name in ("FlexErf", "FlexErf", "MyOp", "LSH_PROJECTION"):
        main.op("NEG", [main.op(name, [0])])
    branch.op("SKIP_GRAM", [0])
    main.op("TRANSPOSE", [1, fed([0])], result(name="turned"))
    main.tensor(fed(0, type="string", name="words"))
    message = refusal(model)
    for part in [
        "FlexErf (2 nodes, such as",
        "a Flex op, which only TensorFlow runs",
        "MyOp (1 node",
        "LSH_PROJECTION (1 node",
        "SKIP_GRAM (1 node",
        "TRANSPOSE (1 node, turned): input 1 is known only when the model runs",
        "input words: tensor words holds string",
    ]:
        assert part in message
    assert "NEG" not in message


def test_a_model_for_an_edge_tpu_says_so(corpus):
    assert "compiled for an Edge TPU" in refusal((corpus / "tflite/split-concat-edgetpu.tflite").read_bytes())
