import inspect
import os
import subprocess
import sys
import unittest

import numpy as np
import pytest
from one_node import f32, ints
from onnx import helper
from onnx.backend.base import Backend
from onnx.backend.test import BackendTest
from onnx_text import parse
from small_models import save

import offramp

DIFFERENCE = parse("(float[n] a, float[n] b) => (d, s) { d = Sub(a, b) s = SequenceConstruct(a, b) }")


@pytest.mark.parametrize("inputs", [[f32(3), f32(1)], (f32(3), f32(1)), {"b": f32(1), "a": f32(3)}])
def test_inputs_and_outputs_go_by_position_or_by_name(inputs):
    outputs = offramp.backend.prepare(DIFFERENCE, threads=1).run(inputs)
    assert outputs[0] == outputs["d"] == 2 and outputs["s"] == [3, 1]


def test_it_has_the_standards_functions_with_their_parameters():
    def parameters(function):
        return [(parameter.name, parameter.default) for parameter in inspect.signature(function).parameters.values()]

    for name, function in inspect.getmembers(Backend, inspect.ismethod):
        assert parameters(getattr(offramp.backend, name)) == parameters(function)


def test_a_model_may_be_a_path_or_bytes(tmp_path):
    for model in (DIFFERENCE.SerializeToString(), save(tmp_path, DIFFERENCE.SerializeToString())):
        assert offramp.backend.run(model, [f32(3), f32(1)])["d"] == 2


def test_a_sessions_options_are_passed_on():
    with pytest.raises(offramp.Error, match="no_such_delegate"):
        offramp.backend.prepare(DIFFERENCE, delegates=["no_such_delegate"], rtol=1e-3)
    with pytest.raises(offramp.Error, match="timeout"):
        offramp.backend.run_model(DIFFERENCE, [f32(3), f32(1)], timeout=-1)


@pytest.mark.parametrize("domain", ["", "ai.onnx"])
def test_one_node_runs_in_the_opset_that_is_asked_for(domain):
    node = helper.make_node("Softmax", ["x"], ["y"], domain=domain)
    x = np.zeros((1, 2, 4), np.float32)
    assert np.all(offramp.backend.run_node(node, x)["y"] == 1 / 4)
    assert np.all(offramp.backend.run_node(node, [x], opset_version=11)["y"] == 1 / 8)


def test_a_node_may_take_a_sequence_and_leave_inputs_out():
    joined = helper.make_node("ConcatFromSequence", ["parts"], ["y"], axis=0)
    assert offramp.backend.run_node(joined, [[ints(1), ints(2, 3)]])[0].tolist() == [1, 2, 3]
    clipped = helper.make_node("Clip", ["x", "", "most"], ["y"])
    assert offramp.backend.run_node(clipped, [f32(1, 5), np.float32(2)])[0].tolist() == [1, 2]


def test_what_it_cannot_run():
    assert offramp.backend.is_compatible(DIFFERENCE) and not offramp.backend.is_compatible(DIFFERENCE, "CUDA:1")
    assert not offramp.backend.is_compatible(parse("(string[1] a) => (b) { b = StringConcat(a, a) }"))
    with pytest.raises(offramp.Error, match="1 inputs were given; expected 2: a, b"):
        offramp.backend.run_model(DIFFERENCE, f32(1))
    with pytest.raises(offramp.Error, match="input 'x' is of type float; expected NumPy arrays"):
        offramp.backend.run_node(helper.make_node("Neg", ["x"], ["y"]), [1.0])


def test_the_standards_own_runner_drives_it():
    runner = BackendTest(offramp.backend, __name__)
    runner.include("^test_(lstm_defaults|sequence_insert_at_back|optional_has_element_empty_optional_input)_cpu$")
    result = runner.test_suite.run(unittest.TestResult())
    assert result.wasSuccessful(), result.errors + result.failures
    assert result.testsRun - len(result.skipped) == 3


def test_the_package_does_not_import_onnx():
    script = "import sys, offramp; assert 'onnx' not in sys.modules"
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, check=True
    )
