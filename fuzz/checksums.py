"""Repairs the checksums of mutated frames, so that a mutation reaches the code behind them."""

import struct
import zlib

HEADER = struct.Struct("<4sBBHQQI")
INDEX, PACK = 1, 3


def repaired(data: bytes) -> bytes:
    """An odd last byte leaves the input as it is, so that the checksum paths are fuzzed too."""
    if not data or data[-1] & 1:
        return data[:-1]
    frames, at, binding = bytearray(data[:-1]), 0, 0
    while at + 32 <= len(frames):
        size = HEADER.unpack_from(frames, at)[4]
        frame = memoryview(frames)[at : at + max(size, 32)]
        _repair(frame, binding)
        binding = 0 if frame[5] == INDEX else zlib.crc32(frame[-4:], binding)
        at += max(size, 64)
    return bytes(frames)


def _repair(frame: memoryview, binding: int) -> None:
    """No input is long enough for a blob of two chunks."""
    _, version, kind, _, _, value_size, blob_count = HEADER.unpack_from(frame)
    table, fields = 32 + value_size, _stamp(frame, 0, 28)
    end = table + (0 if kind == PACK else 17 * blob_count)
    if end + 8 > len(frame):
        return
    fields += _stamp(frame, 32, end)
    for _, stored_size, _ in struct.iter_unpack("<BQQ", bytes(frame[table:end])):
        start = -(-(end + 4) // 64) * 64
        end = start + stored_size
        if end + 8 > len(frame):
            return
        fields += _stamp(frame, start, end)
    ending = 4 if kind != INDEX else 12 if version == 1 else 16
    if ending == 16:
        frame[-16:-12] = struct.pack("<I", binding)
    frame[-4:] = struct.pack("<I", zlib.crc32(fields + frame[-ending:-4]))


def _stamp(frame: memoryview, start: int, end: int) -> bytes:
    frame[end : end + 4] = crc = struct.pack("<I", zlib.crc32(frame[start:end]))
    return crc
