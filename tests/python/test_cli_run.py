import json
import re

import numpy as np
import pytest
import small_models as models
from onnx import helper, parser

import offramp


def given(cli, values, **naming):
    """The arguments that run an identity model on `values`."""
    np.save(cli.folder / "x.npy", values)
    return "run", models.save(cli.folder, models.identity(values.shape, values.dtype, **naming)), "-i", "x.npy"


@pytest.fixture
def two_inputs(cli):
    np.save(cli.folder / "ten.npy", np.float32([[10, 10, 10]]))
    np.save(cli.folder / "lr=1.npy", np.float32([[1, 2, 3]]))
    return models.save(cli.folder, models.difference_and_sum())


def test_version_and_help(cli):
    assert cli.text("--version") == f"offramp {offramp.__version__}\n"
    assert "--labels" in cli.text("run", "--help")
    bare = cli.run()
    assert bare.returncode == 2
    assert all(name in bare.stderr for name in ("run", "bench", "inspect", "profile"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("frobnicate", "frobnicate"),
        ("run", "MODEL"),
        ("run m --frobnicate", "--frobnicate"),
        ("run m --top 0", 'found "0"; expected a whole number above zero'),
        ("run m --threads two", 'found "two"'),
        ("run m --mean 1,2", 'found "1,2"; expected one or three numbers'),
        ("run m --mean nan", 'found "nan"'),
        ("run m --std 1,0,1", "above zero"),
        ("bench m --shape x=1x-3", 'found "x=1x-3"; expected a shape such as'),
        ("bench m --shape x=1,3", 'found "x=1,3"'),
        ("bench m --runs 99999999999", 'found "99999999999"'),
    ],
)
def test_wrong_usage(cli, arguments, message):
    assert message in cli.error(*arguments.split(), status=2)


@pytest.mark.parametrize("command", ["run", "bench", "inspect", "profile"])
def test_bad_models(cli, command):
    assert "absent.onnx: No such file" in cli.error(command, "absent.onnx")
    for content, message in [(b"", "empty"), (models.dense()[:999], "truncated"), (models.LFS_POINTER, "LFS")]:
        assert message in cli.error(command, models.save(cli.folder, content).name)
    assert "ONNX" in cli.error(command, models.DEMO / "star.png")


def test_an_error_as_json(cli):
    result = cli.run("inspect", "absent.onnx", "--json")
    message = "cannot read absent.onnx: No such file or directory"
    assert (result.returncode, json.loads(result.stdout)) == (1, {"error": {"code": "io", "message": message}})


@pytest.mark.parametrize(
    "arguments",
    ["ten.npy lr=1.npy", "ten.npy -i lr=1.npy", "b=lr=1.npy a=ten.npy", "b=lr=1.npy ten.npy", "lr=1.npy -i a=ten.npy"],
)
def test_inputs_go_by_name_and_then_in_order(cli, two_inputs, arguments):
    assert cli.json("run", two_inputs, "--threads", 1, "-i", *arguments.split())["outputs"] == [
        {"name": "minus", "dtype": "float32", "shape": [1, 3], "values": [9, 8, 7]},
        {"name": "and", "dtype": "float32", "shape": [1, 3], "values": [11, 12, 13]},
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ten.npy", 'missing for "b" float32[n,3]'),
        ("ten.npy ten.npy ten.npy", 'one too many: the model takes "a" float32[n,3], "b" float32[n,3]'),
        ("c=ten.npy", 'c=ten.npy names no input of the model, which takes "a"'),
        ("a=ten.npy a=ten.npy", 'twice for input "a"'),
        ("ten.npy absent.npy", "absent.npy: No such file"),
        ("ten.npy .", "Is a directory"),
        ("ten.npy integers.npy", 'integers.npy: the file holds int32[1,3]; expected float32[n,3] for input "b"'),
        ("ten.npy long.npy", 'long.npy: the file holds float32[1,4]; expected float32[n,3] for input "b"'),
        ("ten.npy ten.npy --mean 0.5", "--mean and --std are for pictures"),
    ],
)
def test_bad_inputs(cli, two_inputs, arguments, message):
    np.save(cli.folder / "integers.npy", np.int32([[1, 2, 3]]))
    np.save(cli.folder / "long.npy", np.float32([[1, 2, 3, 4]]))
    assert message in cli.error("run", two_inputs, "-i", *arguments.split())


def test_prints_the_first_values(cli):
    assert cli.text(*given(cli, np.arange(9, dtype=np.float32) / 2)) == "y  float32[9]  0 0.5 1 1.5 2 2.5 ...\n"


@pytest.mark.parametrize("dtype", models.DTYPES, ids=str)
def test_json_values_are_exact(cli, dtype):
    if dtype in models.INTEGERS:
        values = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    elif dtype.itemsize == 2:
        values = np.arange(2**16, dtype=np.uint16).view(dtype)
    else:
        values = np.array([0, -0.1, np.inf, np.nan]).astype(dtype)
    expected = [value if np.isfinite(float(value)) else None for value in values.tolist()]
    assert cli.json(*given(cli, values))["outputs"][0]["values"] == expected


def test_output_names_stay_in_their_folder(cli):
    names = ["../up", "/abs", "a/b", "a_b", "A_B", "-rf", "logits:0", "résumé", "\x1b[2J", "n" * 300, "名" * 99]
    outputs = cli.json(*given(cli, np.float32([7]), output_names=names), "-o", "new/folder")["outputs"]
    assert [output["name"] for output in outputs] == names
    stems = ["_.._up", "_abs", "a_b-3", "a_b", "A_B-2", "_-rf", "logits_0", "résumé", "__2J", "n" * 200, "名" * 66]
    assert [output["file"] for output in outputs] == [f"new/folder/{stem}.npy" for stem in stems]
    assert [np.load(path).tolist() for path in (cli.folder / "new/folder").iterdir()] == [[7]] * len(names)


def test_outputs_that_cannot_be_written(cli):
    arguments = given(cli, np.float32([7]))
    assert "cannot write x.npy/y.npy" in cli.error(*arguments, "-o", "x.npy")
    (cli.folder / "out/y.npy").mkdir(parents=True)
    assert "cannot write out/y.npy" in cli.error(*arguments, "-o", "out")
    assert [path.name for path in (cli.folder / "out").iterdir()] == ["y.npy"]


@pytest.mark.parametrize("command", ["run -i x.npy", "bench --runs 1", "inspect", "inspect --graph", "profile"])
def test_names_stay_text(cli, command):
    name = 'a\x1b[2J\n\x7f\x9b\u202e"é??'
    nodes = [helper.make_node("Neg", [name], [name + "out"], name)]
    content = models.model(nodes, [models.tensor(name, [name])], [models.tensor(name + "out", [name])])
    path = models.save(cli.folder, content.replace(b"??", b"\xff\xc0"))
    np.save(cli.folder / "x.npy", np.float32([7]))
    verb, *flags = command.split()

    text = cli.text(verb, path, *flags)
    assert re.search(r"a\\x1b\[2J\\x0a\\x7f", text)
    assert text.replace("\n", "").isprintable()
    report = cli.text(verb, path, *flags, "--json")
    assert report.isascii()
    assert json.loads(report)["inputs"][0]["name"] == name.replace("?", "\ufffd")
    assert cli.error("run", path).replace("\n", "").isprintable()


SCORES = np.float32([[1, 3, -2]])


def test_top_classes(cli):
    (cli.folder / "labels.txt").write_text("ant\nbee\x07\ncat\n")
    assert cli.text(*given(cli, SCORES), "--top", 2, "--labels", "labels.txt").splitlines() == [
        r"class   score  softmax  label",
        r"    1  3.0000    87.6%  bee\x07",
        r"    0  1.0000    11.8%  ant",
    ]
    assert cli.text(*given(cli, np.float32([0.25, 0.75])), "--top", 1) == "class   score\n    1  0.7500\n"


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        (SCORES.reshape(1, 3, 1, 1), [(0, 1), (0, 0)]),
        (np.float32([[1, 2, 3], [6, 5, 4]]), [(0, 2), (0, 1), (1, 0), (1, 1)]),
        (np.float32([np.nan, 5, 5, np.nan, 5]), [(0, 1), (0, 2)]),
        (np.float32([[4], [5]]), [(0, 0), (1, 0)]),
        (np.uint8([[3, 200, 7]]), [(0, 1), (0, 2)]),
        (np.zeros((2, 0), np.float32), []),
    ],
    ids=["convolutional head", "batch", "ties and NaN", "one class", "integers", "empty"],
)
def test_ranking(cli, scores, expected):
    top = cli.json(*given(cli, scores), "--top", 2)["top"]
    assert [(entry["row"], entry["index"]) for entry in top] == expected


@pytest.mark.parametrize(
    "text",
    [
        "ant\nbé e\ncat",
        "ant\r\nbé e\r\ncat\r\n",
        "ant\rbé e\rcat\r",
        "\ufeffant\nbé e\ncat\n",
        "ant \n\tbé e\ncat\n\n \n",
    ],
    ids=["no last line end", "CRLF", "CR", "byte-order mark", "stray spaces"],
)
def test_label_files_as_they_are_saved(cli, text):
    (cli.folder / "labels.txt").write_bytes(text.encode())
    assert cli.json(*given(cli, SCORES), "--labels", "labels.txt")["top"] == [
        {"row": 0, "index": 1, "label": "bé e", "score": 3},
        {"row": 0, "index": 0, "label": "ant", "score": 1},
        {"row": 0, "index": 2, "label": "cat", "score": -2},
    ]


def test_labels_from_a_pipe(cli):
    assert cli.json(*given(cli, SCORES), "--labels", "/dev/stdin", input="a\nb\nc\n")["top"][0]["label"] == "b"


def test_labels_choose_the_output_that_they_fit(cli):
    nodes = [helper.make_node("Concat", ["x", "x"], ["features"], axis=1), helper.make_node("Neg", ["x"], ["scores"])]
    outputs = [models.tensor("features", [1, 6]), models.tensor("scores", [1, 3])]
    arguments = given(cli, SCORES)
    models.save(cli.folder, models.model(nodes, [models.tensor("x", [1, 3])], outputs))
    assert cli.json(*arguments, "--labels", "/dev/stdin", input="a\nb\nc\n")["top"][0]["label"] == "c"


def test_labels_fit_an_output_after_a_sequence(cli):
    model = parser.parse_model("""<ir_version: 9, opset_import: ["": 18]>
        graph (float[1,9] x) => (seq(float) parts, float[1,9] y) { parts = SplitToSequence<axis = 1>(x) y = Neg(x) }""")
    arguments = given(cli, np.float32([[5, 4, 3, 2, 1, 2, 3, 4, 5]]))
    models.save(cli.folder, model.SerializeToString())
    top = cli.json(*arguments, "--labels", "/dev/stdin", input="\n".join("abcdefghi"))["top"]
    assert top[0] == {"row": 0, "index": 4, "label": "e", "score": -1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\n", 'has 1 line; expected 3, one for each class of output "y" float32[1,3]'),
        (b"background\na\nb\nc\n", 'If the first line, "background", is a class that this model lacks, drop it'),
        (b"a\nb\n", "If this model starts with a background class, add a line for it"),
        (b"a\nb\n\nc\n", "Line 3 is blank: drop the blank lines"),
        (b"a\n\nb\n\nc\n", "Line 2 is blank: drop the blank lines"),
        (b"\n", "the file is empty"),
        ("a\nb\nc\n".encode("utf-16"), "expected text saved as UTF-8"),
        (b"a\nb\xe9\nc\n", r'line 2 is "b\xe9"; expected text saved as UTF-8'),
    ],
    ids=["too few", "one more", "one fewer", "a blank line", "double spacing", "empty", "UTF-16", "Latin-1"],
)
def test_bad_label_files(cli, content, message):
    (cli.folder / "labels.txt").write_bytes(content)
    assert message in cli.error(*given(cli, SCORES), "--labels", "labels.txt")


def test_files_past_the_limits(cli):
    with (cli.folder / "huge").open("wb") as sparse:
        sparse.truncate(5 << 30)
    arguments = given(cli, SCORES)
    assert "huge is larger than the limit of 64 MiB" in cli.error(*arguments, "--labels", "huge")
    assert "huge is larger than the limit of 4096 MiB" in cli.error(*arguments[:-1], "huge")
