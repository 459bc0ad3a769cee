"""Placement by measurement. The plug-in's fast and slow regions differ from the CPU by a factor of ten or more."""

import numpy as np
import pytest
import qnn
from faulty import X, assert_as_cpu, chain, error_of, normal, on_cpu, onnx_model, places

import offramp

# The CPU keeps each Erf, which cuts the rest into three regions. A plug-in that remembers its answer beats the CPU at
# the work on a wide tensor, for a small one goes in and comes out.
MODEL = onnx_model(
    """(float[1,64] x) => (float[1,1] y) {
       a = Add(x, wide)  b = Sin(a)  c = ReduceMean<axes = [0]>(b)  d = Erf(c)
       e = Mul(d, wide)  f = Cos(e)  g = ReduceMean<axes = [0]>(f)  h = Erf(g)
       i = Sub(h, wide)  j = Exp(i)  k = Sin(j)  y = ReduceMean(k) }""",
    wide=normal(4000, 1),
)
INPUTS = {"x": normal(1, 64)}
FIRST, SECOND, THIRD = "ABC", "EFG", "IJKY"


def nodes_on(session, device):
    return "".join(sorted(node for node, place in places(session).items() if place == device))


def measured(*delegates, model=MODEL, **options):
    return offramp.Session(model, threads=1, delegates=list(delegates), placement="measured", **options)


def test_only_the_fast_regions_stay(faulty, warnings):
    session = measured(faulty.spec("remembers=1,slow=cos"))
    assert nodes_on(session, "faulty") == FIRST + THIRD
    assert "slower" in on_cpu(session)["F"] and "knows no erf" in on_cpu(session)["D"]
    assert_as_cpu(session, MODEL, INPUTS)
    assert warnings() == []

    *regions, whole = session.explain()["measurements"]
    choices = {"".join(some["nodes"]): some["chosen"] for some in regions}
    assert choices == {"abc": "faulty", "efg": "cpu", "ijky": "faulty"}
    for some in regions:
        assert [time["device"] for time in some["times"]] == ["cpu", "faulty"]
        assert min(some["times"], key=lambda time: time["microseconds"])["device"] == some["chosen"]
    assert (whole["nodes"], whole["chosen"]) == ([], "placed")


@pytest.mark.parametrize("step", [1, -1])
def test_each_region_goes_to_its_fastest_device(faulty, tmp_path, step):
    other = faulty.copy(tmp_path, "other")
    session = measured(*[faulty.spec("remembers=1,slow=cos+exp"), other.spec("remembers=1,slow=add+exp")][::step])
    assert (nodes_on(session, "faulty"), nodes_on(session, "other")) == (FIRST, SECOND)
    assert_as_cpu(session, MODEL, INPUTS)


def test_a_later_delegate_gets_a_part_of_a_region_that_the_first_is_slow_at(faulty, tmp_path):
    other = faulty.copy(tmp_path, "other")
    model = onnx_model(
        """(float[1,64] x) => (float[1,64] y) {
           a = Add(x, wide)  b = Exp(a)  c = ReduceMean<axes = [0]>(b)  y = Cos(c) }""",
        wide=normal(4000, 1),
    )
    session = measured(faulty.spec("slow=cos"), other.spec("remembers=1,without=sin+cos"), model=model)
    assert (nodes_on(session, "faulty"), nodes_on(session, "other")) == ("", "ABC")


def test_the_cache_keeps_the_result(faulty, tmp_path):
    spec = faulty.spec("remembers=1,slow=cos")
    first = measured(spec, cache_dir=tmp_path).explain()
    faulty.reset()
    second = measured(spec, cache_dir=tmp_path).explain()
    assert (faulty.count("run"), faulty.count("compile")) == (0, 0)
    assert second["nodes"] == first["nodes"]
    assert second["measurements"] == [some | {"cached": True} for some in first["measurements"]]
    offramp.Session(MODEL, threads=2, delegates=[spec], placement="measured", cache_dir=tmp_path)
    assert faulty.count("run") > 0


def test_a_region_that_is_kept_is_compiled_once(faulty):
    model = onnx_model(
        "(float[1,64] x) => (float[1,1] y) { a = Add(x, w)  b = Sin(a)  y = ReduceMean(b) }", w=normal(4000, 1)
    )
    assert on_cpu(measured(faulty.spec("remembers=1"), model=model)) == {}
    assert faulty.count("compile") == 1


def test_dynamic_shapes_are_measured_on_their_first_run(faulty):
    model = chain("Sin", "Cos", shape="n,3")
    session = measured(faulty.spec("slow=cos"), model=model)
    assert_as_cpu(session, model)
    assert session.explain()["regions"] == [] and len(session.explain()["measurements"]) == 1


def test_without_fallback_the_cpu_is_no_choice(faulty, tmp_path):
    model = chain("Sin", "Cos")
    session = measured(faulty.spec("slow=cos"), faulty.copy(tmp_path, "other").spec(), model=model, fallback=False)
    assert set(places(session).values()) == {"other"}


def test_a_failure_while_measuring_is_not_remembered(faulty, tmp_path, warnings):
    faulty.set(fail="run")
    session = measured(faulty.spec("remembers=1"), cache_dir=tmp_path)
    assert_as_cpu(session, MODEL, INPUTS)
    assert "failed to run" in on_cpu(session)["A"] and len(warnings()) == 1
    faulty.reset()
    assert nodes_on(measured(faulty.spec("remembers=1"), cache_dir=tmp_path), "faulty") == FIRST + SECOND + THIRD


def test_indices_are_made_up_within_range(faulty):
    model = onnx_model("(int64[2] i) => (float[2,3] y) { g = Gather(t, i)  y = Sin(g) }", t=normal(1, 3))
    session = measured(faulty.spec("slow=sin"), model=model)
    assert "slower" in on_cpu(session)["Y"]
    assert_as_cpu(session, model, {"i": np.array([0, -1])})


def test_what_a_check_leaves_is_measured_again(faulty):
    session = measured(faulty.spec("remembers=1,wrong=cos"), verify=True)
    assert nodes_on(session, "faulty") == FIRST + SECOND + THIRD
    assert_as_cpu(session, MODEL, INPUTS)
    assert "wrong answer" in on_cpu(session)["F"]
    assert set(FIRST + THIRD) <= set(nodes_on(session, "faulty"))
    assert ["e", "f", "g"] not in [some["nodes"] for some in session.explain()["measurements"]]


def test_nothing_is_left_on_the_emulator():
    qnn.wheel_folder()
    session = measured(qnn.spec(), model=qnn.cnn())
    assert session.explain()["regions"] == [] and "slower" in on_cpu(session)["first"]


class TestAuto:
    MODEL = chain("Sin", "Cos")

    def test_takes_what_is_present_and_says_nothing_of_the_rest(self, warnings):
        session = offramp.Session(self.MODEL, delegates=["auto"])
        assert_as_cpu(session, self.MODEL)
        timed = {time["device"] for some in session.explain().get("measurements", []) for time in some["times"]}
        assert timed - {"cpu"} == {device["delegate"] for device in offramp.devices() if device["available"]}
        assert warnings() == []

    def test_measures_and_verifies_unless_told_otherwise(self, faulty):
        delegates = [faulty.spec("wrong=cos,slow=sin"), "auto"]
        assert "slower" in on_cpu(offramp.Session(self.MODEL, delegates=delegates))["SIN0"]
        greedy = offramp.Session(self.MODEL, delegates=delegates, placement="greedy")
        assert_as_cpu(greedy, self.MODEL, tolerance=1e-2)
        assert places(greedy)["SIN0"] == "faulty" != places(greedy)["COS1"]
        unchecked = offramp.Session(self.MODEL, delegates=delegates, placement="greedy", verify=False)
        unchecked.run(X)
        assert places(unchecked)["COS1"] == "faulty"

    def test_takes_no_options(self):
        assert "auto" in error_of("invalid_input", lambda: offramp.Session(self.MODEL, delegates=["auto:fast=1"]))
