"""Large tensors go through every command a piece at a time. The benchmark measures whole processes."""

import json
import shutil
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec import _cli
from evalue_codec._describing.statistics import statistics
from evalue_codec._lazy import in_pieces as streaming
from evalue_codec._sources import one_file
from tests.support.helpers import assert_same, flipped

W = np.random.default_rng(0).standard_normal((3000, 4000), "f4")  # 48 MB


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    ev.save({"w": W}, folder / "w.ev")
    ev.save({"w": np.zeros_like(W)}, folder / "zeros.ev", compress="zstd")
    ev.save({f"k{at}": row for at, row in enumerate(W.reshape(1000, -1))}, folder / "many.ev")
    safetensors.numpy.save_file({"w": W}, folder / "w.safetensors")
    np.save(folder / "w.npy", W)
    (folder / "rows.jsonl").write_text((json.dumps({"text": "é" * 8000}) + "\n") * 1000)
    for name in _cli.COMMANDS:  # so that no import is counted
        _cli.evalue.get_command(None, name)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize(
    "arguments",
    [
        "inspect @w.ev --stats",
        "inspect @zeros.ev --nonfinite",
        "inspect @w.safetensors --stats",
        "inspect @w.npy",
        "inspect @rows.jsonl",
        "get @w.ev w[5,5]",
        "get @w.ev w -o o.npy",
        "dump @w.ev",
        "diff @w.ev @w.safetensors",
        "diff @many.ev @many.ev",
        "convert @w.ev o.safetensors",
        "convert @many.ev o.safetensors",
        "convert @w.ev o.npz",
        "convert @w.ev raw/",
        "convert @w.safetensors o.ev",
        "convert @w.npy o.ev",
        "convert @rows.jsonl o.ev",
        "convert @rows.jsonl o.jsonl",
    ],
)
def test_less_than_half_of_the_file_is_ever_in_memory(evalue, folder, arguments):
    tracemalloc.start()
    try:
        assert evalue(*arguments.replace("@", f"{folder}/").split()).status == 0
        assert tracemalloc.get_traced_memory()[1] < W.nbytes // 2
    finally:
        tracemalloc.stop()


def test_the_results_are_right(evalue, folder):
    source = folder / "w.ev"
    assert evalue("get", source, "w[5, -5]").json == W[5, -5]
    assert evalue("get", folder / "zeros.ev", "w[5]").json == [0] * 4000
    stats = evalue("inspect", source, "w", "--stats", "--json").json["value"]["stats"]
    assert (stats["min"], stats["max"], stats["mean"]) == (
        W.min(),
        W.max(),
        pytest.approx(W.mean(dtype="f8")),
    )
    assert stats["histogram"] == pytest.approx(np.histogram(W, 12)[0].tolist(), rel=1e-5)
    assert evalue("convert", source, "t.ev", "--layout", "1,0", "--compress").status == 0
    assert_same(ev.load("t.ev"), {"w": np.asfortranarray(W)})
    assert [found["kind"] for found in evalue("diff", source, "t.ev", "--json").json["differences"]] == [
        "layout"
    ]
    evalue("convert", "t.ev", "t.safetensors").assert_fails("layout of w")
    assert (
        evalue("convert", "t.ev", "t.safetensors", "--lossy").status
        == evalue("get", "t.ev", "w", "-o", "t.npy").status
        == 0
    )
    assert_same(
        [safetensors.numpy.load_file("t.safetensors")["w"], np.load("t.npy")], [W, np.asfortranarray(W)]
    )


@pytest.mark.parametrize(
    "arguments",
    [
        "get bad.ev w -o o.npy",
        "convert bad.ev o.ev",
        "convert bad.ev o.safetensors",
        "inspect bad.ev --stats",
        "diff bad.ev bad.ev",
        "view bad.ev -o o.html",
    ],
)
def test_damage_is_found_all_the_same(evalue, folder, arguments):
    Path("bad.ev").write_bytes(flipped((folder / "w.ev").read_bytes(), 40_000_000))
    (result := evalue(*arguments.split())).assert_fails("checksum")
    assert "bad.ev" in result.messages
    assert [path.name for path in Path().iterdir()] == ["bad.ev"]


def test_of_safetensors_only_the_header_and_previews_are_read(evalue, folder, monkeypatch):
    sources, real = [], one_file.open_input
    monkeypatch.setattr(one_file, "open_input", lambda *file: sources.append(real(*file)) or sources[-1])
    assert "float32[3000,4000]" in evalue("inspect", folder / "w.safetensors").text
    assert sources[0].bytes_read < 1000


@pytest.mark.parametrize("shape", [(70_000,), (3, 5, 7001), (6000, 1)])
def test_a_tensor_is_printed_in_pieces(evalue, shape):
    tensor = np.arange(np.prod(shape) * 4, dtype="f4").reshape(4, *shape)
    tensor.flat[300] = np.nan
    ev.save({"a": tensor, "b": 1}, "a.ev")
    assert (
        evalue("get", "a.ev", ".").text
        == json.dumps({"a": tensor.tolist(), "b": 1}).replace("NaN", '"NaN"') + "\n"
    )


@given(st.data(), st.lists(st.integers(1, 5), min_size=1, max_size=4), st.integers(4, 200))
def test_reordering_in_boxes(tmp_path_factory, data, shape, box):
    stored, wanted = (tuple(data.draw(st.permutations(range(len(shape))))) for _ in range(2))
    tensor = (
        np.arange(np.prod(shape), dtype="i4")
        .reshape([shape[axis] for axis in stored])
        .transpose(np.argsort(stored))
    )
    ev.save(tensor, path := tmp_path_factory.getbasetemp() / "box.ev", sync=False)
    with pytest.MonkeyPatch.context() as patch, ev.Reader(path) as reader:
        patch.setattr(streaming, "_BOX", box)
        pieces = streaming.pieces_of(streaming.converted(reader.lazy(0), wanted), 12)
        assert b"".join(map(bytes, pieces)) == tensor.transpose(wanted).tobytes()


@pytest.mark.parametrize(
    ("tensor", "histogram"),
    [
        (np.array([-1.7e308, 1.7e308, 1.7e308]), {0: 1, 11: 2}),
        (np.array([0, 2**64 - 1], "u8"), {0: 1, 11: 1}),
        (np.array([-128, 0, 127], "i1"), {0: 1, 6: 1, 11: 1}),
        (np.array([True, False, True]), {0: 1, 11: 2}),
        (np.array([1, 1, np.inf], ml_dtypes.bfloat16), {0: 2}),
        (np.float32([1, np.nextafter(np.float32(1), 2)]), {0: 1, 11: 1}),
    ],
)
def test_histograms_of_extreme_ranges(tensor, histogram):
    found = statistics(tensor)
    assert {at: count for at, count in enumerate(found["histogram"]) if count} == histogram
    assert found["min"] <= found["mean"] <= found["max"]
