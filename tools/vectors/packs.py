"""Packs. Their content and their zstd frames are made by hand, so that they never change."""

import struct

import numpy as np
from construct import VarInt

import evalue_codec as ev
from tests.support.frame_bytes import build_frame, build_index, finished
from tests.support.helpers import flipped

from .compression import BAD_FRAMES, BLOCK, zstd_of
from .files import NONE, resealed, whole
from .forms import invalid

MIB = 1 << 20
MOST_RECORDS = 4096
uvar = VarInt.build


def in_planes(data, planes):
    return b"".join(data[plane::planes] for plane in range(planes))


def constant(cell):
    return b"\0" + uvar(len(cell)) + cell


def fixed(cells, planes=1):
    return bytes([1, planes]) + uvar(len(cells[0])) + in_planes(b"".join(cells), planes)


def varying(cells, planes=1):
    lengths = b"".join(uvar(len(cell) // planes) for cell in cells)
    return bytes([2, planes]) + lengths + in_planes(b"".join(cells), planes)


def choice(options, choices):
    sizes = b"".join(uvar(len(option)) for option in options)
    return b"\3" + uvar(len(options)) + sizes + b"".join(options) + bytes(choices)


def group(*columns):
    return uvar(len(columns)) + b"".join(columns)


def one_group(*columns):
    return b"\1" + group(*columns)


def around(stored, count, **overrides):
    """A pack's frame around any bytes in the place of its zstd frame."""
    return build_frame(stored, kind=3, record_count=count, **overrides)


def pack(content, count, **overrides):
    return around(zstd_of(content), count, **overrides)


def pack_of(*values):
    """A pack of bare values, in the simplest form."""
    return pack(one_group(varying(values)), len(values))


def run_of(size):
    """zstd blocks of so many zeros."""
    return [(0, min(BLOCK, size - start)) for start in range(0, size, BLOCK)]


def with_no_basic_pack(vector, *also):
    """Mark a vector that a basic reader refuses for its own fault, or else as one of the `also` kinds."""
    del vector["basic"]
    return vector | ({"also": also} if also else {})


ONE_NONE = one_group(constant(b"\0"))
UNSIZED = bytes.fromhex("28b52ffd 00 00 290000") + ONE_NONE
PAIR = pack_of(b"\5\0", b"\5\1")
MARK = 3


def frames():
    yield whole("P1 P4 P7 P9", "a pack of two records", finished(PAIR), [False, True])
    yield whole("P1 P2", "a pack of one record", finished(pack(ONE_NONE, 1)), [None])
    ignorable = pack(ONE_NONE, 1, frame_flags=0x100)
    yield whole("P1 F4", "a pack with a flag that may be ignored", finished(ignorable), [None])
    yield invalid("P1 F4", "a pack with flag 0x01", finished(pack(ONE_NONE, 1, frame_flags=1)), "unsupported")
    yield invalid("P1 O1", "a pack of version 1", pack(ONE_NONE, 1, version=1), "unsupported")
    yield invalid("P1 Z1", "a pack that is not compressed", finished(around(ONE_NONE, 1)))
    yield invalid("P1 Z1", "a pack that states no size", finished(around(UNSIZED, 1)))
    for name, stored in BAD_FRAMES.items():
        yield invalid("P1 Z1", f"a pack with {name}", finished(around(stored, 1)))
    yield invalid("P1 Z1", "a pack of two zstd frames", finished(around(zstd_of(ONE_NONE) * 2, 1)))
    yield invalid("P1 F1", "a pack with too much padding", pack(ONE_NONE, 1, frame_size=128) + bytes(64))
    for part, at in (("zstd frame", 45), ("closing CRC", len(PAIR) - 1)):
        yield invalid("P1 F2", f"a flipped bit in a pack's {part}", finished(flipped(PAIR, at)), "checksum")
    yield with_no_basic_pack(
        invalid("P1 F2", "a flipped bit in a pack's count", flipped(finished(PAIR), 24), "checksum")
    )


def bounds():
    yield whole("P2", "a pack of 4,096 records", finished(pack(ONE_NONE, 4096)), [None] * 4096)
    for count in (0, MOST_RECORDS + 1, 2**32 - 1):
        yield invalid("P2", f"a pack of {count} records", pack(ONE_NONE, count))
    oversized = resealed(resealed(PAIR, 8, "<Q", (256 << 10) + 64), 16, "<Q", 256 << 10)
    yield invalid("P2", "a pack's frame of over 256 KiB", oversized, "invalid", "truncated")
    yield invalid("P2 Z1", "a pack with no content", finished(pack(b"", 1)))
    yield whole("P2", "a pack's content of 1 MiB", finished(with_unused_option(MIB)), [None])
    yield invalid("P2", "a pack's content of over 1 MiB", finished(with_unused_option(MIB + 1)))
    claim = around(zstd_of(ONE_NONE, size=100 * MIB), 1)
    yield invalid("P2", "a pack that claims 100 MiB of content", finished(claim))
    yield invalid("P2", "a pack that holds 100 MiB", finished(around(zstd_of(*run_of(100 * MIB)), 1)))
    yield invalid("P2", "a packed value of no bytes", finished(pack_of(b"\0", b"")))
    cell = ev.dumps(bytes(253))
    one_more = one_group(constant(cell), choice([b"", b"\0"], [1] + [0] * (MOST_RECORDS - 1)))
    yield invalid("P2", "packed values of over 1 MiB", finished(pack(one_more, MOST_RECORDS)))
    size = MIB - 16
    for name, blocks in (
        ("a constant", [b"\1\1\0" + uvar(size), *run_of(size)]),
        ("an option", [b"\1\1\3\1" + uvar(size - MOST_RECORDS), *run_of(size)]),
    ):
        bomb = around(zstd_of(*blocks), MOST_RECORDS)
        yield invalid("P2", f"{name} that expands to 4 GiB", finished(bomb))


def with_unused_option(content_size):
    """A pack of one None, whose content is filled up by an option that no record chooses."""
    filler = content_size - 10
    start = b"\1\1\3\2\1" + uvar(filler) + b"\0"
    return around(zstd_of(start, *run_of(filler), b"\0"), 1)


def values():
    records = [True, np.float64([1.5]), "a", {"x": np.int16([1, 2])}]
    data = finished(pack_of(*map(ev.dumps, records)))
    yield whole("P3 T5", "packed tensors, each padded within its own value", data, records)
    for rules, name, value, error in (
        ("V4", "an invalid value", b"\5\7", "invalid"),
        ("V8", "a byte after a value", b"\0\0", "invalid"),
        ("G5", "a value that needs the next one's bytes", b"\5", "truncated"),
        ("V2", "an unknown tag", b"\x40", "unsupported"),
        ("T6", "a tensor in a blob", b"\1\0\2\1\4\0", "invalid"),
    ):
        yield invalid(f"P3 {rules}", f"a pack with {name}", finished(pack_of(value, b"\0")), error)
    in_a_blob = finished(pack_of(b"\x8e\4\0", b"\0"))
    yield invalid("P3 T6 V2", "a pack with Bytes in a blob", in_a_blob, "invalid", "unsupported")


def groups():
    nones, truths = group(constant(b"\0")), group(constant(b"\5"), fixed([b"\1", b"\0"]))
    mixed = pack(b"\2" + bytes([1, 0, 1]) + nones + truths, 3)
    yield whole("P4 P7", "two groups whose records alternate", finished(mixed), [True, None, False])
    each = [group(constant(ev.dumps(str(number)))) for number in range(257)]
    most = pack(uvar(256) + bytes(range(256)) + b"".join(each[:256]), 256)
    yield whole("P4", "256 groups", finished(most), list(map(str, range(256))))
    for name, content, count in (
        ("no group", b"\0", 1),
        ("257 groups", uvar(257) + bytes(range(256)) + b"\0" + b"".join(each), 257),
        ("a number of groups that is not in its shortest form", b"\x81\0" + nones, 1),
        ("a group that has no record", b"\2\0\0" + nones * 2, 2),
        ("a record in a group that it does not have", b"\2\0\1\2" + nones * 2, 3),
        ("a group that has no column", b"\2\0\1" + nones + b"\0", 2),
        ("a byte after its content", ONE_NONE + b"\0", 1),
        ("a group too few", b"\2\0\1" + nones, 2),
        ("too short a membership", b"\2\0\1", 3),
        ("2^62 columns", b"\1" + uvar(2**62) + constant(b"\0"), 1),
        ("a count that is too high for its cells", one_group(fixed([b"\5\0"] * 2)), 3),
        ("a count that is too low for its cells", one_group(fixed([b"\5\0"] * 2)), 1),
    ):
        yield invalid("P4", f"a pack with {name}", finished(pack(content, count)))


def columns():
    numbers = [1, 2**40, -3]
    cells = [struct.pack("<q", number) for number in numbers]
    for planes in (1, 2, 8):
        content = one_group(constant(b"\4"), fixed(cells, planes))
        yield whole("P5 P6", f"a fixed column in {planes} planes", finished(pack(content, 3)), numbers)
    texts = ["abcd", "", "ef"]
    lengths = fixed([bytes([len(text)]) for text in texts])
    content = one_group(constant(b"\2"), lengths, varying([text.encode() for text in texts], 2))
    yield whole(
        "P5 P6", "a varying column in 2 planes, with an empty cell", finished(pack(content, 3)), texts
    )
    content = one_group(choice([b"\0", b"unused", b"\5"], [2, 0, 2]), choice([b"", b"\1"], [1, 0, 1]))
    yield whole("P5 P6", "an empty option and an unused one", finished(pack(content, 3)), [True, None, True])
    content = one_group(constant(b"\0"), varying([b"", b""], 255))
    yield whole("P5 P6", "a column of empty cells", finished(pack(content, 2)), [None, None])
    options = [ev.dumps(str(number)) for number in range(257)]
    content = one_group(choice(options[:256], [255, 0]))
    yield whole("P5", "256 options", finished(pack(content, 2)), ["255", "0"])
    yield invalid("P5", "a column of form 4", finished(pack(one_group(b"\4\1\0"), 1)), "unsupported")
    wraps = uvar(2**62)  # four of these are 0 in 64 bits
    for rules, name, column in (
        ("P5", "a constant of no bytes", b"\0\0"),
        ("P5", "a constant that overruns the content", b"\0\2\0"),
        ("P5", "fixed cells of no bytes", b"\1\1\0"),
        ("P5", "fixed cells whose total size wraps", b"\1\1" + wraps),
        ("P5", "lengths whose sum wraps", b"\2\1" + wraps * 4),
        ("P5", "a length that wraps in its planes", b"\2\4" + wraps + bytes(3)),
        ("P5", "lengths that overrun the content", b"\2\1\1\0\0\0"),
        ("P5", "a choice of no options", choice([], [0] * 4)),
        ("P5", "257 options", choice(options, [0] * 4)),
        ("P5", "options whose total size wraps", b"\3\4" + wraps * 4 + bytes(4)),
        ("P5", "a choice beyond the options", choice([b""], [0, 0, 0, 1])),
        ("P5", "too few choices", choice([b""], [0] * 3)),
        ("P6", "a fixed column in no planes", b"\1\0\1" + bytes(4)),
        ("P6", "a varying column in no planes", b"\2\0" + bytes(4)),
        ("P6", "planes that do not divide a cell", b"\1\2\1" + bytes(4)),
    ):
        yield invalid(rules, f"a pack with {name}", finished(pack(one_group(constant(b"\0"), column), 4)))


def files():
    facts = build_frame(ev.dumps({"a": 1}), kind=2)
    skippable = build_frame(b"anything", kind=128)
    mixed = finished(facts, NONE, PAIR, skippable, PAIR, NONE)
    records = [None, False, True, False, True, None]
    yield whole("P8 P10", "packs among other frames", mixed, records, metadata={"a": 1})
    yield whole("P8 L5", "two packed files joined", finished(PAIR) * 2, [False, True] * 2)
    yield whole("P10 L3", "a pack and no index", PAIR, [False, True], is_finished=False)
    yield invalid("P11 L6", "a torn pack", finished(NONE) + PAIR[:-8], "truncated")
    for name, count in (("one record too few", 1), ("one record too many", 3), ("no record", 0)):
        index = build_index([len(PAIR) + MARK + (count << 32)], len(PAIR), [PAIR])
        yield invalid("P9 L4", f"an index that gives a pack {name}", PAIR + index)
    huge = build_index([len(PAIR) + MARK + (2**30 << 32)], len(PAIR), [PAIR])
    yield invalid("P9 L4", "an index that gives a pack 2^30 records", PAIR + huge)
    as_record = build_index([len(PAIR)], len(PAIR), [PAIR])
    yield invalid("P9 L4", "an index that lists a pack as a record", PAIR + as_record)
    as_pack = NONE + build_index([64 + MARK + (1 << 32)], 64, [NONE])
    yield with_no_basic_pack(
        invalid("P9 L4", "an index that lists a record as a pack", as_pack), "unsupported"
    )
    other = pack_of(b"\5\1", b"\5\0")
    yield invalid("P9 L7", "a pack of another file", other + finished(PAIR)[len(PAIR) :], "checksum")


def lone_frames():
    vector = invalid("P10 F6", "a pack in place of a value", pack(ONE_NONE, 1))
    yield with_no_basic_pack(vector, "unsupported")
