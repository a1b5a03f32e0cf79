"""Merges the ranks' states into the one value of the manifest, from which each rank gets its own back."""

import graphlib
import itertools
from collections.abc import Collection, Sequence
from typing import Any

from ..._format.named import STATE_DICT, Named
from ..._frames.codec import dumps
from ..._values.tree import MISSING, attributes, content, rebuild
from .form import PER_RANK, SHARDED


def merged_state(states: Sequence[Any], buffers: Collection[int]) -> Any:
    """Merge the dicts that the ranks saved. `buffers` has the numbers of the tensors that are buffers."""
    return _Merger(buffers).merged(states, keeps_order=False)  # these keys are loaded one by one


class _Merger:
    def __init__(self, buffers: Collection[int]) -> None:
        self._buffer_numbers = buffers

    def merged(self, states: Sequence[Any], *, keeps_order: bool = True) -> Any:
        """One value for all ranks, in which only what differs is kept for each. Some may be `MISSING`."""
        if all(state is states[0] for state in states):
            return states[0]
        if all(map(_is_state_dict, states)):
            entries = self.merged(list(map(content, states)), keeps_order=keeps_order)
            versions = _joined_versions(states)
            if type(entries) is dict and versions is not None:
                return Named(STATE_DICT, (entries, {"metadata": versions}))
        elif all(type(state) is dict for state in states):
            keys = _keys_in_order(states) if keeps_order else _all_keys(states)
            if keys is not None:
                return {key: self.merged([state.get(key, MISSING) for state in states]) for key in keys}
        return self._per_rank(states)

    def _per_rank(self, states: Sequence[Any]) -> Any:
        present = {id(state): state for state in states if state is not MISSING}
        encoded = {key: dumps(state) for key, state in present.items()}
        distinct = {encoded[key]: state for key, state in present.items()}
        numbers = {data: number for number, data in enumerate(distinct)}
        choices = [None if state is MISSING else numbers[encoded[id(state)]] for state in states]
        values = list(distinct.values())
        if len(values) == 1 and None not in choices:
            return values[0]
        is_enough = all(map(self._is_buffer, values)) or _differ_only_in_order(values)
        return Named(PER_RANK, {"values": values, "choices": choices, "first_is_enough": is_enough})

    def _is_buffer(self, value: object) -> bool:
        return isinstance(value, Named) and value.name == SHARDED and value.value in self._buffer_numbers


def _is_state_dict(value: object) -> bool:
    return isinstance(value, Named) and value.name == STATE_DICT


def _joined_versions(states: Sequence[Named]) -> dict[str, Any] | None:
    """The versions of all the ranks' submodules, or None if two ranks disagree on one of the same name."""
    versions: dict[str, Any] = {}
    for state in states:
        for name, version in attributes(state)["metadata"].items():
            if dumps(versions.setdefault(name, version)) != dumps(version):
                return None
    return versions


def _all_keys(states: Sequence[dict[Any, Any]]) -> list[Any]:
    return list(dict.fromkeys(itertools.chain.from_iterable(states)))


def _keys_in_order(states: Sequence[dict[Any, Any]]) -> list[Any] | None:
    """All the keys, in an order that agrees with that of each dict, or None if there is no such order."""
    orders = list(dict.fromkeys(map(tuple, states)))
    if len(orders) == 1:
        return list(orders[0])
    keys = _all_keys(states)
    positions = {key: at for at, key in enumerate(keys)}
    neighbours = [pair for order in orders for pair in itertools.pairwise(order)]
    if all(positions[before] < positions[after] for before, after in neighbours):
        return keys
    sorter = graphlib.TopologicalSorter[Any](dict.fromkeys(keys, ()))
    for before, after in neighbours:
        sorter.add(after, before)
    try:
        return list(sorter.static_order())
    except graphlib.CycleError:
        return None


def _differ_only_in_order(values: list[Any]) -> bool:
    """Whether they are the same but for the order of their keys, as dicts that were built from a set are."""

    def with_sorted_keys(node: Any) -> Any:
        return dict(sorted(node.items(), key=lambda item: dumps(item[0]))) if type(node) is dict else node

    return len({dumps(rebuild(with_sorted_keys, value, enters_flat=False)) for value in values}) == 1
