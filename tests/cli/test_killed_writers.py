"""What a killed worker leaves, and other trouble on the way to a file."""

import io
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import Pipe, written


def unfinished(records):
    return written(records)[: 64 * len(records)]


@pytest.fixture
def logs(evalue):
    Path("logs").mkdir()
    Path("logs/w0-00000.ev").write_bytes(written([0, 1]))
    Path("logs/w1-00000.ev").write_bytes(unfinished([2, 3, 4])[:-10])
    Path("logs/w2-00000.ev").write_bytes(b"")


def test_a_folder_with_a_torn_shard(evalue, logs):
    evalue("get", "logs", ".").assert_fails("logs/w1-00000.ev: record 2: byte 128")
    assert evalue("get", "logs", ".", "--unfinished").text.split() == ["0", "1", "2", "3"]
    evalue("recover", "logs", "out.ev").assert_fails("--in-place")
    with ev.Writer("logs/w3-00000.ev", flush_every=0) as live:
        live.write(5)
        result = evalue("recover", "logs", "--in-place", "--json")
    assert result.status == 3
    assert [list(report.values())[1:] for report in result.json] == [
        ["finished", 2, 54],
        ["finished", 0, 0],
        ["live"],
    ]
    assert evalue("verify", "logs").status == 0
    assert evalue("recover", "logs", "--in-place") == (
        0,
        b"",
        "evalue: 4 of 4 files had been finished already\n",
    )


def test_a_damaged_shard_is_left_as_it_is(evalue):
    data = bytearray(unfinished([1, 2, 3]))
    data[64 + 33] ^= 1
    Path("a.ev").write_bytes(data)
    result = evalue("recover", "a.ev", "--in-place")
    assert (result.status, "left as it is: record 1" in result.text, Path("a.ev").read_bytes()) == (
        3,
        True,
        data,
    )


def test_a_finished_file_after_an_unfinished_one(evalue):
    data = written([0]) + unfinished([1, 2]) + written([3, 4], metadata={"a": 1}) + written([5])
    Path("a.ev").write_bytes(data)
    for opener in (io.BytesIO, lambda data: Pipe(data, 100)):
        with pytest.raises(ev.TruncatedError, match="unfinished"):
            list(iter(ev.Reader(opener(data))))
        reader = ev.Reader(opener(data), unfinished=True)
        assert (list(iter(reader)), reader.finished, reader.metadata) == (list(range(6)), False, {"a": 1})
    assert ev.Reader("a.ev", unfinished=True)[:] == list(range(6))
    assert "unfinished" in evalue("verify", "a.ev").text
    assert evalue("recover", "a.ev", "--in-place").status == 0
    assert (ev.Reader("a.ev")[:], evalue("verify", "a.ev").status) == (list(range(6)), 0)


def test_a_finished_file_after_a_torn_one_can_be_recovered(evalue):
    Path("a.ev").write_bytes(unfinished([1, 2])[:-10] + written([3, 4]))
    assert evalue("recover", "a.ev", "b.ev").status == 3
    assert ev.Reader("b.ev")[:] == [1, 3, 4]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[" * 10_000 + "]" * 10_000, "deeper than 64"), ("1" * 100_000, "the limit is 4300")],
    ids=["deep", "long"],
)
@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_json_past_our_limits(evalue, name, text, cause):
    Path(name).write_text(text)
    evalue("convert", name, "a.ev").assert_fails(cause)


@pytest.mark.parametrize(
    "arguments",
    ["recover a.ev out.ev", "convert a.ev out.ev", "convert a.ev out.npy", "get a.ev . -o out.evt"],
)
def test_an_output_that_cannot_grow_is_named(tmp_path, arguments):
    ev.save(np.zeros(100_000), tmp_path / "a.ev")
    result = subprocess.run(
        [sys.executable, "-m", "evalue_codec", *arguments.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert result.stderr == f"evalue: error: {arguments.split()[-1]}: File too large\n"
