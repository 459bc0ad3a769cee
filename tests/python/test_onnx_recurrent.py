import itertools

import conform
import numpy as np
import pytest
from network import reference_session
from one_node import agrees_with_onnx_runtime, case, floats, ints, one_node
from onnx_text import load, refusal, run

import offramp

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer_inputs(op_type, directions=1, hidden=5, batch=3, steps=4, lengths=None, bare=False):
    width = GATES[op_type] * hidden
    required = [floats(steps, batch, 6), floats(directions, width, 6) / 2, floats(directions, width, hidden) / hidden]
    state = floats(directions, batch, hidden)
    others = [floats(directions, 2 * width), None if lengths is None else ints(*lengths, dtype=np.int32), state]
    cell = [1 - state, floats(directions, 3 * hidden)] if op_type == "LSTM" else []
    return required if bare else required + others + cell


def layer(op_type, direction="forward", hidden=5, sizes=None, **attributes):
    inputs = layer_inputs(op_type, 2 if direction == "bidirectional" else 1, hidden, **(sizes or {}))
    outputs = 3 if op_type == "LSTM" else 2
    return case(op_type, *inputs, outputs=outputs, hidden_size=hidden, direction=direction, **attributes)


test_a_layer_agrees_with_onnx_runtime = agrees_with_onnx_runtime(
    [
        *(
            layer(op_type, direction, sizes=sizes)
            for op_type, direction, sizes in itertools.product(
                GATES, ["reverse", "bidirectional"], [{"bare": True}, {"lengths": [2, 4, 0]}]
            )
        ),
        *(layer(op_type, clip=0.4) for op_type in GATES),
        layer("LSTM", hidden=130, sizes={"batch": 1}),
        layer("GRU", hidden=70, sizes={"batch": 1}),
        layer("LSTM", input_forget=1),
        layer("GRU", "bidirectional", hidden=37, sizes={"batch": 11}, linear_before_reset=1),
        layer("GRU", sizes={"bare": True}, linear_before_reset=1),
        layer("RNN", "bidirectional", opset=7, activations=["Relu", "Softsign"]),
        layer("GRU", activations=["HardSigmoid", "Softplus"], activation_alpha=[0.3], activation_beta=[0.4]),
        layer(
            "LSTM",
            "bidirectional",
            activations=["Sigmoid", "ScaledTanh", "Affine", "Elu", "LeakyRelu", "ThresholdedRelu"],
            activation_alpha=[0.5, 0.6, 0.7, 0.2, 0.1],
            activation_beta=[1.5, -0.25],
        ),
    ]
)


def test_the_batch_may_come_first():
    inputs = layer_inputs("LSTM", directions=2, lengths=[1, 4, 3])
    attributes = {"hidden_size": 5, "direction": "bidirectional"}
    model, feed = one_node("LSTM", inputs, attributes, outputs=3)
    y, *states = reference_session(model).run(None, feed)
    swapped = [x.swapaxes(0, 1) if i in (0, 5, 6) else x for i, x in enumerate(inputs)]
    model, feed = one_node("LSTM", swapped, attributes | {"layout": 1}, outputs=3)
    assert conform.mismatch(run(model, **feed), [y.transpose(2, 0, 1, 3), *(x.swapaxes(0, 1) for x in states)]) == ""


def test_no_steps_leave_the_state_as_it_was():
    model, feed = one_node("GRU", layer_inputs("GRU", steps=0), {}, outputs=2)
    y, state = run(model, **feed)
    assert y.shape == (0, 1, 3, 5) and np.array_equal(state, feed["x5"])


def test_threads_give_the_same_bits():
    model, feed = one_node("LSTM", layer_inputs("LSTM", hidden=160), {}, form="constant")
    assert np.array_equal(offramp.Session(model.SerializeToString(), threads=3).run(feed)["y0"], run(model, **feed)[0])


def test_a_length_beyond_the_sequence_is_an_error():
    model, feed = one_node("RNN", layer_inputs("RNN", lengths=[1, 5, 2]), {})
    with pytest.raises(offramp.Error, match="length 5; expected 0 to 4"):
        load(model).run(feed)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"direction": "bidirectional"}, "for 1 directions; expected 2"),
        ({"hidden_size": 6}, "hidden_size is 6; its weights have 5"),
        ({"activations": ["Tanh"]}, "1 activations; expected 2"),
    ],
)
def test_attributes_that_do_not_fit_the_weights(attributes, message):
    assert message in refusal(one_node("GRU", layer_inputs("GRU"), attributes)[0], "invalid_model")
