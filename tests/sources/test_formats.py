"""`load` and `Reader` on every format."""

import dataclasses
import gc
import io
import os
from pathlib import Path

import numpy as np
import pytest

import evalue_codec as ev
from evalue_codec._convert import formats
from evalue_codec._file_formats import CONVERTED, FORMATS
from tests.support.helpers import Pipe, assert_same, saved

SMALL = np.arange(6, dtype=np.float32).reshape(2, 3)
BIG = np.arange(300_000, dtype=np.float32).reshape(2, -1)
KEYED = ["a.npz", "a.safetensors", "a.pt", "a.pb", "a.parquet", "a.arrow", "a.evt", "a.evt.gz", "value"]
TENSORS = [*KEYED, "a.npy", "executorch"]
JSON = ["a.json", "a.jsonl", "a.ndjson", "a.json.gz", "a.jsonl.zst", "json-array"]
MAGICS = {
    "a.npy": b"\x93NUMPY",
    "a.npz": b"PK",
    "a.parquet": b"PAR1",
    "a.arrow": b"ARROW1",
    "a.evt": b"evt 1",
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stored(name, tensor=SMALL):
    """Save a value that the format can hold. Give it, and the options that read it."""
    value = {"w": [1, 2]} if name in JSON else {"w": tensor} if name in KEYED else tensor
    ev.save(value, name, format=name if name in CONVERTED else None)
    return value, {"format": name} if name in CONVERTED else {"format": "pt"} if name == "a.pt" else {}


def tensor_in(value):
    return value["w"] if isinstance(value, dict) else value


@pytest.mark.parametrize("name", TENSORS + JSON)
def test_the_name_chooses_the_format(name):
    value, options = stored(name)
    assert Path(name).read_bytes().startswith(MAGICS.get(name, b""))
    assert not Path(name).read_bytes().startswith(saved(1)[:4])
    assert_same(ev.load(name, **options), value)
    assert_same(ev.load(Path(name).absolute().as_uri(), **options), value)
    with ev.Reader(name, **options) as reader:
        assert_same([list(reader), len(reader), reader[-1]], [[value], 1, value])


def test_our_magic_wins_over_any_name(evalue):
    suffixes = [suffix for format in FORMATS for suffix in format.suffixes]
    for suffix in (*suffixes, ".jsonl.gz", ".json.zst", ".ev.gz", ".npy.gz", ".jsonl.xz"):
        Path(name := f"old{suffix}").write_bytes(saved({"w": SMALL}))
        ev.load_into(target := {"w": np.zeros_like(SMALL)}, name)
        ev.convert(name, "new.ev")
        found = [ev.load(name), *ev.Reader(name), *ev.Reader([name]), target, ev.load("new.ev")]
        assert_same(found, [{"w": SMALL}] * 5)
        assert evalue("get", name, "w").json == SMALL.tolist()


@pytest.mark.parametrize("name", [*(name for name in TENSORS if name != "value"), *JSON])
def test_our_name_or_a_file_object_never_reaches_another_parser(evalue, monkeypatch, name):
    stored(name)
    data = Path(name).read_bytes()
    Path("x.ev").write_bytes(data)
    Path("x.EV").write_bytes(data)
    os.mkdir("folder")
    Path("folder/x.ev").write_bytes(data)
    used = set()
    real = formats.importlib.import_module

    def spy(module, package=None):
        used.update([module] if package == "evalue_codec._convert" else [])
        return real(module, package)

    monkeypatch.setattr(formats.importlib, "import_module", spy)
    attempts = (
        ev.load,
        lambda file: list(ev.Reader(file)),
        lambda file: ev.convert(file, "out.ev"),
        lambda file: ev.load_into({"w": np.zeros_like(SMALL)}, file),
        lambda file: ev.load(file, format="npy"),
        lambda file: list(ev.Reader(file, format="jsonl")),
        lambda file: ev.load(file, format="pt"),
    )
    for attempt in attempts:
        with open(name, "rb") as named:
            for file in ("x.ev", "x.EV", "folder", "*.ev", io.BytesIO(data), Pipe(data), named):
                with pytest.raises(ev.Error):
                    attempt(file)
    assert evalue("inspect", "x.ev").status == 2
    assert used <= {".value"}  # a bare value has the same parser as a .ev file
    ev.save([1], "seen.json")
    assert ".json" in used


def test_a_pickle_needs_its_format_torch():
    import torch

    os.mkdir("hub")
    for name in ("a.pt", "a.pth", "hub/pytorch_model.bin"):
        torch.save({"w": torch.from_numpy(SMALL)}, name)
    for name in ("a.pt", "a.pth", "hub"):
        for attempt in (ev.load, ev.Reader, lambda file: ev.convert(file, "out.ev")):
            with pytest.raises(ev.DecodeError, match='format="pt"'):
                attempt(name)
        ev.convert(name, "out.ev", format="pt")
        found = [ev.load(name, format="pt"), *ev.Reader(name, format="pt"), ev.load("out.ev")]
        assert_same([np.asarray(one["w"]) for one in found], [SMALL] * 3)
    for several in ("*.pt", ["a.pt"]):
        with pytest.raises(ev.DecodeError, match='format="pt"'):
            ev.Reader(several)


@pytest.mark.parametrize("name", TENSORS)
def test_framework_torch(name):
    import torch

    _, options = stored(name)
    for value in (
        ev.load(name, framework="torch", **options),
        *ev.Reader(name, framework="torch", **options),
    ):
        assert torch.equal(tensor_in(value), torch.from_numpy(SMALL))


@pytest.mark.parametrize("name", TENSORS + JSON)
def test_type_and_select(name):
    value, options = stored(name)
    leaf = list[int] if name in JSON else np.ndarray
    whole = dataclasses.make_dataclass("Whole", [("w", leaf)]) if isinstance(value, dict) else leaf
    for found in (ev.load(name, type=whole, **options), *ev.Reader(name, type=whole, **options)):
        assert type(found) is whole
        assert_same(getattr(found, "w", found), tensor_in(value))
    with pytest.raises(ev.ValidationError):
        ev.load(name, type=str, **options)
    path = "w[1]" if isinstance(value, dict) else "[1]"
    assert_same(ev.load(name, select=path, **options), tensor_in(value)[1])
    with pytest.raises(ev.PathError):
        ev.load(name, select="absent", **options)
    with pytest.raises(ValueError, match=r"mmap=True is for \.ev files"):
        ev.load(name, mmap=True, **options)


@dataclasses.dataclass
class Point:
    x: int


@pytest.mark.filterwarnings("ignore:.*stored as .ev bytes")
@pytest.mark.parametrize("name", ["a.evt", "a.evt.zst", "a.parquet", "a.arrow", "value", "a.json", "a.npz"])
def test_registry(name):
    registry = ev.Registry()
    registry.register(Point, "point")
    options = {"format": name if name in CONVERTED else None, "registry": registry}
    if name in ("a.json", "a.npz"):
        with pytest.raises(ev.EncodeError, match="would lose"):
            ev.save({"p": Point(1)}, name, **options)
        return
    ev.save({"p": Point(1)}, name, **options)
    assert [ev.load(name, **options), *ev.Reader(name, **options)] == [{"p": Point(1)}] * 2
    assert ev.load(name, select="p", **options) == Point(1)


@pytest.mark.parametrize(
    ("name", "tensor"),
    [(name, SMALL) for name in TENSORS] + [(name, BIG) for name in TENSORS if "evt" not in name],
    ids=lambda value: value if isinstance(value, str) else str(value.size),
)
def test_arrays_are_writable_and_unshared(name, tensor):
    value, options = stored(name, tensor)
    before = Path(name).read_bytes()
    with ev.Reader(name, **options) as reader:
        selected = ev.load(name, select="w" if isinstance(value, dict) else ".", **options)
        found = [ev.load(name, **options), selected, reader[0], *reader, *reader.take([0, 0]), reader[0]]
        for array in map(tensor_in, found):
            assert np.array_equal(array, tensor)
            array[...] = -1
        assert_same(reader[0], value)
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize("name", JSON)
def test_lists_are_unshared(name):
    value, options = stored(name)
    for more in ({}, {"where": "has(w)"}):
        with ev.Reader(name, **options, **more) as reader:
            reader[0]["w"].clear()
            next(iter(reader))["w"].clear()
            assert reader[0] == value


@pytest.mark.parametrize("name", TENSORS + JSON)
def test_no_descriptor_stays_open(name):
    _, options = stored(name, SMALL if "evt" in name else BIG)
    ev.load(name, **options)  # libraries open files of their own at first use
    Path(f"cut-{name}").write_bytes(Path(name).read_bytes()[:9])
    gc.collect()
    before = len(os.listdir("/dev/fd"))
    gc.disable()
    try:
        kept = [stored(name), ev.load(name, **options), ev.load(name, select=".", **options)]
        with ev.Reader(name, **options) as reader, ev.Reader([name, name], **options) as several:
            kept += [*reader, *several]
        ev.convert(name, "out.ev", **options)
        for attempt in (
            lambda: ev.load(name, type=str, **options),
            lambda: ev.load(f"cut-{name}", **options),
            lambda: ev.Reader(name, fields="absent", **options),
            lambda: ev.convert(name, "out.ev", fields="absent", **options),
            lambda: ev.convert(name, "out.ev", record=7, **options),
            lambda: ev.convert(name, "out.ev", tensor_lists=True, layout=(7,), record=7, **options),
        ):
            with pytest.raises((ev.Error, IndexError)) as caught:
                attempt()
            kept.append(caught)
        assert len(os.listdir("/dev/fd")) <= before
    finally:
        gc.enable()


def test_advice_is_in_the_callers_spelling(evalue):
    Path("a.json").write_text('{"a": 1, "a": 2}')
    Path("a.raw").write_bytes(bytes(5))
    ev.save(SMALL, "like.npy")
    ev.save({1: 1, 2: 2}, "keys.evt")
    ev.save({1: 1, 2: 2}, "keys.ev")
    np.savez_compressed("a.npz", x=BIG)
    small = ev.Limits(max_keys=1, max_record_bytes=1000)
    for attempt, python, command, spelt in (
        (lambda: ev.load("a.json"), "lossy=True (an option of load,", "get a.json .", "give --lossy to"),
        (lambda: ev.Reader("a.raw", like="like.npy"), "in like=", "get a.raw . --like like.npy", "in --like"),
        (lambda: ev.load("a.raw", format="bin"), "of Reader", "get a.raw . --format bin", "--like FILE"),
        (
            lambda: ev.load("keys.evt", limits=small),
            "Limits.max_keys",
            "--max-keys 1 get keys.evt .",
            "--max-k",
        ),
        (
            lambda: ev.load("keys.ev", limits=small),
            "Limits.max_keys",
            "--max-keys 1 get keys.ev .",
            "--max-k",
        ),
        (
            lambda: ev.load("a.npz", limits=small),
            "Limits.max_r",
            "--max-record-bytes 9 get a.npz .",
            "--max-r",
        ),
        (lambda: ev.convert("keys.ev", "a.npy"), "alone", "convert keys.ev a.npy", "`evalue get`"),
    ):
        with pytest.raises(ev.Error) as caught:
            attempt()
        assert python in str(caught.value)
        assert "--" not in str(caught.value)
        evalue(*command.split()).assert_fails(spelt)
