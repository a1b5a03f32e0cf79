import struct
import zlib

import numpy as np

import evalue_codec as ev
from tests.support.frame_bytes import build_frame, build_index, finished
from tests.support.helpers import flipped, saved, written

from .forms import invalid, neutral, valid

NONE = build_frame(b"\0")
DATA = np.frombuffer(b"abcd", np.uint8)
LARGE = np.resize(np.arange(251, dtype=np.uint8), (64 << 10) + 1)


def whole(rules, name, data, records, canonical=False, is_finished=True, metadata=None):
    more = {"metadata": neutral(metadata)} if metadata else {}
    return valid(rules, name, data, records, canonical, finished=is_finished, **more)


def with_blobs(references, blobs, table=None, **overrides):
    """A file whose record is a TensorList of uint8[4], each given by its blob's number or its own bytes."""
    payloads = (bytes([0, 2, 1, 4, item]) if isinstance(item, int) else item for item in references)
    return finished(build_frame(bytes([10, len(references)]) + b"".join(payloads), blobs, table, **overrides))


def resealed(frame, at, layout, number):
    """With one field of the header changed, under a right CRC."""
    fields = bytearray(frame[:28])
    struct.pack_into(layout, fields, at, number)
    return bytes(fields) + struct.pack("<I", zlib.crc32(fields)) + frame[32:]


def frames():
    yield whole("F1 F2 L2 L3", "one record", saved(True), [True], canonical=True)
    yield invalid("F1", "a size that is no multiple of 64", build_frame(b"\0", frame_size=65) + b"\0")
    yield invalid("F1", "more padding than needed", build_frame(b"\0", frame_size=128) + bytes(64))
    yield invalid("F1", "a size of 0", build_frame(b"\0", frame_size=0))
    yield invalid(
        "F1", "a size of 2^63", build_frame(b"\0", frame_size=2**63), "invalid", "truncated", "limit"
    )
    for name, size in (("by its CRC", 28), ("by far", 1000), ("so far that sums wrap", 2**64 - 32)):
        yield invalid(
            "F1",
            f"a value that overruns its frame {name}",
            resealed(NONE, 16, "<Q", size),
            "invalid",
            "truncated",
        )
    for count in (2, 2**32 - 1):
        overrun = resealed(NONE, 24, "<I", count)
        yield invalid(
            "F1", f"a table of {count} blobs that overruns its frame", overrun, "invalid", "truncated"
        )
    for size in (57, 2**64 - 4):
        overrun = with_blobs([0], [b"abcd"], [(0, size, size)])
        yield invalid(
            "F1 B2", f"a blob of {size} bytes that overruns its frame", overrun, "invalid", "truncated"
        )
    spare = build_frame(b"\1\0\2\1\4\0", [b"abcd"], frame_size=192) + bytes(64)
    yield invalid("F1", "more padding than needed after a blob", spare)
    for name, at in (("before", 63), ("after", 100)):
        yield invalid(
            "F1 G4", f"padding {name} a blob that is not zero", flipped(with_blobs([0], [b"abcd"]), at)
        )
    shared = ev.Named("ev.shared", (b"\1\0\2\1\4\0", [4]))
    yield whole(
        "N1", "ev.shared, which means something only on a socket", saved(shared), [shared], canonical=True
    )
    yield invalid(
        "F1 G5", "a value that claims more than its size", finished(build_frame(b"\2\5a")), "truncated"
    )
    yield invalid("F1 G4", "padding that is not zero", flipped(finished(NONE), 50))
    yield invalid("F1 V8", "a byte after the value", finished(build_frame(b"\0\0")))
    for part, at in (
        ("header", 9),
        ("value", 32),
        ("blob", 64),
        ("closing CRC", 127),
        ("index's offset", 180),
    ):
        yield invalid(
            "F2", f"a flipped bit in the {part}", flipped(with_blobs([0], [b"abcd"]), at), "checksum"
        )
    yield invalid("F3", "version 3", build_frame(b"\0", version=3), "unsupported")
    yield invalid("F3", "version 3 by damage", flipped(NONE, 4), "checksum")
    yield invalid("F3", "version 0", build_frame(b"\0", version=0))


def blobs():
    yield whole("B1 B2 W5", "small blobs, one used twice", with_blobs([0, 1, 0], [b"abcd"] * 2), [[DATA] * 3])
    yield invalid("B1", "blobs out of order", with_blobs([1, 0], [b"abcd"] * 2))
    yield invalid("B1", "an unused blob", with_blobs([0], [b"abcd"] * 2))
    yield invalid("B1", "a missing blob", with_blobs([0], []))
    yield invalid("B2", "a blob of another size", with_blobs([0], [b"abc"]))
    yield invalid("B2", "references that differ in dtype", with_blobs([0, bytes([1, 2, 1, 4, 0])], [b"abcd"]))
    for name, first, second in (
        ("rank", "00 02 01 04 00", "00 02 02 0401 00"),
        ("dims", "00 02 02 0104 00", "00 02 02 0401 00"),
        ("order", "00 02 02 0202 00", "00 03 02 0202 0100 00"),
    ):
        yield invalid(
            "B2",
            f"references that differ in {name}",
            with_blobs([*map(bytes.fromhex, (first, second))], [b"abcd"]),
        )
    yield invalid("B3", "two sizes with codec 0", with_blobs([0], [b"abc"], [(0, 3, 4)]))
    yield invalid("B3", "codec 2", with_blobs([0], [b"abcd"], [(2, 4, 4)]), "unsupported")
    large = np.zeros(4096, np.uint8)
    value = (large[1:], large, large)
    yield whole("W5", "4,095 bytes inline, and 4,096 in one blob", saved(value), [value], canonical=True)


def chunks():
    yield whole("B4", "a blob of two chunks", saved(LARGE), [LARGE], canonical=True)
    yield invalid(
        "B4", "a flipped bit in the second chunk", flipped(saved(LARGE), 64 + (64 << 10)), "checksum"
    )
    empty = finished(build_frame(b"\1\0\2\1\0\0", [b""]))
    yield whole("B4", "an empty blob, which has one CRC", empty, [DATA[:0]])


def bytes_in_blobs():
    def holding(references, blobs):
        return finished(build_frame(bytes([6, len(references)]) + b"".join(references), blobs))

    first, tensor = b"\x8e\4\0", b"\1\0\2\1\4\0"
    large = bytes(4096)
    value = (large[1:], large, large)
    yield whole(
        "B5 W5", "4,095 Bytes inline, and 4,096 in a blob each", saved(value), [value], canonical=True
    )
    yield whole("B5", "short Bytes in a blob", holding([first], [b"abcd"]), [(b"abcd",)])
    yield invalid("B5", "Bytes of another size than their blob", holding([first], [b"abc"]))
    yield invalid("B5 B1", "Bytes in a missing blob", holding([first], []))
    for name, references in (
        ("Bytes twice", [first, first]),
        ("Bytes and then a tensor", [first, tensor]),
        ("a tensor and then Bytes", [tensor, first]),
    ):
        yield invalid("B5", f"one blob for {name}", holding(references, [b"abcd"]))


def lone_frames():
    value = {"id": 7, "data": bytes(4096)}
    frame = ev.dumps(value, checksum=True)
    yield valid("F6", "a value with checksums", frame, value)
    yield invalid("F6", "a damaged value with checksums", flipped(NONE, 32), "checksum")
    yield invalid("F6", "a cut value with checksums", NONE[:63], "truncated")
    yield invalid("F6", "a file in place of a value", saved(None))


def bindings():
    first, second, third = (build_frame(ev.dumps(number)) for number in range(3))
    index = finished(first, second)[128:]
    for name, records in (
        ("swapped records", second + first),
        ("a repeated record", first + first),
        ("a record of another file", first + third),
    ):
        yield invalid("L7", name, records + index, "checksum")


def files():
    yield whole("L1", "a record that holds a file", saved(saved(1)), [saved(1)], canonical=True)
    yield invalid("L1", "bytes before the first frame", b"junk" + saved(1), "invalid", "checksum")
    yield whole("L2", "no records", written([]), [], canonical=True)
    yield whole("L2", "two indexes", finished(NONE) + NONE + build_index([64], 192, [NONE]), [None, None])
    yield invalid("L2", "an index that lists another size", NONE + build_index([128], 64, [NONE]))
    yield invalid("L2", "an index that leaves a record out", NONE * 2 + build_index([64], 128))
    yield invalid("L2", "an index with tag 11", build_frame(b"\x0b\0", kind=1, offset=0))
    yield invalid("L2", "an index that lists a negative size", NONE + build_index([-64], 64))
    yield invalid("L2", "an index with a blob", build_frame(b"\x08\0\0", [b"abcd"], kind=1, offset=0))
    yield whole("L3", "no index", NONE, [None], is_finished=False)
    yield whole("L3", "no bytes", b"", [], is_finished=False)
    yield whole("L5", "two files joined", saved(1) + saved(2), [1, 2])
    for name, tail in (
        ("part of the magic", b"\x89E"),
        ("part of a header", NONE[:20]),
        ("part of a frame", NONE[:40]),
        ("zeros", bytes(100)),
    ):
        yield invalid("L6 F3", f"a tail of {name}", finished(NONE) + tail, "truncated")
    yield invalid("L6", "a tail of other bytes", finished(NONE) + b"junk")


def shortcuts():
    for name, offset in (
        ("past the end", 4096),
        ("of a record", 0),
        ("inside a record", 8),
        ("of 2^64 - 64", 2**64 - 64),
    ):
        yield whole("L4", f"an offset {name}", NONE + build_index([64], offset, [NONE]), [None])
    earlier = finished(NONE) + NONE + build_index([64], 64, [NONE])
    yield whole("L4", "the offset of an earlier index", earlier, [None, None])
    yield invalid("L4 L2", "an index that steps back past the start", NONE + build_index([64, 64], 64))
    yield invalid("L4 L2", "an index that lists two records as one", NONE * 2 + build_index([128], 128))
    yield invalid(
        "L4 L2", "an index that lists an index as a record", finished(NONE) + build_index([64, 64], 128)
    )
    # This record's Bytes hold an index that is aligned, knows its offset, and lists all that is before it.
    holder = build_frame(b"\x0e\x5e" + bytes(30) + build_index([64], 64))
    yield invalid(
        "L4 L6", "a record that is cut just after an index inside it", holder[:128], "truncated", "invalid"
    )
