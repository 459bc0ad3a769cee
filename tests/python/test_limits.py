"""The limits of docs/limits.md that belong to no one format, and how a Session grows."""

import resource
from concurrent.futures import ThreadPoolExecutor

import damage
import numpy as np
import pytest
from onnx_text import parse, refusal
from small_models import WEIGHTS, dense, identity, save
from test_faults import RANDOM, counter, doubling, in_a_child, with_weights
from test_memory import growth_mib

import offramp

MIB = 1 << 20


def past_a_limit(action, *arguments, **options):
    with pytest.raises(offramp.Error) as caught:
        action(*arguments, **options)
    assert caught.value.code == "limit", caught.value
    return str(caught.value)


def rows(count):
    return {"x": np.ones((count, 256), "f")}


def test_rank():
    assert offramp.Session(identity([1] * 32)).run({"x": np.ones([1] * 32, "f")})["y"].ndim == 32
    assert "33 dimensions; the most is 32" in refusal(identity([1] * 33), "limit")
    text = f"(float[{', '.join('1' * 20)}] x, int64[{', '.join('1' * 20)}] i) => (y) {{ y = Gather(x, i) }}"
    assert "39 dimensions; the most is 32" in refusal(parse(text), "limit")


@pytest.mark.parametrize("shape", [[2**40], [2**31, 2**31], [2**62, 2**62, 4]])
def test_a_tensor_that_no_machine_could_hold(shape):
    past_a_limit(offramp.Session, with_weights("() => (y) { y = ConstantOfShape(shape) }", shape=shape))
    session = offramp.Session(with_weights(f"(int64[{len(shape)}] shape) => (y) {{ y = ConstantOfShape(shape) }}"))
    past_a_limit(session.run, {"shape": np.array(shape)})
    assert session.run({"shape": np.full(len(shape), 2)})["y"].size == 2 ** len(shape)


def test_memory_limit_covers_the_copy_of_a_model_and_its_packed_weights(tmp_path):
    (tmp_path / "model.onnx").write_bytes(dense(4))
    assert "memory_limit is 100000 bytes" in past_a_limit(offramp.Session, dense(), memory_limit=100_000)
    past_a_limit(offramp.Session, tmp_path / "model.onnx", memory_limit=WEIGHTS.nbytes // 2)
    past_a_limit(offramp.compile, tmp_path / "model.onnx", tmp_path / "model.ofr", memory_limit=WEIGHTS.nbytes // 2)
    assert not (tmp_path / "model.ofr").exists()
    offramp.Session(tmp_path / "model.onnx", memory_limit=2 * WEIGHTS.nbytes).run(rows(4))


def test_memory_limit_covers_the_nodes_of_a_small_file(tmp_path):
    (tmp_path / "doubling.onnx").write_bytes(doubling(18))
    script = f"""
peak()
try:
    offramp.Session({str(tmp_path / "doubling.onnx")!r}, memory_limit=32 << 20)
except offramp.Error as error:
    assert error.code == "limit"
    peak()
"""
    assert growth_mib(tmp_path, "() => () {}", {}, script) < 48


def test_a_run_past_memory_limit_leaves_the_session_usable():
    session = offramp.Session(dense(), memory_limit=16 * MIB)
    assert "memory_limit is 16 MiB" in past_a_limit(session.run, rows(10_000))
    past_a_limit(session.run, rows(5000))  # it fits once, but not with its copy for the caller
    assert session.run(rows(3000))["y"].shape == (3000, 512)


def test_neither_kept_outputs_nor_old_plans_use_up_memory_limit():
    session = offramp.Session(dense(), memory_limit=4 * MIB)
    kept = [session.run(rows(count))["y"] for count in range(1, 400)]
    assert sum(y.nbytes for y in kept) > 100 * MIB


def large_inside():
    return with_weights("(int64[1] shape) => (y) { t = ConstantOfShape(shape) y = ReduceMax(t) }")


def test_one_entry_gives_up_its_memory_for_another():
    session = offramp.Session(dict.fromkeys("ab", large_inside()), memory_limit=64 * MIB)
    for entry in "abab":
        assert session.run({"shape": np.array([10 * MIB])}, entry)["y"] == 0


def filled(rank=1):
    """Its output counts twice, in the arena and as the caller's copy."""
    return with_weights(f"(int64[{rank}] shape) => (y) {{ y = ConstantOfShape(shape) }}")


def products(name):
    """Nodes that go from x to {name}8 by 8 MiB of weights, which move each element 36 places on."""
    nodes = [f"{name}{i + 1} = MatMul({f'{name}{i}' if i else 'x'}, {name}_w{i})" for i in range(8)]
    shifts = range(1, 9) if name == "a" else (20, 30, 40, 50, 60, 70, 80, 198)
    return " ".join(nodes), {f"{name}_w{i}": np.roll(np.eye(512, dtype="f"), n, 1) for i, n in enumerate(shifts)}


RAMP = np.arange(200 * 512, dtype="f").reshape(200, 512)


def test_one_entry_gives_up_its_packed_weights_for_another(tmp_path):
    for name in "ab":
        nodes, weights = products(name)
        (tmp_path / name).write_bytes(with_weights(f"(float[n, 512] x) => ({name}8) {{ {nodes} }}", **weights))
    session = offramp.Session({name: tmp_path / name for name in "ab"}, memory_limit=14 * MIB)
    for entry in "abab":
        np.testing.assert_array_equal(session.run({"x": RAMP}, entry)[f"{entry}8"], np.roll(RAMP, 36, 1))
        past_a_limit(session.run, {"x": np.zeros((2048, 512), "f")}, entry)


def test_one_branch_gives_up_its_packed_weights_for_another(tmp_path):
    (first, weights), (second, others) = products("a"), products("b")
    text = f"""(float[n, 512] x, bool c) => (y) {{
      y = If<then_branch = g () => (float[n, 512] a8) {{ {first} }},
             else_branch = h () => (float[n, 512] b8) {{ {second} }}>(c)
    }}"""
    session = offramp.Session(save(tmp_path, with_weights(text, **weights, **others)), memory_limit=14 * MIB)
    for condition in (True, False, True):
        np.testing.assert_array_equal(session.run({"x": RAMP, "c": np.array(condition)})["y"], np.roll(RAMP, 36, 1))


def test_variants_give_up_their_packed_weights(tmp_path):
    nodes, weights = products("a")
    text = f"(float[n, 512] p, float[n, 512] q) => (a8) {{ x = Concat<axis = 0>(p, q) {nodes} }}"
    session = offramp.Session(save(tmp_path, with_weights(text, **weights)), memory_limit=14 * MIB)
    for cut in (3, 100, 3, 100):
        np.testing.assert_array_equal(session.run({"p": RAMP[:cut], "q": RAMP[cut:]})["a8"], np.roll(RAMP, 36, 1))


def test_callers_keep_the_weights_that_another_gives_up(tmp_path):
    nodes, weights = products("a")
    text = f"(float[n, 512] x) => (a8) {{ {nodes} }}"
    models = {"a": save(tmp_path, with_weights(text, **weights)), "large": filled()}
    session = offramp.Session(models, memory_limit=64 * MIB, threads=1)
    with ThreadPoolExecutor(1) as pool:
        runs = [pool.submit(session.run, {"x": RAMP}, "a") for _ in range(20)]
        while not runs[-1].done():
            past_a_limit(session.run, {"shape": np.array([9 * MIB])}, "large")
    for run in runs:
        np.testing.assert_array_equal(run.result()["a8"], np.roll(RAMP, 36, 1))


@pytest.mark.parametrize("shape", [[100 * MIB, 1], [1 << 40, 1 << 40]])
def test_nothing_is_given_up_for_a_run_that_could_never_fit(shape):
    session = offramp.Session({"dense": dense(), "large": filled(rank=2)}, memory_limit=64 * MIB)
    session.run(rows(2), "dense")
    plan = session.explain("dense")
    past_a_limit(session.run, {"shape": np.array(shape)}, "large")
    assert session.explain("dense") == plan


def seeded():
    return with_weights("""(int64[1] shape) => (r, y) {
      r = RandomUniform<shape = [3], seed = 1.0>() t = ConstantOfShape(shape) y = ReduceMax(t)
    }""")


def test_seeded_draws_go_on_after_a_limit():
    session = offramp.Session(seeded(), memory_limit=64 * MIB)
    first = session.run({"shape": np.array([1])})["r"]
    assert "in use" in past_a_limit(session.run, {"shape": np.array([16 * MIB - 256])})
    assert not np.array_equal(session.run({"shape": np.array([1])})["r"], first)


def test_an_input_that_is_copied_finds_room():
    joined = with_weights("(seq(float[n]) x) => (y) { y = ConcatFromSequence<axis = 0>(x) }")
    session = offramp.Session({"large": large_inside(), "joined": joined}, memory_limit=64 * MIB)
    session.run({"shape": np.array([15 * MIB])}, "large")
    assert session.run({"x": [np.ones(MIB // 4, "f")] * 8}, "joined")["y"].sum() == 2 * MIB


def test_a_limit_in_a_variant_is_not_blamed_on_its_sizes():
    model = with_weights("(float[n] a, float[n] b) => (y) { y = Concat<axis = 0>(a, b) }")
    session = offramp.Session(model, memory_limit=4 * MIB)
    past_a_limit(session.run, {"a": np.ones(MIB, "f"), "b": np.ones(3, "f")})


def test_a_seeded_run_is_not_repeated_unseen():
    session = offramp.Session(dict.fromkeys("ab", seeded()), memory_limit=64 * MIB)
    inputs = {"shape": np.array([10 * MIB])}
    session.run(inputs, "a")
    past_a_limit(session.run, inputs, "b")
    assert session.run(inputs, "b")["y"] == 0


def test_folded_weights_leave_room_to_pack_them(tmp_path):
    layer = "c{0} = Cast<to = 1>(w{0}) m{0} = MatMul(t{0}, c{0}) t{1} = Abs(m{0})".format
    text = f"(float[1, 512] t0) => (t24) {{ {' '.join(layer(i, i + 1) for i in range(24))} }}"
    weights = {f"w{i}": np.roll(np.eye(512, dtype="f2"), i + 1, 1) for i in range(24)}
    (tmp_path / "halves.onnx").write_bytes(with_weights(text, **weights))
    x = np.arange(512, dtype="f")[None]
    for limit in (8, 16, 32):
        session = offramp.Session(tmp_path / "halves.onnx", memory_limit=limit * MIB)
        np.testing.assert_array_equal(session.run({"t0": x})["t24"], np.roll(x, 300))


def test_the_old_plans_of_many_bodies_make_room():
    branch = "g () => (float[n] r{0}_{1}) {{ r{0}_{1} = {1}(t{0}) }}".format
    nodes = [f"t{i + 1} = If<then_branch = {branch(i, 'Neg')}, else_branch = {branch(i, 'Abs')}>(c)" for i in range(32)]
    model = with_weights(f"(bool c, float[n] t0) => (t32) {{ {' '.join(nodes)} }}")
    session = offramp.Session(model, memory_limit=8 * MIB)
    for length in range(1, 300):
        assert session.run({"c": np.array(True), "t0": np.ones(length, "f")})["t32"].sum() == length


def test_folding_gives_way_to_memory_limit():
    """Each layer makes a table of 1 MiB."""
    layer = "a{0} = Add(column, k{0}) b{0} = Mul(a{0}, row) t{1} = Add(t{0}, b{0})".format
    text = f"(float[512, 512] t0) => (t48) {{ {' '.join(layer(i, i + 1) for i in range(48))} }}"
    weights = {f"k{i}": np.float32(i) for i in range(48)}
    model = with_weights(text, column=np.zeros((512, 1), "f"), row=np.full(512, 2, "f"), **weights)
    result = offramp.Session(model, memory_limit=32 * MIB).run({"t0": np.zeros((512, 512), "f")})
    assert np.all(result["t48"] == 47 * 48)


def test_the_items_of_a_sequence_count():
    session = offramp.Session(with_weights("(float[n] x) => (y) { y = SplitToSequence(x) }"), memory_limit=64 * MIB)
    assert len(session.run({"x": np.ones(1000, "f")})["y"]) == 1000
    past_a_limit(session.run, {"x": np.ones(100_000, "f")})


def test_a_loop_that_stacks_for_ever_meets_memory_limit():
    text = """(float[1000] x) => (y) {
      y = Loop<body = body (int64 i, bool on) => (bool still, float[1000] b) { still = Identity(on) b = Neg(x) }>(n, go)
    }"""
    session = offramp.Session(with_weights(text, n=2**40, go=True), memory_limit=16 * MIB)
    past_a_limit(session.run, {"x": np.ones(1000, "f")})


@pytest.mark.parametrize("limit", [0, -1, 0.5, "1G", True, 2**70])
def test_a_wrong_memory_limit_is_refused(limit):
    with pytest.raises(offramp.Error, match="memory_limit is") as caught:
        counter(memory_limit=limit)
    assert caught.value.code == "invalid_input"


def test_a_lack_of_address_space_is_a_limit():
    def confined():
        session = offramp.Session(with_weights("(int64[1] shape) => (y) { y = ConstantOfShape(shape) }"), threads=1)
        resource.setrlimit(resource.RLIMIT_AS, (1, resource.RLIM_INFINITY))
        try:
            session.run({"shape": np.array([1 << 28])})
        except offramp.Error as error:
            code = error.code
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        assert code == "limit"
        assert session.run({"shape": np.array([3])})["y"].shape == (3,)

    in_a_child(confined)


def test_constants_that_grow_with_each_fold_stop_at_the_ration():
    """Folded in full, they would come to 4 TB."""
    nodes = " ".join(f"t{i + 1} = Concat<axis = 0>(t{i}, t{i}, t{i}, t{i})" for i in range(15))
    model = with_weights(f"(float[n] x) => (y) {{ {nodes} y = Add(x, t15) }}", t0=np.arange(1024, dtype="f"))
    session = offramp.Session(model, memory_limit=2048 * MIB)
    past_a_limit(session.run, {"x": np.ones(1, "f")})


def test_all_entries_share_one_ration():
    """Each pool is two thirds of it."""
    text = """() => (y) {
      x = ConstantOfShape(shape) y = MaxPool<kernel_shape = [211, 211], pads = [105, 105, 105, 105]>(x)
    }"""
    session = offramp.Session(dict.fromkeys("abc", with_weights(text, shape=[1, 1024, 4, 4])))
    kernels = [[node["kernel"] for node in session.explain(entry)["nodes"] if "pool" in node["op"]] for entry in "abc"]
    assert kernels[0] == [] and len(kernels[1]) == 1 and kernels[1] == kernels[2] != ["planned"]


def long_pool(index):
    return f"t{index + 1} = MaxPool<kernel_shape = [211, 211], pads = [105, 105, 105, 105]>(t{index})"


def test_compiling_and_placing_keep_to_the_ration(tmp_path, find_driver):
    """Each pool is two thirds of it. The 64 MiB of constants are not in the file, so they earn none."""
    nodes = [long_pool(i) for i in range(4)] + [f"c{i} = ConstantOfShape(size{i})" for i in range(64)]
    text = f"() => (t4, {', '.join(f'c{i}' for i in range(64))}) {{ t0 = ConstantOfShape(shape) {' '.join(nodes)} }}"
    model = with_weights(text, shape=[1, 1024, 4, 4], **{f"size{i}": [MIB // 4 - i] for i in range(64)})
    offramp.compile(model, tmp_path / "pools.ofr")
    placed = offramp.Session(model, delegates=f"nnapi:library={find_driver('nnapi')}")
    for session in (offramp.Session(tmp_path / "pools.ofr"), placed):
        assert sum("pool" in node["op"] for node in session.explain()["nodes"]) >= 2


@pytest.mark.parametrize("compiled", [False, True])
def test_a_run_has_the_ration_that_the_files_have_earned(tmp_path, find_driver, compiled):
    """Each pool is two thirds of the basic one, and can be folded only once `x` has a shape."""
    text = f"""(float[1, n, 4, 4] x, int64[1] at) => (t2, y) {{
      shape = Shape(x) t0 = ConstantOfShape(shape) {long_pool(0)} {long_pool(1)} y = Gather(table, at)
    }}"""
    for size, pools_left in ((1, 1), (4 * MIB, 0)):
        model = with_weights(text, table=RANDOM.standard_normal(size, "f"))
        if compiled:
            offramp.compile(model, model := tmp_path / f"{size}.ofr")
        session = offramp.Session(model, delegates=f"nnapi:library={find_driver('nnapi')}")
        session.run({"x": np.zeros((1, 1024, 4, 4), "f"), "at": np.array([0])})
        assert sum("pool" in node["op"] for node in session.explain()["nodes"]) == pools_left


def test_long_work_on_constants_is_left_to_the_run():
    text = "() => (y) { y = Conv<pads = [511, 511, 511, 511], strides = [3, 3]>(x, x) }"
    session = offramp.Session(with_weights(text, x=np.ones((1, 1, 512, 512), "f")))
    assert [node["kernel"] == "planned" for node in session.explain()["nodes"] if node["op"] == "conv"] == [False]
    past_a_limit(session.run, {}, timeout=0.05)


def test_memory_stays_flat_over_many_runs(tmp_path):
    script = """
session = offramp.Session(sys.argv[1], threads=2)
for run in range(100_000):
    session.run({"x": np.ones((2, 8), "f")}, timeout=100)
    if run in (1000, 99_999):
        peak()
"""
    text = "(float[n, 8] x) => (y) { p = MatMul(x, w) y = Softmax(p) }"
    assert growth_mib(tmp_path, text, {"w": np.ones((8, 8), "f")}, script) < 1


def test_memory_stays_flat_over_many_shapes(tmp_path):
    script = """
session = offramp.Session(sys.argv[1], threads=2)
for length in range(2000, 0, -1):
    session.run({"x": np.ones((1, 16, length), "f")})
    if length in (1000, 1):
        peak()
"""
    text = """(float[1, 16, n] x) => (y) {
      c = Conv<pads = [1, 1]>(x, w) t = Transpose<perm = [0, 2, 1]>(c) s = MatMul(c, t) p = Softmax(s) y = MatMul(p, c)
    }"""
    assert growth_mib(tmp_path, text, {"w": np.ones((16, 16, 3), "f")}, script) < 20


def test_damaged_corpus_models_give_a_result_or_an_error(corpus):
    def try_some():
        counts = damage.try_all(damage.corpus_cases(corpus, 60, "vad|tiny-kws|precise-gru"))
        assert set(counts) <= set(damage.VERDICTS) and counts["ran"] > 0 and counts["refused to open"] > 0

    in_a_child(try_some)
