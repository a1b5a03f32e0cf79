"""The C library takes the same bytes as Python does at the basic level, and makes the same of them."""

import ctypes
import functools
import io
import os

import evalue_codec as ev
from c.tests.run_vectors import parsed
from evalue_codec._engine import decode
from evalue_codec._format.frames import MAGIC
from evalue_codec._format.limits import NO_LIMITS
from evalue_codec._frames.decoder import RecordDecoder
from evalue_codec._log.chain import Chain
from evalue_codec._storage.sources import FileObjectSource
from tests.support.helpers import built
from tools.vectors.forms import neutral

from .checksums import repaired

_BASIC = RecordDecoder(limits=NO_LIMITS)
_BASIC.decoding = _BASIC.decoding._replace(
    named=lambda name, value, _: ev.Named(name, value), literal_names=frozenset()
)


def value(data):
    if not data.startswith(MAGIC):  # `file` has the frames
        _compare(False, data, lambda data: decode(data, _BASIC.decoding))


def file(data):
    _compare(True, repaired(data), _read_records)


def described(is_file, data):
    return parsed(_library().described(is_file, data, ctypes.c_size_t(len(data))))


@functools.cache
def _library():
    library = ctypes.CDLL(os.environ.get("EVALUE_C_LIBRARY") or built("c/describe.so"))
    library.described.restype = ctypes.c_char_p
    return library


def _read_records(data):
    chain = Chain(FileObjectSource(io.BytesIO(data)))
    frames = list(chain)
    if chain.torn or any(map(_is_compressed, frames)):
        raise ev.DecodeError("cut short, or compressed", 0)
    return list(map(_BASIC.decode, frames))


def _is_compressed(frame):
    return frame.place.is_packed or frame.header.is_compressed or any(blob.codec for blob in frame.head.blobs)


def _compare(is_file, data, read):
    found = described(is_file, data)
    try:
        expected = neutral(read(data))
    except ev.DecodeError:
        assert "error" in found
        return
    assert _without_orders(found["expected"]) == _without_orders(expected)
    again = bytes.fromhex(found["rewritten"])
    assert described(is_file, again)["expected"] == neutral(read(again))


def _without_orders(form):
    """C gives an order as it is stored, and writes the smallest one. So those are compared after writing."""
    if isinstance(form, dict):
        return {key: _without_orders(item) for key, item in form.items() if key != "order"}
    return list(map(_without_orders, form)) if isinstance(form, list) else form
