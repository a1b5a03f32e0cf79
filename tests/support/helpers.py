import datetime
import fcntl
import functools
import io
import struct
import subprocess
import sys
import textwrap
import uuid
from pathlib import Path, PurePath

import numpy as np

import evalue_codec as ev
from evalue_codec._text.parsing import read_records

ROOT = Path(__file__).parents[2]
UNAMBIGUOUS = (range, uuid.UUID, PurePath, datetime.timedelta)  # for which `==` is reflexive, and says all


def fingerprint(value):
    """A plain form of a decoded value, equal only if types, bits, order and memory layout are."""
    kind = type(value)
    if kind is np.ndarray and value.dtype.kind in "TO":
        return "strings", value.dtype.kind, value.shape, value.reshape(-1).tolist()
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        return (
            kind,
            str(value.dtype),
            value.shape,
            [
                fingerprint(value[name].copy()) if value.ndim else repr(value[name])
                for name in value.dtype.names
            ],
        )
    if kind is np.ndarray:
        strides = [stride for stride, dim in zip(value.strides, value.shape, strict=True) if dim > 1]
        return kind, str(value.dtype), value.shape, strides if value.size else None, value.tobytes()
    if isinstance(value, np.generic):
        return kind, str(value.dtype), value.tobytes()
    if kind in (float, complex):
        return kind, struct.pack("<dd", value.real, value.imag)
    if kind is dict:
        return kind, [fingerprint(entry) for entry in value.items()]
    if kind in (list, tuple):
        return kind, [fingerprint(item) for item in value]
    if kind is ev.Named:
        return kind, value.name, fingerprint(value.value)
    if kind is ev.SparseTensor:
        return kind, value.layout, value.shape, fingerprint([*value.indices, value.values])
    if value is None or kind in (bool, int, str, bytes, type):
        return kind, value
    return kind, ev.dumps(value), value if isinstance(value, UNAMBIGUOUS) else None


def assert_same(actual, expected):
    assert fingerprint(actual) == fingerprint(expected)


def outcome(function, *args, **options):
    """What a decoder makes of its input: a value, or an error with all that it says."""
    try:
        return fingerprint(function(*args, **options))
    except ev.DecodeError as error:
        assert error.offset is not None
        return type(error), error.offset, error.path, str(error)


def saved(value, **options):
    file = io.BytesIO()
    ev.save(value, file, **options)
    return file.getvalue()


def written(values, **options):
    file = io.BytesIO()
    with ev.Writer(file, **options) as writer:
        for value in values:
            writer.write(value)
    return file.getvalue()


def from_text(data, metadata=None):
    """The records of a file in the text form. Its metadata goes into the dict."""
    found = read_records(io.BytesIO(data), ev.Limits(), ({} if metadata is None else metadata).update)
    return [record for _, record in found]


def complete_records(data, limits=None):
    """A file's records as the spec has them: it may be unfinished, but a torn tail is an error."""
    reader = ev.Reader(io.BytesIO(data), unfinished=True, limits=limits)
    records = list(iter(reader))
    if torn := reader._records.table.torn:
        raise torn
    return records


def flipped(data, offset, bit=0):
    damaged = bytearray(data)
    damaged[offset] ^= 1 << bit
    return bytes(damaged)


class Pipe:
    """Has only `read`, which gives a few bytes at a time."""

    def __init__(self, data, at_most=7):
        self._file, self._at_most = io.BytesIO(data), at_most

    def read(self, size):
        return self._file.read(min(size, self._at_most))


@functools.cache
def built(name):
    """A program or library in build/, made if need be. The lock is for tests that run side by side."""
    with open(ROOT / "Makefile") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["make", "--silent", f"build/{name}"], cwd=ROOT, check=True)
    return ROOT / "build" / name


def run_python(code, *args, **options):
    """The output of `code` in a new interpreter, which must succeed."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, args)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=ROOT, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout
