"""What must hold for any bytes. A failed assertion, or any exception but `DecodeError`, is a finding."""

import contextlib
import io
import struct
from unittest import mock

import numpy as np

import evalue_codec as ev
from evalue_codec._codec.everyday import READERS
from evalue_codec._codec.registry import AS_STORED, NO_NAMES
from evalue_codec._convert.json_parsing import parse
from evalue_codec._convert.options import ForeignOptions
from evalue_codec._engine import is_plain, parse_usual_json, stand_ins
from evalue_codec._format.frames import RECORD
from evalue_codec._format.limits import DEFAULT_LIMITS
from evalue_codec._frames import blobs, decoder
from evalue_codec._frames import splitter as splitting
from evalue_codec._frames.frame import Frame
from evalue_codec._frames.layout import frame_around
from evalue_codec._frames.position import Position
from evalue_codec._log.intact_copy import copy_intact
from evalue_codec._log.recovery import Survey
from evalue_codec._query.columns import column_of, joined
from evalue_codec._query.query import Query
from evalue_codec._sources.file import EvFile
from evalue_codec._sources.stored import StoredDecoder
from evalue_codec._storage.sources import FileObjectSource
from evalue_codec._text.tokens import TextError
from evalue_codec._text.writing import as_text
from evalue_codec._values.tree import rebuild
from evalue_codec.schema import value as schema
from evalue_codec.schema.frame import parse_frame
from evalue_codec.schema.pack import parse_content, values_of
from tests.support.frame_bytes import finished
from tests.support.helpers import Pipe, complete_records, fingerprint, from_text, outcome, written
from tests.support.scans import check_verdicts, check_vetting
from tools.vectors.packs import pack as pack_around

from . import against_c
from .checksums import repaired
from .columns import columns
from .typed import typed

NAMES = sorted(name.encode() for name in READERS)
LIMITS = ev.Limits(max_record_bytes=1 << 20)
WITHOUT_THE_CORE = {name: getattr(stand_ins, name) for name in ("Run", "Listed", "decode_record")}


def value(data):
    exact = np.frombuffer(data, np.uint8).copy()  # the NUL after a `bytes` would hide a read one past the end
    result = outcome(ev.loads, exact, view=len(data) % 2 == 1, limits=LIMITS)
    assert result == outcome(ev.reference.loads, exact, limits=LIMITS)
    if not _is_error(result):
        again = ev.dumps(decoded := ev.loads(exact))
        assert again == ev.reference.dumps(decoded) == ev.dumps(ev.loads(again))


def names(data):
    """The first byte picks one of the spec's names, and the rest is its value."""
    name = NAMES[data[0] % len(NAMES)] if data else b""
    data = bytes([15, len(name)]) + name + data[1:]
    result = outcome(ev.loads, data, limits=LIMITS)
    assert result == outcome(ev.reference.loads, data, limits=LIMITS)
    checked = outcome(ev.loads, data, limits=LIMITS, registry=NO_NAMES)
    if not _is_error(result):
        assert not _is_error(checked)
        assert ev.dumps(ev.loads(again := ev.dumps(ev.loads(data)))) == again


def file(data):
    data = repaired(data)
    result = _on_both_engines(complete_records, data, LIMITS)
    _on_both_engines(_read_by_index, data)
    outcome(ev.load, io.BytesIO(data), limits=LIMITS)
    outcome(lambda: list(iter(ev.Reader(io.BytesIO(data), fields=[], unfinished=True, limits=LIMITS))))
    assert outcome(ev.loads, data, limits=LIMITS) == outcome(ev.reference.loads, data, limits=LIMITS)
    sought, streamed = outcome(_read_all, data), outcome(_read_all, data, Pipe)
    assert streamed == sought or _is_error(result)
    while data and not _is_error(result):  # the frame schema takes whatever the reader takes
        data = data[parse_frame(data).frame_size :]


def pack(data):
    """Two bytes give the count, and the rest is the content. Checksums and zstd are added around that."""
    count, content = int.from_bytes(data[:2], "little"), data[2:]
    packed = finished(pack_around(content, count))
    values = _packed_values(content, count)
    each = [outcome(ev.loads, frame_around(RECORD, value), limits=LIMITS) for value in values or ()]
    valid = [value for value, result in zip(values or (), each, strict=True) if not _is_error(result)]
    results = _on_both_engines(_read_all, packed), outcome(_read_all, packed, Pipe)
    if values is None or len(valid) < count:
        assert all(map(_is_error, results))
    else:
        records = [ev.loads(value) for value in values]
        assert results == (outcome(list, records),) * 2
        again = written([ev.loads(value, registry=AS_STORED) for value in values], compress="zstd")
        assert outcome(_read_all, again) == results[0]
    for number in {0, count // 2, count - 1} if values else ():
        found = _on_both_engines(lambda at: ev.Reader(io.BytesIO(packed), limits=LIMITS)[at], number)
        assert found[0] is each[number][0] if _is_error(found) else found == each[number]
    if values:
        kept = [one for one in each if not _is_error(one) or one[0] in (ev.UnsupportedError, ev.LimitError)]
        assert len(ev.Reader(io.BytesIO(_recover(packed)[0]))) == len(kept)


def _packed_values(content, count):
    """Give the values that the schema finds in a pack, or None if it refuses the pack."""
    try:
        parse_frame(pack_around(content, count))
        return values_of(parse_content(content, count), count)
    except ev.DecodeError:
        return None


def splitter(data):
    data = repaired(data)
    with mock.patch.object(splitting, "SMALL_FRAME", 64):  # no input is large enough for the other path
        as_if_large = outcome(_split, data, 100)
    whole, in_pieces = _on_both_engines(_split, data, len(data)), outcome(_split, data, 1 + len(data) % 70)
    assert whole == in_pieces == as_if_large or all(map(_is_error, (whole, in_pieces, as_if_large)))


def recovery(data):
    data = repaired(data)
    result = _on_both_engines(_recover, data)
    if _is_error(result):
        return
    copy, is_clean = _recover(data)
    assert not any(finding.lost for finding in Survey(FileObjectSource(io.BytesIO(copy)), LIMITS))
    original = outcome(complete_records, data, LIMITS)
    assert is_clean != _is_error(original)
    assert not is_clean or outcome(_read_all, copy) == original


def executorch(data):
    """The dialect has one engine, so it is held to its own bytes, and its values to both engines."""
    with contextlib.suppress(ev.DecodeError):
        decoded = ev.executorch.loads(np.frombuffer(data, np.uint8).copy())
        assert ev.executorch.dumps(decoded) == data or decoded is True
        assert fingerprint(ev.loads(ev.reference.dumps(decoded))) == fingerprint(decoded)


def ring(data):
    """Each six bytes send a message, write into the ring or a segment's head, or receive."""
    sender, receiver = ev.ipc.pipe(shared_memory=True, limits=LIMITS)
    with sender, receiver:
        sender.send(0), receiver.recv()
        for action, at, content in struct.iter_unpack("<BB4s", data[: len(data) // 6 * 6]):
            with contextlib.suppress(ev.DecodeError, OSError):
                _use_ring(sender, receiver, action % 8, at, content)
        with contextlib.suppress(ev.DecodeError, OSError):
            for _ in range(len(data)):
                _check_received(receiver.recv(0))


def _use_ring(sender, receiver, action, at, content):
    memory = sender._sender.ring.bytes
    if action < 2:
        sender.send(_MESSAGES[at % len(_MESSAGES)], timeout=0)
    elif action == 2:
        _check_received(receiver.recv(0))
    elif action == 3:
        ev.ipc.wait([receiver], 0) if at else receiver.fileno()
    elif action == 4:
        sender._sender.store.segments[-1].bytes[at % 24] = content[0]
    elif action == 5:  # as if the receiver were waiting, so that segments go by number
        memory[200:208] = memory[192:200]
    else:
        at = [0, 4, 64, 128, 136, 192][at % 6] if action == 6 else 256 + 4 * at
        memory[at : at + 4] = list(content)


def _check_received(message):
    """A changed entry can lose its segment's number, which leaves the envelope."""
    assert isinstance(message, ev.Named) or fingerprint(message) in map(fingerprint, _MESSAGES)


_MESSAGES = [0, "text", bytes(30_000), np.ones(9000)]


def search(data):
    """A condition finds the same records with a look at their bytes as without."""
    data = repaired(data)
    query = Query([_CONDITIONS[len(data) // 64 % len(_CONDITIONS)]])
    file = EvFile("a file", FileObjectSource(io.BytesIO(data)), StoredDecoder(LIMITS))
    with contextlib.suppress(ev.DecodeError, ValueError):
        found = joined(file.matching(None, query))
        expected = query.chosen(column_of(list(file.each(None))))
        assert found.owners.tolist() == expected.owners.tolist()


_CONDITIONS = [
    "a > 1 or b.c == 'x' or has(d)",
    "not a < '2026-01-01T00:00Z'",
    "a in ['2026-01-01', 1.5, None]",
]


def scans(data):
    """The core's scans of a value's bytes agree with the schema's decoding of them."""
    exact = np.frombuffer(data, np.uint8).copy()
    check_vetting(exact, LIMITS)
    for condition in ("a >= 1.5", "a < '2026-01-01T00:00Z'", "a.b != '2026-01-01'", "a == 'a/b'"):
        check_verdicts([data], condition)


def text(data):
    try:
        records = from_text(data)
    except TextError:
        return
    for record in records:
        (again,) = from_text(as_text(record).encode())
        assert ev.dumps(again) == ev.dumps(record)


def json(data):
    source = data.decode(errors="surrogateescape")
    if (found := parse_usual_json(source)) is not None:
        assert is_plain(found)
        assert repr(found) == repr(parse(source, ForeignOptions(DEFAULT_LIMITS)))


TARGETS = {
    target.__name__: target
    for target in (value, names, file, pack, splitter, recovery, ring, executorch, text, json, search, scans)
}
TARGETS |= {"columns": columns, "typed": typed, "c_value": against_c.value, "c_file": against_c.file}


def _is_error(result):
    return isinstance(result[0], type) and issubclass(result[0], ev.DecodeError)


def _on_both_engines(function, *arguments):
    result = outcome(function, *arguments)
    with (
        mock.patch.object(blobs, "decode", schema.decode),
        mock.patch.multiple(decoder, **WITHOUT_THE_CORE),
    ):
        assert outcome(function, *arguments) == result
    return result


def _read_all(data, opener=io.BytesIO):
    return list(iter(ev.Reader(opener(data), unfinished=True, limits=LIMITS)))


def _read_by_index(data):
    def read_lazily(number):
        return rebuild(
            lambda leaf: leaf.read() if isinstance(leaf, ev.TensorRef) else leaf, reader.lazy(number)
        )

    def read_sliced(number):
        return rebuild(
            lambda leaf: leaf[...] if isinstance(leaf, ev.TensorRef) else leaf, reader.lazy(number)
        )

    reader = ev.Reader(io.BytesIO(data), unfinished=True, limits=LIMITS)
    together = [outcome(reader.take, range(len(reader))[::-1]), outcome(reader.__getitem__, slice(None))]
    ways = (reader.__getitem__, read_lazily, read_sliced)
    alone = [outcome(read, number) for number in range(len(reader)) for read in ways]
    return [outcome(lambda: reader.metadata), *together, *alone]


def _split(data, step):
    frames, values, total = splitting.Splitter(LIMITS, Position(has_indexes=False)), [], 0
    while isinstance(wanted := frames.next_step(total), Frame) or total < len(data):
        if isinstance(wanted, Frame):
            values.append(decoder.RecordDecoder(limits=LIMITS).decode(wanted))
            frames.drop(wanted)
        else:
            count = min(step, len(data) - total, len(wanted))
            wanted[:count], total = data[total : total + count], total + count
    frames.end(total)
    return values


def _recover(data):
    copy = io.BytesIO()
    survey = Survey(FileObjectSource(io.BytesIO(data)), LIMITS)
    errors = [finding.errors for finding in copy_intact(survey, copy)]
    return copy.getvalue(), not any(errors)
