"""Callbacks, threads and errors must not make an engine crash, leak, or write invalid bytes."""

import contextlib
import gc
import io
import itertools
import sys
import threading
import time
import tracemalloc

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import assert_same


class Hook:
    """Runs `action` in the middle of encoding."""

    def __init__(self, action):
        self.action = action

    def __array__(self, dtype=None, copy=None):
        self.action()
        gc.collect(0)
        return np.zeros(1)


def test_a_list_is_written_as_it_was_when_reached(codec):
    items = ["x" * 50, None, ["y" * 50]]
    items[1] = Hook(items.clear)
    assert_same(codec.loads(codec.dumps(items)), ["x" * 50, np.zeros(1), ["y" * 50]])


def test_a_dict_is_written_as_it_was_when_reached(codec):
    def refill():
        entries.clear()
        entries.update({"z": 0, "a": 1, 5: 2} | {str(number): number for number in range(100)})

    entries = {"a": Hook(refill), "b": ["y" * 50], "c": 3}
    assert_same(codec.loads(codec.dumps(entries)), {"a": np.zeros(1), "b": ["y" * 50], "c": 3})


def test_an_array_that_is_resized_before_its_turn_is_written_as_it_is_then(codec):
    array = np.ones(10_000)
    loaded = codec.loads(codec.dumps([array, Hook(lambda: array.resize(2, refcheck=False))]))
    assert loaded[0].tolist() == [1, 1]


def test_a_blob_that_is_resized_before_it_is_written_is_an_error():
    array, file = np.ones(10_000), io.BytesIO()
    with pytest.raises(ev.EncodeError, match="resized"):
        ev.save((array, Hook(lambda: array.resize(2, refcheck=False))), file)
    assert not file.getvalue()


@pytest.mark.torch
def test_a_torch_storage_that_is_freed_before_it_is_written_is_an_error(codec):
    import torch

    for encode in (codec.dumps, lambda items: ev.save(tuple(items), io.BytesIO())):
        tensor = torch.ones(10_000)
        with pytest.raises(ev.EncodeError, match="freed"):
            encode([tensor, Hook(lambda tensor=tensor: tensor.untyped_storage().resize_(0))])


@pytest.mark.torch
@pytest.mark.parametrize("change", [lambda t: t.set_(t.new_zeros(1)), lambda t: t.resize_(10**6)])
def test_a_torch_tensor_that_moves_is_followed(codec, change):
    import torch

    tensor = torch.ones(10_000)
    assert codec.loads(codec.dumps([tensor, Hook(lambda: change(tensor))]))[0].tolist() == [1] * 10_000


def test_callbacks_may_use_the_codec(codec):
    registry = ev.Registry()
    registry.register(
        set, "set", encode=lambda s: codec.dumps(sorted(s)), decode=lambda b: set(codec.loads(b))
    )
    value = {"a": [{1, 2}, "x" * 20_000, {"k"}]}
    assert codec.loads(codec.dumps(value, registry=registry), registry=registry) == value


def test_a_decoder_cannot_free_the_input(codec):
    data, registry = bytearray(codec.dumps([ev.Named("n", 1), "after"])), ev.Registry()
    registry.register(set, "n", encode=list, decode=lambda _: data.clear())
    with pytest.raises(ev.DecodeError, match="BufferError"):
        codec.loads(data, registry=registry)


def test_threads_may_change_a_value_while_it_is_encoded():
    big, stop, decoded = np.zeros(1 << 17), threading.Event(), []
    shared = {"items": []}

    def change():
        while not stop.is_set():
            shared["items"][:] = [big, "x" * 100, {"k": [1.5]}, big.copy()]
            shared["extra"] = [1, 2]
            del shared["extra"], shared["items"][1:]

    def encode():
        decoded.extend(len(ev.loads(ev.dumps(shared))["items"]) for _ in range(40))

    threads = [threading.Thread(target=target) for target in (change, encode, encode)]
    for thread in threads:
        thread.start()
    threads[1].join(), threads[2].join(), stop.set(), threads[0].join()
    assert len(decoded) == 80
    assert set(decoded) <= {0, 1, 4}


def sample():
    tensor = np.arange(6.0).reshape(2, 3).T
    parts = ["t" * 40, 2**40, 1.25, b"b" * 9, tensor, tensor[::2], [2**40] * 3, 2**70, np.float32(1)]
    return parts, {"key" * 20: parts * 20, 7: tuple(parts), (1,): [tensor, tensor], "n": ev.Named("n", parts)}


def exercise(value, data):
    ev.loads(ev.dumps(value), view=True)
    with contextlib.suppress(ev.EncodeError):
        ev.dumps([value, {"k": [value, "x" * 20_000, object()]}])
    for size in range(0, len(data), len(data) // 7):
        with contextlib.suppress(ev.DecodeError):
            ev.loads(data[:size], view=True)


def test_reference_counts_do_not_drift():
    parts, value = sample()
    data = ev.dumps(value)
    watched = [*parts, *value, value, data, parts[4].dtype, ev.Named]
    exercise(value, data), gc.collect()
    before = list(map(sys.getrefcount, watched))
    for _ in range(50):
        exercise(value, data)
    gc.collect()
    assert list(map(sys.getrefcount, watched)) == before


def test_decoded_objects_have_one_owner():
    loaded = ev.loads(ev.dumps([("t" * 40, 2**40), [2**40], [1.5], {"k": np.ones(2)}]))
    for container, key in ((loaded[0], 0), (loaded[1], 0), (loaded[2], 0), (loaded[3], "k")):
        count = sys.getrefcount(container[key])
        assert count == 2


@pytest.mark.core(reason="it tests the core's allocations")
def test_nothing_leaks_on_success_or_error():
    _, value = sample()
    data, sizes = ev.dumps(value), []
    tracemalloc.start()
    for _ in range(2):
        for _ in range(100):
            exercise(value, data)
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 2000


@pytest.mark.parametrize("enabled", [True, False])
def test_the_garbage_collector_is_left_as_it_was(enabled):
    registry, data = ev.Registry(), ev.dumps([[], ev.Named("n", 1)])
    registry.register(set, "n", encode=list, decode=lambda _: gc.isenabled())
    gc.enable() if enabled else gc.disable()
    try:
        assert ev.loads(data, registry=registry) == [[], enabled]
        with pytest.raises(ev.TruncatedError):
            ev.loads(data[:3])
        assert gc.isenabled() == enabled
    finally:
        gc.enable()


def test_no_python_code_ever_finds_the_collector_off():
    """Another thread can run whenever Python code does."""
    value = [["x" * 600], {"é": [True], 5: None}, {"k": 1, "l": [1, 2]}, ("a", np.ones(2), ev.Named("n", 1))]
    data, seen = ev.dumps(value), set()
    damaged = [
        data[:at] + bytes([byte]) + data[at + 1 :] for at in range(len(data)) for byte in (0xFF, 107, 2)
    ]
    sys.setprofile(lambda *event: seen.add(gc.isenabled()))
    try:
        for bad in damaged + [data[:at] for at in range(len(data))]:
            with contextlib.suppress(ev.DecodeError):
                ev.loads(bad, limits=ev.Limits(max_depth=3 + len(bad) % 2))
    finally:
        sys.setprofile(None)
    assert seen == {True}


@pytest.mark.core(reason="it tests the core's allocator")
@pytest.mark.parametrize("size", [0, 1, 63, 65, 4096, 5000])
def test_a_small_decoded_array_owns_its_memory_like_any_other(size):
    for array in ev.loads(ev.dumps([np.ones(100, np.uint8)] * 20)):
        assert array.flags.owndata and array.flags.writeable and array.base is None
        array.resize(size, refcheck=False)
        assert array.sum() == min(size, 100)
    assert ev.loads(ev.dumps([np.ones(size, np.uint8)] * 40))[-1].sum() == size


def encodings_while(change, value, seconds=1.0):
    """What `dumps` gives, over and over, while another thread keeps calling `change`."""
    stop, found = threading.Event(), set()

    def keep_changing():
        while not stop.is_set():
            change()

    thread = threading.Thread(target=keep_changing)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    thread.start()
    try:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            found.add(ev.dumps(value))
    finally:
        stop.set()
        thread.join()
        sys.setswitchinterval(interval)
    return found


@pytest.mark.torch
@pytest.mark.parametrize("size", [200, 5000])
def test_a_tensor_whose_data_another_thread_assigns_has_its_old_or_its_new_values(size):
    import torch

    values = [torch.ones(size), torch.arange(size // 2)]
    tensor, upcoming = values[0].clone(), itertools.cycle(values)

    def change():
        tensor.data = next(upcoming).clone()
        torch.full((size,), -1.0)  # which takes the memory that was freed

    assert encodings_while(change, tensor) == set(map(ev.dumps, values))


@pytest.mark.torch
def test_a_tensor_that_is_set_between_any_two_calls_has_its_old_or_its_new_values():
    """`set_` releases the GIL, so torch itself can crash if a real thread calls it at any other moment."""
    import torch

    old, new = torch.ones(5000), torch.full((5000,), 2.0)

    def dumps_with_set_at(step):
        tensor, steps = old.clone(), itertools.count()

        def set_once(*_):
            if next(steps) == step:
                tensor.set_(new.clone())
                torch.full((5000,), -1.0)

        sys.setprofile(set_once)
        try:
            return ev.dumps(tensor)
        finally:
            sys.setprofile(None)

    assert set(map(dumps_with_set_at, range(200))) == {ev.dumps(old), ev.dumps(new)}


@pytest.mark.torch
def test_a_tensor_that_is_resized_between_two_writes_is_an_error():
    import torch

    class Resizing(io.BytesIO):
        def write(self, data):
            written = super().write(data)
            if self.tell() > 1 << 20:
                tensor.resize_(2 << 22)
            return written

    tensor = torch.ones(1 << 22)
    with pytest.raises(ev.EncodeError, match="resized"):
        ev.save(tensor, Resizing())
