"""Digests, built here from the rules and not by the package."""

import datetime
import hashlib
import struct

import numpy as np

import evalue_codec as ev
from tests.support.frame_bytes import build_frame, finished


def count(number):
    return struct.pack("<Q", number)


def sha(data):
    return hashlib.sha256(data).digest()


def text(value):
    return b"\x02" + count(len(value.encode())) + value.encode()


def integer(number):
    return b"\x04" + struct.pack("<q", number)


def named(name, inner):
    return b"\x0f" + count(len(name)) + name.encode() + inner


def unordered(tag, *entries):
    return tag + count(len(entries)) + b"".join(sorted(map(sha, entries)))


def vector(rules, name, stored, hashed):
    """`stored` is a value, or a bytearray of its bytes."""
    data = stored if isinstance(stored, bytearray) else ev.dumps(stored)
    facts = {"hex": data.hex(), "hashed": hashed.hex(), "digest": sha(hashed).hex()}
    return {"name": name, "rules": rules.split()} | facts


def values():
    yield vector("H1", "None", None, b"\0")
    yield vector("H1", "a String", "né", text("né"))
    yield vector("H1", "Bytes", b"ab", b"\x0e" + count(2) + b"ab")
    yield vector("H1", "a Bool", True, b"\x05\x01")
    yield vector("H1", "an Int", -2, integer(-2))
    yield vector("H1", "a negative zero", -0.0, b"\x03" + bytes(7) + b"\x80")
    yield vector("H1", "a Tuple", (1, 2), b"\x06" + count(2) + integer(1) + integer(2))
    numbers = b"\x0b" + count(2) + integer(1) + integer(2)
    yield vector("H1", "an IntList", [1, 2], numbers)
    yield vector("H1", "a List of the same Ints", bytearray(b"\x0b\x02" + integer(1) + integer(2)), numbers)

    matrix = np.arange(6, dtype="<i2").reshape(2, 3)
    elements = b"\x01\x02" + count(2) + count(2) + count(3) + matrix.tobytes()
    yield vector("H2", "a Tensor", matrix, elements)
    yield vector("H2", "the same in another dim order", np.asfortranarray(matrix), elements)
    yield vector(
        "H2", "an empty Tensor", np.zeros((0, 3), "f4"), b"\x01\x06" + count(2) + count(0) + count(3)
    )
    truths = b"\x01\x0b" + count(1) + count(2) + b"\0\1"
    yield vector("H2", "a bool whose byte is 2", bytearray(b"\x01\x0b\x00\x01\x02\x00\x02"), truths)

    entries = unordered(b"\x0c", text("a") + integer(1), text("b") + b"\0")
    yield vector("H3", "a dict", {"a": 1, "b": None}, entries)
    yield vector("H3", "the same in another order", {"b": None, "a": 1}, entries)
    yield vector("H3", "an empty DictIntKey", bytearray(b"\x0d\x00"), unordered(b"\x0c"))
    yield vector(
        "H3", "an ev.map", {1: 2, "a": 3}, unordered(b"\x0c", integer(1) + integer(2), text("a") + integer(3))
    )
    day = named("ev.date", text("2026-03-01"))
    yield vector("H3", "an ev.dict", {datetime.date(2026, 3, 1): 1}, unordered(b"\x0c", day + integer(1)))

    yield vector("H4", "an unknown name", ev.Named("my.Type", 1), named("my.Type", integer(1)))
    yield vector("H4", "an ev.bigint", 2**64, named("ev.bigint", b"\x0e" + count(9) + bytes(8) + b"\1"))
    yield vector("H4", "an ev.scalar", np.uint8(7), named("ev.scalar", b"\x01\x00" + count(0) + b"\7"))
    spelled = ev.Named("ev.decimal", "007")
    yield vector("H4 E29", "a decimal with leading zeros", spelled, named("ev.decimal", text("007")))
    yield from marks()
    versioned = ev.Named("ev.state_dict", ({"a": 1, "b": None}, {"metadata": {"": {"version": 2}}}))
    yield vector("H7", "an ev.state_dict", versioned, entries)
    yield vector("H5", "a set", {1, "a"}, named("ev.set", unordered(b"\x0b", integer(1), text("a"))))


def marks():
    def exact(value):
        return bytearray(ev.dumps(value, exact=True))

    strings = b"\x06" + count(2) + b"\x0b" + count(1) + integer(1) + b"\x0b" + count(1) + text("cat")
    yield vector("H4 W8", "text of a fixed width", np.array(["cat"]), named("ev.strings", strings))
    yield vector("H4", "a marked Tensor", exact(np.uint8([7])), b"\x01\x00" + count(1) + count(1) + b"\7")
    yield vector("H4", "a marked scalar of text", exact(np.str_("cat")), text("cat"))
    yield vector("H4", "a marked container", exact(bytearray(b"a")), b"\x0e" + count(1) + b"a")
    newer = b"\x06" + count(2) + b"\0" + unordered(b"\x0c", text("type") + text("a.Newer"))
    mark = ev.Named("ev.container", (None, {"type": "a.Newer"}))
    yield vector("H4", "a mark of an unlisted type", mark, named("ev.container", newer))
    attributes = {"type": "builtins.bytearray", "dtype": None}
    hashed = unordered(b"\x0c", text("type") + text("builtins.bytearray"), text("dtype") + b"\0")
    newer = b"\x06" + count(2) + b"\x0e" + count(0) + hashed
    mark = ev.Named("ev.container", (b"", attributes))
    yield vector("H4 N10", "a mark with a newer key", mark, named("ev.container", newer))


def files():
    none = build_frame(b"\0")
    true = build_frame(b"\x05\x01")
    yield vector("H6", "a file of one record", bytearray(finished(true)), b"\x05\x01")
    yield vector(
        "H6", "a file of two", bytearray(finished(none, true)), b"\xff" + sha(b"\0") + sha(b"\x05\x01")
    )
    yield vector("H6", "a file of none", bytearray(finished()), b"\xff")
