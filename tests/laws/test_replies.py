"""Whatever a handler raises, a message arrives whole or not at all, and a reply is its own request's."""

import itertools
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.channels import no_segment_or_socket_is_left_open  # noqa: F401 - a fixture
from tests.support.helpers import run_python
from tests.support.interrupts import (
    KINDS,
    at_every_moment,
    attempt,
    is_caused_by_injected,
    is_injected,
    raising,
)

# An interrupt that lands in a finalizer, or in a generator that is being dropped, is only printed.
pytestmark = [
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
    pytest.mark.core(reason="to interrupt each step of the schema too would take minutes"),
]

SIZES = [1, 20_000, 1, 40_000, 20_000, 1]  # elements: for the ring, for a segment, and for several pieces
CASES = [
    *itertools.product(["unix", "shared"], KINDS),
    *itertools.product(["tcp", "tls"], ["Ctrl-C", "alarm"]),
]


def options_for(wire, tls):
    """Those of a server, and of its client."""
    server = {"address": ("", 0)} if wire in ("tcp", "tls") else {"shared_memory": wire == "shared"}
    client = {"shared_memory": wire == "shared"}
    return (server | {"ssl": tls[0]}, client | {"ssl": tls[1]}) if wire == "tls" else (server, client)


@pytest.mark.parametrize(("wire", "kind"), CASES)
def test_a_send_that_returned_arrives_and_no_array_changes_afterwards(wire, kind, tls, tmp_path):
    def receive():
        with listener.accept(30) as channel:
            return list(channel)

    def prepare():
        state.update(received=pool.submit(receive), returned=[], unsent=[], errors=[])
        state["channel"] = ev.ipc.connect(listener.address, **client)

    def script():
        for number, size in enumerate(SIZES):
            array = np.full(size, number)
            if error := attempt(state["channel"].send, array, 30 if number % 2 else None):
                state["errors"].append(error)
                state["unsent"] += [number] * (getattr(error, "characters_written", None) == 0)
            else:
                state["returned"].append(number)
            array[:] = -1

    (server, client), state = options_for(wire, tls), {}
    with ev.ipc.listen(**{"address": tmp_path / "s"} | server) as listener, ThreadPoolExecutor(1) as pool:
        for _ in at_every_moment(script, prepare, raising(kind)):
            state["channel"].close()
            arrays = state["received"].result(60)
            numbers = [int(array[0]) for array in arrays]
            assert all(map(is_injected, state["errors"]))
            assert numbers in (state["returned"], list(range(len(SIZES))))
            assert not set(numbers) & set(state["unsent"])
            assert all(
                np.array_equal(array, np.full(SIZES[n], n)) for n, array in zip(numbers, arrays, strict=True)
            )
        state["channel"].close()


@pytest.mark.parametrize("kind", ["Ctrl-C", "alarm"])
def test_an_interrupt_while_a_send_times_out(kind):
    def prepare():
        ends[:] = ev.ipc.pipe()
        ends[0]._link.wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)

    def script():
        attempt(ends[0].send, np.full(100_000, 1), 0)

    ends = []
    with ThreadPoolExecutor(1) as pool:
        for _ in at_every_moment(script, prepare, raising(kind)):
            received = pool.submit(list, ends[1])
            later = attempt(ends[0].send, np.full(1, 2), 30)
            ends[0].close()
            if later is None:
                assert [array.sum() for array in received.result(60)] in ([2], [100_000, 2])
            else:
                assert type(later) is BrokenPipeError
                assert type(received.exception(60)) is ev.TruncatedError
            ends[1].close()
    list(map(ev.ipc.Channel.close, ends[::-1]))
    [thread.join() for thread in threading.enumerate() if thread.name == "evalue send"]


@pytest.mark.parametrize(("wire", "kind"), CASES)
def test_a_reply_is_its_own_requests(wire, kind, tls, tmp_path):
    def script():
        for size in SIZES[:4]:
            number = next(numbers)
            try:
                replies.append((number, size, client.call(np.full(size, number), 30)))
            except BaseException as error:
                errors.append(error)

    (served, options), numbers, replies, errors = options_for(wire, tls), itertools.count(), [], []
    with (
        ev.ipc.serve(lambda array: array + 1, **{"address": tmp_path / "s"} | served) as server,
        ev.ipc.Client(server.address, **options) as client,
    ):
        for _ in at_every_moment(script, handler=raising(kind)):
            assert all(map(is_injected, errors))
            assert all(np.array_equal(reply, np.full(size, number + 1)) for number, size, reply in replies)
            replies.clear(), errors.clear()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shared", [False, True])
def test_an_interrupt_in_recv_or_poll_passes_and_costs_at_most_one_message(shared, kind):
    def prepare():
        ends[:], found[:], errors[:] = ev.ipc.pipe(shared_memory=shared), [], []
        with ends[0]:
            [ends[0].send(np.full(size, number), 30) for number, size in enumerate([1, 9000, 1])]

    def script():
        while True:
            try:
                ends[1].poll(), found.append(int(ends[1].recv(30)[0]))
            except EOFError:
                return
            except BaseException as error:
                assert is_caused_by_injected(error), error
                errors.append(error)

    ends, found, errors = [], [], []
    for escaped in at_every_moment(script, prepare, raising(kind)):
        assert escaped is None and len(errors) <= 1
        assert found == sorted(set(found)) and len(found) >= 3 - len(errors)
        ends[1].close()
    ends[1].close(), errors.clear()


@pytest.mark.parametrize("shared", [False, True])
def test_real_alarms_at_random_moments(shared):
    code = """
        import random, signal, sys, numpy as np, evalue_codec as ev

        def alarm(number, frame):
            del number, frame  # so that nothing shows this to be a handler
            raise TimeoutError

        signal.signal(signal.SIGALRM, alarm)
        draw, shared, alarms, kept = random.Random(0), sys.argv[1] == "True", 0, []
        with ev.ipc.serve(lambda array: array, shared_memory=shared) as server:
            with ev.ipc.Client(server.address, shared_memory=shared) as client:
                for number in range(1500):
                    try:
                        signal.setitimer(signal.ITIMER_REAL, draw.uniform(1e-6, 5e-4))
                        kept[:-3] = []
                        kept.append((number, client.call(np.full([1, 20_000, 50_000][number % 3], number))))
                        signal.alarm(0)
                    except TimeoutError:
                        alarms += 1
                    assert all((reply == number).all() for number, reply in kept)
                assert client.call("last", 30) == "last"
        print(alarms)
    """
    assert int(run_python(code, shared)) > 100
