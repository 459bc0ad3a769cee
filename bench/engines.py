"""One way to load and run a model in Offramp and in each peer.

`LOADERS[engine](model, inputs, threads)` returns a function that runs the model once and
returns its outputs in the model's order. Every engine computes in the model's own precision.
Offramp uses the delegates named in $DELEGATES, separated by spaces.
"""

import importlib.util
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from zoo import ZOO, Inputs

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]  # keeps it from loading

Run = Callable[[], list[np.ndarray]]


def offramp(model: Path, inputs: Inputs, threads: int) -> Run:
    import offramp

    session = offramp.Session(model, threads=threads, delegates=os.environ.get("DELEGATES", "").split())
    return lambda: list(session.run(inputs).values())


def onnxruntime(model: Path, inputs: Inputs, threads: int, optimize: bool = True) -> Run:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, inputs)


def openvino(model: Path, inputs: Inputs, threads: int) -> Run:
    import openvino as ov

    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    core = ov.Core()
    graph = core.read_model(model)
    if graph.is_dynamic():
        graph.reshape({name: list(value.shape) for name, value in inputs.items()})
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    return lambda: list(request.infer(inputs, share_inputs=True).values())


def litert(model: Path, inputs: Inputs, threads: int, optimize: bool = True) -> Run:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    resolver = OpResolverType.AUTO if optimize else OpResolverType.BUILTIN_REF
    interpreter = Interpreter(str(model), num_threads=threads, experimental_op_resolver_type=resolver)
    slots = {detail["name"]: detail["index"] for detail in interpreter.get_input_details()}
    for name, value in inputs.items():
        interpreter.resize_tensor_input(slots[name], value.shape)
    interpreter.allocate_tensors()
    outputs = [detail["index"] for detail in interpreter.get_output_details()]

    def run() -> list[np.ndarray]:
        for name, value in inputs.items():
            interpreter.set_tensor(slots[name], value)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def converted(model: Path, suffix: str) -> Path:
    folder = ZOO / "converted"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / (model.stem.replace("-", "_") + suffix)


def mnn(model: Path, inputs: Inputs, threads: int) -> Run:
    import MNN

    names = converted(model, ".outputs").read_text().splitlines()
    runtime = MNN.nn.create_runtime_manager(({"backend": 0, "numThread": threads, "precision": "normal"},))
    net = MNN.nn.load_module_from_file(str(converted(model, ".mnn")), list(inputs), names, runtime_manager=runtime)

    def tensor(value: np.ndarray) -> Any:
        kind = (np.float32, MNN.expr.float) if value.dtype.kind == "f" else (np.int32, MNN.expr.int)
        return MNN.expr.const(value.astype(kind[0]), list(value.shape), MNN.expr.NCHW, kind[1])

    tensors = [tensor(value) for value in inputs.values()]
    return lambda: [np.array(MNN.expr.convert(out, MNN.expr.NCHW).read()) for out in net.forward(tensors)]


def ncnn(model: Path, inputs: Inputs, threads: int) -> Run:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_bf16_storage = False
    if net.load_param(str(converted(model, ".ncnn.param"))) or net.load_model(str(converted(model, ".ncnn.bin"))):
        raise RuntimeError("ncnn cannot load the converted model")
    (image,) = inputs.values()

    def run() -> list[np.ndarray]:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(image[0]))
            return [np.array(extractor.extract("out0")[1])]

    return run


def convert(engine: str, model: Path, inputs: Inputs) -> None:
    """Make the files that MNN and ncnn need; the other engines read the model as it is."""
    if engine == "mnn" and not converted(model, ".mnn").exists():
        import onnx

        outputs = onnx.load(model, load_external_data=False).graph.output
        converted(model, ".outputs").write_text("\n".join(output.name for output in outputs))
        arguments = ["mnnconvert", "-f", "ONNX", "--modelFile", str(model), "--MNNModel", str(converted(model, ".mnn"))]
        # the converter's core, not its command, which also reports usage to its makers
        subprocess.run(
            [sys.executable, "-c", f"import _tools; _tools.mnnconvert({arguments})"],
            capture_output=True,
            cwd=converted(model, "").parent,
            timeout=300,
        )
    if engine == "ncnn" and not converted(model, ".ncnn.bin").exists():
        source = converted(model, ".onnx")
        source.unlink(missing_ok=True)
        source.symlink_to(model.resolve())
        shapes = ",".join(str(list(value.shape)).replace(" ", "") for value in inputs.values())
        package = importlib.util.find_spec("pnnx")
        if not package or not package.origin:
            sys.exit("ncnn needs its converter: pip install --no-deps pnnx")
        pnnx = Path(package.origin).parent / "pnnx"
        subprocess.run(
            [pnnx, source.name, f"inputshape={shapes}", "fp16=0"], capture_output=True, cwd=source.parent, timeout=300
        )


LOADERS: dict[str, Callable[..., Run]] = {
    loader.__name__: loader for loader in (offramp, onnxruntime, openvino, litert, mnn, ncnn)
}
MODULES = {"litert": "ai_edge_litert.interpreter", "mnn": "MNN"}
OWN_RUNTIME = {".onnx": onnxruntime, ".tflite": litert}
PEERS = {".onnx": ["onnxruntime", "openvino", "mnn", "ncnn"], ".tflite": ["litert", "openvino"]}


def reference(model: Path, inputs: Inputs) -> list[np.ndarray]:
    """The outputs of the format's own runtime with its optimisations off."""
    return OWN_RUNTIME[model.suffix](model, inputs, 1, optimize=False)()


def distance(outputs: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """The largest relative L2 error over the outputs; infinite where a size differs or a NaN appears."""
    if [value.size for value in outputs] != [value.size for value in expected]:
        return float("inf")
    worst = 0.0
    for got, want in zip(outputs, expected, strict=True):
        got, want = (np.asarray(value, np.float64).ravel() for value in (got, want))
        error = np.linalg.norm(got - want) / max(float(np.linalg.norm(want)), 1e-12)
        worst = max(worst, float(np.nan_to_num(error, nan=np.inf)))
    return worst
