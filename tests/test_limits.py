"""Hostile claims get a clear refusal from the library and every command, under caps on memory and time."""

import io
import json
import os
import resource
import sys
from pathlib import Path

import numpy as np
import pytest
import zstandard

import evalue_codec as ev
from evalue_codec import _cli
from tests.support.frame_bytes import build_frame, finished
from tests.support.helpers import Pipe, run_python
from tools.vectors.compression import in_pieces, zstd_of

HUGE = bytes.fromhex("ffffffffffffffff3f")
MILLION = bytes.fromhex("c0843d")


def bomb(claimed_dim, raw_size):
    stream = zstandard.ZstdCompressor().compressobj()
    stored = b"".join([*(stream.compress(bytes(1 << 24)) for _ in range(128)), stream.flush()])  # 2 GiB
    return build_frame(b"\1\0\2\1" + claimed_dim + b"\0", [stored], [(1, len(stored), raw_size)], version=1)


def in_a_blob(stored, raw_size):
    dim = ev.dumps(np.empty((0, raw_size), np.uint8))[5:]
    return build_frame(b"\1\0\2\1" + dim + b"\0", [stored], [(1, len(stored), raw_size)])


def refused():
    """For each case: a bare value or a frame, and what the error must say."""
    return {
        "list": (b"\x0b" + HUGE, "needs 1 byte"),
        "ints": (b"\x08" + HUGE + b"\4", "items needs"),
        "text": (b"\2" + HUGE, "text needs"),
        "tensor": (b"\1\0\0\1" + HUGE, "needs 4611686018427387903 bytes"),
        "nested": (
            (b"\x0b" + MILLION + b"\x0c" + MILLION + b"\0") * 32 + b"\x0e" + MILLION + bytes(10**6),
            "needs",
        ),
        "depth": (b"\6\1" * 65 + b"\0", "nested more than 64"),
        "keys": (
            b"\x0d\x81\x80\x40" + np.arange((1 << 20) + 1).astype([("", "<i8"), ("", "u1")]).tobytes(),
            "keys",
        ),
        "honest bomb": (bomb(bytes.fromhex("8080808020"), 8 << 30), "compressed blobs claim"),
        "lying bomb": (bomb(MILLION, 10**6), "does not hold 1000000 bytes"),
        "pieces": (in_a_blob(bytes(20), 10**7), "cannot list the pieces"),
        "a large piece": (in_a_blob(in_pieces((zstd_of(b"a", size=100 << 20), 1)), 10**6), "a piece holds"),
        "a large value": (build_frame(zstd_of(b"a", size=100 << 20), frame_flags=1), "cannot hold"),
        "a lying value": (build_frame(zstd_of(b"a", size=16 << 20), frame_flags=1), "not valid zstd"),
        "bytes": (build_frame(b"\x8e" + HUGE + b"\0", [b"a"]), "and blob 0 has 1"),
    }


def harmless():
    """Valid, and small as long as nothing expands or quotes them."""
    return {
        "empty": np.empty((2**50, 0)),
        "strings": np.empty((2**50, 0), np.dtypes.StringDType()),
        "sparse": ev.SparseTensor("coo", [2**30, 2**30], [[[1], [2]]], np.float32([3])),
        "bigint": 1 << 32_000_000,
    }


def cap_memory_and_time():
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (500 << 20),) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def evalue(*arguments):
    sys.argv, sys.stdout = ["evalue", *arguments], io.TextIOWrapper(output := io.BytesIO(), "utf-8")
    sys.stderr = sys.stdout
    status = _cli._run()
    sys.stdout.flush()
    text = output.getvalue().decode()
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    return status, text


COMMANDS = [
    *(["inspect", "--stats"], ["get", "."], ["dump"], ["diff", "other.ev"], ["convert", "out.ev"]),
    *(
        ["convert", "out.json", "--lossy"],
        ["convert", "out.npz", "--lossy"],
        ["verify"],
        ["recover", "out.ev"],
    ),
]


def check_refusals():
    cases = refused()
    cap_memory_and_time()
    for name, (data, cause) in cases.items():
        is_bare = data[0] != 0x89
        Path("in.ev").write_bytes(file := finished(build_frame(data) if is_bare else data))
        readers = [(ev.load, "in.ev"), (ev.load, Pipe(file, 1 << 20))]
        for read, source in readers + [(ev.loads, data), (ev.reference.loads, data)] * is_bare:
            with pytest.raises(ev.DecodeError, match=cause):
                read(source)
        for command, *rest in COMMANDS:
            status, text = evalue(command, "in.ev", *rest)
            assert cause in text, (name, command, text[-300:])
            assert status or command == "recover", (name, command)  # it keeps what larger limits could read
    print(json.dumps(list(cases)))


def check_harmless():
    cases = harmless()
    cap_memory_and_time()
    for name, value in cases.items():
        ev.save(value, "in.ev")
        ev.save(value + 1 if name == "bigint" else value, "other.ev")
        assert ev.diff(ev.load("in.ev"), value) == []
        assert len(repr(ev.EValue(value))) < 100
        for command, *rest in COMMANDS:
            status, text = evalue(command, "in.ev", *rest)
            assert status == (name == "bigint" and command == "diff"), (name, command, text[-300:])
            assert len(text) < 5000 or (name, command) == ("bigint", "get"), (name, command)
    print(json.dumps(list(cases)))


@pytest.mark.parametrize(("check", "count"), [("check_refusals", 14), ("check_harmless", 4)])
def test_under_caps(tmp_path, check, count):
    ev.save(None, tmp_path / "other.ev")
    code = f"import os, sys, tests.test_limits as t; os.chdir(sys.argv[1]); t.{check}()"
    assert (
        len(json.loads(run_python(code, tmp_path, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}))) == count
    )


def test_bytes_that_were_made_to_cost_much_are_refused_under_a_memory_cap():
    code = """
        import resource, numpy as np, evalue_codec as ev
        resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))

        def under(name, value):
            return ev.dumps(ev.Named("xx." + name, value)).replace(b"xx.", b"ev.")

        numbers = range(3, 30_000_000)
        nested = next(key for key in ((numbers, n) for n in range(99)) if hash(hash(key)) == hash(key))
        dtype = {"fields": [("a", ("|O", [0]), 0)], "size": 8, "aligned": False}
        column = np.empty((10**8, 0), np.dtypes.StringDType())
        image = {"mode": "L", "pixels": np.empty((2**28 - 1, 0), "u1"), "palette": None, "palette_mode": None}
        for data in (
            under("set", [numbers, np.int64(hash(numbers))]),
            under("dict", [(nested, 1), (np.int64(hash(nested)), 2)]),
            under("structured", ({"a": column}, {"dtype": dtype, "shape": [10**8], "scalar": False})),
            under("image", image | {"info": {}}),
        ):
            try:
                ev.loads(data)
            except ev.LimitError:
                print("refused")
        assert ev.loads(ev.dumps({numbers, np.int64(1)})) == {numbers, 1}
    """
    assert run_python(code).split() == ["refused"] * 4
