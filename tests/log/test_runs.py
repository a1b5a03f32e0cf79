"""Runs of records in the core, with the way that takes one frame at a time as the judge."""

import contextlib
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._log.intact_copy import copy_intact
from evalue_codec._log.recovery import Survey
from evalue_codec._storage.sources import FileObjectSource
from tests.support.frame_bytes import build_frame
from tests.support.helpers import assert_same, flipped, written
from tests.support.strategies import mutations, values

REPEATED_KEY = b"\x0c\2\1a\0\1a\0"
TOO_DEEP = b"\x0b\1" * 65 + b"\0"


def surveyed(data, **options):
    copy = io.BytesIO()
    findings = list(copy_intact(Survey(FileObjectSource(io.BytesIO(data)), **options), copy))
    errors = [str(error) for finding in findings for error in finding.errors]
    return errors, sum(finding.record_count for finding in findings), copy.getvalue()


@given(
    st.lists(mutations(values.map(ev.dumps)) | st.sampled_from([REPEATED_KEY, TOO_DEEP, b"\5\2", b"\0\0"]))
)
def test_a_survey_finds_the_same_in_runs(stored):
    data = b"".join(map(build_frame, stored)) + written([1, {"a": np.ones(999)}])
    assert surveyed(data) == surveyed(data, each_frame=True)


def test_each_mapped_scan_has_views_of_its_own(path):
    records = [{"id": n, "a": np.full(999, n), "small": np.ones(2), "b": bytes(5000)} for n in range(20)]
    path.write_bytes(written(records))
    reader = ev.Reader(path, mmap=True)
    for _ in range(2):
        scanned = list(iter(reader))
        assert_same(scanned, records)
        assert not scanned[3]["a"].flags.owndata
        scanned[3]["a"][:] = -1
        assert reader[3]["a"][0] == 3


@pytest.mark.parametrize("offset", [34, 3000])
def test_a_mapped_scan_verifies_structure_and_bytes(path, offset):
    path.write_bytes(flipped(written([{"b": bytes(5000), "a": np.ones(999)}]), offset))
    with pytest.raises(ev.ChecksumError):
        list(iter(ev.Reader(path, mmap=True)))


@pytest.mark.parametrize("damaged", [None, 0, 170, 299])
def test_a_scan_keeps_count_across_many_blocks(path, damaged):
    """Its memory is filled again and again, and some records are too large for it or for the core."""
    sizes = [10_000, 30_000, 64, 200_000, 5_000] * 60
    sizes[100::90] = [700_000] * 3
    records = [{"id": n, "a": np.full(size, n % 251, np.uint8)} for n, size in enumerate(sizes)]
    data = written(records)
    if damaged is not None:
        data = flipped(data, data.index(b"id" + ev.dumps(damaged)) + 3)
    path.write_bytes(data)
    found = []
    with pytest.raises(ev.ChecksumError) if damaged is not None else contextlib.nullcontext() as raised:
        found += ev.Reader(path)
    assert_same(found, records[:damaged])
    assert raised is None or raised.value.record == damaged


def test_a_small_record_that_is_read_by_its_number_is_verified_even_with_a_map(path):
    data = written([np.full(5000, 7, np.uint8)] * 2)
    path.write_bytes(flipped(data, data.index(bytes([7] * 9))))
    reader = ev.Reader(path, mmap=True)
    assert_same(reader.take([1]), [np.full(5000, 7, np.uint8)])
    with pytest.raises(ev.ChecksumError):
        reader[0]
