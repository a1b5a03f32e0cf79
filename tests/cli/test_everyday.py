import collections
import json
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.recfunctions import repack_fields
from PIL import Image

import evalue_codec as ev
from tests.support import everyday
from tests.support.frame_bytes import build_frame, finished
from tools.vectors.names import named


@pytest.fixture
def evalue(evalue):
    def run(*arguments, status=0):
        result = evalue(*arguments)
        assert result.status == status, result.messages
        return result

    return run


@pytest.mark.torch
def test_every_command_takes_every_value(evalue):
    ev.save(values := everyday.everything(), "a.ev")
    shown = evalue("inspect", "a.ev", "--all", "--stats").text
    assert "ev.datetime(zone=Europe/Paris): str" in shown and "ev.image: dict" in shown
    assert len(json.loads(evalue("get", "a.ev", ".").text)) == len(values)
    (
        evalue("verify", "a.ev"),
        evalue("dump", "a.ev"),
        evalue("convert", "a.ev", "b.ev"),
        evalue("diff", "a.ev", "b.ev"),
    )
    assert Path("a.ev").read_bytes() == Path("b.ev").read_bytes()
    for suffix in ("json", "npz", "safetensors", "pt"):
        evalue("convert", "a.ev", f"b.{suffix}", status=2)
        evalue("convert", "a.ev", f"b.{suffix}", "--lossy")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("args.out", "a/b"),
        ("args.queue[1]", 2),
        ("table.name", ["é", "é"]),
        ('state["bn.weight"][0]', 1),
        ("image.pixels[0, 1]", 7),
    ],
)
def test_paths_look_through_names(evalue, path, expected):
    args, table = (
        Namespace(out=Path("a/b"), queue=collections.deque([1, 2])),
        everyday.without_libraries()["E17"][0],
    )
    ev.save(
        {"args": args, "table": table, "state": everyday.state_dict(), "image": Image.new("L", (2, 1), 7)},
        "a.ev",
    )
    assert json.loads(evalue("get", "a.ev", path).text) == expected


@pytest.mark.torch
def test_a_state_dict_converts_as_a_dict_does_and_keeps_its_versions_in_pt(evalue):
    import torch

    ev.save(state := torch.nn.BatchNorm1d(2).state_dict(), "a.ev")
    for name in ("a.safetensors", "a.npz", "a.pt"):
        evalue("convert", "a.ev", name), evalue("diff", "a.ev", name)
    evalue("convert", "a.pt", "b.ev")
    assert torch.load("a.pt")._metadata == ev.load("b.ev")._metadata == state._metadata


@pytest.mark.torch
def test_other_formats_get_what_they_can_hold(evalue):
    values = everyday.without_libraries() | everyday.with_libraries()
    for name, value in (
        ("a.npy", repack_fields(values["E17"][0], recurse=True)),  # the format does not say "aligned"
        ("a.npz", {"t": values["E16"][0]}),
        ("a.pt", [{1}, *values["E18"], *values["E19"]]),
    ):
        ev.save(value, "a.ev")
        evalue("convert", "a.ev", name), evalue("convert", name, "b.ev"), evalue("diff", "a.ev", "b.ev")
    assert np.load("a.npy").dtype.names == everyday.RECORD.names
    ev.save({"image": (image := values["E21"][1])}, "a.ev")
    evalue("get", "a.ev", "image", "-o", "a.png")
    assert Image.open("a.png").convert("RGBA").tobytes() == image.convert("RGBA").tobytes()


def test_verify_finds_a_malformed_name(evalue):
    Path("a.ev").write_bytes(
        finished(build_frame(named("ev.datetime64", (np.ones(1), {"unit": "s", "scalar": False}))))
    )
    assert "malformed ev.datetime64" in evalue("verify", "a.ev", status=1).text
