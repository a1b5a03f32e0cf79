"""Finds which stored state belongs to each of an optimizer's parameters.

torch pairs them by position, which is wrong once a model declares its modules in another order. So names
decide, if the file has them. Without names, a change in the model's order has two readings: the optimizer's
list changed with it, as `model.parameters()` does, or the list stayed as it was. Only the shapes of the
stored state can tell these apart. If they do not, the state is refused.
"""

import itertools
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from .._format.paths import Steps
from .matching import bare
from .origins import Origin

Order = list[int]
"""For each of the optimizer's parameters, the position of its state among the stored ones."""

_BY_POSITION = "load the optimizer in a call of its own, which pairs by position"
_UNCLEAR = (
    "the model's parameters are stored in another order, and the file does not name the optimizer's. "
    f"List them in the order that the saved optimizer had, and {_BY_POSITION}"
)
_OTHER_PARAMETERS = f"it was saved for other parameters of the model. If that is as intended, {_BY_POSITION}"
_REGROUPED = "some of its parameters were saved in other groups; give it the groups that it was saved with"


class OrderError(Exception):
    """The stored state cannot be paired with the parameters. The message says why."""


class Saved(NamedTuple):
    """What the file says about the parameters of the saved optimizer."""

    groups: Sequence[dict[str, Any]]
    paths: Sequence[Steps | None]
    stateful: Collection[int]  # the positions that have state
    fits: Callable[[int, int], bool]  # whether a parameter has the shape for the state at a stored position


def stored_order(groups: Sequence[dict[str, Any]], saved: Saved, origins: Sequence[Origin | None]) -> Order:
    """Pair the parameters, whose groups must have the stored sizes. `origins` has one entry for each."""
    order = (
        _by_paths(saved.paths, origins)
        or _by_names(_names_in(saved.groups) or _names_at(saved.paths), _names_in(groups), origins)
        or _without_names(groups, saved, origins)
    )
    group_at = [number for number, group in enumerate(groups) for _ in group["params"]]
    if any(group_at[at] != group_at[stored] for at, stored in enumerate(order)):
        raise OrderError(_REGROUPED)
    return order


def _by_paths(stored: Sequence[Steps | None], origins: Sequence[Origin | None]) -> Order | None:
    """Use the paths that `ev.distributed.save` records. The checkpoint may since have been nested in more."""
    if len(stored) != len(origins) or not any(stored) or not any(origins):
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
            raise OrderError(_OTHER_PARAMETERS)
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


def _names_at(paths: Sequence[Steps | None]) -> list[str]:
    """The names that the saved parameters had in their models."""
    return [bare(path[-1]) for path in paths if path]


def _without_names(groups: Sequence[dict[str, Any]], saved: Saved, origins: Sequence[Origin | None]) -> Order:
    """Pair by position, except where the model's order has changed."""
    order = list(range(len(origins)))
    placed = {at: origin for at, origin in enumerate(origins) if origin and origin.stored_at is not None}
    for run in _runs(groups, placed):
        if _has_moved([placed[at] for at in run]) and any(at in saved.stateful for at in run):
            for at, stored in _pairs_after_move(run, placed, saved):
                order[at] = stored
    if len(groups) > 1:
        _require_groups_in_place(order, placed)
    return order


def _pairs_after_move(run: list[int], placed: dict[int, Origin], saved: Saved) -> list[tuple[int, int]]:
    """Pair by position or by the stored model's order, whichever the shapes allow. Raise if that is both."""
    if not _is_in_model_order(run, placed):
        raise OrderError(_UNCLEAR)
    by_position = [(at, at) for at in run]
    by_model = list(zip(sorted(run, key=lambda at: _stored_at(placed[at])), run, strict=True))
    if not all(itertools.starmap(saved.fits, by_model)):
        return by_position
    differ = any(at != stored and stored in saved.stateful for at, stored in by_model)
    if differ and all(itertools.starmap(saved.fits, by_position)):
        raise OrderError(_UNCLEAR)
    # Sorted keys do not give the saved order of parameters that have the same shape.
    if differ and placed[run[0]].is_stored_sorted and len({placed[at].shape for at in run}) < len(run):
        raise OrderError(_UNCLEAR)
    return by_model


def _runs(groups: Sequence[dict[str, Any]], placed: dict[int, Origin]) -> Iterator[list[int]]:
    """For each group and each model, the positions of the parameters that the group has of that model."""
    ends = itertools.accumulate((len(group["params"]) for group in groups), initial=0)
    for start, end in itertools.pairwise(ends):
        in_group = [at for at in range(start, end) if at in placed]
        for model in {placed[at].model for at in in_group}:
            yield [at for at in in_group if placed[at].model == model]


def _has_moved(origins: list[Origin]) -> bool:
    """Whether two neighbours that are listed in their model's order are stored the other way round."""
    return any(
        one.declared_at < other.declared_at and _stored_at(one) > _stored_at(other)
        for one, other in itertools.pairwise(origins)
    )


def _is_in_model_order(run: list[int], placed: dict[int, Origin]) -> bool:
    """Whether the parameters are listed one after another, in the order in which their model has them."""
    declared = [placed[at].declared_at for at in run]
    return declared == sorted(declared) and run[-1] - run[0] == len(run) - 1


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
