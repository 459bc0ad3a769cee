#!/usr/bin/env -S uv run --script
# /// script
# requires-python = ">=3.11"
# dependencies = ["torch", "timm", "transformers", "onnx", "onnxscript", "onnxruntime", "huggingface_hub", "pillow"]
# ///
"""Make the benchmark models: NAME.onnx or NAME.tflite, and NAME.npz with its inputs.

    zoo.py [NAME...]        all of them by default; a model already made is kept
    zoo.py timm-NAME        any of timm's architectures, seeded

They go to $ZOO, or ~/.cache/model-zoo. Weights come from Hugging Face, except where a
model is marked "seeded": that one has the published architecture and seeded weights.
The TFLite model comes from the corpus: $OFFRAMP_CORPUS, or ../shared/corpus beside the checkout.
"""

import importlib
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

ZOO = Path(os.environ.get("ZOO", Path.home() / ".cache/model-zoo"))
CORPUS = Path(os.environ.get("OFFRAMP_CORPUS", Path(__file__).resolve().parents[2] / "shared/corpus"))
Inputs = dict[str, np.ndarray]


def normal(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def sentence(length: int, padding: int = 0) -> Inputs:
    ids = np.random.default_rng(0).integers(1000, 20000, (1, length))
    mask = np.ones_like(ids)
    mask[:, length - padding :] = 0
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def corpus_inputs(entry: dict, seed: int = 0) -> Inputs:
    """Valid inputs for an entry of the corpus's models.json."""
    random = np.random.default_rng(seed)

    def fill(spec: dict) -> np.ndarray:
        ((kind, value),) = spec["fill"].items()
        if kind == "constant":
            return np.full(spec["shape"], value, spec["dtype"])
        low, high = value
        drawn = (
            random.uniform(low, high, spec["shape"])
            if kind == "uniform"
            else random.integers(low, high + 1, spec["shape"])
        )
        return np.asarray(drawn, spec["dtype"])

    return {name: fill(spec) for name, spec in entry["inputs"].items()}


def export(module: Any, inputs: Inputs, path: Path, **options: Any) -> Inputs:
    import torch

    arguments = tuple(torch.from_numpy(value) for value in inputs.values())
    torch.onnx.export(
        module.eval(),
        arguments,
        path,
        input_names=list(inputs),
        opset_version=20,
        external_data=False,
        verbose=False,
        **options,
    )
    return inputs


def first_output(module: Any, *keywords: str) -> Any:
    """Wrap a transformers model so that it takes positional tensors and returns one."""
    import torch

    class Wrapped(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.inner = module

        def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
            return self.inner(**dict(zip(keywords, tensors, strict=True)))[0]

    return Wrapped()


def seeded(create: Callable[[], Any], side: int, path: Path, batched: bool = False) -> Inputs:
    import torch

    torch.manual_seed(0)
    model = create()
    if any(isinstance(layer, torch.nn.modules.batchnorm._BatchNorm) for layer in model.modules()):
        small = side if getattr(model, "default_cfg", {}).get("fixed_input_size") else 96
        with torch.no_grad():  # settle the statistics, so that activations keep a normal size
            for _ in range(40):
                model.train()(torch.randn(4, 3, small, small))
    if batched:  # the exporter would take a batch of one for a fixed size
        return export(model, {"image": normal(2, 3, side, side)}, path, dynamic_shapes=({0: "batch"},))
    return export(model, {"image": normal(1, 3, side, side)}, path)


def timm_model(name: str, pretrained: bool = False, side: int = 224, batched: bool = False) -> Callable[[Path], Inputs]:
    def make(path: Path) -> Inputs:
        import timm

        if pretrained:
            return export(timm.create_model(name, pretrained=True), {"image": normal(1, 3, side, side)}, path)
        return seeded(lambda: timm.create_model(name), side, path, batched)

    return make


def own_model(name: str, side: int) -> Callable[[Path], Inputs]:
    return lambda path: seeded(getattr(importlib.import_module("networks"), name), side, path)


def hub_file(repo: str, file: str, inputs: Inputs) -> Callable[[Path], Inputs]:
    def make(path: Path) -> Inputs:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(repo, file), path)
        return inputs

    return make


def dinov2(path: Path) -> Inputs:
    from transformers import AutoModel

    model = AutoModel.from_pretrained("facebook/dinov2-small")
    return export(first_output(model, "pixel_values"), {"image": normal(1, 3, 224, 224)}, path)


def whisper_encoder(path: Path) -> Inputs:
    from transformers import AutoModel

    encoder = AutoModel.from_pretrained("openai/whisper-tiny").encoder
    return export(first_output(encoder, "input_features"), {"mel": normal(1, 80, 3000) * 0.3}, path)


def t5_encoder(path: Path) -> Inputs:
    from transformers import T5EncoderModel

    inputs = {name: value for name, value in sentence(128, padding=9).items() if name != "token_type_ids"}
    # The default attention fails to export.
    model = T5EncoderModel.from_pretrained("google-t5/t5-small", attn_implementation="eager")
    return export(first_output(model, *inputs), inputs, path)


def static_int8(source: str) -> Callable[[Path], Inputs]:
    """QDQ form, per-channel int8 weights, uint8 activations."""

    def make(path: Path) -> Inputs:
        from onnxruntime import quantization as q

        class Calibration(q.CalibrationDataReader):
            batches = iter({"image": normal(1, 3, 224, 224, seed=seed)} for seed in range(4))

            def get_next(self) -> Inputs | None:
                return next(self.batches, None)

        # 7-bit weights: with all 8, the peers' AVX2 kernels saturate and give other answers
        q.quantize_static(
            build(source, MODELS | BATCHED),
            path,
            Calibration(),
            per_channel=True,
            reduce_range=True,
            activation_type=q.QuantType.QUInt8,
            weight_type=q.QuantType.QInt8,
        )
        return {"image": normal(1, 3, 224, 224)}

    return make


def corpus_mobilenet(path: Path) -> Inputs:
    from PIL import Image

    shutil.copyfile(CORPUS / "tflite/mobilenet-v2-224-int8.tflite", path)
    photo = Image.open(CORPUS / "inputs/macaw.jpg").convert("RGB").resize((224, 224))
    return {"input": np.asarray(photo)[None]}


PIPER_INPUTS: Inputs = {
    "input": np.random.default_rng(0).integers(3, 60, (1, 64)),
    "input_lengths": np.array([64]),
    "scales": np.array([0, 1, 0], np.float32),  # no noise, so runs can be compared
}

MODELS: dict[str, Callable[[Path], Inputs]] = {
    "resnet18.onnx": timm_model("resnet18.a1_in1k", pretrained=True),
    "resnet50.onnx": timm_model("resnet50.a1_in1k", pretrained=True),
    "mobilenetv2.onnx": timm_model("mobilenetv2_100"),
    "efficientnet-b0.onnx": timm_model("efficientnet_b0"),
    "dinov2-small.onnx": dinov2,
    "whisper-tiny-encoder.onnx": whisper_encoder,
    "minilm.onnx": hub_file("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", sentence(128, padding=9)),
    "piper.onnx": hub_file("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", PIPER_INPUTS),
    "resnet50-int8.onnx": static_int8("resnet50.onnx"),
    "mobilenetv2-int8.onnx": static_int8("mobilenetv2.onnx"),
    "minilm-int8.onnx": hub_file("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", sentence(128, padding=9)),
    "mobilenetv2-tflite-int8.tflite": corpus_mobilenet,
}

# Architectures that the zoo lacks. All but T5 are seeded.
OTHERS: dict[str, Callable[[Path], Inputs]] = {
    "detector.onnx": own_model("Detector", 640),
    "unet.onnx": own_model("UNet", 256),
    "inception-v3.onnx": timm_model("inception_v3", side=299),
    "swin-tiny.onnx": timm_model("swin_tiny_patch4_window7_224"),
    "t5-small-encoder.onnx": t5_encoder,
}

# Seeded, with a batch of any size.
BATCHED: dict[str, Callable[[Path], Inputs]] = {
    "resnet18-batched.onnx": timm_model("resnet18", batched=True),
    "mobilenetv2-batched.onnx": timm_model("mobilenetv2_100", batched=True),
    "mobilenetv2-int8-batched.onnx": static_int8("mobilenetv2-batched.onnx"),
}


def saved_inputs(model: Path) -> Inputs:
    return dict(np.load(model.with_suffix(".npz")))


def find(name: str) -> Path:
    """The model of that name, or at that path. Exits unless its inputs lie beside it."""
    model = next((ZOO / file for file in MODELS | OTHERS | BATCHED if Path(file).stem == name), Path(name))
    if not model.with_suffix(".npz").exists():
        sys.exit(f"{model.with_suffix('.npz')} is missing: zoo.py makes it")
    return model


def build(file: str, models: dict[str, Callable[[Path], Inputs]]) -> Path:
    path = ZOO / file
    if not path.with_suffix(".npz").exists():
        ZOO.mkdir(parents=True, exist_ok=True)
        inputs: dict[str, Any] = models[file](path)
        np.savez(path.with_suffix(".npz"), **inputs)
    return path


def main() -> None:
    sampled = {f"{name}.onnx": timm_model(name[5:]) for name in sys.argv[1:] if name.startswith("timm-")}
    models = MODELS | OTHERS | BATCHED | sampled
    by_name = {Path(file).stem: file for file in models}
    for name in sys.argv[1:] or by_name:
        if name not in by_name:
            sys.exit(f"no model named {name}; there are: {', '.join(by_name)}")
        print(build(by_name[name], models), flush=True)


if __name__ == "__main__":
    main()
