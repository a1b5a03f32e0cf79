import collections
import dataclasses
import datetime as dt
import enum
import functools
import io
import pickle
import types

import numpy as np
import pytest
import pytz
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies
from PIL import Image

import evalue_codec as ev
from evalue_codec._integrations.pillow import MODES
from tests.support import everyday, strategies
from tests.support.helpers import assert_same, outcome, run_python, saved

VALUES = everyday.everything()
each_value = pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)


def assert_equal(actual, expected):
    """By the type's own standards, with no help from the codec."""
    assert type(actual) is type(expected)
    if isinstance(expected, torch.Tensor) and expected.is_nested:
        assert [row.tolist() for row in actual.unbind()] == [row.tolist() for row in expected.unbind()]
    elif isinstance(expected, torch.Tensor):
        assert torch.equal(actual, expected)
    elif isinstance(expected, set | frozenset | Image.Image):
        assert actual == expected
    else:
        assert repr(actual) == repr(expected)
        assert getattr(actual, "_metadata", None) == getattr(expected, "_metadata", None)


@each_value
def test_a_value_comes_back_as_itself(codec, value):
    assert_equal(codec.loads(data := codec.dumps(value)), value)
    assert data == ev.dumps(value)
    assert_equal(ev.load(io.BytesIO(saved({"x": value})), select="x"), value)
    assert ev.dumps(codec.loads(data, framework="torch")) == data
    assert ev.diff(value, value) == []


@each_value
def test_a_lazy_value_can_be_written_again(value):
    assert ev.dumps(ev.Reader(io.BytesIO(saved([value]))).lazy(0)) == ev.dumps([value])


hashables = st.recursive(
    st.one_of(
        strategies.simple_keys, st.integers(), st.dates(), st.uuids(), st.timedeltas(),
        st.decimals(allow_nan=False), st.times(timezones=st.none() | st.timezones()),
        st.datetimes(timezones=st.none() | st.timezones()),
        st.text().map(everyday.PurePosixPath), st.builds(range, st.integers(), st.integers()),
    ),
    lambda inner: st.frozensets(inner, max_size=3) | st.lists(inner, max_size=3).map(tuple),
    max_leaves=6,
)  # fmt: skip
containers = st.one_of(
    st.sets(hashables, max_size=4),
    st.dictionaries(hashables, hashables, max_size=3),
    st.dictionaries(hashables, st.integers(), max_size=3).map(collections.Counter),
    st.builds(collections.deque, st.lists(hashables, max_size=3), st.none() | st.integers(0, 5)),
    st.builds(slice, hashables, hashables),
    st.dictionaries(st.text(), hashables, max_size=3).map(lambda entries: types.SimpleNamespace(**entries)),
)
dtypes = (
    numpy_strategies.nested_dtypes(max_leaves=4)
    | numpy_strategies.datetime64_dtypes()
    | numpy_strategies.timedelta64_dtypes()
)


@given(hashables | containers)
def test_any_standard_value(value):
    data = ev.dumps(value)
    assert (loaded := ev.loads(data)) == value
    assert type(loaded) is type(value)
    assert ev.dumps(loaded) == ev.reference.dumps(value) == data


@given(
    dtypes.filter(lambda dtype: "(('" not in str(dtype) and '(("' not in str(dtype)), st.data()
)  # without titles
def test_any_dtype_and_an_array_of_it(dtype, data):
    assert ev.loads(ev.dumps(dtype)) == dtype
    if dtype.names or dtype.kind in "Mm":
        array = data.draw(numpy_strategies.arrays(dtype, strategies.shapes))
        try:
            loaded = ev.loads(ev.dumps(array))
        except ev.EncodeError as error:
            assert "surrogate" in str(error)
        else:
            assert_same(loaded.copy(), array.astype(dtype.newbyteorder("=")))


@pytest.mark.parametrize("mode", MODES)
@given(size=st.tuples(st.integers(0, 10), st.integers(0, 3)), seed=st.integers(0, 99))
def test_any_image(mode, size, seed):
    image = Image.frombytes(mode, size, np.random.default_rng(seed).bytes(4 * size[0] * size[1]))
    loaded = ev.loads(ev.dumps(image))
    assert (loaded.mode, loaded.size, loaded.tobytes()) == (mode, size, image.tobytes())


@given(
    st.lists(st.integers(0, 4), min_size=1, max_size=4),
    st.sampled_from([torch.qint8, torch.quint8, torch.qint32]),
)
@pytest.mark.filterwarnings("ignore")
def test_any_jagged_or_quantized_tensor(lengths, dtype):
    rows = [torch.arange(2.0 * length).reshape(length, 2) for length in lengths]
    jagged = torch.nested.nested_tensor(rows, layout=torch.jagged)
    scales = torch.tensor([0.5, 3])
    for value in (
        jagged,
        jagged.transpose(1, 2),
        torch.quantize_per_tensor(rows[0], 0.1, len(lengths), dtype),
        torch.quantize_per_channel(rows[0], scales, scales.long(), 1, dtype),
        torch.quantize_per_channel(rows[0], scales, scales, 1, torch.quint8),
    ):
        assert_equal(ev.loads(ev.dumps(value)), value)


@given(strategies.mutations(st.sampled_from(list(map(ev.dumps, VALUES)))))
def test_damaged_bytes_give_a_value_or_a_decode_error_on_both_engines(data):
    assert outcome(ev.loads, data) == outcome(ev.reference.loads, data)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "GIF", "TIFF", "BMP", "WEBP"])
def test_an_image_that_was_only_opened(format):
    source = Image.fromarray(np.arange(48, dtype=np.uint8).reshape(4, 4, 3))
    source.save(file := io.BytesIO(), format, dpi=(72, 72))
    loaded = ev.loads(ev.dumps(Image.open(file)))
    assert loaded == Image.open(file).copy() or loaded.convert("RGB") == Image.open(file).convert("RGB")
    assert loaded.convert("RGB").tobytes() == Image.open(file).convert("RGB").tobytes()


def test_what_an_image_or_a_zone_would_lose_is_refused():
    frames = [Image.new("L", (1, 1), shade) for shade in (0, 255)]
    frames[0].save(file := io.BytesIO(), "GIF", save_all=True, append_images=frames[1:])
    nameless = type("Zone", (dt.tzinfo,), {"utcoffset": lambda self, moment: moment and dt.timedelta(0)})()
    for value, cause in (
        (Image.open(file), "several frames"),
        (dt.datetime(2024, 1, 1, tzinfo=nameless), "no name"),
    ):
        with pytest.raises(ev.EncodeError, match=cause):
            ev.dumps(value)


@pytest.mark.parametrize("is_dst", [True, False])
def test_a_pytz_time_keeps_its_instant_and_its_zone(is_dst):
    moment = pytz.timezone("Europe/Paris").localize(dt.datetime(2024, 10, 27, 2, 30), is_dst)
    loaded = ev.loads(ev.dumps(moment))
    assert (loaded.timestamp(), loaded.tzinfo) == (moment.timestamp(), everyday.PARIS)


def test_a_set_has_the_same_bytes_in_every_process():
    code = "import evalue_codec as ev; print(ev.dumps({str(n) for n in range(20)}).hex())"
    assert {run_python(code).strip() for _ in range(2)} == {ev.dumps(set(map(str, range(20)))).hex()}


def test_sets_inside_sets_take_little_time():
    value = functools.reduce(lambda inner, number: frozenset({inner, number}), range(31), None)
    assert ev.loads(ev.dumps(value)) == value


def test_items_that_cannot_be_hashed_once_decoded_stay_named():
    point = dataclasses.make_dataclass("Point", [("x", int)], frozen=True)
    data = ev.dumps({point(1)})
    assert ev.loads(data) == ev.Named("ev.set", [{"x": 1}])
    assert ev.loads(data, type=set[point]) == {point(1)}
    assert ev.loads(ev.dumps({point(1): 2}), type=dict[point, int]) == {point(1): 2}
    with pytest.raises(ev.EncodeError, match="equal once they are plain"):
        ev.dumps({enum.Enum("Kind", {"ONE": 1}).ONE, 1})


def test_claims_are_held_to_the_limits():
    small = ev.Limits(max_keys=3, max_record_bytes=10_000)
    wide, picture = np.zeros(2, [("text", "U1000")]), Image.new("L", (0, 1000))
    assert len(ev.loads(ev.dumps([{1, 2, 3}, wide]), limits=small)) == 2
    for value in ({1, 2, 3, 4}, {(number, ()): 0 for number in range(4)}, [wide, wide], [picture, picture]):
        with pytest.raises(ev.LimitError):
            ev.loads(ev.dumps(value), limits=small)


def test_without_its_library_a_value_stays_named_and_is_written_again(path):
    values = [value for values in everyday.with_libraries().values() for value in values]
    ev.save(
        [*values, ev.Named("ev.time", ("01:00:00", {"zone": "Mars/Olympus", "label": None, "fold": False}))],
        path,
    )
    code = """
        import io, sys
        sys.modules["torch"] = sys.modules["PIL"] = None
        import evalue_codec as ev
        values = ev.load(sys.argv[1])
        assert {type(value) for value in values} == {ev.Named}
        ev.save(values, file := io.BytesIO())
        assert file.getvalue() == open(sys.argv[1], "rb").read()
    """
    run_python(code, path)


def test_chained_schedulers_go_on_at_the_same_rates():
    def make():
        optimizer = torch.optim.SGD([torch.nn.Parameter(torch.ones(1))], 1.0)
        parts = [schedules.LinearLR(optimizer, total_iters=2), schedules.MultiStepLR(optimizer, [3, 5])]
        return optimizer, schedules.SequentialLR(optimizer, parts, [2])

    def rates(optimizer, scheduler, steps):
        return [optimizer.step() or scheduler.step() or scheduler.get_last_lr() for _ in range(steps)]

    schedules = torch.optim.lr_scheduler
    first, second = make(), make()
    rates(*first, 3)
    for part, state in zip(second, ev.loads(ev.dumps([part.state_dict() for part in first])), strict=True):
        part.load_state_dict(state)
    assert rates(*second, 6) == rates(*first, 6)


def test_a_state_dict_keeps_its_versions_and_is_still_a_dict_to_every_tool(path):
    state = torch.nn.Sequential(torch.nn.BatchNorm1d(2000)).state_dict()
    ev.save(state, path)
    assert ev.load(path)._metadata == pickle.loads(pickle.dumps(state))._metadata
    assert ev.Reader(path).lazy(0)["0.weight"].shape == (2000,)
    assert ev.diff(state, dict(state)) == []
    assert ev.digest(state) == ev.digest(dict(state))
    assert ev.diff(state, dict(state) | {"0.bias": torch.ones(2000)})[0].path == '["0.bias"]'
    assert list(ev.EValue(state).to_dict_string_key()) == list(state)
    linear = torch.nn.Linear(1, 1).state_dict()
    assert ev.dumps(linear) == ev.dumps(dict(linear))


def test_diff_sees_attributes():
    noon = dt.datetime(2024, 1, 1, 12, tzinfo=everyday.PARIS)
    assert ev.diff(noon, noon.replace(tzinfo=everyday.ZoneInfo("Europe/Rome")))[0].kind == "type"
    assert ev.diff(np.datetime64(1, "s"), np.datetime64(1, "ms"))[0].kind == "type"
    first, second = (types.SimpleNamespace(queue=collections.deque([0, last])) for last in (1, 2))
    assert [(found.path, found.kind) for found in ev.diff(first, second)] == [("queue[1]", "values")]


def test_a_cache_of_an_old_transformers_is_refused_when_it_is_saved(monkeypatch):
    cache = transformers.DynamicCache()
    data = ev.dumps(cache)
    monkeypatch.setattr("transformers.__version__", "4.57.1")
    with pytest.raises(ev.EncodeError, match="needs transformers 5"):
        ev.dumps(cache, registry=ev.Registry())
    assert type(ev.loads(data, framework="torch")) is ev.Named


@pytest.mark.parametrize("microseconds", [1, -999_999])
def test_an_offset_below_a_second_comes_back(microseconds):
    zone = dt.timezone(dt.timedelta(microseconds=microseconds))
    for moment in (dt.time(1, tzinfo=zone), dt.datetime(2024, 1, 1, tzinfo=zone)):
        assert repr(ev.loads(ev.dumps(moment))) == repr(moment)
