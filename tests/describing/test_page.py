"""The page of `evalue view`, by what a reader sees in Chromium."""

import io
import re
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import evalue_codec as ev
from tests.support.helpers import written

pytestmark = pytest.mark.browser

MARKUP = [
    "<img src=x onerror=alert(1)>",
    "</script><script>alert(2)</script>",
    "'></canvas><b id=bold>",
    "&lt;$x$",
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def view(evalue, browser):
    """Opens a page. It must fetch nothing, and have no error."""
    events = []

    def open_page(*arguments, **options):
        assert evalue("view", *arguments, "-o", "a.html") == (0, b"", "")
        page = browser.new_page(offline=True, **options)
        page.goto(Path("a.html").resolve().as_uri())
        for event in ("request", "dialog", "pageerror", "console"):
            page.on(event, events.append)
        page.reload()
        return page

    yield open_page
    assert [event for event in events if not getattr(event, "url", "").endswith("a.html")] == []


def drawn(page, scope=""):
    canvas = page.locator(f"{scope} canvas[width]").first
    canvas.wait_for()
    return canvas


def pointed_at(canvas, across, down):
    box = canvas.bounding_box()
    canvas.hover(position={"x": box["width"] * across, "y": box["height"] * down})
    return canvas.locator("xpath=..").locator("output").inner_text()


def colours(locator):
    """What is on the screen at the middle of its four quarters."""
    picture = PIL.Image.open(io.BytesIO(locator.screenshot())).convert("RGB")
    places = [(x * picture.width // 4, y * picture.height // 4) for y in (1, 3) for x in (1, 3)]
    return [picture.getpixel(place) for place in places]


def test_it_opens_on_the_one_nan(view):
    weights = {f"layer.{number}.weight": np.ones((40, 40), "f4") for number in range(300)}
    weights["layer.250.weight"] = np.ones((700, 900), "f4")
    weights["layer.250.weight"][333, 777] = np.nan
    ev.save(weights, "a.ev")
    page = view("a.ev")
    finding = page.locator("#wrong summary")
    assert finding.inner_text().split() == ['["layer.250.weight"]', "1", "NaN,", "at", "[333,", "777]"]
    assert finding.bounding_box()["y"] < 200
    drawn(page, "#wrong")
    assert page.locator("#wrong output").inner_text() == "[333, 777] = nan"


def test_it_looks_at_every_record(view):
    records = [{"id": number, "x": np.arange(1, 10, dtype="f4")} for number in range(999)]
    records[700]["x"] = np.zeros(9)
    records[800]["x"][4] = -np.inf
    records[0] |= {
        "dead": np.zeros(9, "f4"),
        "hot": np.full(9, 60000, "f2"),
        "spike": np.array([1] * 8 + [1e5]),
    }
    Path("a.ev").write_bytes(written(records))
    page = view("a.ev")
    assert "record 800  x 1 Inf, at [4]" in page.locator("#wrong").inner_text()
    unusual = page.locator("#unusual").inner_text()
    assert "float64[9] in 1 of 999: record 700; most are float32[9]" in unusual
    assert all(text in unusual for text in ("dead all zeros", "near the most that float16", "100,000 times"))
    assert all(text in page.locator("#contents").inner_text() for text in ("record 800", "16 of 999 records"))


@pytest.mark.parametrize(
    "tensor",
    [
        np.asfortranarray(np.arange(600 * 800).reshape(600, 800) + 2**62 + 1700000012),
        np.random.default_rng(0).standard_normal((3, 1, 5, 300, 70), "f4"),
        np.random.default_rng(0).standard_normal(100_001),
    ],
    ids=["int64", "planes", "vector"],
)
def test_pointing_gives_the_true_index_and_value(view, tensor):
    ev.save(tensor, "a.ev")
    page = view("a.ev")
    readings = {pointed_at(drawn(page), across, down) for across in (0.03, 0.52) for down in (0.13, 0.41)}
    assert len(readings) == 4
    for reading in readings:
        index, value = re.fullmatch(r"\[(.*)\] = (.*)", reading).groups()
        assert tensor[tuple(map(int, index.split(",")))] == tensor.dtype.type(value)
    assert "Abridged: the map shows 1 in" in page.inner_text("body")
    assert page.locator(".ramp").is_visible()


def quarters():
    pixels = np.zeros((64, 64, 3), "u1")
    pixels[:32, :32, 0] = pixels[:32, 32:, 1] = pixels[32:, :32, 2] = pixels[32:, 32:] = 255
    return pixels


def as_png(pixels):
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, "png")
    return file.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        PIL.Image.fromarray,
        lambda pixels: PIL.Image.fromarray(pixels).quantize(4),
        lambda pixels: pixels,
        lambda pixels: pixels.transpose(2, 0, 1)[None].astype("f4") / 255,
        as_png,
    ],
)
def test_pictures_are_drawn(view, make):
    ev.save({"picture": make(quarters())}, "a.ev")
    picture = view("a.ev").locator("canvas[width], img").first
    assert colours(picture) == [(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)]


@pytest.mark.torch
def test_a_capture_is_its_layers(view):
    import torch

    model = torch.nn.Sequential(
        torch.nn.Linear(4, 16), torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Linear(16, 16))
    )
    with ev.capture(model, "a.ev", layers=True), torch.no_grad():
        model(torch.ones(2, 4))
        model[1][1].bias[3] = torch.nan
        model(torch.ones(2, 4))
    page = view("a.ev")
    assert "layer 1.1" in page.locator("#wrong summary").first.inner_text()
    rows = [" ".join(text.split()) for text in page.locator("#contents summary").all_inner_texts()]
    layers = [row for row in rows if re.search("Linear|ReLU|Sequential", row) and "float32" in row]
    assert [row.split(" float32")[0] for row in layers] == [
        "the module Sequential",
        "0 Linear",
        "1 Sequential",
        "0 ReLU",
        "1 Linear",
    ]
    assert all("mean" in row for row in layers)
    assert ["NaN 2" in row for row in layers] == [True, False, True, False, True]


def test_what_a_path_asks_for_is_whole(view):
    text = " ".join(map(str, range(2000)))
    ev.save({"text": text, "list": list(range(100, 120)), "w": np.arange(9e6).reshape(3000, 3000)}, "a.ev")
    assert text in view("a.ev", "text").inner_text("body")
    assert all(f" {number}," in view("a.ev", "list").inner_text("pre") for number in (100, 119))
    assert all(f" {number}.0," in view("a.ev", "w[3]").inner_text("pre") for number in (9000, 11999))


def test_text_stays_text(view):
    family = "👨\u200d👩\u200d👧"
    texts = {text: ev.Named(text, text) for text in MARKUP}
    ev.save(
        {"texts": texts, MARKUP[2]: np.eye(4), "שלום 1": "עולם!", family: family, "turn": "\u202eabc"},
        "<i>.ev",
    )
    page = view("<i>.ev")
    shown = page.inner_text("body")
    assert all(shown.count(markup) >= 3 for markup in MARKUP)
    assert (page.title(), page.locator("img, #bold").count(), shown.count(family)) == ("<i>.ev", 0, 2)
    assert "\\u202eabc" in shown
    key, kind, value = (part.bounding_box()["x"] for part in page.locator(".row:has-text('שלום') bdi").all())
    assert key < kind < value


def test_a_phone_in_the_dark(view):
    ev.save({"a" * 150: {"w": np.eye(300), "text": "b" * 500}}, "a.ev")
    page = view("a.ev", viewport={"width": 360, "height": 700}, is_mobile=True, color_scheme="dark")
    drawn(page)
    assert page.evaluate("document.documentElement.scrollWidth") == page.evaluate("innerWidth") == 360
    assert max(PIL.Image.open(io.BytesIO(page.screenshot())).convert("RGB").getpixel((2, 2))) < 50


def test_the_keyboard(view):
    ev.save({"w": np.arange(12, dtype="i2").reshape(3, 4)}, "a.ev")
    page = view("a.ev")
    canvas = drawn(page)
    for key in ("Tab", "Tab", "Tab", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    assert page.inner_text("output") == "[1, 1] = 5"
    for key in ("Shift+Tab", "Enter"):
        page.keyboard.press(key)
    assert not canvas.is_visible()
