"""A pack's content: the core against the general reader, and false claims."""

import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._engine import pack_content, read_pack
from evalue_codec._format.pack_content import read_values
from evalue_codec._frames.index import entry_for, index_frame
from evalue_codec._frames.layout import parse_header
from evalue_codec._frames.packs import pack_frame, packed
from tests.support.frame_bytes import binding_of
from tests.support.helpers import Pipe, written
from tests.support.strategies import mutations, values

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
