"""Whichever byte is flipped, each way of reading gives an error or the right value. Swaps are found."""

import io
import itertools
import random

import numpy as np
import pytest

import evalue_codec as ev
from evalue_codec._log.recovery import Survey
from evalue_codec._storage.sources import FileObjectSource
from evalue_codec.schema.frame import parse_frame
from tests.support.helpers import Pipe, fingerprint, flipped, outcome, written

NUMBERS = np.random.default_rng(0)
METADATA = {"model": "v3", "mean": np.float32([0.5, 2])}
LARGE = NUMBERS.standard_normal((130, 130), np.float32)  # in two pieces
COMPRESSIBLE = NUMBERS.standard_normal((40, 50), np.float32)
RECORDS = [
    {"id": 0, "x": np.arange(3)},
    {"id": 1, "x": LARGE},
    {"id": 2, "x": np.arange(4), "note": NUMBERS.bytes(4096)},
    {"id": 3, "x": np.arange(100), "text": "a cat " * 50},
    {"id": 4, "x": COMPRESSIBLE},
    {"id": 5, "x": np.arange(3)},
]


def the_file():
    file = io.BytesIO(written(RECORDS[:3], metadata={"model": "v1"}))
    with ev.Writer(file, "a", compress="zstd", metadata=METADATA) as writer:
        for record in RECORDS[3:]:
            writer.write(record)
    return file.getvalue()


def opened(data, **options):
    return ev.Reader(io.BytesIO(data), **options)


def lazily(number, read):
    return lambda data: read(opened(data).lazy(number)["x"])


SCANS = {
    "a scan": lambda data: list(opened(data)),
    "a pipe": lambda data: list(iter(ev.Reader(Pipe(data, 1 << 20)))),
    "a slice of all records": lambda data: opened(data)[:],
    "a scan of fields": lambda data: list(opened(data, fields=["id"])),
}
WAYS = SCANS | {
    "metadata": lambda data: opened(data).metadata,
    "take": lambda data: opened(data).take([5, 3, 2, 0]),
    "an index": lambda data: opened(data)[1],
    "a tensor as a field": lambda data: opened(data, fields=["x"])[4],
    "bytes as a field": lambda data: opened(data, fields=["note"])[2],
    "a row": lazily(1, lambda tensor: tensor[0]),
    "the last row": lazily(1, lambda tensor: tensor[-1]),
    "a column": lazily(1, lambda tensor: tensor[:, 5]),
    "a compressed row": lazily(4, lambda tensor: tensor[7]),
    "a whole reference": lazily(4, lambda tensor: tensor.read()),
    "a preview": lambda data: repr(ev.describe(opened(data), record=1)).splitlines()[1:],
    "statistics": lambda data: repr(ev.describe(opened(data), record=4, stats=True)).splitlines()[1:],
}


def is_whole(data):
    survey = Survey(FileObjectSource(io.BytesIO(data)))
    return not any(finding.errors for finding in survey) and survey.finished


def frames_of(data):
    while data:
        size = parse_frame(data).frame_size
        yield data[:size]
        data = data[size:]


def assert_exact_or_refused(data, places):
    right = {name: fingerprint(read(data)) for name, read in WAYS.items()}
    assert right["a scan"] == fingerprint(RECORDS) and right["metadata"] == fingerprint(METADATA)
    assert right["a column"] == fingerprint(LARGE[:, 5].copy()) and is_whole(data)
    for at in places:
        damaged = flipped(data, at, at % 8)
        assert not is_whole(damaged), at
        for name, read in WAYS.items():
            found = outcome(read, damaged)
            assert found == right[name] or issubclass(found[0], ev.DecodeError), (at, name)


def test_flipped_bytes():
    """Each field's bytes at the ends of the frames, and a sample of the others."""
    data = the_file()
    ends = list(itertools.accumulate(map(len, frames_of(data))))
    near_an_end = [at for end in ends for at in range(end - 72, end + 72, 3) if 0 <= at < len(data)]
    assert_exact_or_refused(data, {*near_an_end, *random.Random(0).sample(range(len(data)), 200)})


@pytest.mark.huge
def test_every_flipped_byte():
    data = the_file()
    assert_exact_or_refused(data, range(len(data)))


def test_each_swap_of_two_records_is_found():
    frames = list(frames_of(the_file()))
    records = [at for at, frame in enumerate(frames) if frame[5] == 0]
    for first, second in itertools.combinations(records, 2):
        swapped = frames.copy()
        swapped[first], swapped[second] = frames[second], frames[first]
        data = b"".join(swapped)
        assert not is_whole(data)
        for scan in SCANS.values():
            with pytest.raises(ev.DecodeError):
                scan(data)
