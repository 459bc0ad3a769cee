"""offramp profile --html, in Chromium."""

import itertools
import json
import os
import re
import shutil

import pytest
from browser import Browser
from faulty import onnx_model
from profiled import HOSTILE, blocks, branches, hostile, loop
from small_models import save

ROWS = "#rows [role=row]"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is absent: `make test` installs it")
    browser = Browser(program, tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def show(cli, browser):
    """Opens a model's page, which must raise no error and no dialog, and fetch nothing."""

    def show(model, *flags, name="model.onnx", edit=lambda text: text):
        page = cli.folder / "page.html"
        cli.text("profile", save(cli.folder, model, name), "--runs", 1, "--html", page, *flags)
        page.write_text(edit(page.read_text("utf-8")), "utf-8")
        browser.open(page)
        return browser

    yield show
    assert browser.heard("Runtime.exceptionThrown", "Page.javascriptDialogOpening") == []
    assert [log for log in browser.heard("Log.entryAdded") if log["entry"]["level"] == "error"] == []
    assert len(browser.heard("Network.requestWillBeSent")) == 1


@pytest.fixture
def delegate(find_driver):
    return "-d", f"{find_driver('faulty')}:ops=matmul+tanh+add,times=us"


def column(page, title):
    return page.texts(f"{ROWS} > :nth-child({page.texts('#columns button').index(title) + 1})")


def details(page):
    return dict(zip(page.texts("#details dt"), page.texts("#details dd"), strict=True))


def edges(page):
    """As they are drawn."""
    drawn = page.value("graph.segments.filter(s => !s.bottom.waypoint).map(s => [s.source.name, s.bottom.name])")
    return {f"{source}>{reader}" for source, reader in drawn}


def place_of(page, name, down=0):
    """Where a step is in the window."""
    return page.value(f"""(([step, box]) => [
        box.x + box.width / 2 + (step.x - graph.x) * graph.scale,
        box.y + box.height / 2 + (step.y + {down} - graph.y) * graph.scale,
    ])([stepsByName.get({json.dumps(name)}), graph.canvas.getBoundingClientRect()])""")


def colour_at(page, x, y):
    pixel = f"{x}, {y} - graph.canvas.getBoundingClientRect().y, 1, 1"
    return "#" + bytes(page.value(f"[...graph.canvas.getContext('2d').getImageData({pixel}).data]")[:3]).hex()


def style(page, name):
    return page.value(f"getComputedStyle(document.body).getPropertyValue('{name}')")


def assert_laid_out(page):
    """Edges go down, and no boxes overlap."""
    assert page.value("graph.segments.every(({ top, bottom }) => top.y < bottom.y)")
    boxes = sorted(page.value("vertices.map(v => [v.y, v.x - v.width / 2, v.x + v.width / 2])"))
    assert all(a[0] < b[0] or a[2] < b[1] for a, b in itertools.pairwise(boxes))


def test_the_graph_has_the_models_edges_and_the_devices_colours(show, delegate):
    page = show(branches(), *delegate)
    assert edges(page) == {"x>a", "a>b", "b>t", "t>c", "c>d", "d>y", "b>y", "y>y"}
    assert_laid_out(page)
    colours = [colour_at(page, *place_of(page, name, down=-20)) for name in "ab"]
    assert colours == [style(page, "--device-0"), style(page, "--device-1")]

    page.click_at(*place_of(page, "c"))
    assert "cos is switched off" in page.texts("#details .notice")[0]
    assert details(page).items() >= {"source nodes": "C", "results": "float32[64,32]", "reads": "t"}.items()
    page.click("#details button", "d")
    assert re.fullmatch(r"131 kFLOP at <?[\d.]+ GFLOP/s", details(page)["arithmetic"])
    assert details(page)["driver's events"] == "1 us time of matmul"
    page.click("#details button", "Region 2")
    assert (details(page)["steps"], details(page)["driver's events"]) == ("dy", "2 nodes nodes run")

    page.click("#axes button", "by step")
    page.mouse("Moved", 100, 850)
    assert page.texts("#readout") == ["24.0 KiB at 0 µs · a"]
    page.click_at(100, 850)
    assert page.texts("#details h2") == ["a"]


def test_search_sort_pan_zoom_and_theme(show, delegate):
    page = show(branches(), *delegate)
    shares = [float(text.rstrip("%")) for text in column(page, "share")]
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(100, abs=0.4)
    for order in ("abcdty", "ytdcba"):
        page.click("#columns button", "step")
        assert column(page, "step") == list(order)
    page.type("#search", "SWITCHED off")
    assert column(page, "step") == ["c", "a"]
    page.press("Enter")
    page.press("ArrowDown")
    assert page.texts("#details h2") == ["a"]
    page.click("#tabs button", "Reasons")
    assert "faulty: exp is switched off" in column(page, "why on the CPU")

    x, y = place_of(page, "c")
    page.drag((50, 400), (90, 430))
    assert place_of(page, "c") == pytest.approx([x + 40, y + 30])
    assert page.texts("#details h2") == ["a"]  # a drag is no click
    page.mouse("Wheel", x + 40, y + 30, deltaX=0, deltaY=-100, modifiers=2)
    assert page.value("graph.scale") > 1 and place_of(page, "c") == pytest.approx([x + 40, y + 30], abs=1)
    page.click("#fit")
    assert place_of(page, "c") == pytest.approx([x, y])

    light = style(page, "--ground")
    page.prefer("dark")
    assert style(page, "--ground") != light
    page.click("#theme")
    assert style(page, "--ground") == light
    page.prefer("light")


def test_measurements_and_errors(show, delegate):
    times = [{"device": "cpu", "microseconds": 2500}, {"device": "faulty", "microseconds": 12.5}]
    measured = json.dumps([{"nodes": ["b", "t"], "times": times, "chosen": "faulty", "cached": True}])

    def edit(text):
        text = text.replace('"cached":false', '"cached":false,"error":0.00025', 1)
        return text.replace('"spans":', f'"measurements":{measured},"spans":')

    page = show(branches(), *delegate, edit=edit)
    page.click("#tabs button", "Regions")
    assert column(page, "error") == ["2.5e-4", ""]
    page.click("#tabs button", "Measurements")
    assert page.texts(f"{ROWS} > *") == ["b and 1 more", "faulty", "2.50 ms", "12.5 µs"]
    page.click(ROWS)
    assert "faulty 12.5 µs chosen" in details(page)["measured"]


def test_a_body_lies_between_its_arguments_and_its_loop(show):
    page = show(loop(3))
    assert edges(page) == {
        *("x>a", "a>b", "b>y", "y>y"),
        *("a>b/body/product", "b/body/product>b/body/next", "b/body/next>b"),
    }


def test_dynamic_sizes_are_those_of_the_run(show):
    page = show(onnx_model("(float[rows,3] x) => (float[rows,3] y) { y = Softmax(x) }"), "--shape", "7x3")
    page.click(ROWS)
    assert details(page)["results"] == "float32[7,3]"


def test_a_model_with_no_steps(show):
    page = show(onnx_model("(float[2] x) => (float[2] y) { y = Identity(x) }"))
    assert "NaN" not in page.texts("header")[0]
    assert_laid_out(page)


def test_names_stay_text(show):
    page = show(hostile(), name=os.fsdecode(b"<img src=x onerror=alert(3)><!--\xfe.onnx"))
    assert page.texts("h1") == [r"<img src=x onerror=alert(3)><!--\xfe.onnx"]
    page.click("#columns button", "#")
    assert column(page, "step") == [*HOSTILE, r"bad\xff\x1b"]
    for name in HOSTILE:
        page.press("ArrowDown")
        assert page.texts("#details h2") == [name] and details(page)["source nodes"] == name
    assert page.value("[document.scripts.length, document.images.length]") == [2, 0]


def test_five_thousand_steps(show):
    page = show(blocks(1000))
    assert page.value("steps.length") > 5000
    assert page.value("document.querySelectorAll('*').length") < 1000
    assert_laid_out(page)
    page.click("#columns button", "#")
    page.value("byId('table').scrollTop = 1e9")
    assert int(column(page, "#")[-1]) == page.value("steps.length")
    page.click("#fit")
    page.type("#search", "block777/q")
    page.press("Enter")
    assert page.texts("#details h2") == ["block777/q"]
    assert colour_at(page, *place_of(page, "block777/q", down=-18)) == style(page, "--device-0")
