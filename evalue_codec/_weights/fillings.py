"""The tensors that are to be filled: first checked all together, and then filled."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from .._format.paths import Steps, format_path
from .._helpers.threads import on_all_cores
from .._lazy.in_pieces import verify
from .._lazy.references import TensorRef, spec_of
from .._lazy.sharded import window
from . import targets
from .casting import misfit
from .mismatches import Mismatches
from .ties import Filling, clashes, place_of


class Fillings:
    """Of a sharded tensor, only this rank's part is read."""

    def __init__(self, mismatches: Mismatches) -> None:
        self._mismatches = mismatches
        self._all: list[Filling] = []
        self._apart: set[int] = set()  # among those
        self._places: set[Any] = set()
        self._absent: list[tuple[Steps, Any, str]] = []

    def __len__(self) -> int:
        return len(self._all)

    @property
    def has_meta(self) -> bool:
        return any(targets.is_meta(filling.target) for filling in self._all)

    def add(self, steps: Steps, target: Any, stored: TensorRef) -> None:
        self._all.append(Filling(steps, target, window(stored, *targets.local_box(target))))
        self._places.add(place_of(target))

    def is_filled(self, target: Any) -> bool:
        """Whether it is a tensor that is tied to one that will be."""
        return targets.is_dense(target) and not targets.obstacle(target) and place_of(target) in self._places

    def add_absent(self, steps: Steps, target: Any, cause: str) -> None:
        """Note what the file lacks. That is a mismatch unless a tie, found now or later, fills it."""
        self._absent.append((steps, target, cause))

    def set_apart(self, first: int) -> Callable[[], None]:
        """Give a function that fills those from number `first` on, which `fill` then leaves alone."""
        self._apart.update(range(first, len(self._all)))
        return functools.partial(_fill, self._all[first:])

    def check_absent(self) -> None:
        for steps, target, cause in self._absent:
            if not self.is_filled(target):
                self._mismatches.add(steps, cause)

    def check_contents(self) -> None:
        stored = {id(filling.stored): filling.stored for filling in self._all}.values()
        on_all_cores((functools.partial(verify, one) for one in stored), sum(one.nbytes for one in stored))
        for steps, target, tensor in self._all:
            code = targets.code_of_target(target)
            if code is not None and code != spec_of(tensor).code and (cause := misfit(tensor, code)):
                self._mismatches.add(steps, cause)
        for first, second in clashes(self._all):
            text = f"the target ties it to {format_path(second)}, and the file has other values for that"
            self._mismatches.add(first, text)

    def fill(self) -> None:
        _fill(filling for at, filling in enumerate(self._all) if at not in self._apart)


def _fill(fillings: Iterable[Filling]) -> None:
    once = list({place_of(filling.target): filling for filling in fillings}.values())
    if on_meta := [filling.target for filling in once if targets.is_meta(filling.target)]:
        targets.give_memory(on_meta)
    targets.fill_all([(targets.local_part(filling.target), filling.stored) for filling in once])
