"""Compressed values and blobs. Their zstd frames are made by hand, so that they never change."""

import struct
import zlib

import numpy as np

import evalue_codec as ev
from tests.support.frame_bytes import build_frame, finished

from .files import whole, with_blobs
from .forms import invalid, large

SEVENS = bytes.fromhex("28b52ffd 20 04 230000 07")  # one block, which repeats a 7 four times
BLOCK = 128 << 10
BAD_FRAMES = {
    "a cut zstd frame": SEVENS[:-1],
    "a skippable zstd frame": bytes.fromhex("502a4d18 00000000"),
    "a zstd frame that needs a dictionary": bytes.fromhex("28b52ffd 21 07 04 230000 07"),
    "a zstd frame that gives too little": bytes.fromhex("28b52ffd 80 00 04000000 1b0000 07"),
    "a zstd frame that gives too much": bytes.fromhex("28b52ffd 80 00 04000000 2b0000 07"),
    "a zstd block of the reserved type": bytes.fromhex("28b52ffd 20 04 0f0000 07"),
    "no zstd frame": b"",
    "a byte after the zstd frame": SEVENS + b"\0",
    "a zstd frame of another size": bytes.fromhex("28b52ffd 20 05 2b0000 07"),
    "a zstd window of 256 MiB": bytes.fromhex("28b52ffd 80 90 04000000 230000 07"),
}


def zstd_of(*blocks, size=None):
    """Each block is bytes, or a byte and how often it repeats."""
    sizes = [len(block) if isinstance(block, bytes) else block[1] for block in blocks]
    frame = bytes.fromhex("28b52ffd a0") + struct.pack("<I", size or sum(sizes))
    for number, (block, count) in enumerate(zip(blocks, sizes, strict=True), 1):
        is_run = not isinstance(block, bytes)
        header = count << 3 | is_run << 1 | (number == len(blocks))
        frame += header.to_bytes(3, "little") + (bytes(block[:1]) if is_run else block)
    return frame


def in_pieces(*pieces):
    """A blob's stored bytes, from each piece's frame and its count of planes."""
    table = b"".join(struct.pack("<IB", len(frame), planes) for frame, planes in pieces)
    return table + b"".join(frame for frame, _ in pieces)


def of_four_bytes(stored, **overrides):
    return with_blobs([0], [stored], [(1, len(stored), 4)], **overrides)


def zstd_frames():
    sevens = [[np.full(4, 7, np.uint8)]]
    unsized = bytes.fromhex("28b52ffd 00 00 230000 07")
    yield whole("Z1 Z3", "a zstd blob", of_four_bytes(in_pieces((SEVENS, 1))), sevens)
    yield whole("Z1 O1", "a zstd blob of version 1", of_four_bytes(SEVENS, version=1), sevens)
    yield whole("Z1 O1", "no stated size in version 1", of_four_bytes(unsized, version=1), sevens)
    yield invalid("Z1", "no stated size", of_four_bytes(in_pieces((unsized, 1))))
    for name, stored in BAD_FRAMES.items():
        yield invalid("Z1", name, of_four_bytes(in_pieces((stored, 1))))
        yield invalid("Z1 O1", f"{name}, in version 1", of_four_bytes(stored, version=1))
    for name, block in (("too little", "1b0000"), ("too much", "2b0000")):
        stored = bytes.fromhex(f"28b52ffd 00 00 {block} 07")
        yield invalid("Z1 O1", f"no stated size and {name}, in version 1", of_four_bytes(stored, version=1))


def values():
    def compressed(stored, blobs=()):
        return finished(build_frame(stored, blobs, frame_flags=1))

    value = {"text": "a" * 100, "x": np.float64([1.5])}
    data = ev.dumps(value)
    yield whole("Z2 F4", "a compressed value", compressed(zstd_of(data[:9], (97, 100), data[109:])), [value])
    with_a_blob = compressed(zstd_of(b"\x8e\4\0"), [b"abcd"])
    yield whole("Z2", "a compressed value with a plain blob", with_a_blob, [b"abcd"])
    padded = compressed(zstd_of(b"", b"", b"\5\1"))
    yield whole("Z2", "a compressed value that is padded with empty blocks", padded, [True])
    yield invalid("Z2 V8", "a compressed value with a byte left over", compressed(zstd_of((0, 2))))
    yield invalid("Z2", "a value that is not compressed after all", compressed(data))
    yield invalid("Z2", "a compressed value of no bytes", compressed(zstd_of(b"")))
    yield invalid(
        "Z2", "a compressed value that claims over 16 MiB", compressed(zstd_of(b"\0", size=(16 << 20) + 1))
    )


def blobs():
    planes = of_four_bytes(in_pieces((zstd_of(b"acbd"), 2)))
    yield whole("Z3 Z4", "two byte planes", planes, [[np.frombuffer(b"abcd", np.uint8)]])
    for count in (0, 3):
        yield invalid("Z4", f"{count} planes in four bytes", of_four_bytes(in_pieces((SEVENS, count))))
    for name, stored in (("no piece", b""), ("an empty piece", in_pieces((zstd_of(b""), 1)))):
        empty = build_frame(b"\1\0\2\1\0\0", [stored], [(1, len(stored), 0)])
        yield invalid("Z3", f"an empty blob with codec 1 and {name}", finished(empty))
    yield invalid("Z3", "no room for the table of pieces", of_four_bytes(b"\0\0\0\0"))
    yield invalid("Z3", "pieces that do not add up", of_four_bytes(in_pieces((SEVENS, 1)) + b"\0"))

    tensor = np.append(np.full(4 * BLOCK, 0x0201, np.uint16), np.uint16([0x0403]))
    stored = in_pieces((zstd_of(*[(1, BLOCK)] * 4, *[(2, BLOCK)] * 4), 2), (zstd_of(b"\3\4"), 1))
    frame = build_frame(b"\1\x1b\2\1\x81\x80\x20\0", [stored], [(1, len(stored), tensor.nbytes)])
    yield large("Z3 Z4", "two pieces, one in planes", finished(frame), zlib.crc32(tensor))
