"""Checks the package that this Python has installed, and its command. It needs Pillow.

Usage: installed.py DEMO_FOLDER [PLUGIN]
"""

import importlib.metadata
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import offramp

DEMO = Path(sys.argv[1])
PACKAGE = Path(offramp.__file__).parent
COMMAND = Path(sys.executable).with_name("offramp")
GLIBC = ("linux-vdso.", "ld-linux", "libc.", "libm.", "libdl.", "libpthread.", "librt.", "libgcc_s.")
COMPILED_IN = {
    "CLI11",
    "FlatBuffers",
    "fmt",
    "hwy",
    "nanobind",
    "nlohmann_json",
    "protozero",
    "robin-map",
    "stb",
    "xxHash",
}


def classify_in_python(**options):
    session = offramp.Session(DEMO / "shapes.onnx", **options)
    pixels = np.float32(Image.open(DEMO / "star.png").convert("RGB").resize((32, 32))) / 255
    best = session.run({"image": pixels.transpose(2, 0, 1)[None]})["logits"].argmax()
    assert bool(session.explain()["regions"]) == bool(options)
    return (DEMO / "labels.txt").read_text().split()[best]


def classify_by_command(*flags):
    arguments = ["run", "shapes.onnx", "-i", "star.png", "--top", "1", "--labels", "labels.txt", *flags]
    result = subprocess.run([COMMAND, *arguments], cwd=DEMO, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return result.stdout.split()[-1]


assert PACKAGE.is_relative_to(sys.prefix), PACKAGE
assert classify_in_python() == classify_by_command() == "star"
try:
    offramp.Session(DEMO / "star.png")
    raise AssertionError("a picture opened as a model")
except offramp.Error as error:
    assert error.code == "invalid_model"

for plugin in sys.argv[2:]:
    assert classify_by_command("-d", plugin, "--isolate") == "star"
    assert classify_in_python(delegates=[plugin], isolate=True) == "star"
    assert plugin not in Path("/proc/self/maps").read_text(), "the plug-in was not isolated"
    assert classify_in_python(delegates=[plugin]) == "star"

for binary in (offramp._native.__file__, PACKAGE / "offramp-driver", COMMAND, COMMAND.with_name("offramp-driver")):
    libraries = [
        Path(line.split()[0]).name for line in subprocess.check_output(["ldd", binary], text=True).splitlines()
    ]
    assert all(name.startswith(GLIBC) for name in libraries), f"{binary} needs {libraries}"

distribution = importlib.metadata.distribution("offramp")
assert distribution.version == offramp.__version__
assert (PACKAGE / "py.typed").is_file()
licences = {file.stem for file in distribution.files if file.parent.name == "licenses" and file.size > 500}
assert licences == COMPILED_IN | {"LICENSE"}, licences
print(f"offramp {offramp.__version__} in {PACKAGE} names the star")
