"""Finds which stored state belongs to each of an optimizer's parameters.

torch pairs them by position, which is wrong once a model declares its modules in another order. So names
decide, if the file has them. Failing that, a group that lists its parameters in the order of their model is
taken to have done so when it was saved, and the stored model gives that order.
"""

import itertools
from collections.abc import Collection, Hashable, Sequence
from typing import Any

from .._format.paths import Steps
from .matching import bare
from .origins import Origin

Order = list[int]
"""For each of the optimizer's parameters, the position of its state among the stored ones."""

_BY_POSITION = "To pair them by position, read the state with ev.load and pass it to load_state_dict"
_UNCLEAR = (
    "the model's parameters are stored in another order, and the file does not name the optimizer's. "
    f"Declare the modules in the stored order. {_BY_POSITION}"
)


class OrderError(Exception):
    """The stored state cannot be paired with the parameters. The message says why."""


def stored_order(
    groups: Sequence[dict[str, Any]],
    stored_groups: Sequence[dict[str, Any]],
    stored_paths: Sequence[Steps | None] | None,
    origins: Sequence[Origin | None],
) -> Order:
    """Pair the parameters, whose groups must have the stored sizes. `origins` has one entry for each."""
    sizes = [len(group["params"]) for group in groups]
    order = (
        _by_paths(stored_paths, origins)
        or _by_names(_names_in(stored_groups), _names_in(groups), origins)
        or _by_declaration(sizes, origins)
    )
    group_at = [number for number, size in enumerate(sizes) for _ in range(size)]
    if any(group_at[at] != group_at[stored] for at, stored in enumerate(order)):
        raise OrderError(f"some of its parameters were saved in other groups. {_BY_POSITION}")
    return order


def _by_paths(stored: Sequence[Steps | None] | None, origins: Sequence[Origin | None]) -> Order | None:
    """Use the paths that `ev.distributed.save` records. The checkpoint may since have been nested in more."""
    if not stored or len(stored) != len(origins) or not any(stored) or not any(origins):
        return None
    own = [
        [path[start:] for path in origin.paths for start in range(len(path))] if origin else []
        for origin in origins
    ]
    found = _positions(stored, own)
    spare = iter(sorted(set(range(len(stored))).difference(found)))
    order = [next(spare) if position is None else position for position in found]
    for position, chosen, origin in zip(found, order, origins, strict=True):
        if position is None and origin and stored[chosen]:
            raise OrderError(f"it was saved for other parameters of the model. {_BY_POSITION}")
    return order


def _by_names(stored: list[str], own: list[str], origins: Sequence[Origin | None]) -> Order | None:
    """Use the names that an optimizer has if it was made from `named_parameters()`."""
    in_model = [[bare(path[-1]) for path in origin.paths] if origin else [] for origin in origins]
    for names in (in_model, [[name] for name in own]):
        order = [position for position in _positions(stored, names) if position is not None]
        if len(order) == len(set(stored)) == len(origins):
            return order
    return None


def _positions(stored: Sequence[Hashable], own: Sequence[Collection[Hashable]]) -> list[int | None]:
    """For each parameter, the position of the first of its names that is stored. None is used twice."""
    unused = {name: at for at, name in enumerate(stored)}
    return [next((unused.pop(name) for name in names if name in unused), None) for names in own]


def _names_in(groups: Sequence[dict[str, Any]]) -> list[str]:
    return [bare(name) for group in groups for name in group.get("param_names", ())]


def _by_declaration(sizes: list[int], origins: Sequence[Origin | None]) -> Order:
    order = list(range(len(origins)))
    placed = {at: origin for at, origin in enumerate(origins) if origin and origin.stored_at is not None}
    for start, end in itertools.pairwise(itertools.accumulate(sizes, initial=0)):
        in_group = [at for at in range(start, end) if at in placed]
        for model in {placed[at].model for at in in_group}:
            positions = [at for at in in_group if placed[at].model == model]
            _reorder(order, positions, placed)
    if len(sizes) > 1:
        _require_groups_in_place(order, placed)
    return order


def _reorder(order: Order, positions: list[int], placed: dict[int, Origin]) -> None:
    """Follow the stored order for the parameters that one group has of one model."""
    steps = [(placed[one], placed[other]) for one, other in itertools.pairwise(positions)]
    ascending = [(one, other) for one, other in steps if one.declared_at < other.declared_at]
    if all(_stored_at(one) < _stored_at(other) for one, other in ascending):
        return
    is_one_run = len(ascending) == len(steps) and positions[-1] - positions[0] == len(steps)
    if not is_one_run or placed[positions[0]].is_stored_sorted:
        raise OrderError(_UNCLEAR)
    for stored, at in zip(positions, sorted(positions, key=lambda at: _stored_at(placed[at])), strict=True):
        order[at] = stored


def _require_groups_in_place(order: Order, placed: dict[int, Origin]) -> None:
    """Refuse groups that follow the model's order, as one for each layer does, if that order has changed."""
    for model in {origin.model for origin in placed.values()}:
        positions = [at for at, origin in placed.items() if origin.model == model]
        declared = [placed[at].declared_at for at in positions]
        stored = [_stored_at(placed[at]) for at in sorted(positions, key=order.__getitem__)]
        if declared == sorted(declared) and stored != sorted(stored):
            raise OrderError(_UNCLEAR)


def _stored_at(origin: Origin) -> int:
    assert origin.stored_at is not None
    return origin.stored_at
