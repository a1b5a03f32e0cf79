"""Following a live log gives each record once, however the log is rotated."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest

import evalue_codec as ev

pytestmark = pytest.mark.usefixtures("in_a_folder")


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("logs")


def write(name, numbers, mode="x", **options):
    with ev.Writer(name, mode, **options) as writer:
        for number in numbers:
            writer.write({"id": number})


def taken(records, count):
    return [next(records)["id"] for _ in range(count)]


def assert_no_more(reader, records):
    threading.Timer(0.35, reader.close).start()
    assert list(records) == []


@pytest.mark.parametrize("old_name", ["logs/log.ev.{}", "logs/log-{}.ev", "logs/log.{}.ev"])
@pytest.mark.parametrize("followed", ["logs/log.ev", "logs", "logs/*.ev"])
@pytest.mark.parametrize("rotations", [1, 4])
def test_a_log_that_is_closed_renamed_and_reopened(followed, old_name, rotations):
    """With several rotations between two looks, some logs are never seen under the followed name."""
    write("logs/log.ev", range(5))
    reader = ev.Reader(followed, follow=True)
    records = iter(reader)
    assert taken(records, 5) == list(range(5))
    write("logs/log.ev", range(5, 10), "a")
    for turn in range(rotations):
        time.sleep(0.01)
        os.rename("logs/log.ev", old_name.format(8 + turn))
        write("logs/log.ev", range(10 + 10 * turn, 20 + 10 * turn))
    assert taken(records, 5 + 10 * rotations) == list(range(5, 10 + 10 * rotations))
    assert_no_more(reader, records)


@pytest.mark.parametrize("followed", ["logs/log.ev", "logs"])
@pytest.mark.parametrize("old_name", ["logs/log.ev.{}", "logs/log-{}.ev"])
def test_rotation_while_it_is_read(followed, old_name):
    write("logs/log.ev", [0])
    reader = ev.Reader(followed, follow=True)
    records = iter(reader)
    assert taken(records, 1) == [0]

    def rotate():
        for turn in range(10):
            os.rename("logs/log.ev", old_name.format(turn))
            with ev.Writer("logs/log.ev", flush_every=0) as writer:
                for number in range(1 + 30 * turn, 31 + 30 * turn):
                    writer.write({"id": number})
                    time.sleep(0.002)

    threading.Thread(target=rotate).start()
    assert taken(records, 300) == list(range(1, 301))
    assert_no_more(reader, records)


def test_a_writer_that_goes_on_in_its_renamed_file():
    with ev.Writer("logs/log.ev", flush_every=0) as writer, ev.Reader("logs", follow=True) as reader:
        records = iter(reader)
        writer.write({"id": 0})
        assert taken(records, 1) == [0]
        os.rename("logs/log.ev", "elsewhere")
        for number in (1, 2):
            threading.Timer(0.25, writer.write, [{"id": number}]).start()
            assert taken(records, 1) == [number]


def test_older_logs_that_are_out_of_sight_are_not_given():
    write("logs/log.ev.1", [-1])
    time.sleep(0.02)
    write("logs/log.ev", [0])
    reader = ev.Reader("logs/log.ev", follow=True)
    records = iter(reader)
    assert taken(records, 1) == [0]
    os.rename("logs/log.ev.1", "logs/log.ev.2")
    os.rename("logs/log.ev", "logs/log.ev.1")
    write("logs/log.ev", [1])
    assert taken(records, 1) == [1]
    assert_no_more(reader, records)


def test_a_new_shard_that_gets_the_inode_of_a_removed_one():
    for number in range(70):  # more than stay open
        write(f"logs/a{number:02}.ev", [number])
    with ev.Reader("logs", follow=True) as reader:
        records = iter(reader)
        assert taken(records, 70) == list(range(70))
        with open("logs/a00.ev", "wb") as file:
            write(file, [70, 71])
        os.rename("logs/a00.ev", "logs/b.ev")
        assert taken(records, 2) == [70, 71]


def test_a_file_that_is_overwritten_where_it_is():
    write("logs/a.ev", [0, 1])
    records = iter(ev.Reader("logs/a.ev", follow=True))
    assert taken(records, 2) == [0, 1]
    with open("logs/a.ev", "wb") as file:
        write(file, range(5, 15))
    with pytest.raises(ValueError, match="overwritten"):
        next(records)


def test_an_output_is_kept_though_no_record_had_one_of_the_fields():
    write("logs/a.ev", range(3))
    command = [
        sys.executable,
        "-m",
        "evalue_codec",
        "convert",
        "logs",
        "out.ev",
        "--fields",
        "id,error",
        "-f",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        deadline = time.monotonic() + 60
        while not (os.path.exists("out.ev") and len(ev.Reader("out.ev", unfinished=True)) == 3):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert b"warning: --fields: no record has error" in process.stderr.read()
    assert ev.Reader("out.ev")[:] == [{"id": 0}, {"id": 1}, {"id": 2}]


def test_one_output_cannot_follow_shards_whose_metadata_differs(evalue):
    write("logs/a.ev", [0], metadata={"model": "v3"})
    write("logs/b.ev", [1], metadata={"model": "v4"})
    evalue("convert", "logs", "out.ev", "--follow").assert_fails("model")
    with ev.Reader("out.ev", unfinished=True) as reader:
        assert (reader[:], reader.metadata) == ([{"id": 0}], {"model": "v3"})


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="it counts descriptors")
def test_closing_lets_go_of_the_shards():
    for number in range(20):
        write(f"logs/{number:05}.ev", [number])
    before = len(os.listdir("/dev/fd"))
    with ev.Reader("logs", follow=True) as reader:
        assert taken(iter(reader), 20) == list(range(20))
    assert len(os.listdir("/dev/fd")) <= before + 1  # the shard at which the loop stopped
