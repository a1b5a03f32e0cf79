"""inspect, get, dump and diff."""

import io
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from PIL import Image

import evalue_codec as ev
from evalue_codec._storage.sources import Source
from tests.support.helpers import assert_same, flipped, run_python, saved, written

IMAGE = (np.arange(3072, dtype=np.float32) / 3072).reshape(1, 32, 32, 3).transpose(0, 3, 1, 2)
VALUE = {
    "ids": np.array([[101, 7592, 102]]),
    "image": IMAGE,
    "rest": {"text": "é", "sizes": [1, 2], "none": None},
}
AWKWARD = {
    key: {key: number}
    for number, key in enumerate(["\x1b[31m", "[red]x", "a.b", "it's", "", 0, None, (1, b"x"), 1.5])
}
COMMAND = [sys.executable, "-m", "evalue_codec"]


def test_the_tree(evalue):
    ev.save(VALUE, "a.ev")
    assert evalue("inspect", "a.ev").text.splitlines() == [
        "a.ev: 1 record, 12.3 KiB",
        "dict(3)",
        "├─ ids    int64[1,3]          C              24 B    101 7592 102",
        "├─ image  float32[1,3,32,32]  channels-last  12 KiB  0 0.0009766 0.001953 …",
        "└─ rest   dict(3)",
        "   ├─ text   str(1)  'é'",
        "   ├─ sizes  list(2)  1 2",
        "   └─ none   None",
    ]


def test_json_with_statistics(evalue):
    ev.save({"x": np.array([1, 3, np.nan, -np.inf, 3], ml_dtypes.bfloat16)}, "a.ev")
    node = evalue("inspect", "a.ev", "x", "--stats", "--json").json["value"]
    assert (node["path"], node["dtype"], node["shape"], node["nbytes"]) == ("x", "bfloat16", [5], 10)
    assert node["preview"] == [1, 3, "NaN", "-Infinity", 3]
    expected = {"min": 1, "max": 3, "mean": pytest.approx(7 / 3), "nan": 1, "inf": 1}
    assert node["stats"] == expected | {"histogram": [1, *[0] * 10, 2]}


def test_a_large_state_dict_fits_80_columns_and_little_is_read(evalue, monkeypatch):
    name = "model.encoder.layers.{}.attention.output.dense.weight"
    ev.save({name.format(n): np.full((96, 384), n - 1e-5, np.float32) for n in range(300)}, "a.ev")
    sizes, read_into = [], Source.read_into
    monkeypatch.setattr(
        Source, "read_into", lambda self, at, into: sizes.append(len(into)) or read_into(self, at, into)
    )
    lines = evalue("inspect", "a.ev").text.splitlines()
    assert sum(sizes) < 50_000 + 300 * (64 << 10)  # the piece that each preview is from
    assert all(any(f'["{name.format(n)}"]' in line for line in lines) for n in range(300))
    assert max(map(len, lines + evalue("inspect", "a.ev", "--stats").text.splitlines())) <= 80


def test_many_records_are_summarised(evalue):
    Path("a.ev").write_bytes(written([*({"x": np.zeros((1, n))} for n in range(3, 999)), {"y": 1}]))
    text = evalue("inspect", "a.ev").text
    assert "997 records" in text
    assert "float64[1,3..967]" in text
    assert "y  in --record 996" in text
    assert "float64[1,8] " in evalue("inspect", "a.ev", "--record", 5).text
    evalue("get", "a.ev", "x").assert_fails("Pick records with --record N, or with --where 'has(x)'")
    evalue("get", "a.ev", "x", "--record", 997).assert_fails("has no record 997")


def test_every_printed_path_can_be_pasted_into_get(evalue):
    ev.save(AWKWARD, "a.ev"), ev.save({key: {key: -1} for key in AWKWARD}, "b.ev")
    inspected = [
        node["children"][0]["path"] for node in evalue("inspect", "a.ev", "--json").json["value"]["children"]
    ]
    assert inspected == [
        found["path"] for found in evalue("diff", "a.ev", "b.ev", "--json").json["differences"]
    ]
    assert [evalue("get", "a.ev", path).json for path in inspected] == list(range(len(AWKWARD)))


def test_get_prints_and_writes_parts(evalue):
    ev.save(VALUE | {"a.weight": 5}, "a.ev")
    for path, expected in {
        "ids": [[101, 7592, 102]],
        "ids[0, -1]": 102,
        "rest.text": "é",
        '["a.weight"]': 5,
    }.items():
        assert evalue("get", "-", path, stdin=Path("a.ev").read_bytes()).json == expected
    for output in ("x.ev", "x.npy --layout C", "x.json", "x.bin --layout stored", "x.png"):
        assert evalue("get", "a.ev", "image", "-o", *output.split()).status == 0
    assert_same(ev.load("x.ev"), IMAGE)
    assert np.array_equal(np.load("x.npy"), IMAGE)
    assert Path("x.bin").read_bytes() == IMAGE.transpose(0, 2, 3, 1).tobytes()
    assert np.array_equal(Image.open("x.png"), np.rint(IMAGE[0].transpose(1, 2, 0).astype(float) * 255))
    evalue("get", "a.ev", "rest.txt").assert_fails("no txt in rest: it has text, sizes, none")
    evalue("get", "a.ev", "ids[1]").assert_fails("its shape is [1, 3]")
    evalue("get", "a.ev", "rest.sizes", "-o", "y.png").assert_fails("no image or matrix")
    assert not Path("y.png").exists()


def test_a_matrix_becomes_a_heat_map(evalue):
    ev.save(np.array([[0, 1], [np.nan, 2.0]]), "a.ev")
    picture = np.asarray(Image.open(io.BytesIO(evalue("get", "a.ev", ".", "--to", "png").data))).astype(int)
    assert picture.shape == (256, 256, 3)
    assert picture[0, 0].sum() < picture[0, -1].sum() < picture[-1, -1].sum()
    assert picture[-1, 0].tolist() == [0, 255, 0]


def test_dump_labels_every_byte_once(evalue):
    Path("a.ev").write_bytes(data := written([VALUE, ev.SparseTensor.from_dense(np.ones(999))]))
    fields = [json.loads(line) for line in evalue("dump", "a.ev", "--json").data.splitlines()]
    assert [field["offset"] for field in fields] == np.cumsum(
        [0] + [field["size"] for field in fields[:-1]]
    ).tolist()
    assert fields[-1]["offset"] + 4 == len(data)
    text = evalue("dump", "a.ev", "--record", 0).text
    assert "tag  DictStringKey" in text
    assert "… 12272 more bytes" in text


@pytest.mark.parametrize(
    ("data", "last_line", "cause"),
    [
        (flipped(saved(VALUE), 1000), "blob_crc", "image: the checksum of the data"),
        (saved(VALUE)[:45], "dim  3", "the frame needs"),
        (ev.dumps(["a", True])[:-1] + b"\7", "tag  Bool", "must be 0 or 1"),
    ],
    ids=["flipped", "cut", "bare"],
)
def test_dump_goes_up_to_the_fault(evalue, data, last_line, cause):
    result = evalue("dump", "-", stdin=data)
    result.assert_fails(cause)
    assert last_line in result.text.splitlines()[-1]


def test_diff(evalue):
    ev.save(VALUE, "a.ev"), ev.save(VALUE | {"image": IMAGE + np.float32(0.001)}, "b.ev")
    assert evalue("diff", "a.ev", "a.ev").status == evalue("diff", "a.ev", "b.ev", "--atol", 0.01).status == 0
    status, data, _ = evalue("diff", "a.ev", "b.ev")
    assert (status, data.splitlines()[0]) == (1, b"image  values")
    Path("many.ev").write_bytes(written([VALUE, 1]))
    assert "1 more record" in evalue("diff", "a.ev", "many.ev").text
    assert evalue("diff", "many.ev", "a.ev", "--record", 0).status == 0
    evalue("diff", "a.ev", "missing.ev").assert_fails("missing.ev: No such file")
    Path("b.ev").write_bytes(flipped(saved(VALUE), 1000))
    evalue("diff", "a.ev", "b.ev").assert_fails("b.ev: record 0: byte 192: image: the checksum")
    Path("b.ev").write_bytes(saved(VALUE) + saved(1)[:40])
    assert evalue("diff", "a.ev", "b.ev").status == 2


def on_a_terminal(*arguments):
    parent, child = pty.openpty()
    environment = {key: value for key, value in os.environ.items() if key != "NO_COLOR"} | {"TERM": "xterm"}
    subprocess.run([*COMMAND, *map(str, arguments)], stdout=child, stderr=child, env=environment)
    os.set_blocking(parent, False)
    with open(parent, "rb") as output, open(child):
        return output.read()


@pytest.mark.parametrize(
    "command", [["inspect"], ["get", "."], ["dump"], ["get", "nothing"], ["inspect", "--json"]]
)
def test_text_stays_text_on_a_terminal(path, command):
    text = "\x1b]0;x\x07[red]\x9b\u202e"
    ev.save({text: ev.Named(text, text)}, path)
    output = on_a_terminal(command[0], path, *command[1:]).decode()
    assert "[red]" in output
    assert not any(bad in output for bad in ("\x1b]", "\x07", "\x9b", "\u202e"))


def test_only_a_terminal_gets_colour_and_head_is_quiet(path):
    path.write_bytes(written(range(5000)))
    assert b"\x1b[" in on_a_terminal("inspect", path)
    with subprocess.Popen(
        [*COMMAND, "dump", path], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert b"\x1b" not in process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.core(reason="the schema needs construct")
def test_inspect_imports_nothing_slow(path):
    ev.save([np.ones(size, ml_dtypes.bfloat16) for size in (3, 5000)], path)
    code = "import sys; from evalue_codec import _cli; _cli._run(); print(*sys.modules)"
    assert not {"email", "ml_dtypes", "construct", "torch", "rich.progress"} & set(
        run_python(code, "inspect", path).split()
    )


def test_the_tree_where_output_is_ascii(path):
    ev.save({"a": "é"}, path)
    output = subprocess.check_output(
        [*COMMAND, "inspect", path], env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert output.splitlines()[-1] == rb"`- a  str(1)  '\xe9'"
