"""What a newer writer may add, what an older one wrote, and metadata."""

import numpy as np

import evalue_codec as ev
from tests.support.frame_bytes import build_frame, build_index, finished
from tests.support.helpers import flipped, written

from .files import DATA, LARGE, NONE, whole, with_blobs
from .forms import invalid


def of_metadata(value, **overrides):
    return build_frame(ev.dumps(value), kind=2, **overrides)


def newer_frames():
    made_up = build_frame(b"\xffno value at all", kind=128)
    flagged = build_frame(bytes(range(100)), kind=255, frame_flags=0xFFFF)
    one = build_frame(ev.dumps(1))
    yield whole(
        "F5 L2", "made-up kinds among records", finished(made_up, NONE, flagged, one, made_up), [None, 1]
    )
    yield whole(
        "F5 L3", "a made-up kind after the index", finished(NONE) + made_up, [None], is_finished=False
    )
    yield invalid("F5", "a made-up kind that is damaged", flipped(finished(made_up, NONE), 33), "checksum")
    yield invalid("F5 F1", "a made-up kind with a blob", finished(build_frame(b"", [b"abcd"], kind=128)))
    yield invalid(
        "F5 L2", "a made-up kind that the index leaves out", made_up + NONE + build_index([64], 128, [NONE])
    )
    for mark in (4, 63):
        marked = NONE + build_index([64 + mark], 64, [NONE])
        yield invalid("L2", f"an entry with the reserved mark {mark}", marked, "unsupported", "invalid")
    newer = build_frame(b"\0", kind=4)
    listed = NONE + newer + build_index([64, 64 + 4], 128, [NONE, newer])
    yield invalid("L2 L4 F3", "a newer kind with its own mark", listed, "unsupported")
    yield invalid(
        "L2 L4", "a made-up kind that is listed as a record", made_up + build_index([64], 64, [made_up])
    )
    for kind in (4, 127):
        yield invalid("F3", f"kind {kind}", build_frame(b"\0", kind=kind), "unsupported")
    ignorable = [of_metadata({"a": 1}, frame_flags=0x0100), build_frame(b"\0", frame_flags=0xFF00)]
    yield whole(
        "F4", "flags that may be ignored", finished(*ignorable, frame_flags=0x8000), [None], metadata={"a": 1}
    )
    for flag in (0x02, 0x80):
        needed = finished(build_frame(b"\0", frame_flags=flag))
        yield invalid("F4", f"flag {flag:#04x}, which must be understood", needed, "unsupported")
    yield invalid("F4", "a compressed index", finished(NONE, frame_flags=1), "unsupported")
    yield invalid("F4", "compressed metadata", finished(of_metadata({}, frame_flags=1)), "unsupported")


def metadata():
    facts = {"model": "v3", "mean": np.float32([0.5]), "notes": bytes(4096)}
    yield whole("M1", "metadata", written([1], metadata=facts), [1], canonical=True, metadata=facts)
    yield whole("M1", "metadata and no record", written([], metadata={"a": 1}), [], True, metadata={"a": 1})
    unfinished = of_metadata({"a": 1}) + NONE
    yield whole(
        "M1 L3", "metadata of an unfinished file", unfinished, [None], is_finished=False, metadata={"a": 1}
    )
    first, second = of_metadata({"a": 1, "b": 2}), of_metadata({"c": 4, "a": 3})
    later = {"a": 3, "b": 2, "c": 4}
    yield whole("M2", "later keys win", finished(first, NONE, second, NONE), [None] * 2, metadata=later)
    joined = finished(first, NONE) + finished(second, NONE)
    yield whole("M2 L5", "metadata of two files joined", joined, [None] * 2, metadata=later)
    yield invalid("M1", "metadata that is no dict", finished(of_metadata([1])))
    yield invalid("M1", "metadata with int keys", finished(of_metadata({1: 1})))
    yield invalid("M1", "metadata with no value", finished(build_frame(b"", kind=2)), "invalid", "truncated")
    yield invalid("M1 V6", "metadata with a key twice", finished(build_frame(b"\x0c\2\0\0\0\0", kind=2)))
    for name, value in (("a tensor", b"\1\0\2\1\4\0"), ("Bytes", b"\x8e\4\0")):
        yield invalid(
            "M1 T6", f"metadata with {name} in a blob", finished(build_frame(b"\x0c\1\1a" + value, kind=2))
        )
    yield invalid("M1", "damaged metadata", flipped(finished(first, NONE), 36), "checksum")
    other = of_metadata({"a": 9, "b": 2}) + finished(first, NONE)[len(first) :]
    yield invalid("L7", "metadata of another file", other, "checksum")


def version_1():
    old = build_frame(b"\0", version=1)
    yield whole("O1", "a file of version 1", finished(old, version=1), [None])
    yield whole("O1", "version 2 after version 1", finished(old, version=1) + finished(old, NONE), [None] * 3)
    yield whole("O1", "a blob of version 1", with_blobs([0], [b"abcd"], version=1), [[DATA]])
    large = build_frame(b"\1\0\2\1\x81\x80\4\0", [LARGE.tobytes()], version=1)
    yield whole("O1", "a large blob of version 1, with one CRC", finished(large, version=1), [LARGE])
    in_a_blob = finished(build_frame(b"\x8e\4\0", [b"abcd"], version=1), version=1)
    yield whole("O1 B5", "Bytes in a blob of version 1", in_a_blob, [b"abcd"])
    yield invalid("O1 G4", "flags in version 1", finished(build_frame(b"\0", version=1, frame_flags=0x100)))
    for kind in (2, 128):
        yield invalid(
            "O1", f"kind {kind} in version 1", build_frame(b"\x0c\0", version=1, kind=kind), "unsupported"
        )
    yield invalid("O1", "an index of version 1 with a mark", finished(of_metadata({"a": 1}), version=1))
