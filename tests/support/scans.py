"""The laws for the core's scans of a value's bytes. The schema and the general condition are the judges."""

import functools
import struct
import zlib

import evalue_codec as ev
from evalue_codec._codec.decoding import decoding_for
from evalue_codec._codec.registry import AS_STORED, NO_NAMES
from evalue_codec._engine import Encoded, decode
from evalue_codec._frames.decoder import plain_decoder
from evalue_codec._frames.peeks import by_mark, peek_at
from evalue_codec._query.columns import column_of
from evalue_codec._query.query import Query
from evalue_codec.schema import value as schema
from tests.support.helpers import outcome


def is_vetted(data, limits=None):
    try:
        found = decode(data, decoding_for(limits=limits, registry=NO_NAMES)._replace(keeps_encoded=True))
    except ev.DecodeError:
        return False
    return type(found) is Encoded and found.data == bytes(data)


def check_vetting(data, limits=None):
    """What the core finds valid, the schema decodes. Both give the same stored form, or the same error."""
    for registry in (NO_NAMES, AS_STORED):
        decoding = decoding_for(limits=limits, registry=registry)
        assert outcome(decode, data, decoding) == outcome(schema.decode, data, decoding)
    if is_vetted(data, limits):
        schema.decode(data, decoding)


def _frame(value):
    """Build a record's frame. The schema would take a hundred times as long."""
    size = -(-(40 + len(value)) // 64) * 64
    header = struct.pack("<4sBBHQQI", b"\x89EVF", 2, 0, 0, size, len(value), 0)
    header_crc, value_crc = _crc(header), _crc(value)
    return (header + header_crc + value + value_crc).ljust(size - 4, b"\0") + _crc(header_crc + value_crc)


def _crc(data):
    return zlib.crc32(data).to_bytes(4, "little")


@functools.cache
def _query(condition):
    return Query([condition])


def check_verdicts(values, condition):
    """Hold the sieve's verdicts on some values' bytes to the condition. Return how many it has decided."""
    query = _query(condition)
    if not query.sieve:
        return 0
    run = plain_decoder().decode_run(memoryview(b"".join(map(_frame, values))))
    verdicts = query.sieve.verdicts(peek_at(run, query.sieve.paths, by_mark(query.sieve.texts)))
    for data, holds, fails, is_out in zip(values, *verdicts, strict=False):
        for keeps_marks in (False, True) if holds or fails or is_out else ():
            result = _result(query, data, keeps_marks)
            allowed = [True] if holds else [False] if fails else [False, "refused"]
            assert result in [*allowed, "malformed"] and not (holds and is_out), (data, condition)
    return sum(verdicts.holds | verdicts.fails)


def _result(query, data, keeps_marks):
    try:
        record = decode(data, plain_decoder(keeps_marks=keeps_marks).decoding)
    except ev.DecodeError:
        return "malformed"
    try:
        return bool(query.chosen(column_of([record])).values)
    except ValueError:
        return "refused"
