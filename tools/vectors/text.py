"""The text form."""

import datetime
import struct

import ml_dtypes
import numpy as np

import evalue_codec as ev

from .forms import neutral


def valid(rules, name, text, *records, metadata=None):
    data = text if isinstance(text, bytes) else text.encode()
    facts = {"hex": data.hex(), "expected": neutral(list(records))}
    return (
        {"name": name, "rules": rules.split()} | facts | ({"metadata": neutral(metadata)} if metadata else {})
    )


def refused(rules, name, text, line=1):
    data = text if isinstance(text, bytes) else text.encode()
    return {"name": name, "rules": rules.split(), "hex": data.hex(), "error": "invalid", "line": line}


def lines():
    yield valid("S1", "a byte order mark, CRLF and no last line end", "\ufeff[\r\n1]\r\n2", [1], 2)
    yield refused("S1", "UTF-16", "1\n".encode("utf-16"))
    yield refused("S1", "UTF-16 with no byte order mark", "1\n".encode("utf-16-le"))
    yield refused("S1", "Latin-1", '1\n"é"\n'.encode("latin-1"), 2)
    yield refused("S1", "lines that end with CR alone", "# comment\r1\r")
    yield valid("S2", "comments and white space", '# a\n\t[ 1 , # b\n\n "#" ] # c', [1, "#"])
    yield refused("S2", "text that spans lines", '"a\nb"')
    yield valid("S3", "no record", "evt 1\n")
    joined = 'evt 1\nmetadata {"a": 1, "b": 2}\n1\nevt 1\nmetadata {"a": 3}\n2\n'
    yield valid("S3", "two files, joined", joined, 1, 2, metadata={"a": 3, "b": 2})
    yield refused("S3", "a newer version", "evt 2\n")
    yield refused("S3", "two records in a line", "1 2")
    yield refused("S3", "metadata that is no dict", "\nmetadata [1]", 2)


def values():
    yield valid(
        "S4", "scalars", "[None, True, -12, 0xff, 1e-3, .5, -inf]", [None, True, -12, 255, 1e-3, 0.5, -np.inf]
    )
    yield valid("S4", "a large integer", str(2**70), 2**70)
    yield valid("S4", "containers", '{"a": (1), (1, None): [], 2: {},}', {"a": (1,), (1, None): [], 2: {}})
    yield valid(
        "S4", "numbers with a dtype", "(int8(-3), complex64(1, 2))", (np.int8(-3), np.complex64(1 + 2j))
    )
    names = [ev.Named("a b", 1), ev.Named("ev.date", datetime.date(2026, 3, 1).isoformat())]
    yield valid("S4", "names", '[@"a b" 1, @ev.date "2026-03-01"]', names)
    yield refused("S4", "a missing comma", '[\n"a"\n"b"]', 3)
    yield refused("S4", "a repeated key", "{1: 0,\n1.0: 0}", 2)
    yield refused("S4", "a list as a key", "{[1]: 0}")
    yield refused("S4", "a list that does not end", "[1,\n", 1)
    yield refused("S4", "a malformed name", '[\n@ev.date "soon"]', 2)
    yield refused("S4", "65 lists inside one another", "[" * 65 + "]" * 65)
    yield refused("S4", "4,301 digits", "1" * 4301)
    yield valid("S5", "escapes", r'"\\\"\n\r\t\xe9\u20ac\U0001f600"', '\\"\n\r\té€😀')
    yield valid("S5", "pieces", '("a" +\n"b", b"a\\xff" + x"00")', ("ab", b"a\xff\0"))
    yield refused("S5", "an unknown escape", r'"C:\data"')
    yield refused("S5", "a surrogate", r'"\ud83d\ude00"')
    yield refused("S5", "bytes that are not ASCII", 'b"é"')
    yield refused("S5", "text joined to bytes", '"a" + b"b"')


def tensors():
    matrix = np.array([[1, 2, 3], [4, 5, 6]], "i2")
    yield valid("S6", "a matrix", "int16[2,3] [[1, 2, 3], [4, 5, 6]]", matrix)
    yield valid(
        "S6", "a dim order", "int16[2,3] order(1,0) [[1, 2, 3], [4, 5, 6]]", np.asfortranarray(matrix)
    )
    yield valid(
        "S6", "rank 0, and empty", "(uint8[] 7, uint8[9,0] [])", (np.array(7, "u1"), np.zeros((9, 0), "u1"))
    )
    yield refused("S6", "a row that is too short", "int16[2,2] [\n[1, 2],\n[3],\n]", 3)
    yield refused("S6", "a huge shape", "uint8[4000000000000] [1]")
    yield refused("S6", "an order with an axis twice", "uint8[1,1] order(0,0) [[1]]")
    yield valid("S7", "bools", "bool[2] [True, False]", np.array([True, False]))
    yield valid("S7", "complex numbers", "complex64[1] [(1.5, -2)]", np.array([1.5 - 2j], "c8"))
    yield valid("S7", "the ends of int4", "int4[2] [-8, 7]", np.array([-8, 7], ml_dtypes.int4))
    yield refused("S7", "an integer out of range", "uint8[2] [\n1,\n256,\n]", 3)
    yield refused("S7", "a fraction among integers", "int32[1] [1.0]")
    yield valid("S8", "rounding", "bfloat16[2] [3.14, 257]", np.array([3.140625, 256], ml_dtypes.bfloat16))
    yield valid("S8", "NaNs", "float32[2] [nan, -nan]", np.array([0x7FC00000, 0xFFC00000], "<u4").view("<f4"))
    yield refused("S8", "a number beyond the range", "float16[1] [1e5]")
    yield refused("S8", "a number that would become zero", "float32[1] [1e-60]")
    yield refused("S8", "a Double beyond the range", "1e999")
    yield refused("S8", "an infinity in a type that has none", "float8_e4m3fn[1] [inf]")
    yield valid(
        "S9", "a NaN with a payload", "bits:7ff8000000000001", *struct.unpack("<d", b"\1\0\0\0\0\0\xf8\x7f")
    )
    yield valid("S9", "an element's bits", "float16[1] [bits:3c00]", np.ones(1, "f2"))
    yield refused("S9", "too many bits", "float16[1] [bits:10000]")
    yield valid("S10", "tied tensors", "(tied(1) int8[1] [5],\ntied(1))", (np.array([5], "i1"),) * 2)
    yield refused("S10", "a tie to another record", "tied(1) int8[1] [5]\ntied(1)", 2)
    yield refused("S11", "the abridged form", 'float32[9999] abridged {"digest": "00"}')
