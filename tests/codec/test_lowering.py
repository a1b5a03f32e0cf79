import collections
import dataclasses
import enum
import types

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import ROOT, assert_same, run_python

TEXT = np.dtypes.StringDType()
Pair = collections.namedtuple("Pair", "a b")
Level = enum.IntEnum("Level", {"LOW": 1, "HUGE": 2**70})


class Colour(str, enum.Enum):  # noqa: UP042 - its str() is not its value
    RED = "red"


@dataclasses.dataclass
class Box:
    size: int
    tags: list


class Items(list):
    pass


class Ratio(float):
    pass


class ArrayLike:
    def __array__(self, dtype=None, copy=None):
        return np.arange(2)


class OnAnotherDevice:
    """As CuPy's arrays are."""

    def __array__(self, dtype=None, copy=None):
        raise TypeError("implicit conversion is not allowed")

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, dl_device=None, **options):
        assert dl_device == (1, 0)
        return np.arange(2).__dlpack__(**options)


class DLPackOnly:
    def __dlpack__(self, **options):
        return np.arange(2).__dlpack__(**options)


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        (collections.OrderedDict(b=1, a=2), {"b": 1, "a": 2}),
        (types.MappingProxyType({1: 2}), {1: 2}),
        (collections.UserDict({None: 1}), {None: 1}),
        (Pair(1, "x"), (1, "x")),
        (Box(1, ["a"]), {"size": 1, "tags": ["a"]}),
        ([Level.LOW, 2], [1, 2]),
        ([Level.LOW, Level.HUGE], [1, 2**70]),
        (Colour.RED, "red"),
        (Items([Ratio(0.5)]), [0.5]),
        ({np.int64(1): 0, Level.HUGE.value % 7: 1}, {1: 0, 2: 1}),
        ({Colour.RED: 0, np.str_("b"): 1}, {"red": 0, "b": 1}),
        ({Pair(np.True_, np.float32(0.5)): 0}, {(True, 0.5): 0}),
        ((bytearray(b"a"), memoryview(b"abc")[::2], np.bytes_(b"d")), (b"a", b"ac", b"d")),
        ([ArrayLike(), DLPackOnly(), OnAnotherDevice(), np.arange(2)], [np.arange(2)] * 4),
        (np.arange(2).view(np.recarray), np.arange(2)),
    ],
)
def test_objects_are_written_as_the_plain_values_that_they_resemble(codec, value, plain):
    assert codec.dumps(value) == codec.dumps(plain)
    assert_same(codec.loads(codec.dumps(value)), plain)


def test_numpy_rng_states_resume(codec):
    legacy, modern = np.random.RandomState(1), np.random.default_rng(1)
    states = codec.loads(codec.dumps((legacy.get_state(), modern.bit_generator.state)))
    expected = legacy.rand(), modern.random()
    legacy.set_state(states[0])
    modern.bit_generator.state = states[1]
    assert (legacy.rand(), modern.random()) == expected


@pytest.fixture
def registry():
    registry = ev.Registry()
    registry.register(Box, "my.Box", encode=dataclasses.astuple, decode=lambda fields: Box(*fields))
    return registry


def test_a_registered_type_comes_back(codec, registry):
    data = codec.dumps([Box(1, [])], registry=registry)
    assert codec.loads(data, registry=registry) == [Box(1, [])]
    assert codec.loads(data) == [ev.Named("my.Box", (1, []))]
    assert codec.dumps(codec.loads(data)) == data


def test_a_registration_is_for_the_exact_type(codec, registry):
    subclass = type("Crate", (Box,), {})
    assert codec.loads(codec.dumps(subclass(1, []), registry=registry)) == {"size": 1, "tags": []}


def test_the_default_registry_serves_the_fast_path():
    kind = type("Token", (), {})
    ev.register(kind, "tests.Token", encode=lambda _: None, decode=lambda _: "decoded")
    assert ev.loads(ev.dumps(kind())) == "decoded"


def test_a_failing_callback_is_reported_with_its_place(codec, registry):
    with pytest.raises(ev.DecodeError, match='byte 4: k: the decoder for "my.Box" failed: TypeError'):
        codec.loads(codec.dumps({"k": ev.Named("my.Box", 1)}), registry=registry)
    registry.register(set, "set", encode=lambda _: 1 / 0, decode=set)
    with pytest.raises(ev.EncodeError, match="k: cannot encode set: ZeroDivisionError"):
        codec.dumps({"k": {1}}, registry=registry)


@pytest.mark.parametrize(("kind", "name"), [(dict, "d"), (set, "ev.set"), (set, "my.Box")])
def test_registrations_that_could_not_work_are_refused(registry, kind, name):
    with pytest.raises(ValueError):
        registry.register(kind, name, encode=list, decode=set)


@pytest.mark.core(reason="the schema needs construct")
def test_the_import_is_light_and_names_import_nothing():
    code = """
        import sys, evalue_codec as ev
        for name in ("antigravity.fly", "transformers.DynamicCache"):
            assert ev.loads(ev.dumps(ev.Named(name, 1))) == ev.Named(name, 1)
        ev.save, ev.load
        print(*sys.modules)
    """
    heavy = {
        "antigravity",
        "construct",
        "ml_dtypes",
        "torch",
        "transformers",
        "scipy",
        "fsspec",
        "click",
        "rich",
    }
    assert not heavy & set(run_python(code).split())


CORE_MODULES = [f"{source.parent.name}.{source.stem}" for source in ROOT.glob("evalue_codec/_core/*/*.pyx")]


@pytest.mark.core(reason="it takes the core's parts away")
@pytest.mark.parametrize("module", sorted(CORE_MODULES))
def test_without_any_part_of_the_core_the_schema_runs_and_warns_once(path, module):
    code = """
        import sys, warnings
        sys.modules[f"evalue_codec._core.{sys.argv[2]}"] = None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            import numpy as np, evalue_codec as ev
            ev.save({"x": np.arange(2000), "y": ev.TensorBuilder(1).build()}, sys.argv[1])
            print(ev.ENGINE, ev.load(sys.argv[1])["x"].sum(), ev.loads(ev.dumps("a")), len(caught))
    """
    assert run_python(code, path, module) == "schema 1999000 a 1\n"


@pytest.mark.parametrize(
    "array",
    [
        np.array(["cat", "dog"]),
        np.array([["a", "é"], ["", "b"]], "U5").T,
        np.array("alone"),
        np.array(["a", "b\0"], TEXT),
        np.array(["a", "b\0"], object),
        np.array([b"a", b"bc"]),
        np.array([b"a", b"bc\0"], object),
        np.empty((0, 2), "S1"),
        np.empty(0, object),
    ],
)
def test_an_array_of_strings_keeps_its_dtype(codec, array):
    found = codec.loads(codec.dumps(array))
    assert (found.dtype, found.shape, found.tolist()) == (array.dtype, array.shape, array.tolist())
    assert ev.digest(array) == ev.digest(ev.Named("ev.strings", (list(array.shape), array.ravel().tolist())))


def test_text_comes_back_in_native_byte_order(codec):
    assert codec.loads(codec.dumps(np.array(["cat"], ">U3"))).dtype == np.dtype("U3")
