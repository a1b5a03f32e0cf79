"""The core builds dicts, Enums and Literals as it reads. The schema, which only checks, is the judge."""

import dataclasses
import enum
from typing import Any, Literal

from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev


class Colour(enum.Enum):
    RED = "red"
    ONE = 1


class Rights(enum.IntFlag):
    READ = 1
    WRITE = 2


@dataclasses.dataclass
class Box:
    item: Any


ANNOTATIONS = [
    Colour,
    Rights,
    Colour | None,
    Literal["red", 2, True],
    Literal[Colour.RED],
    dict[str, Colour],
    dict[int, float],
    dict[Any, Box] | None,
    dict[Colour, int],
    dict[str, list[Rights]],
]
KINDS = [dataclasses.make_dataclass("Holder", [("item", annotation)]) for annotation in ANNOTATIONS]
leaves = st.sampled_from([None, True, 1, 2, 3, 1.0, "red", "blue", {"item": 1}, [1, 2], ["red"]])


def result(loads, data, kind):
    try:
        return repr(loads(data, type=kind))
    except ev.ValidationError as error:
        return str(error)


@given(leaves | st.dictionaries(st.sampled_from(["red", "a", 1, 2]), leaves, max_size=2))
def test_both_engines_make_the_same(item):
    data = ev.dumps({"a": {"item": item}})
    for kind in KINDS:
        assert result(ev.loads, data, dict[str, kind]) == result(ev.reference.loads, data, dict[str, kind])
