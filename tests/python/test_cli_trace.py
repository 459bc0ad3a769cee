"""offramp profile --trace"""

import json
from collections import Counter, defaultdict

import pytest
from faulty import normal, onnx_model
from profiled import HOSTILE, branches, hostile, loop
from small_models import save

MOST_RUNS = 256


class Trace:
    """Checks the format's rules. `tracks` has each one's events by (device, name), with whole nanoseconds."""

    def __init__(self, cli, model, *flags):
        self.report = cli.json("profile", save(cli.folder, model), "--runs", 1, "--trace", "out/trace.json", *flags)
        self.file = json.loads((cli.folder / "out/trace.json").read_text("ascii"))
        events = self.file["traceEvents"]
        devices = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
        threads = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
        self.tracks = defaultdict(list)
        for event in events:
            event["start"] = round(1000 * event["ts"])
            event["end"] = event["start"] + round(1000 * event.get("dur", 0))
            assert 0 <= event["start"] <= event["end"]
            self.tracks[devices[event["pid"]], threads[event["tid"]]].append(event)
        for track in self.tracks:
            around = []
            for event in self.of("X", *track):
                around = [outer for outer in around if outer["end"] > event["start"]]
                assert all(within(event, outer) for outer in around), (event, around)
                around.append(event)

    def of(self, phase, device="cpu", track="caller"):
        return [event for event in self.tracks[device, track] if event["ph"] == phase]

    def memory(self):
        return [event["args"]["bytes"] for event in self.of("C")]


def within(inner, outer):
    return outer["start"] <= inner["start"] and inner["end"] <= outer["end"]


def names(events):
    return [event["name"] for event in events]


def length(event):
    return event["end"] - event["start"]


def test_steps_have_their_measured_times_and_memory(cli):
    text = "(float[16,64] x) => (float[16,4] y) { a = Softmax(x)  b = MatMul(a, w)  y = MatMul(b, v) }"
    trace = Trace(cli, onnx_model(text, w=normal(64, 32), v=normal(32, 4)), "--threads", 1)
    slices = trace.of("X")
    assert names(slices) == ["softmax a", "matmul b", "matmul y"]
    assert [one["dur"] for one in slices] == pytest.approx([n["microseconds"] for n in trace.report["nodes"]], abs=0.01)
    assert slices[1]["args"]["steps"] == [{"name": "b", "kernel": trace.report["nodes"][1]["kernel"], "sources": ["B"]}]
    a, b, y = (4 * 16 * columns for columns in (64, 32, 4))
    assert trace.memory() == [a, a + b, b + y, 0]
    assert [event["start"] for event in trace.of("C")] == [*(one["start"] for one in slices), slices[-1]["end"]]
    assert list(trace.tracks) == [("cpu", "caller")]
    assert trace.file["otherData"]["threads"] == 1


def test_workers_work_within_the_steps_that_they_help(cli):
    products = " ".join(f"t{i + 1} = MatMul(t{i}, w)" for i in range(24))
    model = onnx_model(f"(float[384,384] t0) => (float[384,384] t24) {{ {products} }}", w=normal(384, 384) / 20)
    trace = Trace(cli, model, "--threads", 2)
    steps = {event["name"]: event for event in trace.of("X")}
    shifts = trace.of("X", "cpu", "worker 1")
    assert shifts and all(within(shift, steps[shift["name"]]) for shift in shifts)


@pytest.mark.parametrize(
    ("unit", "track"), [("us", "nodes (durations only)"), ("cycles", "nodes (cycles, scaled to the region)")]
)
def test_regions_and_their_drivers_events(cli, find_driver, unit, track):
    trace = Trace(cli, branches(), "-d", f"{find_driver('faulty')}:ops=matmul+tanh+add,times={unit}")
    assert names(trace.of("X")) == ["exp a", "region 1 on faulty", "cos c", "region 2 on faulty"]
    assert "exp is switched off" in trace.of("X")[0]["args"]["steps"][0]["reason"]
    regions, nodes = trace.of("X", "faulty", "regions"), trace.of("X", "faulty", track)
    assert [region["args"]["steps"] for region in regions] == [["b", "t"], ["d", "y"]]
    assert [node["args"]["step"] for node in nodes] == ["b", "t", "d", "y"]
    for region, first, second in zip(regions, nodes[::2], nodes[1::2], strict=True):
        assert (first["start"], first["end"]) == (region["start"], second["start"]) and within(second, region)
        whole = length(region) if unit == "cycles" else min(3000, length(region))
        assert [length(first), length(second)] == pytest.approx([whole / 3, 2 * whole / 3], abs=2)
    others = trace.of("i", "faulty", "other events")
    assert [mark["args"]["events"] for mark in others] == 2 * [[{"name": "nodes run", "value": 2, "unit": "nodes"}]]


def test_a_loop_has_slices_for_each_iteration(cli, find_driver):
    trace = Trace(cli, loop(3), "-d", f"{find_driver('faulty')}:ops=matmul,times=us")
    _, whole, *body, _ = trace.of("X")
    assert names([whole, *body]) == ["loop b", *3 * ["region 1 on faulty", "softmax b/body/next"]]
    assert all(within(step, whole) for step in body)
    assert [step["args"]["run"] for step in body] == [1, 1, 2, 2, 3, 3]
    nodes, regions = trace.of("X", "faulty", "nodes (durations only)"), trace.of("X", "faulty", "regions")
    assert all(within(node, region) for node, region in zip(nodes, regions, strict=True))
    assert trace.memory()[1:3] == [64, 128]  # the body's tensors come on top of those around it
    assert not trace.of("i")


def test_a_long_loop_is_cut_short_and_says_so(cli):
    trace = Trace(cli, loop(MOST_RUNS + 10))
    counts = Counter(names(trace.of("X")))
    assert (counts["loop b"], counts["matmul b/body/product"], counts["cos y"]) == (1, MOST_RUNS, 1)
    assert set(names(trace.of("i"))) == {f"runs after the first {MOST_RUNS} are not shown"}


def test_names_stay_text(cli):
    assert names(Trace(cli, hostile()).of("X")) == [f"softmax {name}" for name in [*HOSTILE, r"bad\xff\x1b"]]


def test_a_model_with_nothing_to_run(cli):
    model = onnx_model("(float[2] x) => (float[2] y) { y = Identity(x) }")
    assert Trace(cli, model, "--html", "page.html").memory() == [0]


@pytest.mark.parametrize("flag", ["--trace", "--html"])
def test_a_file_that_cannot_be_written(cli, flag):
    model = save(cli.folder, branches())
    assert "cannot write" in cli.error("profile", model, flag, model / "file")
