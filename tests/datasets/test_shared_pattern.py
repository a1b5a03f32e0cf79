"""Several processes that write to one `ShardWriter` pattern in mode "a"."""

import contextlib
import errno
import itertools
import json
import os
import subprocess
import sys
import textwrap

import fsspec
import pytest

import evalue_codec as ev
from evalue_codec._storage import locks, uploads
from evalue_codec.datasets import ShardWriter
from tests.support.helpers import ROOT, flipped, run_python, written
from tests.support.web import s3_server

WORKER = """
    import json, sys, evalue_codec as ev
    pattern, name, starts, count = sys.argv[1], sys.argv[2], *map(int, sys.argv[3:])
    print("ready", flush=True)
    sys.stdin.readline()
    paths = []
    for start in range(starts):
        with ev.datasets.ShardWriter(pattern, "a", max_bytes=400) as writer:
            for number in range(count):
                writer.write((name, start * count + number))
        paths += writer.paths
    print(json.dumps(paths))
"""
IDLE_WORKER = """
    import sys, evalue_codec as ev
    writer = ev.datasets.ShardWriter(sys.argv[1], "a")
    writer.write(sys.argv[2])
    writer.flush()
    print("ready", flush=True)
    sys.stdin.readline()
"""


@contextlib.contextmanager
def started(code, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


def assert_workers_share(pattern, names, starts, count):
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(started(WORKER, pattern, name, starts, count)) for name in names]
        for worker in workers:
            worker.stdin.close()
        paths = [json.loads(worker.stdout.read()) for worker in workers]
    for name, own in zip(names, paths, strict=True):
        assert list(ev.Reader(own)) == [(name, number) for number in range(starts * count)]
    assert (
        len(ev.Reader(pattern)) == len(names) * starts * count
    )  # which refuses a gap or an unfinished shard
    assert ev.verify(pattern)


@pytest.mark.parametrize(("starts", "count"), [(1, 600), (150, 1)], ids=["rotating", "starting"])
def test_racing_processes_lose_nothing(tmp_path, starts, count):
    assert_workers_share(str(tmp_path / "log-*.ev"), "abcd", starts, count)


@pytest.fixture(scope="module")
def s3():
    with s3_server("shared-logs") as server:
        yield server


def test_processes_share_a_pattern_on_s3(s3):
    assert_workers_share("s3://shared-logs/two/log-*.ev", "ab", 2, 5)


def test_a_writer_that_is_open_at_exit_uploads_its_shard(s3):
    code = """
        import sys, evalue_codec as ev
        writer = ev.datasets.ShardWriter(sys.argv[1], "a", storage_options={"endpoint_url": sys.argv[2]})
        writer.write(1)
    """
    run_python(code, "s3://shared-logs/one/*.ev", s3.url.replace("127.0.0.1", "localhost"))
    assert ev.load("s3://shared-logs/one/00000.ev") == 1


def test_at_a_url_a_shard_gets_its_number_when_it_is_finished(tmp_path, monkeypatch):
    pattern = f"memory://{tmp_path.name}/*.ev"
    monkeypatch.setattr("evalue_codec.datasets._naming.ShardNames.existing", lambda self: [])  # a stale list
    with ShardWriter(pattern, "a") as outer:
        outer.write("outer")
        for name in ("first", "second"):
            with ShardWriter(pattern, "a") as inner:
                inner.write(name)
    assert list(ev.Reader(pattern)) == ["first", "second", "outer"]
    assert (inner.paths, outer.paths) == ([pattern.replace("*", "00001")], [pattern.replace("*", "00002")])
    assert len(fsspec.filesystem("memory").ls(tmp_path.name)) == 3


def with_lost_replies(monkeypatch, error=TimeoutError):
    """Let the store keep the next uploads, while the writer sees each of them fail."""
    publish, count = uploads._Transaction.publish, itertools.count()

    def publish_and_fail(self):
        publish(self)
        if next(count) < 3:
            raise error

    monkeypatch.setattr(uploads._Transaction, "publish", publish_and_fail)


@pytest.mark.parametrize(
    ("max_bytes", "error"), [(1, TimeoutError), (1, KeyboardInterrupt), (1 << 20, TimeoutError)]
)
def test_a_shard_whose_reply_is_lost_is_not_uploaded_again(tmp_path, monkeypatch, max_bytes, error):
    pattern = f"memory://{tmp_path.name}/*.ev"
    with_lost_replies(monkeypatch, error)
    accepted = []
    with pytest.raises(OSError) as caught, ShardWriter(pattern, "a", max_bytes=max_bytes) as writer:
        for number in range(6):
            with contextlib.suppress(OSError, error):
                writer.write(number)
                accepted.append(number)
    assert max_bytes == 1 or "probably stored" in str(caught.value)
    assert list(ev.Reader(pattern)) == accepted != []


def test_an_empty_shard_whose_reply_is_lost_counts_as_stored(tmp_path, monkeypatch):
    with_lost_replies(monkeypatch)
    ShardWriter(f"memory://{tmp_path.name}/*.ev", "a").close()
    assert len(fsspec.filesystem("memory").ls(tmp_path.name)) == 1


def test_a_writer_that_loses_the_race_of_two_uploads_takes_the_next_number(tmp_path, monkeypatch):
    pattern = f"memory://{tmp_path.name}/*.ev"

    def lose(self):
        monkeypatch.undo()
        with ShardWriter(pattern, "a") as other:
            other.write("a")
        raise OSError("precondition failed")

    monkeypatch.setattr(uploads._Transaction, "publish", lose)
    with ShardWriter(pattern, "a") as writer:
        writer.write("b")
    assert list(ev.Reader(pattern)) == ["a", "b"]


def test_a_lost_reply_on_s3(s3, monkeypatch):
    with_lost_replies(monkeypatch)
    with (
        pytest.raises(OSError, match="probably stored"),
        ShardWriter("s3://shared-logs/lost/*.ev", "a") as writer,
    ):
        writer.write(1)
    assert list(ev.Reader("s3://shared-logs/lost/*.ev")) == [1]


def test_a_new_worker_finishes_a_killed_workers_shard_and_leaves_a_running_ones(tmp_path):
    pattern = tmp_path / "*.ev"
    with started(IDLE_WORKER, pattern, "killed") as killed, started(IDLE_WORKER, pattern, "running"):
        killed.kill()
        killed.wait()
        before = (tmp_path / "00001.ev").read_bytes()
        with ShardWriter(pattern, "a") as writer:
            writer.write("new")
        assert (tmp_path / "00001.ev").read_bytes() == before
        with pytest.warns(ev.UnfinishedWarning, match="00001.ev.*still at work"):
            assert list(ev.Reader(pattern)) == ["killed", "running", "new"]


@pytest.fixture(params=["no flock", errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def no_locks(request, monkeypatch):
    """A system that has no `flock`, or a file system that refuses it."""

    def refuse(descriptor, operation):
        raise OSError(request.param, os.strerror(request.param))

    if request.param == "no flock":
        monkeypatch.setattr(locks, "fcntl", None)
    else:
        monkeypatch.setattr(locks.fcntl, "flock", refuse)


def test_without_locks_a_running_workers_shard_is_left_alone(tmp_path, no_locks):
    with ShardWriter(tmp_path / "*.ev", "a") as first:
        first.write(1)
        first.flush()
        before = (tmp_path / "00000.ev").read_bytes()
        with pytest.warns(ev.UnfinishedWarning, match="00000.ev.*may still be running"):
            second = ShardWriter(tmp_path / "*.ev", "a")
        with second:
            second.write(3)
        for several in (tmp_path, tmp_path / "*.ev"):
            with pytest.raises(ValueError, match="00000.ev is unfinished.*by its own name"):
                ev.recover(several, in_place=True)
        assert (tmp_path / "00000.ev").read_bytes() == before
        first.write(2)
    assert list(ev.Reader(tmp_path)) == [1, 2, 3]


@pytest.mark.parametrize(("size", "kept"), [(0, []), (128, [0, 1]), (150, [0, 1])])
def test_without_locks_a_killed_workers_shard_waits_for_the_step_that_is_advised(
    tmp_path, no_locks, size, kept
):
    killed, left = tmp_path / "00000.ev", written(range(3))[:size]
    killed.write_bytes(left)
    with pytest.warns(ev.UnfinishedWarning) as warned:
        writer = ShardWriter(tmp_path / "*.ev", "a")
    assert f"ev.recover({str(killed)!r}, in_place=True)" in str(warned[0].message)
    with writer:
        writer.write("new")
        writer.flush()
        assert killed.read_bytes() == left
        with pytest.raises(ev.TruncatedError):
            ev.Reader(tmp_path)
        assert list(ev.Reader(tmp_path, unfinished=True)) == [*kept, "new"]
        ev.recover(killed, in_place=True, check=False)
        writer.write("newer")
    assert list(ev.Reader(tmp_path)) == [*kept, "new", "newer"]
    assert ev.verify(tmp_path)


def test_a_shard_that_cannot_be_written_is_reported(tmp_path, monkeypatch):
    (tmp_path / "00000.ev").write_bytes(written([1])[:64])
    open_file = locks._open

    def read_only(path, *arguments):
        return PermissionError(errno.EACCES, "read-only") if "00000" in path else open_file(path, *arguments)

    monkeypatch.setattr(locks, "_open", read_only)
    with pytest.warns(ev.UnfinishedWarning, match="00000.ev could not be finished.*read-only"):
        ShardWriter(tmp_path / "*.ev", "a").close()


def test_a_new_file_that_another_worker_finishes_before_it_is_locked_is_not_written_over(
    tmp_path, monkeypatch
):
    lock = locks._lock

    def lock_late(*arguments, **options):
        monkeypatch.setattr(locks, "_lock", lock)
        with ShardWriter(tmp_path / "*.ev", "a") as other:
            other.write("other")
        return lock(*arguments, **options)

    monkeypatch.setattr(locks, "_lock", lock_late)
    with ShardWriter(tmp_path / "*.ev", "a") as writer:
        writer.write("late")
    assert writer.paths == [str(tmp_path / "00002.ev")]
    assert list(ev.Reader(tmp_path)) == ["other", "late"]


def test_the_number_of_a_deleted_shard_is_not_used_again(tmp_path):
    with ShardWriter(tmp_path / "*.ev", "a", max_bytes=1) as slow:
        slow.write("slow")
        with ShardWriter(tmp_path / "*.ev", "a", max_bytes=1) as quick:
            for number in range(3):
                quick.write(number)
        for path in [*slow.paths, *quick.paths[:2]]:
            os.remove(path)
        slow.write("slow again")
    assert list(ev.Reader(tmp_path)) == [2, "slow again"]


def test_a_damaged_shard_is_reported_and_does_not_stop_the_log(tmp_path):
    damaged = flipped(written(range(5))[: 5 * 64], 100)
    (tmp_path / "00000.ev").write_bytes(damaged)
    with pytest.warns(ev.UnfinishedWarning, match="00000.ev could not be finished"):
        writer = ShardWriter(tmp_path / "*.ev", "a")
    with writer:
        writer.write(1)
    assert ((tmp_path / "00000.ev").read_bytes(), ev.load(tmp_path / "00001.ev")) == (damaged, 1)
