"""`exact=True`, and random generators."""

import argparse
import collections
import dataclasses
import datetime
import enum
import pathlib
import random
import uuid
import zoneinfo

import jax
import numpy as np
import PIL.Image
import pytest
import pytz
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from tests.support import strategies
from tests.support.helpers import assert_same

pytestmark = pytest.mark.torch


class Colour(enum.Enum):
    RED = 1


@dataclasses.dataclass
class Batch:
    x: np.ndarray
    rate: float
    sizes: tuple[int, ...]
    colour: Colour = Colour.RED


Pair = collections.namedtuple("Pair", "a b")
REGISTRY = ev.Registry()
for kind in (Colour, Batch, Pair):
    REGISTRY.register(kind)

LEAVES = [
    torch.arange(3),
    torch.ones(40, 40, dtype=torch.bfloat16).T,
    torch.nn.Parameter(torch.ones(2)),
    torch.ones(2, requires_grad=True),
    torch.eye(2).to_sparse(),
    torch.Size([2, 3]),
    torch.float16,
    jax.numpy.arange(3),
    np.arange(3.0),
    np.arange(2000),
    np.arange(3, dtype=">i2"),
    np.array(["a", "bcd"]),
    np.array([b"a"]),
    np.array(["a"], object),
    np.array([], "S2"),
    np.array(["a"], np.dtypes.StringDType()),
    np.arange(2).astype("M8[s]"),
    np.str_("a"),
    np.float32(1),
    np.float32,
    scipy.sparse.csr_matrix(np.eye(2)),
    scipy.sparse.coo_array(np.eye(2)),
    ev.SparseTensor.from_dense(np.eye(2)),
    bytearray(b"ab"),
    {1, "a", (2, frozenset([3]))},
    {Colour.RED: 1, datetime.date.min: 2},
    range(3),
    pathlib.Path("a"),
    uuid.UUID(int=1),
    datetime.datetime(2026, 1, 1, tzinfo=zoneinfo.ZoneInfo("Asia/Tokyo")),
    PIL.Image.new("L", (1, 1)),
    torch.nn.Linear(1, 1).state_dict(),
    Colour.RED,
    2**70,
    None,
]
VALUES = st.recursive(
    st.integers(0, len(LEAVES) - 1).map(lambda at: LEAVES[at]),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.tuples(inner),
        st.builds(Pair, inner, inner),
        st.builds(Batch, inner, st.sampled_from([1, 1.5, np.float32(2)]), st.sampled_from([(1,), [1]])),
        st.builds(argparse.Namespace, x=inner),
        st.lists(inner, max_size=2).map(collections.deque),
        *(
            st.dictionaries(st.sampled_from(["a", 1]), inner).map(kind)
            for kind in (
                dict,
                collections.OrderedDict,
                collections.Counter,
                lambda d: collections.defaultdict(list, d),
            )
        ),
    ),
    max_leaves=5,
)


def anatomy(value):
    if dataclasses.is_dataclass(value) or isinstance(value, argparse.Namespace):
        return type(value), anatomy(vars(value))
    if isinstance(value, dict):
        facts = getattr(value, "default_factory", None), getattr(value, "_metadata", None)
        return type(value), facts, [(anatomy(key), anatomy(item)) for key, item in value.items()]
    if isinstance(value, list | tuple | collections.deque):
        return type(value), list(map(anatomy, value))
    facts = (getattr(value, name, None) for name in ("dtype", "requires_grad", "tzinfo"))
    return type(value), ev.dumps(value, registry=REGISTRY), *map(str, facts)


@given(VALUES, st.sampled_from(["numpy", "torch", "jax"]))
def test_everything_comes_back_as_it_was_or_is_refused(value, framework):
    try:
        data = ev.dumps(value, exact=True, registry=REGISTRY, checksum=True)
    except ev.EncodeError as error:
        assert "Batch" in str(error)
        return
    assert anatomy(ev.loads(data, registry=REGISTRY, framework=framework)) == anatomy(value)


@given(strategies.values)
def test_plain_values_are_never_refused(value):
    assert_same(ev.loads(ev.dumps(value, exact=True), framework="torch"), ev.loads(ev.dumps(value)))


@pytest.mark.parametrize(
    "part",
    [
        Colour.RED,
        Pair(1, 2),
        Batch(np.ones(1), 1.0, ()),
        collections.defaultdict(lambda: 1),
        collections.UserDict(),
        memoryview(b""),
        np.ones(1).view(np.recarray),
        {np.int64(1): 2},
        {torch.Size([1])},
        type("Text", (str,), {})("a"),
        type("Day", (datetime.date,), {})(2026, 1, 1),
        datetime.datetime(2026, 1, 1, tzinfo=pytz.timezone("Asia/Tokyo")),
        scipy.sparse.lil_array((1, 1)),
    ],
    ids=lambda part: type(part).__name__,
)
def test_a_refusal_names_the_path(path, part):
    with pytest.raises(ev.EncodeError, match=r"^a\[1\].*would not come back as the type that it is"):
        ev.save({"a": [0, part]}, path, exact=True)
    assert not path.exists()


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_every_way_of_reading_keeps_the_framework(path, framework):
    tied = torch.nn.Parameter(torch.ones(50, 50))
    value = {"n": np.ones((50, 50)), "t": tied, "again": tied, "small": [np.ones(1), torch.ones(1)]}
    ev.save(value, path, exact=True)
    for mmap in (False, True):
        loaded = ev.load(path, framework=framework, mmap=mmap)
        assert anatomy(loaded) == anatomy(value)
        assert loaded["t"] is loaded["again"]
    for select, expected in {
        "n": value["n"],
        "n[1]": value["n"][1],
        "n[1, 1]": np.float64(1),
        "t[1, 1]": tied[1, 1],
        "small[*]": value["small"],
    }.items():
        assert anatomy(ev.load(path, select=select, framework=framework)) == anatomy(expected)
    with ev.Reader(path, framework=framework, fields=["n", "small"]) as reader:
        assert anatomy(reader[0]) == anatomy({"n": value["n"], "small": value["small"]})
        assert reader.lazy(0).keys() == {"n", "small"}
    ev.convert(path, path.with_suffix(".evt"))
    for file, options in ((path, {}), (path, {"drop": "small"}), (path.with_suffix(".evt"), {})):
        with ev.Reader(file, framework=framework, **options) as reader:
            lazy = reader.lazy(0)
            assert [type(lazy[key][0]) for key in "nt"] == [np.ndarray, torch.Tensor]
            assert isinstance(lazy["t"], ev.TensorRef)
    assert type(ev.load(path, select="t", type=np.ndarray)) is np.ndarray
    target = {"n": torch.zeros(50, 50, dtype=torch.float64), "t": np.zeros((50, 50), "f4")}
    assert ev.load_into(target, path, ignore=["again", "small"])["t"].all()


def test_the_command_keeps_the_marks_and_does_not_see_them(evalue):
    value = collections.OrderedDict(n=np.ones((50, 50)), t=torch.ones(2))
    ev.save(value, "exact.ev", exact=True)
    ev.save(value, "plain.ev")
    assert evalue("verify", "exact.ev").status == evalue("diff", "exact.ev", "plain.ev").status == 0
    assert evalue("hash", "exact.ev").text.split()[0] == ev.digest(value)
    assert evalue("convert", "exact.ev", "a.safetensors").status == 0
    evalue("convert", "exact.ev", "a.evt", "--where", "max(n) == 1")
    evalue("convert", "a.evt", "copy.ev")
    assert anatomy(ev.load("copy.ev", framework="jax")) == anatomy(value)


def draw(generator):
    if isinstance(generator, torch.Generator):
        return torch.randn(3, generator=generator).tolist()
    if isinstance(generator, random.Random):
        return generator.gauss(), generator.random()
    if isinstance(generator, np.random.BitGenerator):
        return generator.random_raw(3).tolist()
    return generator.standard_normal(3).tolist(), generator.bytes(4)


@pytest.mark.parametrize(
    "make",
    [
        random.Random,
        np.random.default_rng,
        np.random.RandomState,
        lambda seed: np.random.RandomState(np.random.Philox(seed)),
        lambda seed: np.random.Generator(np.random.MT19937([seed, 2**70])),
        np.random.SFC64,
        np.random.PCG64DXSM,
        lambda seed: torch.Generator().manual_seed(seed),
    ],
)
def test_a_generator_goes_on_where_it_was(path, make):
    generator = make(1)
    draw(generator)
    ev.save({"rng": generator}, path, exact=True)
    loaded = ev.load(path, framework="torch")["rng"]
    in_place = make(2)
    ev.load_into({"rng": in_place}, path)
    assert type(loaded) is type(generator)
    assert draw(loaded) == draw(in_place) == draw(generator)


def test_a_generator_spawns_the_same_children():
    generator = np.random.default_rng(1)
    generator.spawn(2)
    assert draw(ev.loads(ev.dumps(generator)).spawn(1)[0]) == draw(generator.spawn(1)[0])
    with pytest.raises(ev.EncodeError, match="SystemRandom"):
        ev.dumps(random.SystemRandom())
