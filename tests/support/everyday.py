"""Values from real programs, one or more for each name of spec/names.md."""

import argparse
import collections
import datetime as dt
import uuid
import warnings
from decimal import Decimal
from pathlib import Path, PurePosixPath, PureWindowsPath
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import numpy as np

PARIS = ZoneInfo("Europe/Paris")
RECORD = np.dtype(
    [("id", "i4"), ("name", "U4"), ("at", "M8[s]"), ("box", "f2", (2,)), ("inner", [("b", "S2")])], align=True
)


def state_dict():
    state = collections.OrderedDict({"bn.weight": np.ones(2, "f4")})
    state._metadata = collections.OrderedDict({"": {"version": 1}, "bn": {"version": 2}})
    return state


def without_libraries():
    """By the rule that each is a case of."""
    return {
        "E2": [{3, "a", (1, 2), None}, frozenset({frozenset({1}), frozenset()}), set()],
        "E3": [collections.deque([1, "a"], maxlen=5), collections.deque()],
        "E4": [collections.Counter("abca"), collections.Counter({30: 1, dt.date(2024, 1, 1): -2})],
        "E5": [{uuid.UUID(int=1): 1, (1, (2,)): 2, 2**70: 3}],
        "E6": [range(1, 10**20, 3), slice(None, -1, "a")],
        "E7": [argparse.Namespace(out=Path("a"), lr=0.1), SimpleNamespace(**{"a b": [1]})],
        "E8": [state_dict()],
        "E9": [dt.date(2024, 2, 29)],
        "E10": [
            dt.datetime(2024, 2, 29, 1, 2, 3, 4),
            dt.datetime(2024, 10, 27, 2, 30, tzinfo=PARIS, fold=1),
            dt.datetime(2024, 3, 31, 2, 30, tzinfo=PARIS),
            dt.datetime(1, 1, 1, tzinfo=dt.UTC),
            dt.time(23, 59, tzinfo=dt.timezone(dt.timedelta(hours=-3, seconds=1), "mine")),
            dt.time(1, tzinfo=PARIS),
        ],
        "E11": [dt.timedelta.min, dt.timedelta(microseconds=-1)],
        "E12": [uuid.UUID(int=0xABC << 100)],
        "E13": [Decimal("-0.10"), Decimal("1E+400"), Decimal("-sNaN12"), Decimal("Infinity")],
        "E14": [Path("/a/é.ev"), PureWindowsPath(r"C:\a"), PurePosixPath("\udcff")],
        "E15": [
            np.dtype("f4"),
            np.dtype(">i2"),
            np.dtype("M8[2D]"),
            np.dtypes.StringDType(),
            RECORD,
            np.float32,
        ],
        "E16": [
            np.array([["2024-02-29", "NaT"]], "M8[ms]").T,
            np.datetime64("2024"),
            np.timedelta64(-3, "ns"),
        ],
        "E17": [
            np.array([(1, "é", 9, (1, 2), (b"a",))] * 2, RECORD),
            np.zeros((), "u1,f8")[()],
            np.zeros(0, RECORD),
        ],
    }


def with_libraries():
    import torch
    from PIL import Image

    weights, rows = torch.arange(6.0).reshape(2, 3), torch.arange(8.0).reshape(4, 2)
    palette = Image.frombytes("P", (2, 1), b"\0\1")
    palette.putpalette(b"\1\2\3\4\5\6")
    palette.info["transparency"] = 1
    with warnings.catch_warnings(action="ignore"):
        quantized = [
            torch.quantize_per_tensor(weights, 0.5, 3, torch.quint8),
            torch.quantize_per_channel(
                weights, torch.tensor([0.5, 2]).double(), torch.tensor([0, 1]), 0, torch.qint8
            ),
        ]
    return {
        "E18": [torch.bfloat16, torch.device("cpu"), torch.device("cuda:1")],
        "E19": quantized,
        "E20": [
            torch.nested.nested_tensor_from_jagged(rows, torch.tensor([0, 1, 4])),
            torch.nested.nested_tensor_from_jagged(rows, torch.tensor([0, 2, 4]), torch.tensor([1, 2])),
        ],
        "E21": [
            Image.frombytes("RGB", (1, 2), b"abcdef"),
            palette,
            Image.frombytes("1", (9, 1), b"\xa0\x80"),
        ],
    }


def everything():
    return [value for values in (without_libraries() | with_libraries()).values() for value in values]
