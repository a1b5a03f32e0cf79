"""The less usual forms of annotations."""

import sys
import typing
from dataclasses import dataclass
from typing import Generic, Self, TypeVarTuple

import numpy as np
import numpy.typing as npt
import pytest
from typing_extensions import TypeAliasType, TypeVar

import evalue_codec as ev
from tests.codec.typed.test_whole_objects import Mode, through
from tests.support.helpers import run_python

T = TypeVar("T")
Counted = TypeVar("Counted", default=int)
Ts = TypeVarTuple("Ts")


@dataclass
class Link:
    following: list[Self] | None = None


@dataclass
class LongLink(Link):
    length: int = 0


@dataclass
class Count(Generic[Counted]):
    number: Counted


@dataclass
class Cells(Generic[T, *Ts]):
    items: tuple[T, *Ts]


Array = TypeAliasType("Array", npt.NDArray[T], type_params=(T,))


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        (LongLink, LongLink([LongLink(length=1)]), {"following": [{"length": "1"}]}),
        (tuple[int, *tuple[str, ...]], (1, "a", "b"), (1, "a", 2)),
        (tuple[int, *tuple[str, ...], bool], (1, True), (1,)),
        (tuple[int, typing.Unpack[tuple[str, str]]], (1, "a", "b"), (1, "a")),  # noqa: UP044
        (Count, Count(1), Count("1")),
        (Cells[int, str, Mode], Cells((1, "a", Mode.FAST)), Cells((1, "a", "slow"))),
        (Array[np.float32], np.ones(1, "f4"), np.ones(1, "f8")),
    ],
    ids=str,
)
def test_annotations_as_the_typing_specification_has_them(annotation, good, bad):
    assert repr(through(good, annotation)) == repr(good)
    with pytest.raises(ev.ValidationError):
        through(bad, annotation)


def test_the_newest_syntax():
    code = """
        import dataclasses, numpy as np, numpy.typing as npt, evalue_codec as ev
        type Arr[T] = npt.NDArray[T]

        @ev.register
        @dataclasses.dataclass
        class Node[T]:
            weights: Arr[T]
            parent: %s = None

        node = Node(np.ones(1, "f4"), Node(np.ones(2, "f4")))
        data = ev.dumps(dataclasses.asdict(node))
        assert repr(ev.loads(data, type=Node[np.float32])) == repr(ev.loads(ev.dumps(node))) == repr(node)
        try:
            ev.loads(data, type=Node[np.int8])
        except ev.ValidationError as error:
            print(error)
    """
    if sys.version_info < (3, 12):
        pytest.skip("`make test-newest` runs it")
    deferred = "Node[T] | None" if sys.version_info >= (3, 14) else "'Node[T] | None'"
    assert run_python(code % deferred).startswith("weights: expected ndarray of int8")
