"""Runs the fenced examples of README.md and docs/, where the files that they name are small ones of our own.

A page's examples in one language run in order, as one program. A new one runs too, unless NOT_RUN gives a reason.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent
from xml.etree import ElementTree

import numpy as np
import pytest
import tflite_writer
from faulty import normal, onnx_model
from PIL import Image
from small_models import DEMO, REPOSITORY

import offramp

BUILD = Path(offramp.__file__).parents[2]

# A pattern for a shell's command, or for a whole example in another language, and why that is left out.
NOT_RUN = {
    r"^(adb|hdc) |ohos\.toolchain|build/ohos|--preset android|AAsset": "it needs a phone, or its maker's toolchain",
    r"OFFRAMP_QNN_SDK": "it needs Qualcomm's SDK",
    r"apt install|pip install|-m venv": "it installs packages, as `make installed` and `make package` do",
    r"__path__": "it needs the wheel, whose headers `make installed` checks",
    r"^make |cmake --preset|\.venv/bin/": "it builds or checks Offramp itself",
    r"\bbench/\w+\.py": "it measures real models, for minutes",
    r"devices --test -d (qnn|opencl)": "it takes long, and that delegate's own tests run it",
    r"^llvm-mca": "it needs a loop cut from the assembly",
}

# Examples that are whole files, which a page's commands compile: the file's name, and a piece of its text.
SAVED_AS = {"tiny.cpp": "struct Relus"}

# Pages whose C++ is a part of a file, and is compiled in its namespace.
EXCERPTS = {"docs/writing-a-delegate.md": ("examples/delegate/delegate.cpp", "toy")}

# What an example may use without saying where it comes from. One in Python that imports anything gets only the values.
PYTHON_MODULES = "import numpy as np, offramp, onnx"
PYTHON_VALUES = """
from numpy import ones as _ones
image = _ones((1, 3, 32, 32), "float32")
inputs = {"image": image}
ids = _ones((1, 128), "int64")
windows = _ones((2, 1, 512), "float32")
"""
HEADERS = {"c": ["offramp.h", "stdio.h"], "cpp": ["offramp/session.h"]}
VARIABLES = {
    "c": "static float pixels[3 * 32 * 32];",
    "cpp": 'const std::filesystem::path model_path = "model.onnx", code_cache = "cache";',
}
CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(example LANGUAGES CXX)
add_executable(application app.cpp)
"""


@dataclass
class Example:
    page: str
    line: int
    code: str


def commands(code, language):
    lines = code.replace("\\\n", "").splitlines()
    return lines if language == "sh" else [line[2:] for line in lines if line.startswith("$ ")]


def read_examples():
    """{(page, language): examples}, where each of a shell's commands is an example."""
    found = {}
    for path in [*sorted(REPOSITORY.glob("*.md")), *sorted(REPOSITORY.glob("docs/*.md"))]:
        page, text = str(path.relative_to(REPOSITORY)), path.read_text("utf-8")
        for fence in re.finditer(r"^ *```(\S*)\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE):
            language, pieces = fence[1], [dedent(fence[2])]
            if language in ("sh", "console"):
                language, pieces = "sh", [line for line in commands(pieces[0], language) if line]
            line = text.count("\n", 0, fence.start(2)) + 1
            if language not in ("", "text"):
                found.setdefault((page, language), []).extend(Example(page, line, code) for code in pieces)
    return found


ALL = read_examples()
EVERY_CODE = [each.code for examples in ALL.values() for each in examples]
LEFT_OUT = re.compile("|".join([*NOT_RUN, *SAVED_AS.values()]))
RUNNABLE = {
    key: kept for key, found in ALL.items() if (kept := [each for each in found if not LEFT_OUT.search(each.code)])
}


def stand_ins():
    text = "(float[1,3,32,32] image) => (float[1,8] logits) { c = Conv(image, w)  r = Relu(c)  logits = Flatten(r) }"
    classifier = onnx_model(text, w=normal(8, 3, 32, 32))
    mobile = tflite_writer.Model()
    image = tflite_writer.fed(normal(1, 3, 32, 32), name="serving_default_x:0")
    mobile.main.gives(mobile.main.op("RELU", [image], tflite_writer.result(shape=(1, 3, 32, 32))))
    mobile.sign("serving_default", mobile.main, ["x"], ["y"])
    return {
        **dict.fromkeys(["model.onnx", "resnet50.onnx", "prefill.onnx", "decode.onnx"], classifier),
        **dict.fromkeys(["model.tflite", "mnist-lstm-int8.tflite"], mobile.bytes()),
        "encoder.onnx": onnx_model("(int64[1,n] ids) => (y) { y = Gather(table, ids) }", table=normal(4, 8)),
        "norm.onnx": onnx_model("(float[1,64] x) => (y) { y = Tanh(x) }"),
        "silero_vad.onnx": onnx_model(
            """(float[1,512] input, float[1,512] state, int64 sr) => (output, stateN) {
                stateN = Add(input, state)  output = ReduceMax(stateN) }"""
        ),
    }


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A home folder, with this build installed in .local and the test drivers under the vendors' names."""
    if not (BUILD / "lib/libofframp.so").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{BUILD} is not a whole build: run `make build`")
    home = tmp_path_factory.mktemp("home")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", home / ".local"], check=True, capture_output=True)
    (home / "drivers").mkdir()
    for name, driver in {"libneuralnetworks.so": "nnapi.so", "libneural_network_runtime.so": "nnrt.so"}.items():
        (home / "drivers" / name).symlink_to(BUILD / "test-drivers" / driver)
    return home


@pytest.fixture
def run(home, tmp_path, monkeypatch):
    """Runs a program among the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    for name, content in stand_ins().items():
        Path(name).write_bytes(content)
    for name, piece in SAVED_AS.items():
        Path(name).write_text(next(code for code in EVERY_CODE if piece in code))
    for name in ("model.ofr", "shapes.ofr"):
        offramp.compile("model.onnx", name)
    for name in ("cat.jpg", "macaw.jpg", "photo.jpg"):
        Image.open(DEMO / "star.png").convert("RGB").save(name)
    np.save("x.npy", normal(1, 64))
    shutil.copy(DEMO / "labels.txt", ".")
    for folder in ("examples", "include"):
        shutil.copytree(REPOSITORY / folder, folder)
    Path("build").mkdir()
    links = {"build/release": ".", "build/test-drivers": "test-drivers", "toy.so": "examples/delegate/toy.so"}
    for name, target in links.items():
        Path(name).symlink_to(BUILD / target)

    (libraries,) = home.glob(".local/lib*")
    environment = os.environ | {
        "HOME": str(home),
        "PATH": f"{home}/.local/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": f"{libraries}:{home}/drivers",
        "PKG_CONFIG_PATH": f"{libraries}/pkgconfig",
        "PYTHONPATH": str(BUILD / "python"),
        "OFFRAMP_INCLUDE_DIR": f"{home}/.local/include",
        "CMAKE_GENERATOR": "Ninja",
    }
    return lambda *arguments: subprocess.run(arguments, env=environment, check=True, timeout=600)


def run_shell(run, examples, language):
    Path("offramp").symlink_to(BUILD / "bin/offramp")
    # Unlike -e, this also stops at a failure before an &&.
    run("bash", "-xc", "\n".join(f"{{ {each.code}\n}} || exit" for each in examples))


def run_python(run, examples, language):
    lines = [PYTHON_VALUES]
    for each in examples:
        if not re.search(r"^(import|from) ", each.code, re.MULTILINE):
            lines.append(PYTHON_MODULES)
        code = "\n" * (each.line - 1) + each.code
        lines.append(f"exec(compile({code!r}, {str(REPOSITORY / each.page)!r}, 'exec'))")
    run(sys.executable, "-c", "\n".join(lines))


def run_compiled(run, examples, language):
    if examples[0].page in EXCERPTS:
        source, namespace = EXCERPTS[examples[0].page]
        parts = [f"namespace {namespace}::line_{each.line} {{\n{each.code}}}" for each in examples]
        Path("example.cpp").write_text("\n".join([f'#include "{source}"', *parts]))
        run("c++", "-std=c++20", "-fsyntax-only", "-Iinclude", "example.cpp")
        return
    programs = [each.code for each in examples if "int main(" in each.code]
    if fragments := [each for each in examples if each.code not in programs]:
        include = re.compile("^#include.*", re.MULTILINE)
        head = [f"#include <{name}>" for name in HEADERS[language]]
        head += [line for each in fragments for line in include.findall(each.code)]
        # Each is a block inside the one before, so that it may use its names or declare them again.
        blocks = [f'{{\n#line {each.line} "{each.page}"\n{include.sub("", each.code)}' for each in fragments]
        programs.append("\n".join([*head, "int main() {", VARIABLES[language], *blocks, "}" * len(blocks), "}"]))
    compiler, package = {"c": ("cc -std=c99", "offramp"), "cpp": ("c++ -std=c++20", "offramp-cpp")}[language]
    for program in programs:
        Path(f"example.{language}").write_text(program)
        run("sh", "-c", f"{compiler} -Werror example.{language} $(pkg-config --cflags --libs {package}) && ./a.out")


def run_cmake(run, examples, language):
    Path("offramp").symlink_to(REPOSITORY)
    Path("app.cpp").write_text("#include <offramp/session.h>\nint main() { return offramp::version().empty(); }\n")
    # One that takes Offramp in begins a project, and the others go on from it.
    projects = []
    for each in examples:
        if not projects or re.search(r"find_package|add_subdirectory|FetchContent", each.code):
            projects.append(CMAKE_PROJECT)
        projects[-1] += each.code
    for number, project in enumerate(projects):
        Path("CMakeLists.txt").write_text(project)
        source = f"-DFETCHCONTENT_SOURCE_DIR_OFFRAMP={REPOSITORY}"
        run("cmake", "-B", f"build/{number}", "-DCMAKE_BUILD_TYPE=Release", source, "--no-warn-unused-cli")
        # The others would compile the library again, which `make package` does.
        if "find_package" in project:
            run("cmake", "--build", f"build/{number}")
            run(f"build/{number}/application")


def parse(run, examples, language):
    for each in examples:
        if language == "json":
            json.loads(each.code)
        else:
            ElementTree.fromstring(f'<manifest xmlns:android="android">{each.code}</manifest>')


RUNNERS = {
    "sh": run_shell,
    "python": run_python,
    "c": run_compiled,
    "cpp": run_compiled,
    "cmake": run_cmake,
    "json": parse,
    "xml": parse,
}


@pytest.mark.parametrize(("page", "language"), RUNNABLE)
def test_the_examples_run(run, page, language):
    RUNNERS[language](run, RUNNABLE[page, language], language)


@pytest.mark.parametrize("pattern", NOT_RUN)
def test_each_reason_is_still_needed(pattern):
    assert any(re.search(pattern, code) for code in EVERY_CODE)
