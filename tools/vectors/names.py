"""The vectors of spec/names.md. Each is written as a Named, so that making them needs no library."""

import numpy as np

import evalue_codec as ev

from .forms import invalid, valid

MOMENT = {"zone": None, "label": None, "fold": False}
POSIX = {"flavor": "posix", "pure": False}
POINT = {"fields": [("x", "int16", 0), ("tag", "<U2", 4)], "size": 12, "aligned": True}
RESPELLED = [("x", "<i2", 0), ("tag", "<U2", 4)]
TABLE = {"x": np.int16([7]), "tag": np.array(["é"], np.dtypes.StringDType())}
ONE_POINT = {"dtype": POINT, "shape": [1], "scalar": False}
PER_TENSOR = {"values": np.uint8([3, 5]), "scale": 0.5, "zero_point": 3, "axis": None}
PER_CHANNEL = {
    "values": np.int8([[1], [2]]),
    "scale": np.array([0.5, 2]),
    "zero_point": np.array([0, 1]),
    "axis": 0,
}
ROWS = {"values": np.float32([1, 2, 3]), "offsets": np.array([0, 1, 3]), "lengths": None, "dim": 1}
GREY = {"mode": "L", "pixels": np.uint8([[0, 1]]), "palette": None, "palette_mode": None, "info": {}}
PALETTE = {"mode": "P", "palette": b"\1\2\3\4\5\6", "palette_mode": "RGB"}
LAYER = {"keys": np.ones((1, 1, 1, 1), "f4"), "values": np.ones((1, 1, 1, 1), "f4")}
TWISTER = {"key": [1] * 624, "pos": 624}
SEEDS = {"entropy": [7], "spawn_key": [], "pool_size": 4, "n_children_spawned": 0}
PCG = {"type": "Generator", "algorithm": "PCG64", "gauss": None}
PCG |= {"state": {"state": {"state": 1, "inc": 3}, "has_uint32": 0, "uinteger": 0}, "seeds": SEEDS}
MARK = {"type": "numpy.ndarray", "dtype": None, "requires_grad": False}

# For each rule and name: valid values, then invalid ones by what is wrong with them.
CASES = [
    ("E2 W6", "ev.set", [[None, "a", 256, 1], []], {"an item twice": [1, 1.0], "a Tuple": (1,)}),
    ("E2", "ev.frozenset", [[(1, 2)]], {"a dict": {}}),
    (
        "E1 E3",
        "ev.deque",
        [([1, 2], {"maxlen": 2})],
        {
            "over maxlen": ([1, 2], {"maxlen": 1}),
            "no attributes": [1],
            "another attribute": ([], {"more": 1}),
        },
    ),
    ("E4", "ev.counter", [{"a": 2}, {30: 1}], {"a list": [1]}),
    (
        "E5",
        "ev.dict",
        [[(((1,),), None), (2**64, 1)]],
        {"a key twice": [(((),), 1), (((),), 2)], "no pairs": [1]},
    ),
    (
        "E6",
        "ev.range",
        [{"start": 0, "stop": 2**70, "step": -1}],
        {
            "a step of 0": {"start": 0, "stop": 1, "step": 0},
            "too many bits": {"start": 0, "stop": 2**4096, "step": 1},
        },
    ),
    ("E6", "ev.slice", [{"start": None, "stop": -1, "step": "a"}], {"no step": {"start": 0, "stop": 1}}),
    ("E7", "ev.namespace", [{"lr": 0.1, "__class__": None}], {"an int key": {1: 1}}),
    ("E7", "ev.simple_namespace", [{}], {"a list": []}),
    (
        "E8 W7",
        "ev.state_dict",
        [({"bn.w": np.float32([1])}, {"metadata": {"bn": {"version": 2}}})],
        {"no metadata": ({}, {})},
    ),
    ("E9", "ev.date", ["2024-02-29"], {"no such day": "2023-02-29", "the basic form": "20240229"}),
    (
        "E10",
        "ev.datetime",
        [
            ("2024-02-29T01:02:03.000004", MOMENT),
            ("2024-10-27T02:30:00+01:00", MOMENT | {"zone": "Europe/Paris", "fold": True}),
            ("2024-01-01T00:00:00+00:00", MOMENT | {"zone": "Mars/Olympus"}),
        ],
        {
            "a Z": ("2024-01-01T00:00:00Z", MOMENT),
            "a path as its zone": ("2024-01-01T00:00:00", MOMENT | {"zone": "../etc"}),
        },
    ),
    (
        "E10",
        "ev.time",
        [("23:59:00-03:00", MOMENT | {"label": "BRT"})],
        {
            "a label without an offset": ("23:59:00", MOMENT | {"label": "BRT"}),
            "no seconds": ("23:59", MOMENT),
        },
    ),
    (
        "E11",
        "ev.timedelta",
        [{"days": -1, "seconds": 86_399, "microseconds": 999_999}],
        {"a day of seconds": {"days": 0, "seconds": 86_400, "microseconds": 0}},
    ),
    (
        "E12",
        "ev.uuid",
        ["00000abc-0000-4000-8000-000000000001"],
        {"upper case": "00000ABC-0000-4000-8000-000000000001"},
    ),
    ("E13", "ev.decimal", ["-0.10", "1E+400", "NaN"], {"an underscore": "1_000"}),
    (
        "E14",
        "ev.path",
        [("/a/é", POSIX), (b"\xff", POSIX), ("C:\\a", {"flavor": "windows", "pure": True})],
        {"an unknown flavor": ("a", POSIX | {"flavor": "vms"})},
    ),
    (
        "E15",
        "ev.dtype",
        ["bfloat16", ">i2", "<M8[2D]", "str", ("uint8", [2, 3]), POINT],
        {
            "an unknown name": "float",
            "a field outside the size": POINT | {"size": 8},
            "fields that overlap": POINT | {"fields": [("a", "int16", 0), ("b", "uint8", 1)]},
        },
    ),
    ("E15", "ev.scalar_type", ["float32"], {"a structure": POINT}),
    (
        "E16",
        "ev.datetime64",
        [(np.array([0, -(2**63)]), {"unit": "ms", "scalar": False})],
        {
            "floats": (np.zeros(1), {"unit": "s", "scalar": False}),
            "no unit": (np.array([1]), {"unit": "", "scalar": False}),
        },
    ),
    (
        "E16",
        "ev.timedelta64",
        [(np.array(3), {"unit": "2D", "scalar": True})],
        {
            "a scalar of rank 1": (np.array([3]), {"unit": "s", "scalar": True}),
            "an unknown unit": (np.array([3]), {"unit": "x", "scalar": False}),
        },
    ),
    (
        "E17",
        "ev.structured",
        [(TABLE, ONE_POINT)],
        {
            "a column too few": ({"x": TABLE["x"]}, ONE_POINT),
            "another shape": (TABLE, ONE_POINT | {"shape": [2]}),
            "text too long": (TABLE | {"tag": np.array(["abc"], np.dtypes.StringDType())}, ONE_POINT),
        },
    ),
    ("E18", "ev.torch_dtype", ["bfloat16", "no_such_dtype"], {"a dot": "torch.float32"}),
    ("E18", "ev.device", ["cpu", "cuda:1"], {"a negative index": "cuda:-1"}),
    (
        "E19",
        "ev.quantized",
        [PER_TENSOR, PER_CHANNEL],
        {
            "floats": PER_TENSOR | {"values": np.zeros(1)},
            "a scale too few": PER_CHANNEL | {"scale": np.array([0.5])},
            "no such axis": PER_CHANNEL | {"axis": 2},
        },
    ),
    (
        "E20",
        "ev.jagged",
        [ROWS, ROWS | {"lengths": np.array([0, 2])}],
        {
            "offsets that fall": ROWS | {"offsets": np.array([2, 1])},
            "a row past the end": ROWS | {"lengths": np.array([1, 3])},
            "no such dim": ROWS | {"dim": 2},
        },
    ),
    (
        "E21",
        "ev.image",
        [GREY, GREY | PALETTE | {"info": {"transparency": 1}}],
        {
            "bands that differ from the mode": GREY | {"mode": "RGB"},
            "a palette in mode L": GREY | PALETTE | {"mode": "L"},
            "half a colour": GREY | PALETTE | {"palette": b"\1"},
        },
    ),
    (
        "E24",
        "ev.random",
        [TWISTER | {"gauss": 0.5}],
        {"a position past its key": TWISTER | {"pos": 625, "gauss": None}},
    ),
    (
        "E25",
        "ev.numpy_random",
        [PCG, PCG | {"type": "BitGenerator"}],
        {
            "a negative position": PCG | {"algorithm": "MT19937", "state": {"state": TWISTER | {"pos": -1}}},
            "a huge pool": PCG | {"seeds": SEEDS | {"pool_size": 2**40}},
        },
    ),
    (
        "E26",
        "ev.torch_random",
        [{"device": "nowhere", "state": b"\1"}],
        {"no state": {"device": "cpu", "state": b""}},
    ),
    (
        "E27",
        "ev.tensor",
        [
            (np.float32([1]), MARK),
            (np.float32([1]), MARK | {"type": "torch.Tensor"}),
            (np.float32([1]), MARK | {"type": "a.Newer"}),
        ],
        {"a list as its content": ([1], MARK), "no attributes": np.float32([1])},
    ),
    (
        "E27 W8",
        "ev.tensor",
        [(np.array(["cat", "dog"], np.dtypes.StringDType()), MARK | {"dtype": "<U3"})],
        {},
    ),
    (
        "E28",
        "ev.container",
        [({"a": 1}, {"type": "collections.OrderedDict"}), (b"a", {"type": "builtins.bytearray"})],
        {"content of another type": ([1], {"type": "builtins.bytearray"})},
    ),
    ("E22", "transformers.DynamicCache", [{"layers": [LAYER], "grows": True}], {}),
    (
        "E23",
        "transformers.EncoderDecoderCache",
        [
            dict.fromkeys(
                ("self_attention_cache", "cross_attention_cache"),
                ev.Named("transformers.DynamicCache", {"layers": [LAYER], "grows": True}),
            )
            | {"is_updated": {0: True}}
        ],
        {},
    ),
]


def named(name, value):
    """The bytes of any value under any name, which `dumps` would refuse."""
    data = ev.reference.dumps(ev.Named("x" * len(name), value))
    return bytes([15, len(name)]) + name.encode() + data[2 + len(name) :]


def everyday():
    for rules, name, good, bad in CASES:
        for number, value in enumerate(good, 1):
            yield valid(rules, f"{name} {number}", named(name, value), ev.Named(name, value))
        for fault, value in bad.items():
            yield invalid(rules, f"{name} with {fault}", named(name, value))


def equality():
    def decimal(text):
        return ev.Named("ev.decimal", text)

    def frozen(*items):
        return ev.Named("ev.frozenset", list(items))

    equal = {
        "an Int and a decimal": [1, decimal("1")],
        "two decimals": [decimal("1.0"), decimal("1.00")],
        "a Double and a decimal": [0.5, decimal("0.5")],
        "a scalar and a decimal": [np.int64(1), decimal("1")],
        "a complex number and a Bool": [1 + 0j, True],
        "both zeros": [0.0, -0.0],
        "Tuples": [(1, "a"), (decimal("1"), "a")],
        "frozensets": [frozen(1, 2), frozen(2.0, decimal("1"))],
        "two items beside a list": [1, 1, []],
    }
    for name, items in equal.items():
        yield invalid("E2", f"equal items: {name}", named("ev.set", items))
        yield invalid("E5 E2", f"equal keys: {name}", named("ev.dict", [(key, None) for key in items]))
    distinct = {
        "a Double and a decimal": [0.1, decimal("0.1")],
        "two NaNs": [decimal("NaN"), decimal("NaN")],
        "a String and Bytes": ["a", b"a"],
        "one instant at two offsets": [
            ev.Named("ev.datetime", (f"2024-01-01T0{hour}:00:00+0{hour}:00", MOMENT)) for hour in (0, 1)
        ],
        "one unknown name twice": [ev.Named("my.Handle", 1)] * 2,
    }
    for name, items in distinct.items():
        yield valid("E2", f"distinct items: {name}", named("ev.set", items), ev.Named("ev.set", items))


def spellings():
    decimals = ("007", "15E+2", "1E+0", "0.0000001", "NaN007", "1E+9999999999999999999")
    for rules, name, values in (
        ("E13 W9", "ev.decimal", ["1.50", "0.000001", "1E-7", "1.5E+3"]),
        ("E29 E13", "ev.decimal", decimals),
        ("E14 W10", "ev.path", [(".", POSIX), ("/", POSIX), ("../a", POSIX)]),
        ("E29 E14", "ev.path", [(text, POSIX) for text in ("a//b", "a/", "./a", "", b"a")]),
        ("E29 E14", "ev.path", [("C:/a", {"flavor": "windows", "pure": True})]),
        ("E29 E10", "ev.datetime", [("2024-01-01T00:00:00", MOMENT | {"zone": "Europe/Paris"})]),
        ("E29 E15", "ev.dtype", ["<i2", "<U05", "<M8[1D]", ">u1", ("uint8", [])]),
        ("E29 E15", "ev.scalar_type", [">i2", "<U5", "str"]),
        ("E29 E16", "ev.timedelta64", [(np.array([3]), {"unit": "1s", "scalar": False})]),
        ("E29 E17", "ev.structured", [(TABLE, ONE_POINT | {"dtype": POINT | {"fields": RESPELLED}})]),
        ("E29 E18", "ev.torch_dtype", ["float"]),
    ):
        for value in values:
            shown = repr(value[0] if type(value) is tuple and type(value[0]) in (str, bytes) else value)
            title = f"{name} spelled {shown}" if len(shown) < 30 else f"{name} in another spelling"
            yield valid(rules, title, named(name, value), ev.Named(name, value))
    for text in ("1e+5", "1E5", "1E+", ".5", "5.", "+5", "1E+" + "1" * 20):
        yield invalid("E13", f"ev.decimal spelled {text!r}", named("ev.decimal", text))


def newer_keys():
    coo = {"layout": "coo", "shape": [1], "indices": [np.array([[5]])], "values": np.ones(1)}
    for name, value in (
        ("ev.deque", ([1], {"maxlen": None, "future": 1})),
        ("ev.range", {"start": 0, "stop": 1, "step": 0, "future": 1}),
        ("ev.sparse", coo | {"future": 1}),
    ):
        yield valid("N10", f"{name} with a newer key", named(name, value), ev.Named(name, value))
