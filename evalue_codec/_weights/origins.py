"""Remembers which stored key fills each parameter, so that an optimizer's state can follow its parameters."""

import functools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from .._codec.classes import is_torch_tensor
from .._format.named import STATE_DICT
from .._format.paths import Steps
from .._lazy.references import TensorRef
from .._paths.selecting import Part
from .._values.tree import leaves
from .keys import Keys
from .stored import is_named
from .ties import identity_of

Sourced = Sequence[tuple[Any, Any]]
"""Tensors in the order of their declaration, each with the stored key that fills it, or None."""


class Origin(NamedTuple):
    """Where one parameter comes in its model, and in the stored state dict."""

    model: Steps  # the path of that state dict
    shape: tuple[int, ...]
    declared_at: int
    stored_at: int | None  # None if the file lacks the first of a tied parameter's names
    paths: list[Steps]  # under each of its names that the file has
    is_stored_sorted: bool  # in which case the stored order may not be that of the saved model


class Origins:
    """Finds the `Origin` of a parameter. The work is done only if an optimizer asks."""

    def __init__(self) -> None:
        self._models: list[tuple[Sourced, Keys, Part]] = []
        self._containers: list[tuple[Sourced, Keys, Part]] = []

    def add(self, tensors: Sourced, keys: Keys, part: Part) -> None:
        """Add the tensors of a module, or of its state dict."""
        self._models.append((tensors, keys, part))

    def add_container(self, items: Sourced, keys: Keys, part: Part) -> None:
        """Like `add`, for any other container of tensors, such as a dict of the trained parameters."""
        self._containers.append((items, keys, part))

    def of(self, parameter: Any) -> Origin | None:
        origin = self._by_place.get(identity_of(parameter))
        return origin if origin and origin.paths else None

    def as_loaded(self, paths: Sequence[Steps | None], root: Part) -> Sequence[Steps | None]:
        """Replace each path of a tensor that is stored under several by one from which it is being loaded."""
        loaded = {path for origin in self._by_place.values() for path in origin.paths}
        if not loaded or loaded.issuperset(filter(None, paths)):
            return paths
        tensors = {steps: leaf for steps, leaf in leaves(root.stored) if isinstance(leaf, TensorRef)}
        used = {id(tensor): steps for steps, tensor in tensors.items() if steps in loaded}
        return [path and used.get(id(tensors.get(path)), path) for path in paths]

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
        for model in (*self._models, *self._containers):
            for place, origin in _origins_in(*model):
                if (first := found.setdefault(place, origin)) is not origin:
                    first.paths.extend(origin.paths)
        return found


def _origins_in(tensors: Sourced, keys: Keys, part: Part) -> Iterator[tuple[Hashable, Origin]]:
    positions = {key: at for at, key in enumerate(keys.parts)}
    is_sorted = not is_named(part.stored, STATE_DICT) and list(positions) == sorted(positions, key=str)
    for at, (tensor, key) in enumerate(tensors):
        if is_torch_tensor(tensor):
            paths = [] if key is None else [keys.parts[key].steps]
            yield (
                identity_of(tensor),
                Origin(part.steps, tensor.shape, at, positions.get(key), paths, is_sorted),
            )
