"""What delegates compile, kept in an .ofr file. The plug-in runs the weights that it loads."""

import pytest
import qnn
from compiled import flipped
from faulty import assert_as_cpu, cached, chain, error_of, layer, normal, on_cpu
from small_models import save

import offramp

MODEL = layer()


@pytest.fixture
def ofr(tmp_path):
    return tmp_path / "model.ofr"


@pytest.fixture
def write(faulty, ofr):
    """Compiles for the plug-in, whose counts then start afresh."""

    def write(model=MODEL, options="", **others):
        offramp.compile(model, ofr, delegates=[faulty.spec(options)], **others)
        faulty.reset()
        return ofr

    return write


def test_opening_compiles_nothing(faulty, write, warnings, tmp_path):
    model = chain("Sin", "Exp", "Cos")
    path = write(model, "without=exp")
    for cache_dir in (None, tmp_path / "cache"):
        session = faulty.open(path, "without=exp", cache_dir=cache_dir)
        assert_as_cpu(session, model)
        assert cached(session) == [True, True]
    assert (faulty.count("compile"), warnings(), list(tmp_path.iterdir())) == (0, [], [path])


def test_entries_with_fixed_shapes_are_one_bundle(faulty, write, warnings):
    model = layer(rows="n")
    path = write({"a": model, "b": model, "free": model}, shapes={"a": {"x": [1, 3]}, "b": {"x": [4, 3]}})
    (warning,) = warnings()
    assert "free" in warning
    session = faulty.open(path)
    assert (faulty.count("load"), faulty.count("compile")) == (1, 0)
    for entry, rows, is_embedded in (("a", 1, True), ("b", 4, True), ("free", 2, False)):
        assert_as_cpu(session, model, {"x": normal(rows, 3)}, entry=entry)
        assert cached(session, entry) == [is_embedded]
    assert warnings() == []


def test_without_its_delegate_a_file_runs_on_the_cpu(faulty, write, warnings):
    session = offramp.Session(write())
    assert_as_cpu(session, MODEL)
    (warning,) = warnings()
    assert "faulty" in warning
    assert (cached(session), faulty.count("open")) == ([], 0)


def test_compiling_again_without_the_delegate_says_that_its_regions_go(write, warnings, ofr):
    offramp.compile(write(), ofr)
    (warning,) = warnings()
    assert "faulty" in warning


def test_a_delegate_must_be_there_to_compile_for(write, ofr):
    assert "no device is plugged in" in error_of("device", lambda: write(options="absent=1"))
    error_of("device", lambda: write(chain("Sin", "Exp"), "without=exp", fallback=False))
    assert not ofr.exists()


@pytest.mark.parametrize(
    ("options", "settings", "said"),
    [
        ("", {"version": 2}, "they are for faulty on version 1, with"),
        ("times=us", {}, "this is faulty on version 1, times=us"),
        ("", {"fail": "load"}, "the driver failed in load"),
    ],
)
def test_regions_that_do_not_serve_are_compiled_and_cached(faulty, write, warnings, tmp_path, options, settings, said):
    path = write()
    faulty.reset(**settings)
    session = faulty.open(path, options, cache_dir=tmp_path / "cache", fallback=False)
    assert_as_cpu(session, MODEL)
    (warning,) = warnings()
    assert said in warning
    assert cached(session) == [False]
    faulty.set(fail="load:1" if "fail" in settings else "")
    assert cached(faulty.open(path, options, cache_dir=tmp_path / "cache")) == [True]


def test_a_file_under_another_entry_s_name_says_why_it_compiles(faulty, write, warnings):
    assert cached(faulty.open({"renamed": write(), "more": chain("Sin")})) == [False]
    (warning,) = warnings()
    assert "other nodes, shapes or entries" in warning


def test_a_damaged_region_never_reaches_the_driver(faulty, write, warnings):
    whole = write().read_bytes()
    session = faulty.open(flipped(whole, whole.index(b"weights:") + 20))
    assert_as_cpu(session, MODEL)
    assert (cached(session), faulty.count("load")) == ([False], 0)
    assert "damaged" in warnings()[0]


def test_a_region_that_cannot_run_falls_back(faulty, write, warnings):
    session = faulty.open(write())
    faulty.set(fail="run")
    assert_as_cpu(session, MODEL)
    assert "failed to run" in on_cpu(session)["T"]
    assert len(warnings()) == 1


def test_faults_are_not_looked_for_again(faulty, write, warnings):
    model = chain("Sin", "Cos", "Tanh")
    session = faulty.open(write(model, "breaks=cos"), "breaks=cos")
    assert_as_cpu(session, model)
    assert (cached(session), faulty.count("compile")) == ([True, True], 0)
    assert on_cpu(session) == {"COS1": "faulty: it failed to compile: the compiler gave up"}
    assert len(set(warnings())) == 1


def test_regions_that_compiled_only_apart_load_apart(faulty, write):
    model = chain("Sin", "Exp", "Cos")
    faulty.set(fail="compile:1")
    session = faulty.open(write(model, "without=exp"), "without=exp")
    assert_as_cpu(session, model)
    assert (faulty.count("load"), faulty.count("compile")) == (2, 0)


@pytest.mark.parametrize("options", ["keeps=nothing", "keeps=folder"])
def test_a_driver_that_hands_nothing_over_compiles_at_opening(faulty, write, warnings, options):
    path = write(options=options)
    (warning,) = warnings()
    assert "not in the file" in warning
    session = faulty.open(path, options)
    assert_as_cpu(session, MODEL)
    assert (cached(session), warnings()) == ([False], [])


@pytest.mark.parametrize("options", ["", "breaks=cos"])
def test_the_bytes_do_not_depend_on_the_cache(write, tmp_path, options):
    model = chain("Sin", "Cos", "Tanh")
    folders = (None, tmp_path / "cache", tmp_path / "cache")
    assert len({write(model, options, cache_dir=folder).read_bytes() for folder in folders}) == 1


def test_qnn_s_binary_serves_only_the_settings_that_it_was_made_with(ofr, warnings):
    library = qnn.wheel_folder() / "libQnnHtp.so"
    offramp.compile(qnn.cnn(), ofr, delegates=qnn.spec(library=library))
    serving = [{"soc": None}, {"soc": 57}, {"backend": "htp", "precision": "fp16"}, {"profile": "basic"}]
    for options in [*serving, {"soc": "SM8550"}, {"optimization": 3}, {"vtcm_mb": 2}, {"profile": "detailed"}]:
        session = qnn.session(ofr, **options)
        assert qnn.error_of(session, qnn.cnn()) < 0.003
        assert (cached(session), len(warnings())) == (([True], 0) if options in serving else ([False], 1)), options


def test_qnn_s_binaries_from_separate_processes_run_side_by_side(cli):
    """QNN numbers graphs and tensors within a process, so these files hold the same numbers."""
    qnn.wheel_folder()
    entries = {"a": qnn.cnn(0.5), "b": qnn.cnn(2.5)}
    paths = [save(cli.folder, model, f"{name}.onnx") for name, model in entries.items()]
    cli.text("compile", *paths, "-o", "both.ofr", "-d", qnn.spec())
    cli.text("compile", save(cli.folder, qnn.cnn(-4)), "-o", "other.ofr", "-d", qnn.spec())
    both, other = (qnn.session(cli.folder / name) for name in ("both.ofr", "other.ofr"))
    for session, entry, model in [(both, "a", entries["a"]), (other, None, qnn.cnn(-4)), (both, "b", entries["b"])]:
        assert qnn.error_of(session, model, entry=entry) < 0.003
        assert cached(session, entry) == [True]
