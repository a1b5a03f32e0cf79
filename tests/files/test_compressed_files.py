"""File objects for which a step back means decompressing everything again."""

import bz2
import contextlib
import gzip
import io
import lzma
import tarfile
import zipfile

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import assert_same, saved, written

RECORDS = [
    np.random.default_rng(number).integers(9, size=[10, 50_000][number % 2], dtype="i8")
    for number in range(8)
]


class Counting(io.BytesIO):
    count = 0

    def read(self, size=-1):
        data = super().read(size)
        self.count += len(data)
        return data


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.ev", data)
    return file.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
        (member := tarfile.TarInfo("a.ev")).size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def first_member(file, mode):
    archive = tarfile.open(fileobj=file, mode=mode)
    return archive.extractfile(archive.next())


KINDS = {
    "gzip": (lambda data: gzip.compress(data, 1), gzip.open),
    "bz2": (bz2.compress, bz2.open),
    "xz": (lambda data: lzma.compress(data, preset=0), lzma.open),
    "zip": (zipped, lambda file: zipfile.ZipFile(file).open("a.ev")),
    "tar": (tarred, lambda file: first_member(file, "r:gz")),
    "streamed tar": (tarred, lambda file: first_member(file, "r|gz")),
}


@contextlib.contextmanager
def read_once(kind, data):
    pack, unpack = KINDS[kind]
    file = Counting(pack(data))
    yield unpack(file)
    assert file.count < 1.1 * len(file.getvalue())


@pytest.mark.parametrize("kind", KINDS)
def test_loading_and_iterating_read_the_file_once(kind):
    with read_once(kind, saved(RECORDS)) as file:
        assert_same(ev.load(file), RECORDS)
    with read_once(kind, written(RECORDS)) as file, ev.Reader(file) as reader:
        assert_same([record for record in reader], RECORDS)  # noqa: C416
        assert reader.finished
    with read_once(kind, written(RECORDS)) as file:
        assert_same(list(ev.Reader(file)), RECORDS)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "streamed tar"])
def test_indexing_reads_the_file_once(kind):
    with read_once(kind, written(RECORDS)) as file, ev.Reader(file) as reader:
        assert_same(
            [reader[-1], reader[0], reader.lazy(3).read(), *reader],
            [RECORDS[n] for n in (-1, 0, 3)] + RECORDS,
        )


def test_each_iteration_starts_at_the_start_and_no_limit_is_new():
    reader = ev.Reader(
        gzip.open(io.BytesIO(gzip.compress(written(RECORDS), 1))), limits=ev.Limits(max_record_bytes=9)
    )
    assert_same(list(zip(reader, reader, strict=True)), list(zip(RECORDS, RECORDS, strict=True)))
