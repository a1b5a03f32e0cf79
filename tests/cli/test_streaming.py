"""Pipes and --follow, with the real command in a process of its own."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import written

COMMAND = [sys.executable, "-m", "evalue_codec"]
PATIENCE = 60


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextlib.contextmanager
def running(*arguments, stdin=subprocess.PIPE):
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [*COMMAND, *arguments], stdin=stdin, stdout=pipe, stderr=pipe, bufsize=0
    ) as process:
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def piped(data, *arguments):
    return subprocess.run([*COMMAND, *arguments], input=data, capture_output=True, timeout=PATIENCE)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def count_in(path):
    with contextlib.suppress(FileNotFoundError), ev.Reader(path, unfinished=True) as reader:
        return len(reader)


def test_each_record_goes_through_two_commands_at_once():
    with (
        running("convert", "-", "-", "--to", "ev", "--where", "id != 1", "--drop", "secret") as first,
        running("get", "-", "id", stdin=first.stdout) as second,
    ):
        with ev.Writer(first.stdin) as writer:
            for number, size in enumerate([1, 1, 9_000_000, 50_000, 1]):
                writer.write({"id": number, "secret": "a", "x": np.zeros(size, "f4")})
                assert number == 1 or second.stdout.readline() == b"%d\n" % number
        first.stdin.close()
        assert (first.wait(), second.wait()) == (0, 0)


@pytest.mark.parametrize(
    ("arguments", "line", "answer"),
    [
        ("get - a --format jsonl", b'{"a": 1}\n', b"1\n"),
        ("get - a", b'evt 1\n{\n"a": 1}\n', b"1\n"),
        ("convert - - --format evt --to jsonl", b"[1]\n", b"[1]\n"),
        ("inspect - --nonfinite --format evt", b"nan\n", b"  .  NaN 1  Inf 0\n"),
        ("hash - --each --format evt", b"None\n", b""),
    ],
)
def test_text_streams_too(arguments, line, answer):
    with running(*arguments.split()) as process:
        for _ in range(2):
            process.stdin.write(line)
            found = process.stdout.readline()
            assert found and found.endswith(answer)


def test_a_pipe_gives_what_a_file_gives():
    records = [{"id": number, "x": np.full(number * 997 % 90_000, number, "f4")} for number in range(300)]
    data = written(records[:100], metadata={"a": 1}) + written(
        records[100:], metadata={"a": 2, "b": 3}, compress="zstd"
    )
    Path("a.ev").write_bytes(data)
    for name in ("b.ev", "b.evt", "b-*.ev"):
        assert piped(data, "convert", "-", name, "--drop", "x" if name == "b.evt" else "id").returncode == 0
        assert piped(b"", "diff", "a.ev", name, "--drop", "x" if name == "b.evt" else "id").returncode == 0
    assert piped(data, "get", "-", "id", "-r", "3,250::20").stdout.split() == [b"3", b"250", b"270", b"290"]
    assert piped(data, "get", "-", "id", "-r", "-1").stdout == b"299\n"
    assert b"has no record 300" in piped(data, "get", "-", "id", "-r", "300").stderr
    assert json.loads(piped(data, "inspect", "-", "--schema", "--json").stdout)["size"] == len(data)


@pytest.mark.parametrize("tail", [b"", written([None])[:40], bytes(300_000)])
def test_a_pipe_that_ends_too_soon_gives_its_records_and_then_fails(tail):
    data = written([1, 2])[:128] + tail
    result = piped(data, "get", "-", ".")
    assert (result.returncode, result.stdout, b"unfinished" in result.stderr) == (2, b"1\n2\n", True)
    assert piped(data, "get", "-", ".", "--unfinished").returncode == 0
    assert piped(piped(data, "convert", "-", "-", "--to", "ev").stdout, "verify", "-").returncode == 1
    assert (piped(data, "convert", "-", "a.ev").returncode, os.listdir()) == (2, [])


def test_a_path_that_no_record_of_a_pipe_has_leaves_no_output():
    result = piped(written([{"email": 1}]), "convert", "-", "a.ev", "--drop", "mail")
    assert (result.returncode, b"no record has mail" in result.stderr, os.listdir()) == (2, True, [])


def test_a_named_pipe():
    os.mkfifo("pipe")
    with running("get", "pipe", ".") as process, ev.Writer("pipe", "w") as writer:
        writer.write(7)
        assert process.stdout.readline() == b"7\n"


def test_following_a_folder_across_shards_and_writers():
    os.mkdir("logs")
    with running("get", "logs", "id", "--where", "id != 3", "--follow") as process:
        first = ev.datasets.ShardWriter("logs/a-*.ev", max_bytes=400, flush_every=0)
        second = ev.datasets.ShardWriter("logs/b-*.ev", flush_every=0)
        with first, second:
            for number in range(12):
                (second if number % 4 == 0 else first).write({"id": number})
                assert number == 3 or process.stdout.readline() == b"%d\n" % number
        assert len(first.paths) > 2
        os.unlink(first.paths[0])
        with ev.datasets.ShardWriter("logs/a-*.ev", "a", max_bytes=400) as again:
            for number in range(100, 150):
                again.write({"id": number})
        assert [int(process.stdout.readline()) for _ in range(50)] == list(range(100, 150))
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stdout.read(), process.stderr.read()) == (130, b"", b"")


def test_following_a_file_through_a_crash_and_a_replacement():
    Path("a.ev").write_bytes(written(range(5))[: 5 * 64] + written([None])[:40])
    with running("get", "a.ev", ".", "-r", "-2:", "--follow") as process:
        assert [process.stdout.readline() for _ in range(2)] == [b"3\n", b"4\n"]
        with pytest.warns(ev.UnfinishedWarning), ev.Writer("a.ev", "a") as writer:
            writer.write(5)
        assert process.stdout.readline() == b"5\n"
        ev.save(6, "a.ev")
        assert process.stdout.readline() == b"6\n"
        assert b"has been replaced" in process.stderr.readline()


@pytest.mark.parametrize(("name", "path"), [("out.ev", "out.ev"), ("out-*.ev", "out-00000.ev")])
def test_the_output_of_follow_grows_and_is_finished_at_the_end(name, path):
    with (
        ev.Writer("a.ev", flush_every=0, metadata={"by": "me"}) as writer,
        running("convert", "a.ev", name, "--follow", "--drop", "secret") as process,
    ):
        for number in range(3):
            writer.write({"id": number, "secret": 1})
            wait_until(lambda: count_in(path) == number + 1)  # noqa: B023
        process.terminate()
        assert process.wait() == 143
    with ev.Reader(path) as reader:
        assert (reader[:], reader.metadata) == ([{"id": 0}, {"id": 1}, {"id": 2}], {"by": "me"})


def test_follow_with_a_misspelt_path_leaves_no_output():
    ev.save({"secret": 1}, "a.ev")
    with running("convert", "a.ev", "out.ev", "--follow", "--drop", "sceret") as process:
        wait_until(Path("out.ev").exists)
        time.sleep(0.5)
        assert b"secret" not in Path("out.ev").read_bytes()
        process.send_signal(signal.SIGINT)
        process.wait()
        assert (b"no record has sceret" in process.stderr.read(), os.listdir()) == (True, ["a.ev"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("get missing.ev .", "No such file"),
        ("get s3://bucket/a.ev .", "on a disk of this machine"),
        ("convert a.ev b.parquet", "need an end"),
        ("convert . b.ev", "would be followed too"),
        ("convert a.ev old.jsonl", "only a new file"),
        ("get a.ev . -r 5,1", "in the order in which they come"),
        ("hash a.ev", "needs --each"),
    ],
)
def test_what_cannot_be_followed(evalue, arguments, cause):
    ev.save(1, "a.ev")
    Path("old.jsonl").write_text("1\n")
    evalue(*arguments.split(), "--follow").assert_fails(cause)
    assert sorted(os.listdir()) == ["a.ev", "old.jsonl"]
