"""Remembers which stored key fills each parameter, so that an optimizer's state can follow its parameters."""

import functools
import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from .._codec.classes import is_torch_tensor
from .._format.named import STATE_DICT
from .._format.paths import Steps
from .._paths.selecting import Part
from . import targets
from .keys import Keys
from .stored import is_named
from .ties import place_of

_SORTED_BY_CHANCE = 8  # keys, at most


class Origin(NamedTuple):
    """Where one parameter comes in its model, and in the stored state dict."""

    model: Steps  # the path of that state dict
    declared_at: int
    stored_at: int | None  # None if the file lacks the first of a tied parameter's names
    paths: list[Steps]  # under each of its names that the file has
    is_stored_sorted: bool  # in which case the stored order may not be that of the saved model


class Origins:
    """Adding a model costs next to nothing. The work is done only if an optimizer asks."""

    def __init__(self) -> None:
        self._models: list[tuple[Sequence[tuple[Any, Any]], Keys, Part]] = []

    def add(self, tensors: Sequence[tuple[Any, Any]], keys: Keys, part: Part) -> None:
        """Add a model's tensors in the order of their declaration, each with its stored key or None."""
        self._models.append((tensors, keys, part))

    def of(self, parameter: Any) -> Origin | None:
        origin = self._by_place.get(_place(parameter))
        return origin if origin and origin.paths else None

    def is_any_reordered(self) -> bool:
        """Whether some model declares its tensors in another order than the file has them."""
        for tensors, keys, _ in self._models:
            positions = {key: at for at, key in enumerate(keys.parts)}
            stored = [positions[key] for _, key in tensors if key is not None]
            if stored != sorted(stored):
                return True
        return False

    @functools.cached_property
    def _by_place(self) -> dict[Hashable, Origin]:
        found: dict[Hashable, Origin] = {}
        for model in self._models:
            for place, origin in _origins_in(*model):
                if (first := found.setdefault(place, origin)) is not origin:
                    first.paths.extend(origin.paths)
        return found


def _origins_in(
    tensors: Sequence[tuple[Any, Any]], keys: Keys, part: Part
) -> Iterator[tuple[Hashable, Origin]]:
    positions = {key: at for at, key in enumerate(keys.parts)}
    is_sorted = not is_named(part.stored, STATE_DICT) and _was_sorted(positions, [key for _, key in tensors])
    for at, (tensor, key) in enumerate(tensors):
        if is_torch_tensor(tensor):
            paths = [] if key is None else [keys.parts[key].steps]
            yield _place(tensor), Origin(part.steps, at, positions.get(key), paths, is_sorted)


def _was_sorted(positions: dict[Any, int], declared: list[Any]) -> bool:
    """Whether some tool has sorted the stored keys.

    A few keys may be in alphabetical order by chance, unless that reorders the tensors of a single module.
    """
    if list(positions) != sorted(positions, key=str):
        return False
    return len(positions) > _SORTED_BY_CHANCE or any(
        _module_of(one) == _module_of(other) and positions[one] > positions[other]
        for one, other in itertools.pairwise(key for key in declared if key is not None)
    )


def _module_of(key: object) -> str:
    return str(key).rpartition(".")[0]


def _place(tensor: Any) -> Hashable:
    return place_of(tensor) if targets.is_dense(tensor) and not targets.obstacle(tensor) else id(tensor)
