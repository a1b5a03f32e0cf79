import fcntl
import multiprocessing
import os
import socket

import numpy as np
import pytest

import evalue_codec as ev
from evalue_codec.ipc._links import segments as _segments
from tests.ipc import peers
from tests.ipc.peers import is_shared
from tests.support.frame_bytes import build_frame
from tests.support.helpers import run_python

pytestmark = pytest.mark.core(reason="only the core shares memory")


@pytest.fixture
def pipe():
    a, b = ev.ipc.pipe(shared_memory=True)
    with a, b:
        yield a, b


def through(pipe, number, size=20_000):
    pipe[0].send(np.full(size, number, np.int32))
    return pipe[1].recv()


def test_a_segment_is_reused_only_once_nothing_refers_to_it(pipe):
    first = through(pipe, 1)
    address, part = first.ctypes.data, first[5:7]
    assert is_shared(first)
    del first
    assert through(pipe, 2).ctypes.data != address
    assert part.tolist() == [1, 1]
    del part
    assert through(pipe, 3).ctypes.data == address


def test_an_array_outlives_the_channel_and_is_writable(pipe):
    array = through(pipe, 1)
    pipe[0].close(), pipe[1].close()
    array += 1
    assert array.sum() == 40_000


def test_past_the_bound_messages_go_over_the_socket(pipe):
    kept = [through(pipe, number) for number in range(20)]
    assert list(map(is_shared, kept)) == [True] * 16 + [False] * 4
    del kept
    assert is_shared(through(pipe, 1, size=40_000))  # a smaller segment makes way


def test_without_shared_memory_to_be_had_messages_go_over_the_socket(pipe, monkeypatch):
    def no_space(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "posix_fallocate", no_space)
    array = through(pipe, 7)
    assert (array[-1], is_shared(array)) == (7, False)


def test_a_receiver_that_did_not_ask_gets_a_copy(tmp_path):
    with ev.ipc.listen(tmp_path / "s") as server:  # noqa: SIM117
        with ev.ipc.connect(server.address, shared_memory=True) as a, server.accept() as b:
            kept = [through((a, b), number) for number in range(20)]
            assert [(array[0], is_shared(array)) for array in kept] == [(n, False) for n in range(20)]


def check_unchanged(array, go_ahead):
    go_ahead.wait()
    assert (array == 1).all()


def test_a_forked_childs_arrays_are_not_overwritten(pipe):
    context = multiprocessing.get_context("fork")
    go_ahead = context.Event()
    child = context.Process(target=check_unchanged, args=(through(pipe, 1), go_ahead))
    child.start()  # which also drops this process's reference
    assert [through(pipe, 2)[0] for _ in range(3)] == [2, 2, 2]
    go_ahead.set(), child.join()
    assert child.exitcode == 0


def test_sparse_indices_are_copied_out_of_the_senders_reach(pipe):
    pipe[0].send(ev.SparseTensor.from_dense(np.ones(20_000)))
    assert not is_shared(pipe[1].recv().indices[0])


@pytest.mark.parametrize(
    ("seals", "size"), [(0, 8192), (fcntl.F_SEAL_SHRINK, 100)], ids=["unsealed", "short"]
)
def test_a_segment_that_could_cause_a_sigbus_is_refused(pipe, seals, size):
    with open(os.memfd_create("test", os.MFD_ALLOW_SEALING), "wb", 0) as segment:
        segment.write(bytes(size))
        fcntl.fcntl(segment, fcntl.F_ADD_SEALS, seals)
        envelope = build_frame(ev.dumps(ev.Named("ev.shared", (b"\1\0\2\1\x80\x20\0", [4096]))))
        socket.send_fds(pipe[0]._link.wire.socket, [envelope], [segment.fileno()])
    with pytest.raises(ev.DecodeError, match="not sealed"):
        pipe[1].recv(1)


def test_limits_bound_a_segment():
    a, b = ev.ipc.pipe(shared_memory=True, limits=ev.Limits(max_record_bytes=50_000))
    with a, b, pytest.raises(ev.LimitError, match="shared memory claims"):
        through((a, b), 1)


def test_a_sender_without_bounds_cannot_use_up_the_receivers_descriptors(pipe):
    kept = [pipe[0]._link.sender.store.clear() or through(pipe, number) for number in range(50)]
    assert [array[0] for array in kept] == list(range(50))
    assert sum(map(is_shared, kept)) == 2 * _segments.MAX_SEGMENTS


def test_ten_thousand_kept_messages_with_few_descriptors():
    code = """
        import multiprocessing, resource, evalue_codec as ev
        from tests.ipc.peers import is_shared, send_numbered
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        mine, theirs = ev.ipc.pipe(shared_memory=True)
        multiprocessing.get_context("fork").Process(target=send_numbered, args=(theirs, 10_000)).start()
        theirs.close()
        kept = list(mine)
        print(is_shared(kept[0]), [(a[0], a[-1]) for a in kept] == [(n, n) for n in range(10_000)])
    """
    assert run_python(code) == "True True\n"


def test_killing_one_peer_harms_no_other_and_leaves_nothing():
    before, context = os.listdir("/dev/shm"), multiprocessing.get_context("spawn")
    ends = [ev.ipc.pipe(shared_memory=True) for _ in range(2)]
    children = [context.Process(target=peers.echo, args=(theirs,)) for _, theirs in ends]
    kept = []
    for child, (mine, theirs) in zip(children, ends, strict=True):
        child.start(), theirs.close()
        with mine:
            kept.append(through((mine, mine), 5))
            child.kill(), child.join()
            with pytest.raises(EOFError):
                mine.recv(10)
    assert [(is_shared(array), array.sum()) for array in kept] == [(True, 100_000)] * 2
    assert os.listdir("/dev/shm") == before
