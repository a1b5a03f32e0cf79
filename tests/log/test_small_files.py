"""The shortcuts for one small file give the bytes, the values and the errors of the general way."""

import io
import os
import resource
import stat
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._format.frames import SMALL_FRAME
from evalue_codec._frames.decoder import RecordDecoder
from evalue_codec._frames.encoder import RecordEncoder
from evalue_codec._log.small_files import try_to_create, try_to_load
from evalue_codec._storage.drafts import hidden_names

VALUE = {"ids": np.arange(3), "text": "cat"}
needs_core = pytest.mark.core(reason="the shortcuts are compiled")


def general_bytes(value, **options):
    ev.save(value, file := io.BytesIO(), **options)
    return file.getvalue()


def outcome(file, **options):
    try:
        return ev.dumps(ev.load(file, **options))
    except ev.Error as error:
        return type(error), str(error), error.record, error.offset


@needs_core
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.one_of(st.integers(0, 300), st.integers(0, SMALL_FRAME - 512)), st.integers(0, 255))
def test_the_bytes_are_those_of_the_general_way(tmp_path_factory, size, byte):
    path, value = tmp_path_factory.mktemp("small") / "a.ev", bytes([byte]) * size
    assert try_to_create(path, RecordEncoder().encode(value))
    assert path.read_bytes() == general_bytes(value)
    assert os.listdir(path.parent) == ["a.ev"]
    assert try_to_load(path, RecordDecoder())[0] == value


def test_each_changed_or_missing_byte_gives_the_same_error(tmp_path):
    data, path = general_bytes(VALUE), tmp_path / "a.ev"
    flipped = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in range(len(data))]
    other_index = data[:-64] + general_bytes(VALUE | {"text": "dog"})[-64:]
    for damaged in [*flipped, *(data[:at] for at in range(len(data))), data * 2, data + b"\0", other_index]:
        path.write_bytes(damaged)
        assert isinstance(found := outcome(path), tuple)
        assert found == outcome(io.BytesIO(damaged))


@pytest.mark.parametrize("options", [{"type": list[int]}, {"limits": ev.Limits(max_depth=1)}])
@pytest.mark.parametrize("compress", [None, "zstd"])
def test_an_error_in_the_value_has_the_same_place(tmp_path, options, compress):
    value = [[["cat" * 200]]]
    ev.save(value, path := tmp_path / "a.ev", compress=compress)
    assert isinstance(found := outcome(path, **options), tuple)
    assert found == outcome(io.BytesIO(general_bytes(value, compress=compress)), **options)


def test_loaded_tensors_are_writable(tmp_path):
    ev.save([np.zeros(3), np.zeros(10_000)], path := tmp_path / "a.ev")
    assert all(array.flags.writeable and array.flags.aligned for array in ev.load(path))


@pytest.mark.parametrize("place", range(4))
def test_the_draft_of_a_killed_save_is_removed(tmp_path, place):
    path = str(tmp_path / "a.ev")
    names = hidden_names(path)
    with open([next(names) for _ in range(4)][place], "wb") as draft:
        draft.write(b"half")
    ev.save(1, path)
    assert os.listdir(tmp_path) == ["a.ev"]


def test_a_link_to_a_missing_file_stays_a_link(tmp_path):
    (link := tmp_path / "link.ev").symlink_to("target.ev")
    ev.save(7, link)
    assert link.is_symlink()
    assert ev.load(tmp_path / "target.ev") == 7
    assert sorted(os.listdir(tmp_path)) == ["link.ev", "target.ev"]


def test_the_mode_follows_the_umask(tmp_path):
    before = os.umask(0o027)
    try:
        ev.save(1, path := tmp_path / "a.ev")
    finally:
        os.umask(before)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_write_that_falls_short_leaves_nothing(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            ev.save("cat" * 100, tmp_path / "a.ev")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert os.listdir(tmp_path) == []


def test_a_zero_byte_does_not_end_a_name(tmp_path):
    ev.save(1, tmp_path / "a.ev")
    with pytest.raises(ValueError, match="null"):
        ev.load(f"{tmp_path}/a.ev\0.ev")
    with pytest.raises(ValueError, match="null"):
        ev.save(1, f"{tmp_path}/b.ev\0.ev")
    assert os.listdir(tmp_path) == ["a.ev"]


def test_saves_that_race_for_a_new_name_leave_one_whole_file(tmp_path):
    paths = [tmp_path / f"{number}.ev" for number in range(100)]
    together, seen = threading.Barrier(3), []

    def save_each(letter):
        for path in paths:
            together.wait(30)
            ev.save(letter * 5000, path, sync=False)
            seen.append(ev.load(path))

    threads = [threading.Thread(target=save_each, args=[letter]) for letter in "abc"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(seen) == 300
    assert set(seen) <= {letter * 5000 for letter in "abc"}
    assert sorted(tmp_path.iterdir()) == sorted(paths)
