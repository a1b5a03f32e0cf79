"""Every way of reading a part of a record gives what `load` and indexing give."""

import collections
import datetime
import enum
import functools
from unittest import mock

import msgspec
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._format.paths import EACH, format_path
from evalue_codec._lazy import in_pieces
from evalue_codec._paths import tensors
from tests.laws import classes
from tests.support.helpers import written


@st.composite
def arrays(draw, dtypes=("f4", "i8", "?", "M8[ms]", "m8[s]", "U2", "i2,U3,M8[D]")):
    shape = draw(st.sampled_from([(), (0,), (3,), (2, 3), (40, 60), (2, 1, 700)]))
    numbers = (np.arange(np.prod(shape, dtype=int)) % 50 + draw(st.integers(0, 9))).reshape(shape)
    array = np.asarray(numbers).astype(draw(st.sampled_from(dtypes)))
    return array.T if draw(st.booleans()) else array


def nested(leaves):
    keys = st.sampled_from(["a", "b.c", 0, 1, (0, 1), None, datetime.date.min])
    return st.recursive(
        leaves,
        lambda inner: st.one_of(
            st.lists(inner, max_size=3),
            st.tuples(inner, inner),
            st.dictionaries(keys, inner, max_size=3),
            st.lists(inner, max_size=2).map(collections.deque),
        ),
        max_leaves=6,
    )


def steps_in(value):
    """The steps that a path can spell, each with where it leads."""
    if isinstance(value, msgspec.Struct):
        keys = (
            range(value.__struct_config__.tag is not None, 9) if value.__struct_config__.array_like else None
        )
        return dict(zip(keys or value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=False))
    if isinstance(value, list | tuple | collections.deque | range):
        return {at: value[at] for at in range(-len(value), len(value))}
    if isinstance(value, dict):
        return {key: item for key, item in value.items() if type(key) in (str, int, tuple, type(None))}
    if isinstance(value, np.ndarray | torch.Tensor):
        indices = [0, -1] if value.ndim and len(value) else []
        indices += [(1, 0)] if value.ndim > 1 and len(value) > 1 else []
        indices += getattr(value.dtype, "names", None) or []
        return {index: value[index] for index in indices}
    return classes.fields_of(value) or {}


def anatomy(value):
    """Whatever its layout."""
    if isinstance(value, torch.Tensor):
        return torch.Tensor, anatomy(value.numpy())
    if isinstance(value, np.ndarray):
        return np.ndarray, value.dtype, value.shape, repr(value.tolist())
    if (fields := classes.fields_of(value)) is not None:
        return type(value), anatomy(fields)
    if isinstance(value, dict):
        return type(value), {(type(key), key): anatomy(item) for key, item in value.items()}
    if isinstance(value, list | tuple | collections.deque):
        return type(value), list(map(anatomy, value))
    return type(value), value if isinstance(value, enum.Enum | frozenset) else repr(value)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("parts") / "file.ev"


@given(st.data())
def test_select_and_fields(file, data):
    typed = data.draw(classes.classes(2))
    registry = ev.Registry()
    for kind in typed.classes[: data.draw(st.sampled_from([1, None]))]:
        registry.register(kind)
    value = data.draw(
        nested(arrays() | st.sampled_from([1, "text", range(5, 9), np.float32(2)]) | typed.values)
    )
    ev.save(value, file, sync=False, registry=registry, compress=data.draw(st.sampled_from([None, "zstd"])))
    options = {"framework": data.draw(st.sampled_from(["numpy", "torch"])), "registry": registry}
    part = whole = ev.load(file, **options)
    options["mmap"] = data.draw(st.booleans())
    steps = []
    while inside := steps_in(part):
        steps.append(data.draw(st.sampled_from(list(inside))))
        part = inside[steps[-1]]
        assert anatomy(ev.load(file, select=format_path(steps), **options)) == anatomy(part)
    assert anatomy(ev.load(file, **options)) == anatomy(whole)
    if steps and isinstance(whole, dict):
        with ev.Reader(file, fields=format_path(steps[:1]), **options) as reader:
            expected = anatomy({steps[0]: whole[steps[0]]})
            assert list(map(anatomy, [reader[0], *reader, *reader.take([0])])) == [expected] * 3


@given(st.lists(nested(arrays()), min_size=1, max_size=4), st.booleans(), st.data())
def test_take_and_lazy(file, records, mmap, data):
    file.unlink(missing_ok=True)
    file.write_bytes(written(records, compress=data.draw(st.sampled_from([None, "zstd"]))))
    numbers = data.draw(st.lists(st.integers(-len(records), len(records) - 1)))
    with ev.Reader(file, mmap=mmap) as reader:
        loaded = list(iter(ev.Reader(file)))
        assert anatomy(reader.take(numbers)) == anatomy([loaded[number] for number in numbers])
        assert anatomy(ev.loads(ev.dumps(reader.lazy(0)))) == anatomy(loaded[0])


INDEX = (
    st.integers(-1, 0) | st.builds(slice, *[st.none() | st.integers(-50, 50).filter(bool)] * 3) | st.none()
)


SLICES = st.builds(slice, *[st.none() | st.integers(-50, 50).filter(bool)] * 3)
STEPS = st.lists(st.integers(-1, 0) | SLICES | st.just(...), min_size=1, max_size=3).map(tuple)


@given(arrays(["f4", "i8", "M8[s]", "U2"]), st.lists(STEPS, min_size=1, max_size=2), st.booleans())
def test_slices_in_a_path(file, array, indices, stays_in_file):
    ev.save({"w": array}, file, sync=False)
    path = format_path(["w", *indices])
    large = 64 if stays_in_file else in_pieces.LARGE
    with mock.patch.object(in_pieces, "LARGE", large), mock.patch.object(tensors, "LARGE", large):
        try:
            expected = functools.reduce(lambda part, index: part[index], indices, array)
        except (IndexError, TypeError):
            with pytest.raises(ev.PathError):
                ev.load(file, select=path)
            return
        if isinstance(array[indices[0]], np.ndarray) or len(indices) == 1:
            found = np.asarray(ev.load(file, select=path))
            assert (found.shape, found.tolist()) == (expected.shape, expected.tolist())


@given(st.lists(st.fixed_dictionaries({"x": nested(arrays())}), max_size=4), SLICES)
def test_a_wildcard_in_a_path(file, rows, some):
    ev.save({"rows": rows, "named": dict(enumerate(rows)), "w": np.eye(3)[:2]}, file, sync=False)
    whole = ev.load(file)
    for path, expected in {
        format_path(["rows", some, EACH, "x"]): [row["x"] for row in whole["rows"][some]],
        "named[*].x": {key: row["x"] for key, row in whole["named"].items()},
        "w[*][1]": whole["w"][:, 1],
        "w[*, 1:]": whole["w"][:, 1:],
    }.items():
        assert anatomy(ev.load(file, select=path)) == anatomy(expected)


@given(arrays(["f4", "i8"]), st.lists(INDEX, max_size=3).map(tuple), st.sampled_from([None, "zstd"]))
def test_a_slice_of_a_lazy_tensor(file, array, index, compress):
    ev.save(array, file, sync=False, compress=compress)
    with ev.Reader(file) as reader:
        try:
            expected = array[index]
        except IndexError:
            with pytest.raises(IndexError):
                reader.lazy(0)[index]
        else:
            assert anatomy(reader.lazy(0)[index]) == anatomy(expected)


@given(nested(arrays(["f4", "i8", "M8[s]"]) | st.integers()), st.sampled_from(["C", "F"]))
def test_load_into(file, value, order):
    def blank(node):
        if isinstance(node, dict):
            return {key: blank(item) for key, item in node.items()}
        if isinstance(node, list | tuple | collections.deque):
            return type(node)(map(blank, node))
        return np.zeros_like(node, order=order) if isinstance(node, np.ndarray) else 0

    ev.save([value], file, sync=False)
    assert anatomy(ev.load_into([blank(value)], file)) == anatomy(ev.load(file))
