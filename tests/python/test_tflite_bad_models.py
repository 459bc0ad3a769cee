"""Damaged and absurd TFLite files, and the importer's limits."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from flatbuffers import flexbuffers
from test_tflite_models import accumulator, branching, counting_loop, dense_model, function, refusal, sparse, thinned
from tflite_cases import floats, weights
from tflite_writer import Model, Subgraph, constant, fed, narrow, one_op, options, result, table, variable

import offramp


class Shared:
    """A table that is written once, however often it is listed."""

    def __init__(self, table):
        self.table, self.offset = table, None

    def Pack(self, builder):  # noqa: N802
        self.offset = self.offset or self.table.Pack(builder)
        return self.offset


def test_bad_indices_and_sizes_are_named():
    def broken(change):
        model = dense_model()
        change(model.main.table)
        return refusal(model, "invalid_model")

    assert "no tensor 9; there are 4" in broken(lambda main: main.operators[0].inputs.__setitem__(1, 9))
    assert "no buffer 7; there are 3" in broken(lambda main: setattr(main.tensors[1], "buffer", 7))
    assert "no op code 3" in broken(lambda main: setattr(main.operators[0], "opcodeIndex", 3))
    assert "128 bytes, too few for float32[5,8]" in broken(lambda main: setattr(main.tensors[1], "shape", [5, 8]))
    assert "no earlier op gives it" in broken(lambda main: main.inputs.clear())
    assert "no outputs" in broken(lambda main: main.outputs.clear())


def test_subgraphs_cannot_recur_or_multiply_without_end():
    def calls(subgraph, callee, count):
        x = subgraph.tensor(fed(1.0))
        for _ in range(count):
            x = subgraph.op(
                "STABLEHLO_COMPOSITE", [x], None, options("StableHLOComposite", decompositionSubgraphIndex=callee)
            )
        subgraph.gives(x)

    def chain(length, count):
        model = Model()
        for index in range(length):
            calls(Subgraph(model) if index else model.main, index + 1, count * (index + 1 < length))
        return model

    model = Model()
    calls(model.main, 0, 1)
    assert "calls itself" in refusal(model, "invalid_model")
    assert "nest more than 64" in refusal(chain(70, 1), "limit")
    assert "more than 1000000 ops" in refusal(chain(40, 2), "limit")


def nested_cases(depth, branches):
    """Each subgraph but the last chooses among `branches`, of which the first is the next subgraph."""
    model = Model()
    levels = [model.main] + [Subgraph(model) for _ in range(depth)]
    for level in levels:
        i, x = level.tensor(fed(0)), level.tensor(fed(1.0))
        if level is levels[-1]:
            level.gives(level.op("NEG", [x]))
        else:
            callees = [level.index + 1] + [depth] * (branches - 1)
            level.gives(
                level.op("STABLEHLO_CASE", [i, i, x], None, options("StablehloCase", branchSubgraphIndices=callees))
            )
    return model


def test_the_deepest_nesting_fits_a_small_stack(tmp_path):
    def compile_and_run(model):
        offramp.compile(model.bytes(), tmp_path / "deep.ofr")
        return list(offramp.Session(tmp_path / "deep.ofr").run(model.main.feeds).values())

    usual = threading.stack_size(512 << 10)
    try:
        with ThreadPoolExecutor(1) as thread:
            assert thread.submit(compile_and_run, nested_cases(63, 2)).result() == [-1]
    finally:
        threading.stack_size(usual)


def test_many_branches_count_as_nesting():
    assert "nest more than 64" in refusal(nested_cases(20, 64), "limit")


def test_a_file_cannot_name_one_large_thing_without_end():
    def repeated(count):
        model = one_op("NEG", [fed(1.0)], [result(name="y" * 100_000)])
        model.main.table.operators = [Shared(model.main.table.operators[0])] * count
        return model.bytes()

    assert offramp.Session(repeated(10)).run({"t0_0": narrow(1.0)}) == {"y" * 100_000: -1}
    assert "refers to its own parts" in refusal(repeated(10_000), "limit")


def test_outputs_and_their_names_count_as_ops():
    model = Model()
    model.main.gives(*[model.main.tensor(fed(1.0, name="x" * 10_000))] * 10_000)
    assert "more than 1000000 ops" in refusal(model, "limit")


def test_ranks_signatures_and_custom_options_have_limits():
    assert "100 dimensions" in refusal(one_op("NEG", [fed(1.0, shape=(1,) * 100)], [result()]), "limit")
    model = dense_model()
    model.signatures = [Shared(table("SignatureDef", signatureKey="same"))] * 1024
    assert len(offramp.Session(model.bytes(), threads=1).entries) == 1024
    model.signatures = [table("SignatureDef")] * 1025
    assert "1025 signatures" in refusal(model, "limit")

    def spectrogram(settings):
        return one_op("AudioSpectrogram", [fed(floats(8, 1))], [result()], bytes(flexbuffers.Dumps(settings)))

    assert "257 keys" in refusal(spectrogram({str(key): 1 for key in range(257)}), "limit")
    assert "a table of 1073741824" in refusal(spectrogram({"window_size": 1 << 30, "stride": 1}), "limit")


def test_implied_constants_have_one_limit_together():
    model = Model()
    for size in (1 << 20, 1 << 29):
        model.main.gives(model.main.op("NEG", [variable(1).but(shape=(size,))]))
    assert "2 GiB" in refusal(model, "limit")


def test_a_sparse_tensor_must_hold_what_it_lists():
    def densified(tensor):
        return refusal(one_op("DENSIFY", [tensor], [result()]), "invalid_model")

    shape = (1 << 13, 1 << 13)
    levels = [table("DimensionMetadata", denseSize=size) for size in shape]
    sparsity = table("SparsityParameters", traversalOrder=[0, 1], dimMetadata=levels)
    assert "too few for the elements" in densified(constant(np.int8([1]), shape=shape, fields={"sparsity": sparsity}))
    tensor = sparse(thinned(1), 1)
    tensor.fields["sparsity"].dimMetadata[1].arraySegments.values.pop()
    assert "too few segments" in densified(tensor)


def test_lists_must_fit_the_outputs_and_the_axes_that_they_are_for():
    model = one_op("SPLIT_V", [fed(floats(4)), constant([4] + [0] * 60_000), constant(0)], [result()])
    assert "60001 sizes for 1 outputs" in refusal(model, "invalid_model")
    settings = options("StablehloScatter", insertedWindowDims=[0], scatterDimsToOperandDims=[0], indexVectorDim=1)
    inputs = [fed(floats(3)), fed(np.zeros((2, 0), np.int32)), fed(floats(2))]
    model = Model()
    settings.updateComputationSubgraphIndex = function(model, "ADD", 0.0, 0.0)
    model.main.gives(model.main.op("STABLEHLO_SCATTER", inputs, result(), settings))
    assert "0 coordinates for 1 axes" in refusal(model, "invalid_model")


def test_a_huge_variable_is_refused():
    inputs = [fed(floats(1, 2)), weights(2, 2), weights(2, 2), weights(2), variable((1, 2)).but(shape=(1 << 30, 2))]
    assert "2 GiB" in refusal(one_op("RNN", inputs, [result()], options("RNN")), "limit")


def small_models():
    from test_tflite_ops import CASES, model_of

    yield from (counting_loop(), branching(), accumulator(), one_op("DENSIFY", [sparse(thinned(4), 4)], [result()]))
    yield from (model_of(cases[-1]) for cases in CASES.values())


def test_a_file_that_is_cut_short_is_an_error():
    content = dense_model().bytes()
    for size in range(len(content) - 8):
        with pytest.raises(offramp.Error):
            offramp.Session(content[:size], threads=1)


def test_a_damaged_file_loads_or_is_an_error():
    random, outcomes = np.random.default_rng(1), set()
    for model in small_models():
        words = np.frombuffer(model.bytes(), np.int32)
        # Elements of tensors seldom matter, and what does is mostly a small number.
        places = np.flatnonzero(np.abs(words >> 16) < 256)
        for _ in range(25):
            damaged = words.copy()
            for place in random.choice(places, random.integers(1, 3)):
                damaged[place] = random.choice(
                    [0, 1, 2, 3, -1, -2, int(damaged[place]) ^ (1 << random.integers(0, 10))]
                )
            try:
                offramp.Session(damaged.tobytes(), threads=1).run(model.main.feeds)
                outcomes.add("ran")
            except offramp.Error as error:
                outcomes.add(error.code)
    assert outcomes >= {"ran", "invalid_model", "unsupported"}
