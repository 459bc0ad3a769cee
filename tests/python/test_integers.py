"""Integer products and dynamic quantisation, and the bytes that a quantised model gives."""

import hashlib

import numpy as np
import onnx
import pytest
import zoo
from network import make_model, reference_session
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_text import load, refusal, run
from onnxruntime import quantization
from test_quantised_models import with_weights

import offramp

RANDOM = np.random.default_rng(0)
INSTRUCTION_SETS = ["scalar", "avx2", "avx512", "avx512vnni", "amx", "neon", "neondot", "neoni8mm"]


def integers(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def reals(*shape):
    return RANDOM.uniform(0.01, 0.05, shape).astype(np.float32)


def one_node(op_type, values, fed, outputs=("y",), **attributes):
    """The model and its feeds: the first `fed` values. The rest are constants, or absent where they are None."""
    names = ["" if value is None else f"v{i}" for i, value in enumerate(values)]
    given = [(name, np.asarray(value)) for name, value in zip(names, values, strict=True) if name]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in given[:fed]
    ]
    constants = [numpy_helper.from_array(value, name) for name, value in given[fed:]]
    node = helper.make_node(op_type, names, outputs, **attributes)
    model = make_model([node], inputs, [helper.make_empty_tensor_value_info(name) for name in outputs], constants, 21)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model, dict(given[:fed])


def kernels(session):
    return [node["kernel"] for node in session.explain()["nodes"]]


@pytest.mark.parametrize("fed", [1, 4])
@pytest.mark.parametrize(("a_type", "b_type"), [(np.uint8, np.int8), (np.int8, np.uint8), (np.uint8, np.uint8)])
@pytest.mark.parametrize(
    "shapes",
    [
        [(2, 5, 3000), (3000, 7), (), (7,)],
        [(5, 9), (9, 5), (5,), ()],
        [(2, 3, 9), (2, 9, 4), (2, 3, 1), (2, 1, 4)],
        [(9,), (9, 4), (1,), (1,)],
        [(3, 9), (9,), (), ()],
        [(0, 9), (9, 4), (), ()],
        [(3, 0), (0, 4), (), ()],
    ],
)
def test_matmul_integer_is_exact(shapes, a_type, b_type, fed):
    values = [integers(dtype, *shape) for dtype, shape in zip([a_type, b_type] * 2, shapes, strict=True)]
    model, feeds = one_node("MatMulInteger", values, fed)
    a, b, a_zero, b_zero = (value.astype(np.int32) for value in values)
    a_zero = a_zero[:, None] if a_zero.ndim == 1 and a.ndim > 1 else a_zero
    np.testing.assert_array_equal(run(model, **feeds)[0], (a - a_zero) @ (b - b_zero), strict=True)


@pytest.mark.parametrize("fed", [1, 4])
@pytest.mark.parametrize("group", [1, 2, 4])
def test_conv_integer_is_exact(group, fed):
    values = [
        integers(np.uint8, 2, 4, 7, 6),
        integers(np.int8, 8, 4 // group, 3, 2),
        np.uint8(77),
        integers(np.int8, 8),
    ]
    model, feeds = one_node("ConvInteger", values, fed, group=group, pads=[1, 0, 2, 1], strides=[2, 1])
    session = load(model)
    np.testing.assert_array_equal(session.run(feeds)["y"], ReferenceEvaluator(model).run(None, feeds)[0], strict=True)
    assert ("gemm uint8 nhwc" in kernels(session)) == (fed == 1)


def test_an_integer_product_of_floats_is_refused():
    model, _ = one_node("MatMulInteger", [reals(2, 2), integers(np.int8, 2, 2)], 1)
    assert "is float32; expected uint8 or int8" in refusal(model, "invalid_model")


@pytest.mark.parametrize("x", [reals(3, 70) - 0.02, reals(5), -reals(5), np.zeros(4, np.float32), np.float32(3)])
def test_dynamic_quantize_linear(x):
    model, feeds = one_node("DynamicQuantizeLinear", [x], 1, outputs=["y", "scale", "zero"])
    for got, want in zip(run(model, **feeds), ReferenceEvaluator(model).run(None, feeds), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("columns", [(), (20,)])
@pytest.mark.parametrize("op_type", ["MatMulIntegerToFloat", "DynamicQuantizeMatMul"])
def test_microsoft_products(op_type, columns):
    b, b_scale, b_zero, bias = integers(np.uint8, 33, 20), reals(*columns), integers(np.uint8, *columns), reals(20)
    values = [reals(2, 5, 33) - 0.02, b, b_scale, b_zero, bias]
    if op_type == "MatMulIntegerToFloat":
        values = [integers(np.uint8, 2, 5, 33), b, reals(), b_scale, np.uint8(9), b_zero, bias]
    model, feeds = one_node(op_type, values, 1, domain="com.microsoft")
    session, (want,) = load(model), reference_session(model).run(None, feeds)
    np.testing.assert_allclose(session.run(feeds)["y"], want, rtol=1e-5, atol=1e-5, strict=True)
    assert kernels(session)[-1] == "gemm uint8"


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_dynamic_convolution_is_one_step(per_channel, tmp_path):
    text = "(float[n, 4, 6, 6] x) => (float[n, 4, 6, 6] y) { c = Conv<pads = [1, 1, 1, 1]>(x, w, b) y = Relu(c) }"
    onnx.save(with_weights(text, {"w": (4, 4, 3, 3), "b": (4,)}), tmp_path / "float.onnx")
    quantization.quantize_dynamic(
        tmp_path / "float.onnx",
        tmp_path / "int8.onnx",
        per_channel=per_channel,
        weight_type=quantization.QuantType.QUInt8,
    )
    model, feeds = onnx.load(tmp_path / "int8.onnx"), {"x": reals(2, 4, 6, 6) - 0.02}
    session = load(model)
    np.testing.assert_allclose(session.run(feeds)["y"], reference_session(model).run(None, feeds)[0], atol=1e-6)
    assert kernels(session)[-2:] == ["gemm uint8 nhwc", "transpose float32"]


def test_dynamic_minilm_keeps_its_fusions(hub_file):
    session = offramp.Session(hub_file("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"))
    session.run(zoo.sentence(16, padding=3))
    ops = [node["op"] for node in session.explain()["nodes"]]
    assert (kernels(session).count("gemm uint8"), ops.count("attention"), ops.count("layer_norm")) == (36, 6, 13)
    assert not {"gelu", "erf", "transpose"} & set(ops)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("isa", INSTRUCTION_SETS)
def test_mobilenet_gives_the_same_bytes_on_every_machine(corpus, monkeypatch, isa, threads):
    """The picture is a ramp that the model is unsure of, so that many of its scores are not zero."""
    monkeypatch.setenv("OFFRAMP_ISA", isa)
    session = offramp.Session(corpus / "tflite/mobilenet-v2-224-int8.tflite", threads=threads)
    picture = (np.arange(224 * 224 * 3) // 3 % 224).astype(np.uint8).reshape(1, 224, 224, 3)
    (scores,) = session.run({"input": picture}).values()
    assert np.count_nonzero(scores) > 30
    assert hashlib.sha256(scores.tobytes()).hexdigest()[:16] == "c301ad96458caf20"
    assert not any("float32" in kernel for kernel in kernels(session))
