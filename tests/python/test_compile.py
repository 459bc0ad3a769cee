"""`offramp.compile` and the files that it writes. slow_compiled.py has the large models."""

import os
import resource
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
import test_variants
import zoo
from compiled import (
    STATES,
    assert_as_source,
    assert_same_bits,
    cnn,
    corpus_entries,
    distance_from_source,
    flipped,
    image,
)
from faulty import error_of, layer, normal
from onnx_text import parse
from small_models import DEMO, WEIGHTS, dense, save
from test_cli_tflite import signed_model
from test_state import ACCUMULATOR, ONES

import offramp

TARGETS = ["scalar", "avx2", "avx512", "avx512vnni", "amx", "neon", "neondot", "neoni8mm"]


@pytest.fixture
def ofr(tmp_path):
    return tmp_path / "model.ofr"


def test_every_model_of_the_corpus_gives_the_same_bits(corpus, ofr):
    for name, entry in corpus_entries(corpus).items():
        state = STATES.get(name, {})
        feeds = [zoo.corpus_inputs(entry, seed) for seed in range(3)]
        feeds = [{key: value for key, value in feed.items() if key not in state.values()} for feed in feeds]
        assert_as_source(entry["path"], ofr, *feeds, state=state)


def test_dynamic_shapes_stay_dynamic(ofr):
    session = assert_as_source(cnn(), ofr, image(), image(3, 5), image(1, 40), image())
    assert session.inputs[0].shape == ("n", 3, "side", "side")


def test_steps_keep_their_source_names_and_kernels(ofr):
    session, source = assert_as_source(cnn(1, 24), ofr), offramp.Session(cnn(1, 24))
    assert session.explain() == source.explain()
    assert {"stem", "relu", "head"} <= {name for node in session.explain()["nodes"] for name in node["sources"]}


def test_runs_that_break_an_assumption_still_work(ofr):
    squeezed = test_variants.dense().SerializeToString()
    assert_as_source(squeezed, ofr, *[{"x": normal(batch, 4, 2, 2)} for batch in (3, 1, 3)])
    joined = parse("(float[n,d] x, float[n,d] z) => (y, s) { y = Concat<axis = 1>(x, z) s = Shape(z) }")
    assert_as_source(joined.SerializeToString(), ofr, *[{"x": normal(2, 3), "z": normal(2, size)} for size in (3, 5)])


def test_runs_that_break_both_assumptions_still_work(ofr):
    model = parse("(float[n,d] x, float[n,d] z) => (y) { c = Concat<axis = 1>(x, z) s = Squeeze(c) y = Transpose(s) }")
    feeds = [{"x": normal(rows, 3), "z": normal(rows, size)} for rows in (2, 1) for size in (3, 5, 1)]
    assert_as_source(model.SerializeToString(), ofr, *feeds)


@pytest.mark.parametrize("shapes", [{"x": [1, 3], "z": [1, 3]}, {"x": [2, 3], "z": [2, 5]}, {"x": [1, 3], "z": [1, 5]}])
def test_a_file_takes_shapes_that_break_an_assumption(ofr, shapes):
    model = parse("(float[n,d] x, float[n,d] z) => (y) { c = Concat<axis = 1>(x, z) s = Squeeze(c) y = Transpose(s) }")
    offramp.compile(model.SerializeToString(), ofr)
    offramp.compile(ofr, ofr, shapes)
    inputs = {name: normal(*dims) for name, dims in shapes.items()}
    assert_same_bits(offramp.Session(ofr), offramp.Session(model.SerializeToString()), inputs)


def test_a_file_s_variants_get_its_new_shapes_too(ofr):
    model = parse("""(float[d] x, float[d] z, float[m,2] w) => (y, c, v) {
        y = Shape(z) c = Concat<axis = 0>(x, z) q = Squeeze(w) v = Transpose(q) }""").SerializeToString()
    offramp.compile(model, ofr)
    offramp.compile(ofr, ofr, {"x": [3], "z": [5]})
    feeds = [{"x": normal(3), "z": normal(5), "w": normal(rows, 2)} for rows in (1, 2)]
    assert_same_bits(offramp.Session(ofr), offramp.Session(model), *feeds)


def test_a_file_refuses_shapes_for_which_it_has_no_variant(ofr):
    model = parse("(float[n,2] x, float[n,2] z) => (y, u) { s = Squeeze(x) y = Transpose(s) u = Neg(z) }")
    offramp.compile(model.SerializeToString(), ofr)
    older = ofr.read_bytes()
    message = error_of("invalid_input", lambda: offramp.compile(ofr, ofr, {"x": [1, 2], "z": [3, 2]}))
    assert "compile its source" in message
    assert ofr.read_bytes() == older


def test_entries_share_the_state_option_and_the_others_keep_their_variants(ofr):
    accumulator, squeezed = parse(ACCUMULATOR).SerializeToString(), test_variants.dense().SerializeToString()
    offramp.compile({"a": accumulator, "b": accumulator, "other": squeezed}, ofr, state={"next": "total"})
    session = offramp.Session(ofr)
    assert [session.run({"x": ONES}, entry)["y"][0, 0] for entry in "aab"] == [-1, -2, -3]
    assert_same_bits(session, offramp.Session(squeezed), {"x": normal(1, 4, 2, 2)}, entry="other")


def test_the_states_of_separate_files_stay_apart(ofr, tmp_path):
    offramp.compile(parse(ACCUMULATOR).SerializeToString(), ofr, state={"next": "total"})
    offramp.compile({"a": ofr, "b": ofr}, tmp_path / "both.ofr")
    for model in ({"a": ofr, "b": ofr}, tmp_path / "both.ofr"):
        session = offramp.Session(model)
        assert [session.run({"x": ONES}, entry)["y"][0, 0] for entry in "aabab"] == [-1, -2, -1, -3, -2]
        assert "its state" in error_of("invalid_input", lambda s=session: s.run({"x": ONES, "total": ONES}))


def test_the_file_keeps_its_state(ofr):
    session = assert_as_source(parse(ACCUMULATOR).SerializeToString(), ofr, *[{"x": ONES}] * 3, state={"next": "total"})
    assert session.run({"x": ONES})["y"][0, 0] == -4
    session.reset()
    assert session.run({"x": ONES})["y"][0, 0] == -1


def test_signatures_stay_entries_with_their_aliases(ofr):
    session = assert_as_source(signed_model().bytes(), ofr)
    assert session.run({"x": np.float32([[1, 2, 3]])}, "first")["scores"].tolist() == [[-7, -5, -3]]
    assert session.run({"z": np.float32([2])}, "second")["negated"] == -2


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[1].glob("format/version-*.ofr")), ids=lambda p: p.name)
def test_each_version_s_sample_keeps_its_variants_ports_and_variables(path):
    session, x = offramp.Session(path), np.float32([[1, 2, 3]])
    for rows, width, shape in ((2, 3, (6, 2)), (2, 1, (4, 2)), (1, 3, (6,)), (1, 1, (4,))):
        assert session.run({"x": normal(rows, 3), "z": normal(rows, width)}, "variants")["y"].shape == shape
    for given, present in (({}, False), ({"maybe": x}, True)):
        outputs = session.run({"list": [x], "x": -x} | given, "ports")
        assert ([item.tolist() for item in outputs["longer"]], outputs["present"]) == (
            [[[1, 2, 3]], [[-1, -2, -3]]],
            present,
        )
    assert session.run({"x": x}, "signed/first")["scores"].tolist() == [[-7, -5, -3]]
    assert session.entries["signed/first"].outputs[0].quantization == (0.5, -9, None)
    (name,) = (info.name for info in session.entries["variable"].inputs)
    totals = [next(iter(session.run({name: x[0]}, "variable").values())).tolist() for _ in range(2)]
    assert totals == [[2, 4, 6], [3, 6, 9]]


def test_a_file_opens_from_bytes_and_under_any_name(ofr, tmp_path):
    offramp.compile(cnn(), ofr)
    for model in (ofr.read_bytes(), save(tmp_path, ofr.read_bytes(), "model.onnx"), {"only": ofr}):
        assert_same_bits(offramp.Session(model), offramp.Session(cnn()), image())


def test_the_file_needs_no_external_data(ofr, tmp_path):
    onnx.save(onnx.load_from_string(cnn()), tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    offramp.compile(tmp_path / "model.onnx", ofr)
    (tmp_path / "weights").unlink()
    assert_same_bits(offramp.Session(ofr), offramp.Session(cnn()), image())


@pytest.mark.parametrize("target", TARGETS)
def test_a_file_for_any_target_runs_on_any_processor(ofr, corpus, monkeypatch, target):
    entries = corpus_entries(corpus)
    cases = [(entries[name]["path"], zoo.corpus_inputs(entries[name])) for name in ("tiny-vww-int8", "micro-kws-qdq")]
    for model, inputs in [(cnn(1, 24), image(1, 24)), (cnn(), image(2, 9)), *cases]:
        offramp.compile(model, ofr, target=target)
        for isa in ("", "scalar", "avx2"):
            with monkeypatch.context() as patch:
                patch.setenv("OFFRAMP_ISA", isa)
                assert distance_from_source(ofr, model, inputs) < 1e-5, isa


def test_shapes_fix_inputs(ofr):
    for dims in ([2, 3, 8, 8], (2, 3, 8, 8), np.array([2, 3, 8, 8])):
        offramp.compile(cnn(), ofr, {"x": dims})
        session = offramp.Session(ofr)
        assert (session.inputs[0].shape, session.outputs[0].shape) == ((2, 3, 8, 8), (2, 300))
    assert distance_from_source(ofr, cnn(), image(2, 8)) < 1e-5
    error_of("invalid_input", lambda: session.run(image(1, 8)))


def test_entries_have_their_own_shapes_and_share_their_weights(ofr, tmp_path):
    offramp.compile(dense(), ofr, {"x": [1, 256]})
    one = ofr.stat().st_size
    models = {"short": dense(), "long": save(tmp_path, dense()), "other": dense()}
    offramp.compile(models, ofr, {"short": {"x": [1, 256]}, "long": {"x": [64, 256]}, "x": [5, 256]})
    assert WEIGHTS.nbytes < one < ofr.stat().st_size < 1.1 * WEIGHTS.nbytes

    session = offramp.Session(ofr)
    rows = {name: entry.inputs[0].shape[0] for name, entry in session.entries.items()}
    assert list(rows.items()) == [("short", 1), ("long", 64), ("other", 5)]
    for name, count in rows.items():
        assert_same_bits(session, offramp.Session(dense(count)), {"x": normal(count, 256)}, entry=name)


def test_a_file_compiles_again_even_onto_itself(ofr):
    offramp.compile(cnn(), ofr, target="neon")
    before = offramp.Session(ofr)
    offramp.compile(ofr, ofr, {"x": [1, 3, 16, 16]})
    assert offramp.Session(ofr).inputs[0].shape == (1, 3, 16, 16)
    assert distance_from_source(ofr, cnn(), image()) < 1e-5
    assert_same_bits(before, offramp.Session(cnn()), image(2, 7))


def test_the_same_model_gives_the_same_bytes(ofr, tmp_path, monkeypatch, corpus):
    for content in (cnn(), cnn(1, 24), (corpus / "onnx/silero-vad.onnx").read_bytes()):
        offramp.compile(content, ofr, threads=1)
        monkeypatch.chdir(tmp_path)
        for model, threads in ((save(tmp_path, content), 2), (save(tmp_path, content, "other.bin").name, 7)):
            offramp.compile(model, "again.ofr", threads=threads)
            assert Path("again.ofr").read_bytes() == ofr.read_bytes()
        monkeypatch.undo()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"shapes": {"z": [1]}}, "z"),
        ({"shapes": {"x": [1, 3, 8]}}, "x"),
        ({"shapes": {"x": [1, 4, 8, 8]}}, "x"),
        ({"shapes": {"x": [1, 3, -8, 8]}}, "expected sizes"),
        ({"shapes": {"x": [1, 3, 2**63, 8]}}, "expected sizes"),
        ({"shapes": {"x": "1x3x8x8"}}, "expected sizes"),
        ({"shapes": {"x": [1.5]}}, "expected sizes"),
        ({"shapes": {"decode": {"x": [1, 3, 8, 8]}}}, "decode"),
        ({"shapes": [1, 3, 8, 8]}, "{input: dims}"),
        ({"target": "sse"}, "neondot"),
        ({"target": 2}, "target"),
        ({"state": {"y": "z"}}, "z"),
        ({"delegates": "tpu"}, "tpu"),
        ({"threads": -1}, "threads"),
    ],
    ids=str,
)
def test_a_wrong_option_is_named_and_the_older_file_stays(ofr, options, said):
    ofr.write_bytes(b"older")
    assert said in error_of("invalid_input", lambda: offramp.compile(cnn(), ofr, **options))
    assert (list(ofr.parent.iterdir()), ofr.read_bytes()) == ([ofr], b"older")


def test_a_wrong_model_or_output_writes_nothing(ofr, tmp_path):
    error_of("invalid_model", lambda: offramp.compile(b"no model", ofr))
    error_of("invalid_input", lambda: offramp.compile({}, ofr))
    error_of("invalid_input", lambda: offramp.compile(cnn(), None))
    assert "absent.onnx" in error_of("io", lambda: offramp.compile(tmp_path / "absent.onnx", ofr))
    (tmp_path / "folder").mkdir()
    assert "folder" in error_of("io", lambda: offramp.compile(cnn(), tmp_path / "folder"))
    assert [path.name for path in tmp_path.rglob("*")] == ["folder"]


def test_the_source_is_never_written_over(tmp_path):
    source = save(tmp_path, cnn())
    for model in (source, {"a": dense(), "b": source}):
        error_of("invalid_input", lambda model=model: offramp.compile(model, tmp_path / "." / source.name))
    assert source.read_bytes() == cnn()


def test_external_data_is_never_written_over(tmp_path):
    onnx.save(onnx.load_from_string(cnn()), tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    weights = (tmp_path / "weights").read_bytes()
    (tmp_path / "link.ofr").symlink_to("weights")
    for output in (tmp_path / "weights", tmp_path / "link.ofr"):
        message = error_of("invalid_input", lambda output=output: offramp.compile(tmp_path / "model.onnx", output))
        assert "not an .ofr file" in message
    assert (tmp_path / "weights").read_bytes() == weights


@pytest.mark.parametrize("name", ["model.bin", "\u00e9" * 125 + ".ofr"], ids=["any name", "the longest name"])
def test_an_older_file_is_replaced_and_keeps_its_permissions(tmp_path, name):
    offramp.compile(layer(), tmp_path / name)
    (tmp_path / name).chmod(0o600)
    offramp.compile(cnn(), tmp_path / name)
    assert (tmp_path / name).stat().st_mode & 0o777 == 0o600
    assert_same_bits(offramp.Session(tmp_path / name), offramp.Session(cnn()), image())


def test_a_write_that_fails_halfway_leaves_the_older_file(ofr):
    offramp.compile(layer(), ofr)
    older, limits = ofr.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (WEIGHTS.nbytes // 2, limits[1]))
    try:
        message = error_of("io", lambda: offramp.compile(dense(), ofr))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert str(ofr) in message
    assert (list(ofr.parent.iterdir()), ofr.read_bytes()) == ([ofr], older)


def test_compile_releases_the_gil(ofr):
    # With so long an interval, the other thread runs only if this one lets go.
    interval, start, ran = sys.getswitchinterval(), threading.Event(), []
    other = threading.Thread(target=lambda: (start.wait(), ran.append(True)))
    model = cnn()
    sys.setswitchinterval(1000)
    try:
        other.start()
        start.set()
        for _ in range(1000):
            if not ran:
                offramp.compile(model, ofr)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_truncated_file_is_refused(ofr):
    offramp.compile(DEMO / "shapes.onnx", ofr)
    whole = ofr.read_bytes()
    for size in (*range(8, 130), *range(130, len(whole), len(whole) // 50), len(whole) - 1):
        error_of("invalid_model", lambda size=size: offramp.Session(whole[:size], threads=1))


def test_a_flipped_bit_outside_the_weights_is_refused_or_harmless(ofr):
    model = parse("(float[n,3] x) => (y) { a = Tanh(x) t = Transpose(a) y = Softmax<axis = 0>(t) }").SerializeToString()
    offramp.compile(model, ofr)
    whole, source, refused = ofr.read_bytes(), offramp.Session(model), 0
    for at in range(len(whole)):
        try:
            session = offramp.Session(flipped(whole, at), threads=1)
        except offramp.Error as error:
            assert error.code in ("invalid_model", "unsupported"), at
            refused += 1
        else:
            assert_same_bits(session, source, {"x": normal(2, 3)})
    assert refused > 100


def test_a_file_from_a_newer_release_says_so(ofr):
    offramp.compile(layer(), ofr)
    whole = ofr.read_bytes()
    message = error_of("unsupported", lambda: offramp.Session(whole[:8] + (77).to_bytes(4, "little") + whole[12:]))
    assert "77" in message and "newer" in message


RUN_AND_WAIT = """
import sys, numpy, offramp
session = offramp.Session(sys.argv[1], threads=1)
session.run({"x": numpy.ones((4, 2048), "float32")})
print(flush=True)
input()
"""


def mapped_bytes(pid, field, path=None):
    """The sum of a field of smaps, over the mappings of a file or over all."""
    total, counts = 0, False
    for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
        first, second, *_ = [*line.split(), ""]
        if not first.endswith(":"):
            counts = path is None or line.endswith(str(path))
        elif counts and first == f"{field}:":
            total += int(second) * 1024
    return total


def test_two_processes_share_the_weights(ofr, tmp_path):
    weights, small = normal(2048, 4096), tmp_path / "small.ofr"
    offramp.compile(layer(weights, "n"), ofr)
    offramp.compile(layer(weights[:, :8], "n"), small)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": environment}
    *both, bare = [subprocess.Popen([sys.executable, "-c", RUN_AND_WAIT, path], **pipes) for path in (ofr, ofr, small)]
    try:
        assert [process.stdout.readline() for process in (*both, bare)] == [b"\n"] * 3
        for process in both:
            assert mapped_bytes(process.pid, "Rss", ofr) >= weights.nbytes
            assert mapped_bytes(process.pid, "Pss", ofr) < 0.55 * weights.nbytes
            assert mapped_bytes(process.pid, "Anonymous", ofr) == 0
            own = mapped_bytes(process.pid, "Private_Dirty") - mapped_bytes(bare.pid, "Private_Dirty")
            assert own < 0.25 * weights.nbytes
    finally:
        for process in (*both, bare):
            process.communicate(b"\n")
