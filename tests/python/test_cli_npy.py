import io

import numpy as np
import pytest
import small_models as models


def encoded(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(header):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + VALUES.tobytes()


VALUES = models.sample((2, 3, 4))


def arguments(cli, content, like=VALUES):
    model = models.save(cli.folder, models.identity(like.shape, like.dtype))
    return "run", model, "-i", models.save(cli.folder, content, "x.npy").name, "-o", "."


def assert_reads(cli, content, expected=VALUES):
    cli.text(*arguments(cli, content, expected))
    output = np.load(cli.folder / "y.npy")
    output = output.view(expected.dtype) if output.dtype == "V2" else output
    np.testing.assert_array_equal(output, expected, strict=True)
    assert ((cli.folder / "y.npy").stat().st_size - expected.nbytes) % 64 == 0


@pytest.mark.parametrize("dtype", models.DTYPES, ids=str)
def test_every_type_in_either_order(cli, dtype):
    values = models.sample((2, 3, 4), dtype)
    assert_reads(cli, encoded(values), values)
    assert_reads(cli, encoded(np.asfortranarray(values)), values)


@pytest.mark.parametrize("code", ["f2", "f4", "f8", "i2", "i8", "u4"])
def test_big_endian(cli, code):
    assert_reads(cli, encoded(VALUES.astype(">" + code, order="F")), VALUES.astype(code))


@pytest.mark.parametrize(("code", "order"), [("<f8", "C"), (">f8", "F")])
def test_float64_is_rounded_for_a_float32_input(cli, code, order):
    values = np.array([[0.1, -1e-60, 3e38], [np.inf, np.nan, 1 / 3]], code, order=order)
    assert_reads(cli, encoded(values), values.astype(np.float32))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)], ids=str)
def test_every_version(cli, version):
    assert_reads(cli, encoded(VALUES, version))


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0, 2)], ids=str)
def test_small_shapes(cli, shape):
    assert_reads(cli, encoded(models.sample(shape)), models.sample(shape))


@pytest.mark.parametrize(
    "header",
    [
        '{"shape":(2,3,4),"fortran_order":False,"descr":"<f4"}\n',
        "{'descr': '<f4', 'fortran_order': False, 'shape': (2L, 3L, 4L), } \n",
    ],
    ids=["another writer", "Python 2"],
)
def test_other_writers_headers(cli, header):
    assert_reads(cli, with_header(header))


BAD_FILES = {
    "empty": (b"", "the file is empty"),
    "text": (b"1,2,3\n", r'starts with "1,2,3\x0a"; expected a .npy or .npz file, or a JPEG'),
    "pointer": (models.LFS_POINTER, "is a Git LFS pointer"),
    "short of elements": (encoded(VALUES)[:-1], "it has 95 bytes of elements; expected 96 for float32[2,3,4]"),
    "a later version": (b"\x93NUMPY\x04\x00", "version is 4; expected 1, 2 or 3"),
    "complex": (encoded(VALUES.astype(np.complex64)), "'<c8'"),
    "pickled": (encoded(VALUES.astype(object)), "holds pickled Python objects"),
    "records": (encoded(np.zeros(2, [("f4", "f4")])), "expected a type of floats, integers or booleans"),
    "no shape": (with_header("{'descr': '<f4', 'fortran_order': False}"), "expected shape"),
    "no order": (with_header("{'descr': '<f4', 'fortran_order': 1, 'shape': ()}"), "True or False"),
    "negative": (with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (-2, -3)}"), "expected a shape"),
    "vast": (with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**40},)}}"), "truncated"),
    "many axes": (with_header(f"{{'descr': '<f4', 'fortran_order': True, 'shape': {(1,) * 65}}}"), "the limit is 64"),
    "long header": (b"\x93NUMPY\x02\x00\0\0\1\0", "has 65536 bytes; the limit is 65535"),
    "past float32": (encoded(np.full(VALUES.shape, -1e39)), "holds -1e+39, which is too large for float32"),
    "float64 of another shape": (encoded(np.zeros(2)), "holds float64[2]; expected float32[2,3,4]"),
    "overflow": (with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**62}, 4)}}"), "too large"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_files(cli, kind):
    content, message = BAD_FILES[kind]
    error = cli.error(*arguments(cli, content))
    assert error.startswith("offramp: x.npy: ")
    assert message in error


@pytest.mark.parametrize("length", [6, 7, 8, 9, 10, 60, 127, 128])
def test_truncated_files(cli, length):
    assert "file is truncated" in cli.error(*arguments(cli, encoded(VALUES)[:length]))
