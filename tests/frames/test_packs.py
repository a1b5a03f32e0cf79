"""A pack's content: the core against the general reader, and false claims."""

import io
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._engine import pack_content, read_pack
from evalue_codec._format.frames import PACK
from evalue_codec._format.pack_content import read_values
from evalue_codec._frames.index import entry_for, index_frame
from evalue_codec._frames.layout import frame_around, parse_header
from evalue_codec._frames.packs import pack_frame, packed
from tests.support.frame_bytes import binding_of
from tests.support.helpers import Pipe, run_python, written
from tests.support.strategies import mutations, values
from tests.test_limits import cap_memory_and_time, evalue
from tools.vectors.compression import zstd_of

quick = settings(max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))


@st.composite
def alike(draw):
    """Values that differ in a few bytes, so that they share groups. Not all of them are valid."""
    models = draw(st.lists(values.map(ev.dumps), min_size=1, max_size=3))
    picks = st.sampled_from(models)
    return draw(st.lists(picks | mutations(picks).filter(len), min_size=1, max_size=30))


def content_of(bare):
    return pack_content(b"".join(bare), list(map(len, bare)))[0]


def finished(*frames, entries=None):
    entries = entries or [entry_for(parse_header(frame[:32])) for frame in frames]
    return b"".join(frames) + index_frame(entries, binding_of(frames), sum(map(len, frames)))


@quick
@given(alike())
def test_any_bytes_come_back_from_their_columns(bare):
    assert read_values(content_of(bare), len(bare)) == bare


@pytest.mark.core(reason="it is the core that is tested")
@quick
@given(alike(), st.data())
def test_the_core_takes_exactly_the_content_that_the_general_reader_takes(bare, data):
    content = data.draw(st.just(content_of(bare)) | mutations(st.just(content_of(bare))).filter(len))
    count = data.draw(st.sampled_from([len(bare)] * 4 + [len(bare) + 1]))
    pack = read_pack(pack_frame(content, count))
    try:
        expected = read_values(content, count)
    except ev.DecodeError:
        assert pack is None
    else:
        assert list(pack) == expected
        assert pack.largest >= max(map(len, expected))


@pytest.mark.parametrize("fields", [130, 1023, 1024, 1500])
def test_records_with_very_many_fields(fields):
    bare = [ev.dumps(tuple(bool((n + at) % 3) for at in range(fields))) for n in range(6)]
    assert read_values(content_of(bare), len(bare)) == bare


def test_an_invalid_value_spoils_only_its_record():
    data = finished(packed([ev.dumps(0), ev.dumps(1), b"\5\2", ev.dumps(3)]))
    reader = ev.Reader(io.BytesIO(data))
    assert reader.take([3, 1, 0]) == [3, 1, 0]
    for records in (reader, ev.Reader(Pipe(data)), map(reader.__getitem__, range(4))):
        found = []
        with pytest.raises(ev.DecodeError) as caught:
            found.extend(iter(records))
        assert (found, caught.value.record, caught.value.offset) == ([0, 1], 2, 32)


@pytest.mark.parametrize("listed", [2, 4])
def test_an_index_with_another_count_gives_no_record_of_that_pack(listed):
    pack = packed([ev.dumps(number) for number in range(3)])
    reader = ev.Reader(io.BytesIO(finished(pack, entries=[len(pack) + 3 + (listed << 32)])))
    with pytest.raises(ev.DecodeError, match=f"the index lists {listed} records here, and the header 3"):
        reader[0]
    with pytest.raises(ev.DecodeError, match="in the index"):
        list(reader)


@pytest.mark.parametrize("lie", ["a pack's count", "two frames as one"])
def test_a_false_index_is_trusted_only_until_its_entry_is_used(lie):
    """docs/safety.md states this limit, which is the same with packs and without."""
    first, second, last = (written([number])[:64] for number in range(3))
    pack = packed([ev.dumps(0), ev.dumps(1)])
    if lie == "a pack's count":
        data = finished(pack, last, entries=[len(pack) + 3 + (1 << 32), 64])
    else:
        data = finished(first, second, last, entries=[128, 64])
    reader = ev.Reader(io.BytesIO(data))
    assert (len(reader), reader[1]) == (2, 2)
    for read in (lambda: reader[0], lambda: reader[:], lambda: reader.take([1, 0]), lambda: list(reader)):
        with pytest.raises(ev.DecodeError):
            read()
    assert not ev.verify(io.BytesIO(data), check=False)


@pytest.mark.parametrize("read", [list, lambda reader: reader[:]])
def test_swapped_packs_break_the_binding(read):
    packs = [packed([ev.dumps(number)] * 3) for number in range(2)]
    index = finished(*packs)[sum(map(len, packs)) :]
    with pytest.raises(ev.ChecksumError, match="swapped"):
        read(ev.Reader(io.BytesIO(packs[1] + packs[0] + index)))


def test_the_limit_on_a_record_applies_to_each_value():
    records = [bytes([number]) * 90 for number in range(200)] + [b"x" * 200, b"last"]
    data = written(records, compress="zstd")
    limits = ev.Limits(max_record_bytes=128)
    reader = ev.Reader(io.BytesIO(data), limits=limits)
    assert reader.take([201, 0]) == [b"last", records[0]]
    for source in (reader, ev.Reader(Pipe(data), limits=limits), map(reader.__getitem__, range(202))):
        found = []
        with pytest.raises(ev.LimitError) as caught:
            found.extend(iter(source))
        assert (found, caught.value.record) == (records[:200], 200)


def test_a_pack_is_no_value_with_checksums():
    with pytest.raises(ev.DecodeError, match="read files with load or Reader"):
        ev.loads(packed([ev.dumps(1)]))
    assert ev.load(io.BytesIO(finished(packed([ev.dumps(1)])))) == 1


def claiming(count, content=b"\1\1\0\1\0"):
    return pack_frame(content, count)


def hostile_files():
    """For each case: a file, and what its refusal must say."""
    huge = bytes.fromhex("ffffffffffffffff3f")
    large_constant = b"\1\1\0\x80\x80\x20" + bytes(1 << 19)
    large_option = b"\1\1\3\1\x80\x80\x20" + bytes(1 << 19) + bytes(4096)
    cases = {
        "content": (frame_around(PACK, zstd_of(b"a", size=100 << 20), count=1), "its content claims"),
        "count": (claiming(2**32 - 1), "a pack claims 4294967295 records"),
        "no count": (claiming(0), "a pack claims 0 records"),
        "constant": (claiming(4096, large_constant), "its values expand to more than"),
        "option": (claiming(4096, large_option), "its values expand to more than"),
        "columns": (
            claiming(4096, b"\1\xe0\xa7\x12" + b"\0\1\0" * 300_000),
            "its values expand to more than",
        ),
        "lengths": (claiming(4, b"\1\1\2\xff" + huge * 4), "a column needs"),
        "fixed": (claiming(4096, b"\1\1\1\1" + huge), "a cell's size is"),
    }
    small = claiming(1)
    entries = [len(small) + 3 + (4096 << 32)] * 20_000
    return cases | {"index": (finished(*[small] * 20_000, entries=entries), "index")}


def check_refusals():
    cases = hostile_files()
    cap_memory_and_time()
    for name, (data, cause) in cases.items():
        Path("in.ev").write_bytes(data)
        readers = [
            lambda: list(iter(ev.Reader("in.ev", unfinished=True))),
            lambda: ev.Reader("in.ev", unfinished=True)[0],
            lambda: ev.Reader("in.ev", unfinished=True)[:],
            lambda: ev.Reader("in.ev", unfinished=True).take([0]),
            lambda data=data: list(ev.Reader(Pipe(data, 1 << 20))),
        ]
        for read in readers:
            with pytest.raises(ev.DecodeError, match=cause):
                read()
        for command, *rest in [["get", "."], ["hash"], ["inspect", "--schema"], ["convert", "out.ev"]]:
            status, text = evalue(command, "in.ev", "--unfinished", *rest)
            assert status, (name, command)
            assert cause in text, (name, command, text[-300:])
    print(len(cases))


def test_false_claims_are_refused_under_a_memory_cap(tmp_path):
    code = "import os, sys, tests.frames.test_packs as t; os.chdir(sys.argv[1]); t.check_refusals()"
    assert run_python(code, tmp_path, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}) == "9\n"
