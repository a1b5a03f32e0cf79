"""`recover` and `verify` on files that have packs."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec.schema.frame import parse_frame
from tests.support.frame_bytes import build_frame, build_index, finished
from tests.support.helpers import flipped, written
from tools.vectors.packs import constant, one_group, pack, pack_of

INVALID, NEWER = b"\5\7", b"\x40"


def numbers(start, stop):
    return pack_of(*map(ev.dumps, range(start, stop)))


# Each record is its own number.
FRAMES = [numbers(0, 10), build_frame(ev.dumps(10)), numbers(11, 40), numbers(40, 45), numbers(45, 50)]
HELD = [range(10), range(10, 11), range(11, 40), range(40, 45), range(45, 50)]


def recovered(data, **options):
    copy = io.BytesIO()
    return ev.recover(io.BytesIO(data), copy, check=False, **options), copy.getvalue()


def records_of(data):
    return list(ev.Reader(io.BytesIO(data)))


def verified(data, **options):
    return ev.verify(io.BytesIO(data), check=False, **options).files[0]


def with_flips(places):
    """The frames, with a bit flipped at a place in each of some."""
    return [
        flipped(frame, places[at] % len(frame)) if at in places else frame for at, frame in enumerate(FRAMES)
    ]


def test_an_intact_packed_file_is_copied_byte_for_byte():
    data = written(({"id": n, "text": f"request {n}" * 9} for n in range(3000)), compress="zstd")
    report, copy = recovered(data)
    assert (bool(report), report.recovered, copy) == (True, 3000, data)
    assert verified(data).intact_records == 3000


@given(st.dictionaries(st.sampled_from(range(5)), st.integers(0, 400), min_size=1))
def test_only_the_damaged_packs_are_lost_and_the_report_has_their_numbers(places):
    index = finished(*FRAMES)[sum(map(len, FRAMES)) :]
    data = b"".join(with_flips(places)) + index
    report, copy = recovered(data)
    intact = [at for at in range(5) if at not in places]
    assert records_of(copy) == [number for at in intact for number in HELD[at]]
    assert copy.startswith(b"".join(FRAMES[at] for at in intact))
    assert report.recovered == verified(data).intact_records == len(records_of(copy))
    lost = [HELD[at] for at in sorted(places)]
    assert [stretch.problem.error.record for stretch in report.lost] == [held[0] for held in lost]
    for stretch, held in zip(report.lost, lost, strict=True):
        assert (f"records {held[0]} to {held[-1]}" in stretch.problem.message) == (len(held) > 1)


def test_no_later_record_gets_a_number_once_a_packs_count_is_lost():
    report, copy = recovered(b"".join(with_flips({2: 24, 4: 50})))
    assert records_of(copy) == [*range(11), *range(40, 45)]
    assert [stretch.problem.error.record for stretch in report.lost] == [11, None]
    assert report.lost[1].problem.message.endswith("the pack holds 5 records")
    assert [found.record for found in report.uncertain] == list(range(11, 16))


def test_a_torn_pack_is_reported_with_its_records():
    report, copy = recovered(b"".join(FRAMES)[:-9])
    assert records_of(copy) == list(range(45))
    assert report.lost[0].problem.message.endswith("the pack holds records 45 to 49")


def test_invalid_values_cost_no_other_record_of_their_pack():
    values = [INVALID if number in (13, 17, 19) else ev.dumps(number) for number in range(10, 30)]
    data = finished(numbers(0, 10), pack_of(*values), numbers(30, 32))
    report, copy = recovered(data)
    assert records_of(copy) == [number for number in range(32) if number not in (13, 17, 19)]
    assert parse_frame(copy[len(FRAMES[0]) :]).record_count == 17
    (stretch,) = report.lost
    assert stretch.problem.error.record == 13
    assert stretch.problem.message.endswith("also 2 later records in this pack, up to record 19")
    assert report.recovered == verified(data).intact_records == 29
    assert [bool(verified(data, record=number)) for number in (12, 13, 14)] == [True, False, True]


def test_large_values_beside_an_invalid_one_are_framed_within_the_bounds():
    records = [bytes([number]) * size for number, size in enumerate([40_000, 70_000, 10, 10, 15_000])]
    _, copy = recovered(finished(pack_of(INVALID, *map(ev.dumps, records))))
    assert records_of(copy) == records


@pytest.mark.parametrize(
    ("frame", "readable"),
    [(pack_of(b"\0", NEWER, b"\0"), 2), (pack(one_group(b"\4"), 3), 0)],
    ids=["tag", "form"],
)
def test_a_pack_that_needs_a_newer_version_is_kept(frame, readable):
    report, copy = recovered(finished(frame))
    assert (bool(report), report.recovered, len(report.notes)) == (True, 3, 1)
    assert copy.startswith(frame)
    assert verified(finished(frame)).intact_records == readable


def test_verify_checks_chosen_records_by_their_own_numbers():
    data = finished(*with_flips({2: 50}))
    file = verified(data, record=slice(9, 13))
    assert (file.intact_records, [problem.error.record for problem in file.problems]) == (2, [11, 12])
    assert verified(data, record=slice(40, None)).intact_records == 10


def test_verify_holds_a_chosen_record_to_the_count_in_the_index():
    frame = pack(one_group(constant(b"\0")), 2)
    data = frame + build_index([len(frame) + 3 + (4096 << 32)], len(frame), [frame])
    assert "the index lists 4096 records here" in verified(data, record=4000).problems[0].message
