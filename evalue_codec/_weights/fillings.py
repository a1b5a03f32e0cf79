"""The tensors that are to be filled. They are checked all together, and only then filled."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from .._codec.classes import is_torch_tensor
from .._convert.checkpoint import CheckpointTensor
from .._format.errors import found_text
from .._format.paths import Steps, format_path
from .._helpers.threads import on_all_cores
from .._lazy.in_pieces import verify
from .._lazy.references import TensorRef, spec_of
from . import targets
from .advice import Advice
from .casting import can_cast, misfit
from .mismatches import Mismatches
from .shards import holders_of, is_on_this_rank, local_part, local_window
from .ties import Filling, clashes, identity_of, place_of


class Choice(NamedTuple):
    """Which stored tensor a rank takes for a DTensor, where the ranks that saved it had several."""

    holders: str
    steps: Steps
    number: int


class Fillings:
    """A set of targets, each with its stored tensor. For a DTensor, only this rank's part is read."""

    def __init__(self, mismatches: Mismatches, choices: list[Choice], *, cast: bool) -> None:
        self._mismatches = mismatches
        self._choices = choices
        self._cast = cast
        self._by_place: dict[Hashable, Filling] = {}
        self._all: list[Filling] = []
        self._elsewhere: list[Filling] = []
        self._places_elsewhere: set[Hashable] = set()
        self._absent: list[tuple[Steps, Any, str]] = []
        self._filled_early: set[Hashable] = set()

    @property
    def tensors(self) -> list[Any]:
        return [filling.target for filling in (*self._all, *self._elsewhere)]

    def add(self, steps: Steps, target: Any, stored: object) -> None:
        """Add a target, or a mismatch if the stored value cannot go into it."""
        if obstacle := targets.obstacle(target):
            self._mismatches.add(steps, obstacle)
        elif not isinstance(stored, TensorRef) or stored.shape != tuple(target.shape):
            self._mismatches.expected(steps, found_text(target), stored)
        elif self.accepts_dtype(steps, target, stored):
            self._all.append(Filling(steps, target, self.window_for(steps, target, stored)))
            self._by_place[place_of(target)] = self._all[-1]

    def add_filled_elsewhere(self, steps: Steps, target: Any, stored: TensorRef) -> None:
        """Add a target that its module's own `load_state_dict` will fill, to check its ties."""
        self._elsewhere.append(Filling(steps, target, local_window(stored, target)))
        self._places_elsewhere.add(place_of(target))

    def add_absent(self, steps: Steps, target: Any, cause: str) -> None:
        """Add a target that the file lacks. That is a mismatch unless a tie, found now or later, fills it."""
        self._absent.append((steps, target, cause))

    def accepts_dtype(self, steps: Steps, target: Any, stored: TensorRef) -> bool:
        """Whether the stored dtype may go into the target. If not, that is added as a mismatch."""
        code = targets.code_of_target(target)
        if code == spec_of(stored).code:
            return True
        is_castable = code is not None and can_cast(spec_of(stored).code, code)
        if is_castable and self._cast:
            return True
        self._mismatches.expected(steps, found_text(target), stored)
        if is_castable:
            self._mismatches.suggest(Advice(["cast=True"], None))
        return False

    def window_for(self, steps: Steps, target: Any, stored: TensorRef) -> TensorRef:
        """The part of a stored tensor that goes into this rank's part of the target."""
        if isinstance(stored, CheckpointTensor) and stored.is_one_of_several and is_on_this_rank(target):
            self._choices.append(Choice(holders_of(target).name, steps, stored.number))
        return local_window(stored, target)

    def is_filled(self, target: object) -> bool:
        """Whether a target will be filled, by `fill` or by a module, perhaps through a tie."""
        if not targets.is_dense(target) or targets.obstacle(target):
            return False
        return self.will_fill(target) or place_of(target) in self._places_elsewhere

    def will_fill(self, target: Any) -> bool:
        """Whether `fill` writes to the elements of this tensor."""
        return place_of(target) in self._by_place or id(target) in self._by_place  # it may have left "meta"

    def check_absent(self) -> None:
        for steps, target, cause in self._absent:
            if not self.is_filled(target):
                self._mismatches.add(steps, cause)

    def check_contents(self) -> None:
        """Verify the checksums, and check that the values survive their casts and agree on the ties."""
        stored = {id(filling.stored): filling.stored for filling in self._all}.values()
        on_all_cores((functools.partial(verify, one) for one in stored), sum(one.nbytes for one in stored))
        for filling in self._all:
            self.check_cast(filling)
        for first, second in clashes([*self._all, *self._elsewhere]):
            text = f"the target ties it to {format_path(second)}, and the file has other values for that"
            self._mismatches.add(first, text)

    def check_cast(self, filling: Filling) -> None:
        code = targets.code_of_target(filling.target)
        if code is None or code == spec_of(filling.stored).code:
            return
        if cause := misfit(filling.stored, code):
            self._mismatches.add(filling.steps, cause)

    def fill_early(self, tensor: Any, back_up: Callable[[Any], None]) -> None:
        """If a torch tensor is still to be filled, back it up and fill it now."""
        if len(self._filled_early) == len(self._by_place):
            return
        place = id(tensor) if id(tensor) in self._by_place else identity_of(tensor)
        if place in self._by_place and place not in self._filled_early:
            _, target, stored = self._by_place[place]
            memory = local_part(target)
            back_up(memory.detach() if is_torch_tensor(memory) else memory)  # the target may return to "meta"
            targets.fill_all([(memory, stored)])
            self._filled_early.add(place)

    def fill(self) -> None:
        waiting = (one for place, one in self._by_place.items() if place not in self._filled_early)
        targets.fill_all([(local_part(one.target), one.stored) for one in waiting])
