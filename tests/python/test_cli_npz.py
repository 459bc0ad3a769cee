import io
import json
import struct
import zipfile

import numpy as np
import pytest
import small_models as models

TEN = np.float32([[10, 10, 10]])
RISING = np.float32([[1, 2, 3]])


def saved(*unnamed, save=np.savez_compressed, **named):
    file = io.BytesIO()
    save(file, *unnamed, **named)
    return file.getvalue()


def npy(array):
    return saved(array, save=np.save)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def arguments(cli, content, *inputs, model=None):
    models.save(cli.folder, content, "x.npz")
    models.save(cli.folder, npy(TEN), "ten.npy")
    return "run", models.save(cli.folder, model or models.difference_and_sum()), "-i", *(inputs or ["x.npz"])


def assert_ten_less_rising(cli, content, *inputs):
    assert cli.json(*arguments(cli, content, *inputs))["outputs"][0]["values"] == [9, 8, 7]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    ("unnamed", "named", "inputs"),
    [
        ([], {"b": RISING, "a": TEN}, "x.npz"),
        ([TEN, RISING], {}, "x.npz"),
        ([RISING], {"a": TEN}, "x.npz"),
        ([RISING], {}, "ten.npy x.npz"),
        ([], {"b": RISING}, "x.npz ten.npy"),
        ([RISING], {}, "b=x.npz ten.npy"),
        ([], {"a": RISING}, "b=x.npz ten.npy"),
        ([TEN], {"a": RISING, "b": RISING}, "b=x.npz ten.npy"),
        ([], {"a": TEN, "b": RISING, "minus": TEN, "notes": np.array({}, object)}, "x.npz"),
        ([], {"a": TEN.astype(">f8"), "b": RISING.astype(">f4")}, "x.npz"),
    ],
    ids=["named", "unnamed", "both", "after", "before", "lone", "renamed", "chosen", "others", "other types"],
)
def test_arrays_find_their_inputs(cli, save, unnamed, named, inputs):
    assert_ten_less_rising(cli, saved(*unnamed, save=save, **named), *inputs.split())


@pytest.mark.parametrize("name", ["arr_0", "x", "фото/1:0"])
@pytest.mark.parametrize("kind", ["noise", "zeros", "empty"])
def test_a_lone_array_is_a_lone_input(cli, name, kind):
    noise = np.asfortranarray(np.random.default_rng(0).integers(0, 256, (300, 1000), np.uint8))
    values = {"noise": noise, "zeros": np.zeros((3000, 1000), np.uint8), "empty": noise[:0]}[kind]
    cli.text(*arguments(cli, saved(**{name: values}), model=models.identity(values.shape, np.uint8)), "-o", ".")
    np.testing.assert_array_equal(np.load(cli.folder / "y.npy"), values, strict=True)


def test_the_form_of_archives_past_4_gib(cli, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    content = saved(a=TEN, b=RISING)
    assert b"PK\6\6" in content
    assert_ten_less_rising(cli, content[:-14] + b"\xff" * 12 + b"\0\0")


def test_an_archive_that_was_written_to_a_pipe(cli):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    np.savez_compressed(pipe := Pipe(), a=TEN, b=RISING)
    assert b"PK\7\x08" in pipe.getvalue()
    assert_ten_less_rising(cli, pipe.getvalue())


def test_inputs_that_it_lacks_are_made_up(cli):
    _, *rest = arguments(cli, saved(b=np.zeros((5, 3))))
    assert [entry["shape"] for entry in cli.json("bench", *rest, "--runs", 1)["inputs"]] == [[5, 3], [5, 3]]


def with_field(content, offset, form, value):
    """Changes the last entry of the directory."""
    changed = bytearray(content)
    struct.pack_into(form, changed, content.rindex(b"PK\1\2") + offset, value)
    return bytes(changed)


def overlapping(content, copies):
    start, end = content.rindex(b"PK\1\2"), content.rindex(b"PK\5\6")
    record = struct.pack("<4s4xHHII2x", b"PK\5\6", copies, copies, (end - start) * copies, start)
    return content[:start] + content[start:end] * copies + record


GOOD = saved(a=TEN, b=RISING)
STORED = saved(a=TEN, b=RISING, save=np.savez)
BAD_FILES = {
    "misnamed": (saved(c=TEN, d=TEN), 'it holds "c", "d"; expected an array that is named for "a" float32[n,3], "b"'),
    "lone and misnamed": (saved(c=TEN), 'it holds "c"; expected'),
    "too many": (saved(TEN, TEN, TEN), 'x.npz, array "arr_2" is one too many'),
    "too few": (saved(a=TEN), 'missing for "b"'),
    "wrong shape": (saved(a=TEN, b=TEN.T), 'x.npz, array "b": the file holds float32[3,1]; expected'),
    "objects": (saved(a=TEN, b=np.array([[1], [1, 2]], object)), 'array "b": the array holds pickled Python objects'),
    "empty": (saved(), "no .npy file in it"),
    "another archive": (zipped({"data.pkl": "."}), "no .npy file in it"),
    "no array": (zipped({"a.npy": "1,2,3"}), 'it starts with "1,2,3"; expected a .npy file'),
    "bzip2": (zipped({"a.npy": npy(TEN)}, zipfile.ZIP_BZIP2), "its zip method is 12"),
    "encrypted": (with_field(GOOD, 8, "<H", 1), "it is encrypted"),
    "truncated": (GOOD[:-1], "truncated or damaged: it has no directory"),
    "changed": (STORED.replace(RISING.tobytes(), TEN.tobytes()), "do not match their checksum"),
    "larger than it says": (with_field(GOOD, 24, "<I", 100), "does not unpack to the 100 bytes"),
    "smaller than it says": (with_field(GOOD, 24, "<I", 1000), "does not unpack to the 1000 bytes"),
    "impossibly large": (with_field(GOOD, 24, "<I", 10**9), "cannot unpack to 1000000000"),
    "past the end": (with_field(STORED, 20, "<I", 10**6), "lies past its end"),
    "overlapping": (overlapping(saved(a=np.arange(1000)), 100), "its members overlap"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_files(cli, kind):
    content, message = BAD_FILES[kind]
    assert message in cli.error(*arguments(cli, content))


def test_a_name_must_choose_one_array(cli):
    error = cli.error(*arguments(cli, saved(TEN, TEN), "b=x.npz"))
    assert 'it holds "arr_0", "arr_1"; expected an array that is named for "b"' in error


def test_bombs_are_not_unpacked(cli):
    """The array's bytes are damaged, so unpacking them would give another error."""
    bomb = with_field(zipped({"x.npy": np.random.default_rng(0).bytes(3 << 20)}), 24, "<I", 3 << 30)
    assert "3221225472 bytes, far too many for input" in cli.error(*arguments(cli, bomb, model=models.identity([3])))
    dynamic = arguments(cli, bomb, model=models.identity(["n"]))
    for flags, message in [
        ([], "needs 3221225472 bytes, and the inputs may have 1073741824; --memory-limit"),
        (["--memory-limit", "1M"], "the inputs may have 1048576"),
        (["--memory-limit", "4G"], "the limit is 2 GiB"),
    ]:
        error = json.loads(cli.run(*dynamic, *flags, "--json").stdout)["error"]
        assert error["code"] == "limit"
        assert message in error["message"]
