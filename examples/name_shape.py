"""Draw a cross, and have the demo's classifier name it, through the C API and Python's standard library alone.

    python examples/name_shape.py build/release/lib/libofframp.so examples/demo/shapes.onnx examples/demo/labels.txt

Python programs have the `offramp` package. This shows what a binding for another language has to declare.
"""

import argparse
import ctypes
import os
from ctypes import POINTER, Structure, byref, c_char_p, c_float, c_int32, c_int64, c_size_t, c_void_p, sizeof
from pathlib import Path

SIDE = 32
FLOAT32 = 0


# A binding may leave out the last fields of any struct. `struct_size` tells Offramp which it has.
class Model(Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("entry", c_char_p),
        ("source", c_int32),
        ("descriptor", c_int32),
        ("path", c_char_p),
    ]


class Input(Structure):
    _fields_ = [
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("dtype", c_int32),
        ("sequence", c_int32),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("data", POINTER(c_float)),
        ("byte_size", c_size_t),
    ]


class Output(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("present", c_int32),
        ("sequence", c_int32),
        ("dtype", c_int32),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("data", POINTER(c_float)),
        ("byte_size", c_size_t),
    ]


class Outputs(Structure):
    _fields_ = [("count", c_size_t), ("items", POINTER(POINTER(Output)))]


class Error(Structure):
    _fields_ = [("code", c_int32), ("message", c_char_p)]


def load(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path.resolve()))
    for name, result, arguments in [
        ("offramp_session_open", POINTER(Error), [POINTER(Model), c_size_t, c_void_p, POINTER(c_void_p)]),
        ("offramp_session_run", POINTER(Error), [c_void_p, POINTER(Input), c_size_t, c_void_p, c_void_p]),
        ("offramp_session_close", None, [c_void_p]),
        ("offramp_outputs_free", None, [POINTER(Outputs)]),
        ("offramp_error_free", None, [POINTER(Error)]),
    ]:
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def check(library: ctypes.CDLL, error: "ctypes._Pointer[Error]") -> None:
    if error:
        message = error.contents.message.decode(errors="replace")
        library.offramp_error_free(error)
        raise SystemExit(f"name_shape: {message}")


def draw_cross() -> list[float]:
    distances = [abs(2 * index + 1 - SIDE) for index in range(SIDE)]
    return 3 * [0.9 if min(x, y) < 8 and max(x, y) < 26 else 0.1 for y in distances for x in distances]


def main() -> None:
    parser = argparse.ArgumentParser(description="Name a shape through the C API.")
    for name in ("library", "model", "labels"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    library = load(arguments.library)

    model, session = Model(sizeof(Model), path=os.fsencode(arguments.model)), c_void_p()
    check(library, library.offramp_session_open(model, 1, None, byref(session)))

    pixels, shape = (c_float * (3 * SIDE * SIDE))(*draw_cross()), (c_int64 * 4)(1, 3, SIDE, SIDE)
    image = Input(sizeof(Input), b"image", FLOAT32, rank=4, shape=shape, data=pixels, byte_size=sizeof(pixels))
    outputs = POINTER(Outputs)()
    check(library, library.offramp_session_run(session, image, 1, None, byref(outputs)))

    logits = outputs.contents.items[0].contents
    scores = logits.data[: logits.byte_size // sizeof(c_float)]
    library.offramp_outputs_free(outputs)
    library.offramp_session_close(session)
    print(arguments.labels.read_text("utf-8").splitlines()[scores.index(max(scores))])


if __name__ == "__main__":
    main()
