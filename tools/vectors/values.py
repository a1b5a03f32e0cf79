import functools
import struct

import numpy as np

import evalue_codec as ev
from evalue_codec._format.dtypes import DTYPES, numpy_dtype

from .forms import invalid, valid
from .names import named

dumps = ev.reference.dumps
MATRIX = np.arange(6, dtype=np.uint8).reshape(2, 3)


def written(rules, name, value):
    return valid(rules, name, dumps(value), value)


def building_blocks():
    yield valid("G1 V1", "an Int", "04 0102000000000080", 0x0201 - 2**63)
    yield valid("G2 V1", "a count of two bytes", "0e 8001" + "00" * 128, bytes(128))
    yield invalid("G2", "an overlong count", "0e 8000")
    yield invalid("G2", "a count of 2^63", "0e 80808080808080808001")
    yield valid("G3 V1", "text counts bytes", "02 06 c3a9 f09f9880", "é😀")
    for name, data in (
        ("a surrogate", "03 eda080"),
        ("an overlong form", "02 c080"),
        ("a cut character", "01 c3"),
        ("a character that starts with its second byte", "02 a9a9"),
        ("a character whose second byte is ASCII", "02 c341"),
        ("a character above U+10FFFF", "04 f4908080"),
    ):
        yield invalid("G3", name, "02" + data)
    yield invalid("G3", "a key that is not UTF-8", "0c 01 01ff 00")
    yield invalid("G3", "a name that is not UTF-8", "0f 01ff 00")
    for name, data in (
        ("Double", "03 00"),
        ("Int", "04 00"),
        ("Bool", "05"),
        ("count", "02 80"),
        ("int key", "0d 01 00"),
        ("IntList", "08 02 02 010002"),
        ("DoubleList", "09 01 00"),
    ):
        yield invalid("G5", f"a cut {name}", data, "truncated")
    yield invalid("G5", "no bytes", "", "truncated")
    for tag in (2, 6, 7, 9, 10, 11, 12, 14, 15):
        yield invalid("G5", f"tag {tag} claims 2^63 - 1", f"{tag:02x} ffffffffffffffff7f", "truncated")
    yield invalid("G5", "an IntList whose size wraps around 2^64", "08 808080808080808020 04", "truncated")


def tags():
    yield valid("V1", "None", "00", None)
    yield valid("V1 V4", "a Tuple of Bools", "06 02 0501 0500", (True, False))
    yield invalid("V2", "tag 16", "10", "unsupported")
    yield invalid("V2", "a frame's first byte", "89")
    yield invalid("V2 B5", "Bytes in a blob, outside a frame", "8e 04 00", "unsupported")
    for name, bits in (("negative zero", "0000000000000080"), ("a NaN with a payload", "010000000000f8ff")):
        yield valid("V3", name, "03" + bits, struct.unpack("<d", bytes.fromhex(bits))[0])
    yield invalid("V4", "a Bool of 2", "05 02")
    yield invalid("V4", "a BoolList with a 7", "07 02 01 07")
    yield invalid("V5", "an IntList of uint64", "08 00 1d")
    yield invalid("V5 T2", "an IntList of dtype 12", "08 00 0c", "invalid", "unsupported")
    yield valid("V6", "text keys keep their order", "0c 02 0162 00 0161 00", {"b": None, "a": None})
    yield valid("V6", "an int key", "0d 01 ffffffffffffffff 00", {-1: None})
    yield invalid("V6", "a text key twice", "0c 02 0161 00 0161 00")
    yield invalid("V6", "an int key twice", "0d 02" + "0100000000000000 00" * 2)
    yield valid("V7", "64 levels", "0601" * 64 + "00", functools.reduce(lambda v, _: (v,), range(64), None))
    yield invalid("V7", "65 levels", "0601" * 64 + "0b00", "limit")
    yield invalid("V7", "65 levels of names", "0f00" * 65 + "00", "limit")
    deepest = functools.reduce(lambda v, _: (v,), range(64), [np.array(7, np.uint8)])
    yield valid("V7", "a TensorList inside 64 levels", "0601" * 64 + "0a 01 00 00 00 07", deepest)
    yield invalid("V8", "a trailing byte", "00 00")


def tensors():
    yield valid("T1", "rank 0", "01 00 00 00 07", np.array(7, np.uint8))
    yield written("T1", "rank 64", np.zeros((1,) * 64, np.uint8))
    yield invalid("T1", "rank 65", "01 00 00 41" + "01" * 65 + "00")
    yield invalid("T1", "an unknown flag", "01 00 04 00 07", "unsupported")
    yield invalid("T1 G5", "a cut tensor", "01 00 00 01 03 0708", "truncated")
    for code, dtype in DTYPES.items():
        yield written("T2 T5", dtype.name, np.frombuffer(bytes([1, 0] * dtype.size), numpy_dtype(code)))
    yield invalid("T2", "dtype 12", "01 0c 00 00 00", "unsupported")
    yield written("T3", "the largest empty tensor", np.zeros((0, 2**63 - 1), np.uint8))
    yield invalid("T3", "an empty tensor of 2^63 bytes", "01 02 00 02 00 808080808080808040")
    yield valid("T4 W3", "a transposed matrix", "01 00 01 02 0302 0100 000102030405", MATRIX.T)
    yield written(
        "T4 W3", "channels-last", np.arange(12, dtype=np.uint8).reshape(1, 2, 2, 3).transpose(0, 3, 1, 2)
    )
    yield valid("T4 W3", "C order, stated", "01 00 01 02 0203 0001 000102030405", MATRIX, canonical=False)
    yield valid(
        "T4 W3",
        "an order that moves only a dim of size 1",
        "01 00 01 03 020103 000201 000102030405",
        MATRIX[:, None],
        False,
    )
    yield written(
        "T4 W3",
        "channels-last with a last dim of size 1",
        np.arange(24, dtype="u1").reshape(2, 4, 1, 3).transpose(0, 3, 1, 2),
    )
    yield invalid("T4", "an axis that is not there", "01 00 01 02 0101 0002 07")
    yield invalid("T4", "an axis twice", "01 00 01 02 0101 0000 07")
    yield valid(
        "T5", "padding counts from the outermost value", "0601 01 04 00 01 00 00", (np.zeros(0, np.int64),)
    )
    yield invalid("T5 G4", "padding that is not zero", "01 02 00 01 01 ff 0700")
    yield invalid("T6", "a blob outside a frame", "01 00 02 00 00")
    yield valid("T7", "a bool of 7", "01 0b 00 01 01 07", np.frombuffer(b"\7", bool))


def names():
    for name in ("my.Type", "ev.future"):
        yield written("N1", f"the unknown name {name}", ev.Named(name, [None]))
    yield valid(
        "N2", "a List for a DoubleList", named("ev.complex", ev.EValue.from_list([1.0, 2.0])), 1 + 2j, False
    )
    for number in (2**63, -(2**63) - 1, -(2**71)):
        yield written("N3", str(number), number)
    yield invalid("N3", "a bigint within int64", named("ev.bigint", b"\1"))
    yield invalid("N3", "a bigint with a byte too many", named("ev.bigint", bytes(8) + b"\1\0"))
    yield invalid("N3", "a bigint that is a String", named("ev.bigint", "1"))
    yield written("N4", "a complex number", 1 - 2j)
    yield invalid("N4", "a complex number of Ints", named("ev.complex", [1, 2]))
    yield written("N5", "a float32", np.float32(0.1))
    yield invalid("N5", "a scalar of rank 1", named("ev.scalar", np.zeros(1)))
    yield written("N6", "mixed keys", {None: 1, (1, b"a"): 2, 0.5: 3, "a": 4})
    yield invalid("N6", "a Tuple of three", named("ev.map", [(None, 1, 2)]))
    yield invalid("N6", "true and 1", named("ev.map", [(True, None), (1, None)]))
    yield invalid("N6", "a nested Tuple as a key", named("ev.map", [(((1,),), None)]))
    yield invalid("N6", "a bigint as a key", named("ev.map", [(2**64, None)]))
    yield written("N7", "Strings", np.array([["a", "é"]], np.dtypes.StringDType()))
    yield written("N7", "Bytes", np.array([b"a\0"], object))
    yield invalid("N7", "strings with no shape", named("ev.strings", ["a"]))
    yield invalid("N7", "strings with a negative dim", named("ev.strings", ([-1, -1], ["a"])))
    yield invalid("N7", "too few strings", named("ev.strings", ([2], ["a"])))
    yield invalid("N7", "Strings beside Bytes", named("ev.strings", ([2], ["a", b"b"])))


def choices():
    yield valid("W1", "a BoolList", "07 02 01 00", [True, False])
    yield valid("W1", "a DoubleList", "09 01 000000000000f83f", [1.5])
    yield valid("W1", "a TensorList", "0a 01 00 00 00 07", [np.array(7, np.uint8)])
    yield valid("W1", "a mixed List", "0b 02 0501 00", [True, None])
    yield valid("W1", "an empty list and dict", "06 02 0b00 0c00", ([], {}))
    yield valid("W1", "a List of Bools", "0b 01 0501", [True], canonical=False)
    yield valid(
        "W1", "empty typed containers", "06 05 0700 080000 0900 0a00 0d00", ([], [], [], [], {}), False
    )
    for number in (255, -128, 256, -129, 65536, -32769, 2**32):
        yield written("W2 V5", f"[{number}]", [number])
    yield valid("W2", "a wider IntList", "08 01 03 07000000", [7], canonical=False)
    yield valid("W4", "-1 as int4", "01 28 00 00 0f", np.array(-1, numpy_dtype(40)))


def executorch():
    yield valid("X1", "an Int", "04 0000000000000102", 0x0102)
    yield valid("X1", "a String", "02 00000002 c3a9", "é")
    yield valid("X1", "a Bool of 7", "05 07", True, canonical=False)
    yield invalid("X1", "a container", "06 00", "unsupported")
    yield valid("X2", "a float16 tensor", "01 05 01 00000001 3e00", np.float16([1.5]))
    yield invalid("X2", "an int16 tensor", "01 02 00 0001", "unsupported")
    yield invalid("X2", "a negative dim", "01 00 01 ffffffff")
    yield invalid("X3", "a cut tensor", "01 00 01 00000003 0708", "truncated")
    yield invalid("X3", "a trailing byte", "00 00")
    yield invalid("X4", "a lost string", b"\2org.pytorch.executorch.EValue@7e9e5f8a")
