"""Each of the core's ways to a CRC, with zlib as the judge."""

import random
import zlib

import pytest

from evalue_codec._format.frames import CHECKED_PIECE
from evalue_codec._frames.checksums import CRC, piece_crcs


@pytest.mark.parametrize("around", [0, 4000, CHECKED_PIECE - 200, 3 * CHECKED_PIECE - 200])
def test_every_size_at_any_alignment(around):
    draw = random.Random(around)
    for size in range(around, around + 400):
        skipped = draw.randrange(32)
        data = memoryview(draw.randbytes(skipped + size))[skipped:]
        pieces = (data[start : start + CHECKED_PIECE] for start in range(0, size, CHECKED_PIECE))
        assert piece_crcs(data) == b"".join(CRC.pack(zlib.crc32(piece)) for piece in pieces)
