import pickle

import numpy as np
import pytest
from hypothesis import given

import evalue_codec as ev
from evalue_codec import EValue, Tag
from tests.support import strategies
from tests.support.helpers import assert_same

X = np.arange(3)
SAMPLES = {
    "none": None,
    "tensor": X,
    "string": "a",
    "double": 1.5,
    "int": 1,
    "bool": True,
    "tuple": (1, "a"),
    "bool_list": [True],
    "int_list": [1],
    "double_list": [0.5],
    "tensor_list": [X],
    "list": ["a", 1],
    "dict_string_key": {"a": 1},
    "dict_int_key": {1: "a"},
    "bytes": b"a",
}


def getter(value, name):
    return getattr(value, "to_byte_string" if name == "bytes" else f"to_{name}")


@pytest.mark.parametrize("name", SAMPLES)
def test_each_type_answers_only_to_its_own_methods(name):
    value = EValue(SAMPLES[name])
    assert value.tag is Tag[name.upper()]
    assert [other for other in SAMPLES if getattr(value, f"is_{other}")()] == [name]
    assert ev.dumps(getter(value, name)()) == ev.dumps(SAMPLES[name])
    for other in SAMPLES.keys() - {name}:
        with pytest.raises(TypeError, match="Expected EValue type"):
            getter(value, other)()


def test_the_message_of_a_wrong_conversion():
    with pytest.raises(TypeError, match=r"^Expected EValue type Tensor, actual type Int$"):
        EValue(1).to_tensor()


@given(strategies.values)
def test_it_stands_for_its_value(value):
    wrapped = EValue(value)
    assert wrapped.to_bytes() == ev.dumps(value) == ev.reference.dumps(wrapped)
    assert ev.dumps({"in": [wrapped, wrapped]}) == ev.dumps({"in": [value, value]})
    assert wrapped.tag == wrapped.to_bytes()[0]
    assert_same(wrapped.value, value)
    with np.errstate(all="ignore"):
        assert EValue.from_bytes(wrapped.to_bytes()) == wrapped


@pytest.mark.parametrize(
    ("value", "data"),
    [
        (EValue.none(), "00"),
        (EValue.from_bool_list([]), "0700"),
        (EValue.from_int_list([]), "080000"),
        (EValue.from_double_list([]), "0900"),
        (EValue.from_tensor_list([]), "0a00"),
        (EValue.from_list([]), "0b00"),
        (EValue.from_list([True]), "0b010501"),
        (EValue.from_dict_string_key({}), "0c00"),
        (EValue.from_dict_int_key({}), "0d00"),
        (EValue.from_tuple([EValue.from_int_list([])]), "0601080000"),
        (EValue.from_int_list(np.array([7])), "08010007"),
        (EValue.from_double_list([2]), "09010000000000000040"),
    ],
)
def test_factories_and_bytes_keep_the_exact_tag(codec, value, data):
    assert codec.dumps(value).hex() == data
    assert EValue.from_bytes(bytes.fromhex(data)).to_bytes().hex() == data
    assert pickle.loads(pickle.dumps(value)) == value


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: EValue.from_list([1, "a"]), "^List must contain items of the same type$"),
        (lambda: EValue.from_int_list([1, True]), "item 1 is Bool"),
        (lambda: EValue.from_int_list([2**63]), "must be Int"),
        (lambda: EValue.from_tensor_list([1]), "must be Tensor"),
        (lambda: EValue.from_dict_int_key({"a": 1}), "int64"),
        (lambda: EValue.from_dict_string_key({1: 1}), "str"),
    ],
)
def test_factories_refuse_other_types(make, cause):
    with pytest.raises(TypeError, match=cause):
        make()


def test_what_cannot_be_encoded_is_refused_with_its_path():
    cycle = []
    cycle.append(cycle)
    with pytest.raises(ev.EncodeError, match=r"a\[1\]: cannot encode object"):
        EValue({"a": [1, object()]})
    with pytest.raises(ev.EncodeError, match="contains itself"):
        EValue(cycle)


def test_it_is_immutable():
    items = [1, 2]
    value = EValue({"k": items})
    items.clear(), value.to_dict_string_key().clear(), value.to_dict_string_key()["k"].to_int_list().clear()
    assert value.value == {"k": [1, 2]}
    with pytest.raises(AttributeError):
        value.tag = Tag.INT


@pytest.mark.torch
def test_equality():
    import torch

    distinct = [1, 1.0, True, [], EValue.from_int_list([]), X, X.astype(np.int32), X[None], X + 1, 1j, 2j]
    assert [[EValue(a) == EValue(b) for a in distinct] for b in distinct] == np.eye(11, dtype=bool).tolist()
    assert len({EValue(X), EValue(torch.arange(3)), EValue(float("nan")), EValue(float("nan"))}) == 2


def test_repr():
    expected = "EValue(Tuple: (EValue(Tensor: int64[3]), EValue(IntList: [1]), EValue(Named: ev.bigint)))"
    assert repr(EValue((X, [1], 10**5000))) == expected
