"""The core's columns, made from any bytes, against the decoder and the general way."""

import contextlib
import io
import warnings

import numpy as np

import evalue_codec as ev
from evalue_codec._convert.tables.shredding import assembled, shredded
from evalue_codec._engine import Shredder, decode
from evalue_codec._frames.decoder import plain_decoder
from tests.support.tables import serialized, table_without_core

from .checksums import repaired

LIMITS = ev.Limits(max_record_bytes=1 << 20)
PATHS = [[], [("a",)], [("a", "b"), ("b",)]]
OPAQUE = [[], [()], [("a",)], [("a", None)], [(None,)], [(0,)]]


def columns(data):
    """The bytes are a file if they start as one does, and otherwise a bare value."""
    if data.startswith(b"\x89EVF"):
        _file(repaired(data))
        return
    exact = np.frombuffer(data, np.uint8).copy()  # the NUL after a `bytes` would hide a read one past the end
    for kept in PATHS[1:]:
        Shredder(kept, (), (), LIMITS).add_values([exact, exact])
        Shredder((), kept, (), LIMITS).add_values([exact, exact])
    for opaque in OPAQUE:
        _value(exact, opaque)


def _value(data, opaque):
    shredder = Shredder((), (), opaque, LIMITS)
    if not shredder.add_values([data, b"\0", data]):
        return
    try:
        piece = assembled(shredder.finish()[0], LIMITS)
    except ev.DecodeError:
        return
    has_set = b"ev.set" in data.tobytes() or b"ev.frozenset" in data.tobytes()  # which `add_values` trusts
    with contextlib.suppress(*[ev.DecodeError] * has_set):
        value = decode(data, plain_decoder(LIMITS).decoding)
        general = shredded([value, None, value], opaque)
        assert _has_other_spelling(piece) or _contents(piece) == _contents(general)


def _contents(place):
    found = {}
    for branch in place.branches:
        buffers = [bytes(buffer) for buffer in (branch.data, branch.ends, branch.extra)]
        children = {step: _contents(child) for step, child in branch.children.items()}
        values = list(map(ev.dumps, branch.values))
        found[branch.form] = branch.filled_slots().tolist(), values or buffers, children
    return place.size, found


def _has_other_spelling(place):
    """The decoder normalizes a tensor's dim order, and makes a plain dict or number of some names."""
    return any(
        (branch.form.kind == "tensor" and len(branch.form.detail) > 2)
        or any(type(value) in (dict, int) for value in branch.values)
        or any(map(_has_other_spelling, branch.children.values()))
        for branch in place.branches
    )


def _file(data):
    def table(make):
        try:
            with warnings.catch_warnings(action="ignore"):
                found = make(ev.Reader(io.BytesIO(data), unfinished=True, limits=LIMITS))
        except ev.DecodeError as error:
            return type(error)
        found.validate(full=True)
        return serialized(found)

    assert table(ev.Reader.to_arrow) == table(table_without_core)
