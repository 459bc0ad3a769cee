"""What the tests of .ofr files share."""

import json
import re

import engines
import zoo
from onnx import helper
from small_models import model, tensor

import offramp

# The outputs that the corpus's streaming models feed back.
STATES = {
    "silero-vad": {"stateN": "state"},
    "gtcrn-stream": {f"{name}_cache_out": f"{name}_cache" for name in ("conv", "tra", "inter")},
}


def corpus_entries(corpus):
    """{name: its entry in models.json, with a `path`}, for those that run on a CPU."""
    entries = [entry for entry in json.loads((corpus / "models.json").read_text()) if "edgetpu" not in entry["file"]]
    return {(corpus / entry["file"]).stem: entry | {"path": corpus / entry["file"]} for entry in entries}


def bits(value):
    if value is None or isinstance(value, list):
        return value and [bits(item) for item in value]
    return value.dtype, value.shape, value.tobytes()


def assert_same_bits(session, source, *feeds, entry=None):
    """Runs both Sessions on each of `feeds` in turn."""
    for number, inputs in enumerate(feeds):
        got, expected = session.run(inputs, entry), source.run(inputs)
        assert list(got) == list(expected)
        differing = [name for name in expected if bits(got[name]) != bits(expected[name])]
        assert not differing, f"run {number}"


def interface(session):
    """As text. The names that are made up for unknown sizes, such as ?3, count only by which are the same."""
    numbers = {}
    return re.sub(r"\?\d+", lambda name: f"?{numbers.setdefault(name[0], len(numbers))}", repr(session.entries))


def assert_as_source(model, output, *feeds, **options):
    """Compiles it, and compares the interface and the bits. Gives the file's Session."""
    offramp.compile(model, output, **options)
    session, source = offramp.Session(output), offramp.Session(model, state=options.get("state"))
    assert interface(session) == interface(source)
    assert_same_bits(session, source, *feeds)
    return session


def distance_from_source(output, model, inputs):
    got, expected = (list(offramp.Session(each).run(inputs).values()) for each in (output, model))
    return engines.distance(got, expected)


def cnn(batch="n", side="side", seed=0):
    """Has a convolution for each way of packing weights, and a dense layer."""
    shapes = {"first": (32, 3, 3, 3), "wide": (32, 32, 3, 3), "each": (32, 1, 3, 3), "point": (70, 32, 1, 1)}
    weights = {name: zoo.normal(*shape, seed=seed) / 9 for name, shape in (shapes | {"dense": (70, 300)}).items()}
    nodes = [
        helper.make_node("Conv", ["x", "first"], ["a"], "stem", pads=[1] * 4),
        helper.make_node("Relu", ["a"], ["b"], "relu"),
        helper.make_node("Conv", ["b", "wide"], ["c"], "body", pads=[1] * 4),
        helper.make_node("Conv", ["c", "each"], ["d"], "depthwise", group=32),
        helper.make_node("Conv", ["d", "point"], ["e"], "pointwise"),
        helper.make_node("GlobalMaxPool", ["e"], ["f"], "pool"),
        helper.make_node("Flatten", ["f"], ["g"], "flatten"),
        helper.make_node("MatMul", ["g", "dense"], ["y"], "head"),
    ]
    return model(nodes, [tensor("x", [batch, 3, side, side])], [tensor("y", [batch, 300])], weights)


def image(batch=1, side=16):
    return {"x": zoo.normal(batch, 3, side, side)}


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :]
