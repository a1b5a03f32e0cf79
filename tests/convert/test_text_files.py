"""JSON Lines, JSON arrays and the text form: compressed, cut, damaged, and with the lines of their errors."""

import bz2
import gzip
import io
import json
import os
import pickle
import struct
import threading
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._convert import json_array, text_files
from tests.support.helpers import saved, written
from tests.support.web import serving

RECORDS = [{"id": number, "text": "é😀" * number} for number in range(5)]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS).encode()
PACK = {"": bytes, ".gz": gzip.compress, ".zst": zstandard.ZstdCompressor(write_checksum=True).compress}
UNPACK = {".gz": gzip.decompress, ".zst": lambda data: zstandard.open(io.BytesIO(data)).read()}
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=6,
)
compressed = pytest.mark.parametrize("suffix", [".gz", ".zst"])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    """A large file's records are read again for each pass."""
    if request.param == "large":
        monkeypatch.setattr(text_files, "LARGE", 0)


def read(name, **options):
    with ev.Reader(name, **options) as reader:
        return list(reader)


def named_pipe(name, data):
    os.mkfifo(name)
    threading.Thread(target=Path(name).write_bytes, args=(data,), daemon=True).start()
    return name


@compressed
@pytest.mark.parametrize("name", ["a.jsonl", "a.NDJSON", "a.evt"])
def test_compressed_records_are_written_and_read(evalue, any_size, name, suffix):
    Path("in.ev").write_bytes(written(RECORDS))
    ev.convert("in.ev", name)
    ev.convert("in.ev", name + suffix)
    assert evalue("convert", "in.ev", f"b{name}{suffix}").status == 0
    assert Path(f"b{name}{suffix}").read_bytes() == Path(name + suffix).read_bytes()
    assert UNPACK[suffix](Path(name + suffix).read_bytes()) == Path(name).read_bytes()
    with ev.Reader(name + suffix) as reader:
        assert (list(reader), len(reader), reader[3], reader[1]) == (RECORDS, 5, RECORDS[3], RECORDS[1])
        assert list(pickle.loads(pickle.dumps(reader))) == RECORDS
    assert evalue("get", name + suffix, "id", "--where", "id > 2").data == b"3\n4\n"


@compressed
def test_one_compressed_value(evalue, suffix):
    ev.save(RECORDS, f"a.json{suffix}")
    data = Path(f"a.json{suffix}").read_bytes()
    assert json.loads(UNPACK[suffix](data)) == ev.load(f"a.json{suffix}") == RECORDS
    assert ev.load(named_pipe(f"pipe.json{suffix}", data)) == RECORDS
    assert read(f"a.json{suffix}", format="json-array") == RECORDS
    assert evalue("get", f"a.json{suffix}", "[1]", "-o", f"b.json{suffix}").status == 0
    assert evalue("get", f"a.json{suffix}", "[1].text", "--raw", "-o", f"b.txt{suffix}").status == 0
    assert ev.load(f"b.json{suffix}") == RECORDS[1]
    assert UNPACK[suffix](Path(f"b.txt{suffix}").read_bytes()).decode() == RECORDS[1]["text"]
    Path(f"a.json{suffix}").write_bytes(data[:-5])
    with pytest.raises(ev.TruncatedError, match="ends too soon"):
        ev.load(f"a.json{suffix}")


@compressed
def test_compressed_text_in_globs_urls_and_pipes(evalue, suffix):
    data = PACK[suffix](LINES)
    Path(f"a.jsonl{suffix}").write_bytes(data)
    Path(f"b.jsonl{suffix}").write_bytes(data + data)  # as `cat` joins them
    assert read(f"*.jsonl{suffix}") == RECORDS * 3
    with serving({f"/a.jsonl{suffix}": data}) as server:
        assert read(f"{server.url}/a.jsonl{suffix}") == RECORDS
    ev.convert(f"a.jsonl{suffix}", f"memory://text/a.jsonl{suffix}")
    assert read(f"memory://text/*.jsonl{suffix}") == RECORDS
    assert read(named_pipe(f"p.ndjson{suffix}", data)) == RECORDS
    assert evalue("get", named_pipe(f"q.ndjson{suffix}", data), "id", "-r", -1).json == 4


@compressed
def test_the_name_compresses_whatever_text_is_asked_for(evalue, suffix):
    Path("a.jsonl").write_bytes(LINES)
    for name in (f"out.jsonl{suffix}", f"out{suffix}"):
        assert evalue("convert", "a.jsonl", name, "--to", "jsonl").status == 0
        assert UNPACK[suffix](Path(name).read_bytes()) == LINES
        assert read(name, format="jsonl") == RECORDS


@compressed
def test_every_cut_of_an_archive_is_noticed(any_size, suffix):
    data = PACK[suffix](LINES[:40]) + (last := PACK[suffix](LINES[40:]))
    counts = set()
    for size in set(range(4, len(data))) - set(range(len(data) - len(last), len(data) - len(last) + 2)):
        Path(name := f"a.jsonl{suffix}").write_bytes(data[:size])
        with pytest.raises(ev.TruncatedError, match="unfinished=True"):
            ev.Reader(name)
        with ev.Reader(name, unfinished=True) as reader:
            assert (list(reader), reader.finished) == (RECORDS[: len(reader)], False)
            counts.add(len(reader))
    assert {0, 1} < counts


@compressed
def test_no_damaged_archive_gives_a_wrong_record(any_size, suffix):
    data = PACK[suffix](LINES) * 2
    for at in range(len(data)):
        Path(name := f"a.jsonl{suffix}").write_bytes(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :])
        try:
            reader = ev.Reader(name)
        except ev.DecodeError:
            continue
        assert list(reader) == RECORDS * 2, at


@compressed
@pytest.mark.parametrize(
    ("name", "format", "start", "filler"),
    [
        ("a.json", None, b'"', b"a"),
        ("a.jsonl", None, b'1\n"', b"a"),
        ("a.json", "json-array", b'[1, "', b"a"),
        ("a.evt", None, b"1\n[", b" " * 999 + b"\n"),
    ],
    ids=["json", "jsonl", "json-array", "evt"],
)
def test_a_record_cannot_expand_beyond_the_limit(evalue, suffix, name, format, start, filler):
    data = PACK[suffix](start) + PACK[suffix](filler * ((1 << 20) // len(filler))) * 100
    Path(name + suffix).write_bytes(data)
    chosen = ("--format", format) if format else ()
    evalue("--max-record-bytes", 10**6, "get", name + suffix, ".", *chosen).assert_fails("--max-record-bytes")
    tracemalloc.start()
    try:
        for file in (name + suffix, named_pipe(f"pipe-{name}{suffix}", data[:50_000])):
            with pytest.raises(ev.LimitError, match=r"Limits\.max_record_bytes is 1000000"):
                read(file, format=format, limits=ev.Limits(max_record_bytes=10**6))
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("format", ["jsonl", "json-array"])
def test_many_compressed_records_take_little_memory(format, monkeypatch):
    monkeypatch.setattr(text_files, "LARGE", 1 << 20)
    item = json.dumps("a" * 50_000).encode()
    text = b"\n".join([item] * 600) if format == "jsonl" else b"[%s]" % b",".join([item] * 600)
    Path("a.gz").write_bytes(gzip.compress(text, 1))
    tracemalloc.start()
    try:
        with ev.Reader("a.gz", format=format, limits=ev.Limits(max_record_bytes=len(item))) as reader:
            assert sum(map(len, reader)) == 600 * 50_000
        assert tracemalloc.get_traced_memory()[1] < 6 << 20
    finally:
        tracemalloc.stop()


@settings(max_examples=50)
@given(st.lists(JSON_VALUES, max_size=3), st.booleans(), st.sampled_from(["utf-8", "utf-16"]))
def test_json_lines_cut_anywhere_give_the_complete_records(records, is_ascii, encoding):
    records = [[record] for record in records]  # since a bare number cannot be told from its start
    lines = [json.dumps(record, ensure_ascii=is_ascii) for record in records]
    ends = [len("\n".join(lines[: count + 1]).encode(encoding)) for count in range(len(lines))]
    data = "\n".join(lines).encode(encoding)
    for size in range(2 * (encoding == "utf-16"), len(data) + 1):
        Path("a.jsonl").write_bytes(data[:size])
        in_newline = encoding == "utf-16" and size - 1 in ends  # a line with half a character is torn
        assert read("a.jsonl", unfinished=True) == records[: sum(end <= size for end in ends) - in_newline]


@given(st.lists(JSON_VALUES, max_size=4), st.sampled_from([None, 1]), st.booleans(), st.integers(1, 9))
def test_an_array_gives_the_items_that_json_finds(records, indent, is_ascii, piece):
    data = json.dumps(records, indent=indent, ensure_ascii=is_ascii).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_array, "PIECE", piece)
        Path("a.json").write_bytes(data)
        assert ev.dumps(read("a.json", format="json-array")) == ev.dumps(json.loads(data))
        for size in range(1, len(data), 3):
            Path("a.json").write_bytes(data[:size])
            with ev.Reader("a.json", format="json-array", unfinished=True) as reader:
                assert (list(reader), reader.finished) == (records[: len(reader)], False)


def test_a_torn_last_line(evalue, any_size):
    Path("a.jsonl").write_bytes(data := LINES + b'\n{"id": 5, "te')
    for file, options in (("a.jsonl", ()), ("*.jsonl", ()), ("-", ("--format", "jsonl"))):
        result = evalue("convert", file, "out.ev", *options, stdin=data)
        result.assert_fails("line 7: the last line ends in the middle of a value")
        result.assert_fails("Give --unfinished")
        assert not os.path.exists("out.ev")
        assert evalue("get", file, "id", "--unfinished", *options, stdin=data).data == b"0\n1\n2\n3\n4\n"
    assert "unfinished" in evalue("get", "a.jsonl", "id", "--unfinished").messages
    ev.convert("a.jsonl", "out.ev", unfinished=True)
    assert read("out.ev") == read(named_pipe("p.ndjson", data), unfinished=True) == RECORDS
    Path("one.jsonl").write_text('{"a": 1}\n{"a')
    for select in (None, "a"):
        with pytest.raises(ev.TruncatedError, match="line 2"):
            ev.load("one.jsonl", select=select)


@pytest.mark.parametrize("text", ['1\n{"a":\n2\n', '1\n{"a": 1}x', '1\n{"a" 1', '1\n{"a":\n'])
def test_a_mistake_is_not_taken_for_a_cut(text):
    Path("a.jsonl").write_text(text)
    with pytest.raises(ev.DecodeError, match="line 2: not valid JSON"):
        read("a.jsonl", unfinished=True)


def test_a_cut_text_form():
    Path("a.evt").write_text('evt 1\n[1]\n{\n  "a": 1,\n')
    with pytest.raises(ev.TruncatedError, match=r"line 4.*unfinished=True"):
        read("a.evt")
    assert read("a.evt", unfinished=True) == [[1]]


def test_json_lines_named_json(evalue):
    Path("a.json").write_bytes(LINES)
    evalue("inspect", "a.json").assert_fails("give --format jsonl")
    with pytest.raises(ev.DecodeError, match='give format="jsonl"'):
        ev.load("a.json")
    assert read("a.json", format="jsonl") == RECORDS
    Path("a.ev").write_bytes(written(RECORDS))
    assert evalue("diff", "a.json", "a.ev", "--format", "jsonl").status == 0
    Path("b.jsonl").write_text(json.dumps(RECORDS, indent=1))
    evalue("inspect", "b.jsonl").assert_fails("give --format json-array")


@pytest.mark.parametrize("records", [RECORDS, [], [[]]])
def test_an_array_is_written(evalue, records):
    Path("a.ev").write_bytes(written(records))
    ev.convert("a.ev", "a.json", to="json-array")
    ev.convert("a.ev", "a.jsonl")
    piped = evalue("convert", "a.ev", "-", "--to", "json-array")
    assert json.loads(Path("a.json").read_bytes()) == piped.json == read("a.jsonl") == records
    back = evalue("convert", "-", "-", "--format", "json-array", "--to", "jsonl", stdin=piped.data)
    assert back.data == Path("a.jsonl").read_bytes()


def test_an_array_refuses_a_loss_and_holds_large_tensors(evalue):
    Path("a.ev").write_bytes(written([np.arange(3_000_000)] * 2))
    evalue("convert", "a.ev", "a.json", "--to", "json-array").assert_fails("json-array would lose")
    assert evalue("get", "a.ev", "[:20000]", "--to", "json-array").json == [list(range(20000))] * 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{}", "line 1: expected the [ of an array"),
        ("[1,\n2 3]", "line 2: expected a comma"),
        ("[1,\n]", "line 2: not valid JSON"),
        ('[{\n"a":\nx}]', "line 3: not valid JSON"),
        ("[1]\n[2]", "give --format jsonl"),
        ("[" * 100_000, "deeper than 64"),
    ],
    ids=range(6),
)
def test_a_bad_array(evalue, text, cause):
    Path("a.json").write_text(text)
    evalue("inspect", "a.json", "--format", "json-array", "--unfinished").assert_fails(cause)


def with_third_on_line_5(format, third):
    first, between, last = (b"[", b",\n\n", b"]") if format == "json-array" else (b"", b"\n\n", b"\n")
    return first + between.join([b'{"a": 1}', b'{"a": 2}', third, b'{"a": 4}']) + last


@pytest.mark.parametrize("place", ["file", "glob", "pipe"])
@pytest.mark.parametrize("format", ["jsonl", "json-array", "evt"])
@pytest.mark.parametrize(
    ("third", "options"),
    [
        (b'{"a": "x"}', {"where": "a > 0"}),
        (b'{"a": "x"}', {"type": dict[str, int]}),
        (b'{"a": "x"}', {"type": dict[str, int], "fields": "a"}),
        (b'{"a": "\\ud800"}', {}),
        (b'{"a": "caf\xe9"}', {}),
        (b'{"a": 1e999}', {}),
        (b'{"a": 1, "a": 2}', {}),
        (b'{"a" 1}', {}),
    ],
    ids=["where", "type", "fields", "surrogate", "latin-1", "range", "repeat", "syntax"],
)
def test_an_error_about_a_record_names_its_line(any_size, place, format, third, options):
    data = with_third_on_line_5(format, third)
    Path("a.txt").write_bytes(data.replace(third, b'{"a": 3}'))
    Path("b.txt").write_bytes(data)
    file = named_pipe("pipe", data) if place == "pipe" else {"file": "b.txt", "glob": "*.txt"}[place]
    with pytest.raises(ev.Error, match=r"line 5\b") as caught:
        read(file, format=format, **options)
    assert ("b.txt" in str(caught.value)) == (place == "glob")


def test_the_command_names_lines_too(evalue):
    Path("a.jsonl").write_bytes(with_third_on_line_5("jsonl", b'{"b": 1}'))
    Path("b.jsonl").write_bytes(with_third_on_line_5("jsonl", b'{"a": "x"}'))
    evalue("get", "a.jsonl", "a").assert_fails("a.jsonl: record 2: line 5: ")
    evalue("get", "*.jsonl", ".", "-w", "a > 0", "-r", "1:").assert_fails("b.jsonl: record 6: line 5: ")
    Path("c.evt").write_bytes(with_third_on_line_5("evt", b'{"a": (1, 2)}'))
    evalue("convert", "c.evt", "c.ndjson").assert_fails("record 2: line 5: jsonl would lose")
    Path("a.json").write_bytes(b'[\n"caf\xe9"]')
    evalue("get", "a.json", ".").assert_fails("line 2: the text is not valid utf-8")


MODEL = onnx.helper.make_model(onnx.helper.make_graph([], "graph", [], []), producer_name="pytorch")
# An empty record: its length, and the masked CRC-32C of the length and of the data
TFRECORD = struct.pack("<QII", 0, 0x07980329, 0xA282EAD8)


@pytest.mark.parametrize(
    ("name", "data", "what"),
    [
        ("a.h5", b"\x89HDF\r\n\x1a\n" + bytes(50), "an HDF5 file, which is not supported"),
        ("weights", b"\x89HDF\r\n\x1a\n" + bytes(50), "an HDF5 file, which is not supported"),
        ("a.gguf", b"GGUF\3\0\0\0" + bytes(50), "a GGUF model, which is not supported"),
        ("a.safetensors", b"GGUF\3\0\0\0" + bytes(50), "a GGUF model, which is not supported"),
        ("a.csv", b"a,b\n1,2\n", "a CSV or TSV table, which is not supported"),
        ("a.pkl", pickle.dumps([1]), "a pickle, which is not supported"),
        ("b.pkl", pickle.dumps([1], 0), "a pickle, which is not supported"),
        ("a.tfrecord-00000-of-00001", TFRECORD, "a TFRecord file, which is not supported"),
        ("a.onnx", MODEL.SerializeToString(), "an ONNX model, which is not supported"),
        ("a.pb", MODEL.SerializeToString(), "an ONNX model, which is not supported"),
        ("a.jsonl.bz2", bz2.compress(LINES), "a bzip2 file, which is not supported; decompress it first"),
        ("a.jsonl", gzip.compress(LINES), "a gzip file"),
        ("a.ev.gz", gzip.compress(saved(1)), "a gzip file"),
        ("a.npy.gz", gzip.compress(b"\x93NUMPY"), "decompress it first"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsupported_file_is_named_for_what_it_is(evalue, name, data, what):
    Path(name).write_bytes(data)
    result = evalue("inspect", name)
    result.assert_fails(what)
    assert "--format" not in result.messages.replace("--format pt", "")
    for attempt in (
        ev.load,
        read,
        lambda name: ev.convert(name, "out.ev"),
        lambda name: ev.load_into({}, name),
    ):
        with pytest.raises(ev.DecodeError, match=what):
            attempt(name)


def test_plain_text_that_an_earlier_release_wrote_under_a_compressed_name():
    Path("a.jsonl.gz").write_bytes(LINES)
    assert read("a.jsonl.gz") == RECORDS


@pytest.mark.parametrize("prefix", ["", "file://"])
def test_files_in_a_zip_archive(evalue, tmp_path, prefix):
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.writestr("a.ev", written(RECORDS[:2]))
        archive.writestr("b.ev", written(RECORDS[2:]))
        archive.writestr("c.jsonl.gz", gzip.compress(LINES))
    for inside in ("*.ev", "", "*.jsonl.gz", "c.jsonl.gz"):
        name = f"zip://{inside}::{prefix}{tmp_path}/all.zip"
        assert read(name) == RECORDS
        assert "jsonl" in inside or list(ev.datasets.RecordDataset(name)) == RECORDS
        assert evalue("get", name, "id").data == b"0\n1\n2\n3\n4\n"
