"""Drivers in a child process. tests/drivers/loops/control.h says how they are made to crash."""

import gc
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import qnn
from faulty import Faulty, X, assert_as_cpu, cached, chain, error_of, layer, normal, on_cpu, onnx_model, places

import offramp

MODEL = chain("Sin", "Tanh", "Cos", "Abs")
ONE_NODE = chain("Tanh")
LIMIT = 0.8
ENDINGS = {
    "abort": "died of SIGABRT",
    "exit": "exited with status 3",
    "hang": f"passed its time limit of {LIMIT} s",
    "quit": "exited with status 0",
    "fork": "died of SIGABRT",
    "scribble": "garbled its answer",
}
STAGES = {"dlopen": "opening", "open": "opening", "check": "checking", "compile": "compiling", "run": "running"}


def state_of(pid):
    """Its letter and its parent, or None once it has gone."""
    try:
        letter, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except OSError:
        return None
    return letter, int(parent)


def descendants(pid):
    """Zombies too. Parents come first."""
    parents = {int(name): state[1] for name in os.listdir("/proc") if name.isdigit() and (state := state_of(name))}
    found = [pid]
    for member in found:
        found += [child for child, parent in parents.items() if parent == member]
    return found[1:]


def is_dead(pid):
    return (state_of(pid) or "Z")[0] == "Z"


def wait_until(condition):
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.01)


class Isolated:
    """A copy of the plug-in that this process has never loaded."""

    def __init__(self, driver, folder, monkeypatch):
        self.driver = driver
        self.folder = folder
        self.cache = folder / "cache"
        self.monkeypatch = monkeypatch
        self.others = set(descendants(os.getpid()))
        self.set(crashes=folder / "crashes")

    def set(self, **settings):
        """For the processes that start from now on."""
        for name, value in self.driver.environment(**settings).items():
            self.monkeypatch.setenv(name, value)

    def crash(self, pattern, by="abort", at=None):
        self.set(crash=pattern, crash_by=by, **({"crash_at": at} if at else {}))
        return {"driver_timeout": LIMIT} if by == "hang" else {}

    def open(self, model=MODEL, options="", **session_options):
        return self.driver.open(model, options, isolate=True, **session_options)

    def crashes(self):
        file = self.folder / "crashes"
        return [int(line) for line in file.read_text().split()] if file.exists() else []

    def children(self):
        return [pid for pid in descendants(os.getpid()) if pid not in self.others]

    def script(self, body, **options):
        """Starts another Python. Its `start()` opens MODEL, and `check(session)` runs it and gives the devices."""
        (self.folder / "model.onnx").write_bytes(MODEL)
        prologue = f"""
            import os, signal, sys, numpy as np, offramp
            def start():
                spec, cache = {self.driver.spec()!r}, {str(self.cache)!r}
                return offramp.Session("model.onnx", threads=1, delegates=[spec], isolate=True, cache_dir=cache)
            def check(session):
                x = np.linspace(-2, 2, 6, dtype=np.float32).reshape(2, 3)
                assert np.allclose(session.run(dict(x=x))["abs3"], np.cos(np.tanh(np.sin(x))))
                return sorted(set((node["device"], node["reason"]) for node in session.explain()["nodes"]))
        """
        command = [sys.executable, "-c", textwrap.dedent(prologue) + textwrap.dedent(body)]
        environment = os.environ | {"PYTHONPATH": str(Path(offramp.__file__).parents[1])}
        return subprocess.Popen(command, cwd=self.folder, env=environment, text=True, **options)


@pytest.fixture
def isolated(find_driver, tmp_path, monkeypatch):
    helper = Isolated(Faulty(find_driver("faulty").path).copy(tmp_path, "faulty"), tmp_path, monkeypatch)
    yield helper
    if helper.children():
        gc.collect()
    assert helper.children() == []
    assert all(map(is_dead, helper.crashes()))


def only_reason(session):
    assert set(places(session).values()) == {"cpu"}
    (reason,) = set(on_cpu(session).values())
    return reason


def test_the_driver_is_loaded_only_in_the_child(isolated):
    session = isolated.open(layer(), fallback=False)
    assert_as_cpu(session, layer())
    maps = [Path(f"/proc/{pid}/maps").read_text() for pid in ["self", *isolated.children()]]
    assert [str(isolated.driver) in text for text in maps] == [False, False, True]


def test_graphs_arrive_as_they_were_sent(isolated, faulty):
    text = """(float[1,2,6,5] x) => (float[1,3,6,5] y, float[1,3,6,5] c) {
        c = Conv <pads = [1, 1, 1, 1]> (x, w)
        r = LeakyRelu <alpha = 0.25> (c)
        y = Softmax <axis = 1> (r) }"""
    model, inputs = onnx_model(text, w=normal(3, 2, 3, 3)), {"x": normal(1, 2, 6, 5)}
    options = "channels_first=1,dtypes=float16+int32"
    here, there = faulty.open(model, options), isolated.open(model, options)
    assert there.explain() == here.explain()
    assert there.explain()["regions"]
    np.testing.assert_equal(there.run(inputs), here.run(inputs))


def test_large_weights_and_tensors_come_through(isolated):
    model = layer(normal(600, 700) / 25, rows=1)
    for was_cached in (False, True):
        session = isolated.open(model, fallback=False, cache_dir=isolated.cache)
        assert cached(session) == [was_cached]
        assert_as_cpu(session, model, {"x": normal(1, 600)}, 1e-4)
    model = chain("Abs", shape="n,3")
    session = isolated.open(model, fallback=False)
    for rows in (2, 100_000, 3):
        assert_as_cpu(session, model, {"x": normal(rows, 3)})


def test_a_drivers_own_cache_folder_works(isolated):
    for was_cached in (False, True):
        session = isolated.open(layer(), "keeps=folder", cache_dir=isolated.cache)
        assert cached(session) == [was_cached]
        assert_as_cpu(session, layer())


def test_regions_go_into_a_file_and_come_out(isolated, tmp_path):
    offramp.compile(layer(), tmp_path / "model.ofr", delegates=[isolated.driver.spec()], isolate=True)
    session = isolated.open(tmp_path / "model.ofr")
    assert cached(session) == [True]
    assert_as_cpu(session, layer())


def test_events_and_refusals_come_back(isolated):
    session = isolated.open(MODEL, "times=us,without=abs")
    assert on_cpu(session)["ABS3"].startswith("faulty: abs is switched off")
    events = session.profile(X)["regions"][0]["events"]
    assert [(event["name"], event["value"], event["unit"]) for event in events][:3] == [
        ("nodes run", 3, "nodes"),
        ("time of sin", 1, "us"),
        ("time of tanh", 2, "us"),
    ]


@pytest.mark.parametrize(
    ("options", "code"), [("colour=red", "invalid_input"), ("keeps=all", "invalid_input"), ("absent=1", "device")]
)
def test_errors_in_opening_are_as_without_isolation(isolated, faulty, options, code):
    expected = error_of(code, lambda: faulty.open(MODEL, options, fallback=False))
    assert error_of(code, lambda: isolated.open(MODEL, options, fallback=False)) == expected


@pytest.mark.parametrize(
    ("stage", "way"),
    [
        *((stage, way) for stage in ("dlopen", "compile", "run") for way in ("abort", "hang", "exit")),
        ("open", "abort"),
        ("check", "abort"),
        ("run", "quit"),
        ("run", "fork"),
        ("run", "scribble"),
    ],
)
def test_a_crash_gives_the_right_answer_and_is_remembered(isolated, stage, way):
    options = isolated.crash(stage, way, at=10 if stage == "run" else None) | {"cache_dir": isolated.cache}
    words = f"the driver {ENDINGS[way]} while {STAGES[stage]}"
    session = isolated.open(ONE_NODE, **options)
    for run in range(12):
        assert (places(session)["TANH0"] == "faulty") == (stage == "run" and run < 10)
        assert_as_cpu(session, ONE_NODE, {"x": normal(2, 3, seed=run)})
    assert words in only_reason(session)
    assert "earlier" not in only_reason(session)

    crashes = isolated.crashes()
    session = isolated.open(ONE_NODE, **options)
    assert f"in an earlier Session {words}" in only_reason(session)
    assert_as_cpu(session, ONE_NODE)
    assert isolated.crashes() == crashes


@pytest.mark.parametrize("stage", ["dlopen", "check", "compile", "run"])
def test_without_fallback_a_crash_is_an_error(isolated, stage):
    isolated.crash(stage)
    assert "SIGABRT" in error_of("device", lambda: isolated.open(fallback=False).run(X))


@pytest.mark.parametrize("stage", ["dlopen", "compile"])
def test_a_new_version_is_tried_afresh(isolated, stage):
    isolated.crash(stage)
    isolated.open(ONE_NODE, cache_dir=isolated.cache)
    isolated.crash("")
    assert "earlier" in only_reason(isolated.open(ONE_NODE, cache_dir=isolated.cache))
    if stage == "dlopen":
        os.utime(isolated.driver.path, (1, 1))
    else:
        isolated.set(version=2)
    assert on_cpu(isolated.open(ONE_NODE, cache_dir=isolated.cache)) == {}


def test_a_crash_in_loading_counts_against_the_library_that_was_found(isolated, monkeypatch):
    def reason():
        return only_reason(offramp.Session(MODEL, delegates=["qnn"], isolate=True, cache_dir=isolated.cache))

    library = isolated.driver.copy(isolated.folder, "libQnnHtp").path
    for name in ("QNN_SDK_ROOT", "QAIRT_SDK_ROOT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(isolated.folder), prepend=":")
    isolated.crash("dlopen")
    assert reason() == "qnn: the driver died of SIGABRT while opening"
    assert "earlier" in reason()
    os.utime(library, (1, 1))
    assert "earlier" not in reason()
    assert len(isolated.crashes()) == 2


def test_a_longer_time_limit_is_tried_afresh(isolated):
    options = isolated.crash("open", "hang")
    isolated.open(cache_dir=isolated.cache, **options)
    isolated.crash("")
    assert on_cpu(isolated.open(cache_dir=isolated.cache)) == {}


def test_the_node_that_crashes_the_compiler_is_found(isolated):
    isolated.crash("compile *cos*")
    for prefix in ("", "in an earlier Session "):
        crashes = isolated.crashes()
        session = isolated.open(cache_dir=isolated.cache)
        reason = f"faulty: it failed to compile: {prefix}the driver died of SIGABRT while compiling"
        assert on_cpu(session) == {"COS2": reason}
        assert_as_cpu(session, MODEL)
        assert len(session.explain()["regions"]) == 2
    assert isolated.crashes() == crashes


@pytest.mark.parametrize("stage", ["check", "compile"])
def test_a_driver_that_keeps_crashing_is_given_up(isolated, stage):
    body = "\n".join(f"y{i + 1} = Mul(y{i}, w{i})\n" if i % 2 else f"y{i + 1} = Sin(y{i})" for i in range(80))
    weights = {f"w{i}": normal(3, seed=i) for i in range(1, 80, 2)}
    model = onnx_model(f"(float[2,3] y0) => (float[2,3] y80) {{ {body} }}", **weights)
    isolated.crash(stage)
    for _ in range(2):
        session = isolated.open(model, cache_dir=isolated.cache)
        assert_as_cpu(session, model, {"y0": X["x"]})
        assert "it is given nothing more" in on_cpu(session)["Y80"]
        assert len(isolated.crashes()) == 32


@pytest.mark.parametrize(
    ("stage", "way"),
    [("save", "abort"), ("load", "abort"), ("free compiled", "abort"), ("free device", "hang")],
)
def test_a_crash_outside_the_work_leaves_the_model_on_the_device(isolated, warnings, stage, way):
    options = isolated.crash(stage, way) | {"cache_dir": isolated.cache}
    for _ in range(4):
        session = isolated.open(layer(), **options)
        assert_as_cpu(session, layer())
        assert on_cpu(session) == {}
        del session
    assert len(isolated.crashes()) == 1
    assert ENDINGS[way] in warnings()[0]


def test_regions_of_a_dead_child_give_right_answers_on_every_thread(isolated):
    models = {"fixed": MODEL, "free": chain("Exp", "Abs", shape="n,3")}
    cpu, session = offramp.Session(models, threads=1), isolated.open(models)
    isolated.crash("run", at=7)
    os.kill(isolated.children()[-1], signal.SIGKILL)

    def run(number):
        entry, inputs = ("free", {"x": normal(1 + number % 5, 3, seed=number)}) if number % 3 else ("fixed", X)
        (actual,), (expected,) = session.run(inputs, entry).values(), cpu.run(inputs, entry).values()
        np.testing.assert_allclose(actual, expected, 1e-5)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(90)))
    assert isolated.crashes()


def test_regions_that_die_with_another_are_compiled_again(isolated):
    models = {"sound": chain("Sin"), "fatal": chain("Cos")}
    isolated.crash("run cos")
    session = isolated.open(models)
    for entry in ("sound", "fatal", "sound"):
        assert_as_cpu(session, models[entry], entry=entry)
    assert (places(session, "sound"), places(session, "fatal")) == ({"SIN0": "faulty"}, {"COS0": "cpu"})


def test_a_kill_between_calls_is_not_held_against_the_driver(isolated):
    model = chain("Tanh", shape="n,3")
    session = isolated.open(model, cache_dir=isolated.cache)
    session.run(X)
    keeper, worker = isolated.children()
    os.kill(keeper, signal.SIGKILL)
    wait_until(lambda: is_dead(worker))
    assert_as_cpu(session, model)
    assert_as_cpu(session, model, {"x": normal(4, 3)})
    assert on_cpu(session) == {}
    session = isolated.open(model, cache_dir=isolated.cache)
    assert_as_cpu(session, model)
    assert on_cpu(session) == {}


def test_a_kill_during_a_call_counts_only_when_it_is_repeated(isolated):
    isolated.crash("open", "kill")
    reasons = [only_reason(isolated.open(cache_dir=isolated.cache)) for _ in range(3)]
    assert all("died of SIGKILL" in reason for reason in reasons)
    assert ["earlier" in reason for reason in reasons] == [False, False, True]


@pytest.mark.parametrize("stage", ["compile", "run"])
@pytest.mark.parametrize("way", ["timeout", "ctrl-c"])
def test_a_caller_that_stops_waiting_holds_nothing_against_the_driver(isolated, warnings, stage, way):
    isolated.crash(stage, "hang")
    model = layer(rows="n")
    session = isolated.open(model, cache_dir=isolated.cache, fallback=False, driver_timeout=600)
    if way == "timeout":
        assert "timeout" in error_of("limit", lambda: session.run(X, timeout=2))
    else:
        threading.Thread(target=lambda: (wait_until(isolated.crashes), os.kill(os.getpid(), signal.SIGINT))).start()
        with pytest.raises(KeyboardInterrupt):
            session.run(X)
    isolated.crash("never")
    assert_as_cpu(session, model)
    assert_as_cpu(isolated.open(model, cache_dir=isolated.cache, fallback=False), model)
    assert warnings() == []


def test_a_memory_limit_is_not_taken_for_a_crash(isolated, warnings):
    model, inputs = chain("Tanh", shape="1024,1024"), {"x": normal(1024, 1024)}
    assert_as_cpu(isolated.open(model, memory_limit=13 << 20, fallback=False), model, inputs)
    assert warnings() == []


def test_a_restart_finds_the_plug_in_after_a_change_of_directory(isolated, monkeypatch):
    model = chain("Sin", "Cos", shape="n,3")
    isolated.crash("compile *cos*")
    monkeypatch.chdir(isolated.folder)
    session = offramp.Session(model, delegates=["./faulty.so"], isolate=True)
    monkeypatch.chdir("/")
    assert_as_cpu(session, model)
    assert places(session) == {"SIN0": "faulty", "COS1": "cpu"}


def test_the_child_outlives_the_thread_that_started_it(isolated):
    sessions = []
    thread = threading.Thread(target=lambda: sessions.append(isolated.open(fallback=False)))
    thread.start()
    thread.join()
    wait_until(lambda: not Path(f"/proc/self/task/{thread.native_id}").exists())
    children = isolated.children()
    for _ in range(20):
        assert_as_cpu(sessions[0], MODEL)
    assert isolated.children() == children
    sessions.clear()


def test_the_child_keeps_off_the_callers_descriptors(isolated, capfd):
    reading, writing = os.pipe2(os.O_NONBLOCK)
    isolated.crash("run", "print")
    session = isolated.open(fallback=False)
    os.close(writing)
    with open(reading, "rb", 0) as pipe:
        assert pipe.read(1) == b""
    assert_as_cpu(session, MODEL)
    assert capfd.readouterr() == ("", "the driver says hello\n")


def test_an_odd_caller_is_served(isolated):
    isolated.crash("run", at=3)
    body = """
        out = os.fdopen(os.dup(1), "w")
        os.closerange(0, 3)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - {signal.SIGINT, signal.SIGPIPE})
        session = start()
        os.killpg(0, signal.SIGINT)
        if (forked := os.fork()) == 0:
            check(session)
            print(check(start()), file=out, flush=True)
            del session
            os._exit(0)
        try:
            os.waitpid(forked, 0)
        except ChildProcessError:
            pass
        for _ in range(3):
            print(check(session), file=out, flush=True)
    """
    caller = isolated.script(body, stdout=subprocess.PIPE, start_new_session=True)
    *sound, crashed = caller.communicate(timeout=60)[0].splitlines()
    assert (caller.returncode, sound) == (0, ["[('faulty', None)]"] * 3)
    assert "SIGABRT" in crashed


def test_a_hung_child_ends_when_its_caller_is_killed(isolated):
    isolated.crash("run", "hang")
    # The fork holds the caller's ends of the sockets until its input closes.
    body = """
        session = start()
        if os.fork() == 0:
            sys.stdin.read()
            os._exit(0)
        check(session)
    """
    with isolated.script(body, stdin=subprocess.PIPE) as caller:
        wait_until(isolated.crashes)
        (worker,) = isolated.crashes()
        keeper = state_of(worker)[1]
        caller.kill()
        wait_until(lambda: is_dead(worker) and is_dead(keeper))


@pytest.mark.parametrize("program", ["/absent", "/bin/true"])
def test_without_a_child_it_warns_once_and_works(isolated, monkeypatch, warnings, program):
    monkeypatch.setenv("OFFRAMP_DRIVER_PROGRAM", program)
    session = offramp.Session(MODEL, delegates=[isolated.driver.spec()] * 2, isolate=True, cache_dir=isolated.cache)
    assert_as_cpu(session, MODEL)
    assert on_cpu(session) == {}
    (warning,) = warnings()
    assert "drivers run in this process" in warning and program in warning
    del session
    assert not list(isolated.cache.glob("*.marker"))


@pytest.fixture
def launch(isolated, cli, monkeypatch):
    """Starts a command that cannot spawn, on MODEL."""
    monkeypatch.setenv("OFFRAMP_DRIVER_PROGRAM", "/absent")
    (cli.folder / "model.onnx").write_bytes(MODEL)
    np.save(cli.folder / "x.npy", X["x"])
    options = ["-i", "x.npy", "-d", isolated.driver.spec(), "--isolate", "--cache-dir", isolated.cache]
    return lambda: subprocess.Popen(
        [cli.path, "run", "model.onnx", *options], cwd=cli.folder, stderr=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize("stage", ["dlopen", "compile", "run"])
def test_without_a_child_the_next_launch_avoids_what_killed_the_last(isolated, launch, stage):
    isolated.crash(stage)
    for status in (-signal.SIGABRT, 0, 0):
        process = launch()
        log = process.communicate(timeout=60)[1]
        assert process.returncode == status
        assert (f"in an earlier Session the driver ended the process while {STAGES[stage]}" in log) == (status == 0)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_only_a_death_within_a_call_leaves_a_mark(isolated, launch):
    if (idle := os.fork()) == 0:
        try:
            session = isolated.open(cache_dir=isolated.cache)
            session.run(X)
            os.kill(os.getpid(), signal.SIGKILL)
        finally:
            os._exit(1)
    assert os.waitpid(idle, 0)[1] == signal.SIGKILL
    assert list(isolated.cache.glob("*.marker"))

    isolated.crash("run", "hang")
    with launch() as hung:
        try:
            wait_until(lambda: isolated.crashes() or hung.poll() is not None)
            assert hung.poll() is None
            isolated.crash("")
            assert on_cpu(isolated.open(cache_dir=isolated.cache)) == {}
        finally:
            hung.kill()
    assert "ended the process while running" in only_reason(isolated.open(cache_dir=isolated.cache))


def test_the_command_finds_the_program(isolated, cli):
    (cli.folder / "model.onnx").write_bytes(MODEL)
    isolated.crash("dlopen")
    result = cli.run("explain", "model.onnx", "-d", isolated.driver, "--isolate")
    assert result.returncode == 0 and "SIGABRT" in result.stdout


def test_qualcomms_emulator_is_found_and_runs_in_the_child(isolated, monkeypatch):
    folder = qnn.wheel_folder()
    # Only the place of the caller's own program is left to lead to it.
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "PATH", "PYTHONPATH", "QNN_SDK_ROOT", "QAIRT_SDK_ROOT"):
        monkeypatch.delenv(name, raising=False)
    for was_cached in (False, True):
        options = {"isolate": True, "fallback": False, "cache_dir": isolated.cache}
        session = offramp.Session(qnn.cnn(), threads=1, delegates=[qnn.spec()], **options)
        assert qnn.cached(session) == [was_cached]
        assert qnn.error_of(session, qnn.cnn()) < 0.01
        assert str(folder.resolve()) in Path(f"/proc/{isolated.children()[-1]}/maps").read_text()
        del session


@pytest.mark.parametrize("run", [1, 2, 4])
def test_a_crash_during_a_check(isolated, run):
    isolated.crash("run *", at=run)
    session = isolated.open(MODEL, verify=True)
    for _ in range(3):
        assert_as_cpu(session, MODEL)
    assert isolated.crashes()


def test_a_crash_while_measuring_moves_only_its_region(isolated):
    isolated.crash("run *exp*")
    session = isolated.open(chain("Exp", "Sin", "Erf", "Cos"), placement="measured")
    assert "SIGABRT" in on_cpu(session)["EXP0"]
    assert [time["device"] for time in session.explain()["measurements"][-1]["times"]] == ["cpu", "faulty"]
