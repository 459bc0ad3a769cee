"""A model that returns its input shows what the command makes of a picture. Pillow says what it should."""

import io
import struct
import zlib

import ml_dtypes
import numpy as np
import pytest
import small_models as models
from PIL import Image, ImageOps

ONE_STEP = 1.01 / 255  # Pillow rounds to 8 bits after each of its two passes
ORIENTATION_TAG = 0x112


def noise(width, height):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


def encoded(picture, form="PNG", **options):
    file = io.BytesIO()
    picture.save(file, form, **options)
    return file.getvalue()


def png_chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def arguments(cli, content, shape, dtype=np.float32):
    model = models.save(cli.folder, models.identity(shape, dtype))
    return "run", model, "-i", models.save(cli.folder, content, "my фото").name, "-o", "."


def seen(cli, content, shape, *flags, dtype=np.float32):
    cli.text(*arguments(cli, content, shape, dtype), *flags)
    return np.load(cli.folder / "y.npy").view(dtype)


def values(picture):
    return np.asarray(picture) / 255


def fitted(picture, width, height):
    return values(ImageOps.fit(picture, (width, height), Image.Resampling.BILINEAR))


@pytest.mark.parametrize("size", [(301, 97), (40, 203), (24, 16), (7, 5), (1, 1), (900, 1)], ids=str)
def test_crops_the_centre_and_filters(cli, size):
    picture = noise(*size)
    np.testing.assert_allclose(seen(cli, encoded(picture), [16, 24, 3]), fitted(picture, 24, 16), atol=ONE_STEP)


@pytest.mark.parametrize(
    ("declared", "flags", "shape", "axes"),
    [
        ([1, 3, 8, 10], [], (1, 3, 8, 10), "nchw"),
        ([2, 8, 10, 3], [], (2, 8, 10, 3), "nhwc"),
        ([3, 8, 10], [], (3, 8, 10), "chw"),
        (["n", 1, 8, 10], [], (1, 1, 8, 10), "nchw"),
        ([2, 8, 10, 1], [], (2, 8, 10, 1), "nhwc"),
        (["n", 28, 28], [], (1, 28, 28), "chw"),
        (["n", "c", "h", "w"], [], (1, 3, 224, 224), "nchw"),
        (["n", "h", "w", 3], [], (1, 224, 224, 3), "nhwc"),
        (["n", 3, 16, "w"], [], (1, 3, 16, 32), "nchw"),
        (["n", 3, "h", 16], [], (1, 3, 8, 16), "nchw"),
        (["n", "c", "h", "w"], ["--shape", "x=2x1x6x9"], (2, 1, 6, 9), "nchw"),
    ],
    ids=str,
)
def test_fits_the_input(cli, declared, flags, shape, axes):
    picture = noise(64, 32)
    tensor = seen(cli, encoded(picture), declared, *flags)
    assert tensor.shape == shape
    size = dict(zip(axes, shape, strict=True))
    expected = fitted(picture, size["w"], size["h"])
    if size["c"] == 1:
        expected = expected @ [[0.299], [0.587], [0.114]]
    tensor = np.moveaxis(tensor, axes.index("c"), -1)
    np.testing.assert_allclose(tensor, np.broadcast_to(expected, tensor.shape), atol=ONE_STEP)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, ml_dtypes.bfloat16])
def test_mean_and_deviation(cli, dtype):
    picture = noise(40, 30)
    tensor = seen(cli, encoded(picture), [3, 30, 40], "--mean", "0.485,0.456,0.406", "--std", "0.25", dtype=dtype)
    expected = (np.asarray(picture) / np.float32(255) - np.float32([0.485, 0.456, 0.406])) * 4
    np.testing.assert_array_equal(tensor, expected.transpose(2, 0, 1).astype(dtype))


@pytest.mark.parametrize(
    ("form", "mode"),
    [("PNG", "RGB"), ("PNG", "RGBA"), ("PNG", "L"), ("PNG", "P"), ("PNG", "1"), ("BMP", "RGB"), ("GIF", "P")],
)
def test_lossless_files_give_their_own_bytes(cli, form, mode):
    picture = noise(21, 10).convert(mode)
    tensor = seen(cli, encoded(picture, form), [10, 21, 3], dtype=np.uint8)
    np.testing.assert_array_equal(tensor, picture.convert("RGB"))


def test_sixteen_bits(cli):
    grey = np.asarray(noise(8, 6).convert("L"))
    content = encoded(Image.fromarray(grey.astype(np.uint16) * 257))
    np.testing.assert_array_equal(seen(cli, content, [1, 6, 8], dtype=np.uint8)[0], grey)


@pytest.mark.parametrize(("colour_type", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)], ids=["L", "LA", "RGB", "RGBA"])
def test_all_sixteen_bits_reach_a_float_input(cli, colour_type, channels):
    pixels = np.random.default_rng(0).integers(0, 2**16, (6, 8, channels)).astype(">u2")
    header = png_chunk(b"IHDR", struct.pack(">IIBB3x", 8, 6, 16, colour_type))
    rows = png_chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels)))
    expected = pixels / 65535
    if channels % 2 == 0:
        expected = 1 - (1 - expected[..., :-1]) * expected[..., -1:]
    tensor = seen(cli, b"\x89PNG\r\n\x1a\n" + header + rows + png_chunk(b"IEND", b""), [6, 8, 3])
    np.testing.assert_allclose(tensor, np.broadcast_to(expected, tensor.shape), atol=1e-6)


@pytest.mark.parametrize(
    ("form", "mode", "options"),
    [("PNG", "LA", {}), ("PNG", "P", {}), ("PNG", "L", {"transparency": 128}), ("GIF", "RGBA", {})],
    ids=["grey with alpha", "palette with alpha", "a transparent grey", "GIF"],
)
def test_other_kinds_of_transparency(cli, form, mode, options):
    picture = noise(40, 30)
    picture.putalpha(picture.getchannel("G").point(lambda value: value if value > 99 else 0))
    content = encoded(picture.convert(mode), form, **options)
    rgba = values(Image.open(io.BytesIO(content)).convert("RGBA"))
    assert rgba[..., 3].min() == 0
    np.testing.assert_allclose(seen(cli, content, [30, 40, 3]), 1 - (1 - rgba[..., :3]) * rgba[..., 3:], atol=1e-6)


def test_transparency_shows_white(cli):
    picture = Image.fromarray(np.uint8([[[255, 0, 0, 255], [0, 0, 0, 0]], [[0, 0, 255, 51], [0, 0, 0, 204]]]))
    tensor = seen(cli, encoded(picture), [2, 2, 3], dtype=np.uint8)
    assert tensor.tolist() == [[[255, 0, 0], [255, 255, 255]], [[204, 204, 255], [51, 51, 51]]]


def photograph():
    return noise(4, 3).resize((48, 32), Image.Resampling.BICUBIC)


@pytest.mark.parametrize(("mode", "progressive"), [("RGB", False), ("RGB", True), ("L", False), ("CMYK", False)])
def test_kinds_of_jpeg(cli, mode, progressive):
    content = encoded(photograph().convert(mode), "JPEG", progressive=progressive)
    expected = values(Image.open(io.BytesIO(content)).convert("RGB"))
    np.testing.assert_allclose(seen(cli, content + b"a phone's trailer", [32, 48, 3]), expected, atol=4 / 255)


@pytest.mark.parametrize(("form", "endian"), [("JPEG", "<"), ("JPEG", ">"), ("PNG", ">")])
@pytest.mark.parametrize("orientation", range(10))
def test_a_photograph_is_turned_upright(cli, orientation, form, endian):
    exif = Image.Exif()
    exif.endian = endian
    exif.update({0x10F: "a camera's maker", ORIENTATION_TAG: orientation})
    content = encoded(photograph(), form, exif=exif, subsampling=0)
    expected = fitted(ImageOps.exif_transpose(Image.open(io.BytesIO(content))), 20, 24)
    np.testing.assert_allclose(seen(cli, content, [24, 20, 3]), expected, atol=4 / 255)


@pytest.mark.parametrize("tiff", [b"", b"MM\0*\xff\xff\xff\xff", b"II*\0\x08\0\0\0\xff\xff\x12\x01"])
def test_damaged_exif_is_ignored(cli, tiff):
    plain = seen(cli, encoded(photograph(), "JPEG"), [8, 8, 3])
    np.testing.assert_array_equal(seen(cli, encoded(photograph(), "JPEG", exif=b"Exif\0\0" + tiff), [8, 8, 3]), plain)


@pytest.mark.parametrize("kept", [0.01, 0.5, 0.95])
@pytest.mark.parametrize("form", ["JPEG", "PNG", "BMP", "GIF"])
def test_truncated_pictures(cli, form, kept):
    content = encoded(noise(48, 32), form)
    assert "my фото: the picture is truncated" in cli.error(
        *arguments(cli, content[: int(len(content) * kept)], [3, 8, 8])
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\0\0\0\x18ftypheic", "is a HEIC picture"),
        (b"\0\0\0 ftypavif", "is an AVIF picture"),
        (encoded(noise(2, 2), "TIFF"), "is a TIFF picture"),
        (b"II*", 'starts with "II*"'),
    ],
    ids=["HEIC", "AVIF", "TIFF", "unknown"],
)
def test_other_files_are_named(cli, content, message):
    assert f"my фото: the file {message}" in cli.error(*arguments(cli, content, [3, 8, 8]))


@pytest.mark.parametrize("flags", [("--mean", "123.7,116.3,103.5"), ("--std", "255")])
def test_figures_for_bytes_get_a_warning(cli, flags):
    result = cli.run(*arguments(cli, encoded(noise(8, 8)), [3, 8, 8]), *flags)
    assert result.returncode == 0
    assert f"warning: {flags[0]} applies to values in 0..1; if {flags[1]} is for 0..255" in result.stderr


def png_claiming(width, height):
    content = encoded(noise(1, 1))
    return content[:8] + png_chunk(b"IHDR", struct.pack(">II", width, height) + content[24:29]) + content[33:]


@pytest.mark.parametrize(
    ("content", "shape", "dtype", "flags", "message"),
    [
        (png_claiming(17000, 17000), [3, 8, 8], "f4", [], "17000 by 17000 is past the limit of 268435456 pixels"),
        (png_claiming(0, 5), [3, 8, 8], "f4", [], "cannot be decoded"),
        (png_claiming(5, 5), [3, 8, 8], "f4", [], "cannot be decoded"),
        (
            b"RIFF\0\0\0\0WEBPVP8 ",
            [3, 8, 8],
            "f4",
            [],
            "is a WebP picture; expected a .npy or .npz file, or a JPEG, PNG, BMP or GIF",
        ),
        (None, [1, 784], "f4", [], 'input "x" is float32[1,784]; a picture needs'),
        (None, [1, 4, 8, 8], "f4", [], "with 1 or 3 channels"),
        (None, [1, 3, 8, 8], "i8", [], "is int64[1,3,8,8]; a picture needs floats or uint8"),
        (None, [1, 3, 8, 8], "u1", ["--mean", "0.5"], "--mean and --std are for floats"),
        (None, [1, 1, 8, 8], "f4", ["--std", "1,2,3"], "expected one value"),
        (None, [1, 3, "h", "w"], "f4", ["--shape", "1x3x99999x99999"], "the inputs may have"),
    ],
    ids=["vast", "no pixels", "too few pixels", "WebP", "flat", "channels", "type", "mean", "grey", "vast input"],
)
def test_refusals(cli, content, shape, dtype, flags, message):
    assert message in cli.error(*arguments(cli, content or encoded(noise(8, 8)), shape, dtype), *flags)
