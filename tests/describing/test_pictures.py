import os
import re
import webbrowser
from pathlib import Path

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.everyday import everything
from tests.support.helpers import written

MARKUP = [
    "<img src=x onerror=alert(1)>",
    "</script><script>alert(2)</script>",
    "</template><b id=bold>",
    "&lt;$x$",
]
MAP = "<canvas "


@pytest.mark.torch
def test_a_page_for_every_kind_of_value(evalue):
    import torch

    odd = [
        np.zeros((0, 3)),
        np.full((3, 3), np.nan),
        np.ones((2,) * 20, bool),
        np.ones(20) * 1j,
        torch.eye(9).to_sparse(),
    ]
    ev.save([everything(), odd, torch.ones(4, 4, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)], "a.ev")
    assert evalue("view", "a.ev", "-o", "a.html").status == 0
    assert Path("a.html").read_text("utf-8").count(MAP) >= 4


@pytest.mark.parametrize(
    ("value", "note"),
    [
        ({"w": np.zeros((2000, 3000), "u1")}, "the map shows 1 in"),
        (
            {str(number): np.zeros((64, 64), "f4") for number in range(600)},
            "200 more tensors have no heat map",
        ),
        (
            {f"{outer}": {"<" * 999 + f"{inner}": "<" * 999 for inner in range(60)} for outer in range(60)},
            "more; give a path",
        ),
    ],
)
def test_a_page_stays_small_and_says_what_it_leaves_out(evalue, value, note):
    ev.save(value, "a.ev")
    assert evalue("view", "a.ev", "-o", "a.html").status == 0
    assert os.path.getsize("a.html") < 5 << 20
    assert note in Path("a.html").read_text("utf-8")


def test_many_records_and_a_path(evalue):
    Path("a.ev").write_bytes(written({"x": np.eye(4), "y": 1} for _ in range(50)))
    assert "16 of 50 records" in evalue("view", "a.ev", "-o", "-").text
    text = evalue("view", "a.ev", "x", "-r", "20:22", "-o", "-").text
    assert (re.findall(r"record \d+", text), text.count(MAP)) == (["record 20", "record 21"], 2)


@pytest.mark.parametrize("has_browser", [True, False])
def test_without_an_output_it_opens_the_page(evalue, monkeypatch, tmp_path, has_browser):
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda url: opened.append(url) or has_browser)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    ev.save(np.eye(4), "a.ev")
    result = evalue("view", "a.ev")
    assert MAP in (page := Path(opened[0].removeprefix("file://"))).read_text("utf-8")
    assert (result.status, str(page) in result.messages, "no browser" in result.messages) == (
        0,
        True,
        not has_browser,
    )


@pytest.mark.torch
def test_describe_is_what_inspect_prints(evalue):
    value = {"x": np.eye(3), "when": {1, 2}, "rows": [{"a": 1}] * 40}
    ev.save(value, "a.ev")
    printed = evalue("inspect", "a.ev", "--stats").text.replace("--all", "everything=True").splitlines()
    assert str(ev.describe(value, stats=True)).splitlines() == printed[1:]
    with ev.Reader("a.ev", framework="torch") as reader:
        assert repr(ev.describe(reader, stats=True)).splitlines()[1:] == printed[1:]
    assert str(ev.describe(value, "x")).startswith("x  float64[3,3]")


def test_describing_many_records(path):
    path.write_bytes(written({"x": np.zeros(number)} for number in range(9)))
    with ev.Reader(path) as reader:
        assert "float64[0..8]" in str(ev.describe(reader))
        assert "float64[8]" in str(ev.describe(reader, record=-1))
        with pytest.raises(IndexError):
            ev.describe(reader, record=9)


def test_in_a_notebook_text_stays_text():
    description = ev.describe({MARKUP[0]: MARKUP[1], "\x1b[2J": 1})
    assert set(re.findall(r"<(/?\w+)", description._repr_html_())) == {"pre", "span", "/span", "/pre"}
    assert "\x1b" not in str(description)
