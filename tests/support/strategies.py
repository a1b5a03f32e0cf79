import math

import numpy as np
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._format.dtypes import DTYPES, numpy_dtype

codes = st.sampled_from(sorted(DTYPES))
shapes = st.lists(st.integers(0, 3), max_size=4).map(tuple)
int64s = st.one_of(
    st.integers(-(2**bits), 2**bits - 1) | st.sampled_from([-(2**bits), 2**bits - 1])
    for bits in (7, 8, 15, 16, 31, 32, 63)
)


@st.composite
def tensors(draw, shapes=shapes, codes=codes):
    """Dense, with any dtype, bits and dim order."""
    code, shape = draw(codes), draw(shapes)
    size = math.prod(shape) * DTYPES[code].size
    data = np.frombuffer(draw(st.binary(min_size=size, max_size=size)), np.uint8)
    data = data & (1 if DTYPES[code].name == "bool" else DTYPES[code].mask or 0xFF)
    return data.view(numpy_dtype(code)).reshape(shape).transpose(draw(st.permutations(range(len(shape)))))


@st.composite
def views(draw):
    """Sliced, reversed or broadcast."""
    array = draw(tensors())
    array = array[(*(draw(st.slices(dim)) for dim in array.shape), ...)]
    return np.broadcast_to(array, (2, *array.shape)) if draw(st.booleans()) else array


@st.composite
def string_arrays(draw):
    shape = draw(shapes)
    is_text = draw(st.booleans()) or not math.prod(shape)
    item = st.text(max_size=3) if is_text else st.binary(max_size=3)
    items = draw(st.lists(item, min_size=math.prod(shape), max_size=math.prod(shape)))
    return np.array(items, np.dtypes.StringDType() if is_text else object).reshape(shape)


simple_keys = st.none() | st.booleans() | int64s | st.floats(allow_nan=False) | st.text() | st.binary()
keys = simple_keys | st.lists(simple_keys, max_size=3).map(tuple)
leaves = st.one_of(
    simple_keys,
    st.floats(),
    st.integers(-(2**130), 2**130),
    st.complex_numbers(),
    tensors(),
    tensors(st.just(())).map(lambda array: array[()]),
    string_arrays(),
    *(st.lists(item, max_size=5) for item in (st.booleans(), int64s, st.floats(), tensors())),
)
values = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.lists(inner, max_size=4),
        st.lists(inner, max_size=4).map(tuple),
        *(st.dictionaries(key, inner, max_size=4) for key in (st.text(), int64s, keys)),
        st.builds(ev.Named, st.sampled_from(["", "my.Type", "ev.future", "é"]), inner),
    ),
    max_leaves=8,
)


@st.composite
def mutations(draw, encoded):
    """Valid bytes with a few changed, inserted or removed."""
    data = bytearray(draw(encoded))
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        byte = st.integers(0, 16) | st.integers(0, 255)
        data[at : at + draw(st.integers(0, 2))] = draw(st.lists(byte, max_size=2))
    return bytes(data)
