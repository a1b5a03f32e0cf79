"""Loads a checkpoint on all ranks."""

import collections
import contextlib
import os
from collections.abc import Iterable, MutableMapping, Sequence
from typing import Any, TypeVar

from .._codec.registry import Registry
from .._convert.checkpoint import Rank
from .._format.limits import Limits
from .._format.paths import Steps
from .._frames.decoder import RecordDecoder
from .._helpers.public import public
from .._paths.selecting import Selection
from .._weights.advice import advice
from .._weights.fillings import Choice
from .._weights.matching import Patterns, Rename, fitting_for
from .._weights.mismatches import Mismatches
from .._weights.plan import Finish, Plan
from .._weights.sources import opened
from .._weights.stages import AllRanks
from ._ranks import Ranks

State = TypeVar("State", bound=MutableMapping[Any, Any])

_OUTSIDER = Rank(0, 0)  # which has saved nothing of its own, and so sees the keys of all ranks
_MIXED = "the ranks that now share it saved different tensors there; load it on the meshes that saved it"


@public
def load(
    state: State,
    folder: str | os.PathLike[str],
    *,
    cast: bool = False,
    rename: Rename = None,
    optional: Patterns = (),
    ignore: Patterns = (),
    limits: Limits | None = None,
    registry: Registry | None = None,
    process_group: Any = None,
) -> State:
    """Fill a state in place from a checkpoint, on every rank at once, and return it.

    It is `ev.load_into` for ranks: each reads and verifies only its own part, and no module or tensor
    changes on any unless everything fits on all. A rank needs to have only some of the tensors, as in a
    pipeline, and a key of the saved dict may be left out.

    Args:
        state: A dict as for `save`. An optimizer needs to have taken no step.
        folder: What `save` wrote, with any number of ranks; or anything else that `ev.load_into` takes.
        cast, rename, optional, ignore, limits, registry: As for `ev.load_into`.
        process_group: The ranks that take part; by default, all.

    Raises:
        ValidationError: The checkpoint does not fit. That includes a value that differed between the ranks
            that saved it, unless there are as many now.
        DecodeError: It is damaged, or its save was cut off.

    >>> ev.distributed.save({"weights": torch.ones(2), "step": 7}, "checkpoint")
    >>> ev.distributed.load({"weights": torch.zeros(2)}, "checkpoint")
    {'weights': tensor([1., 1.])}
    """
    if not isinstance(state, MutableMapping):
        raise TypeError(f"the state must be a dict, not {type(state).__name__}")
    ranks = Ranks(process_group)
    decoder = RecordDecoder(framework="torch", limits=limits, registry=registry)
    fitting = fitting_for(cast, rename, optional, ignore)
    with contextlib.ExitStack() as stack:
        planned: list[tuple[Plan, Finish]] = []

        def open_as(rank: Rank) -> Selection:
            return stack.enter_context(opened(folder, decoder, None, rank))

        def check() -> None:
            selection = open_as(ranks.rank)
            all_ranks = AllRanks(lambda: open_as(_OUTSIDER) if ranks.rank.among > 1 else selection)
            plan = stack.enter_context(Plan(selection, registry, fitting, all_ranks=all_ranks))
            planned.append((plan, plan.add(state, selection.root, is_root=True)))
            plan.check()

        ranks.together(check)
        _carry_out(*planned[0], ranks)
    return state


def _carry_out(plan: Plan, finish: Finish, ranks: Ranks) -> None:
    """Go through the rest of a plan. No rank begins a stage until all have passed the one before."""

    def prepare() -> tuple[list[Steps], list[tuple[Any, ...]]]:
        plan.prepare()
        return plan.unclaimed, list(map(tuple, plan.choices))

    def fill() -> None:
        plan.fill()
        finish()

    unclaimed, choices = zip(*ranks.together(prepare), strict=True)
    _require_claimed(unclaimed)
    _require_unmixed(Choice._make(choice) for own in choices for choice in own)
    ranks.together(plan.load_objects)
    ranks.together(fill)


def _require_unmixed(choices: Iterable[Choice]) -> None:
    """Raise if the ranks that share a DTensor would take its parts from different stored tensors."""
    numbers = collections.defaultdict(set)
    for choice in choices:
        numbers[choice.holders, choice.steps].add(choice.number)
    mismatches = Mismatches()
    for steps in dict.fromkeys(steps for (_, steps), found in numbers.items() if len(found) > 1):
        mismatches.add(steps, _MIXED)
    mismatches.raise_any()


def _require_claimed(unclaimed: Sequence[list[Steps]]) -> None:
    """Raise if no rank has a place for a stored key. A key of the saved dict itself may be left out."""
    by_rank = list(map(set, unclaimed))
    inner = dict.fromkeys(steps for own in unclaimed for steps in own if len(steps) > 1)
    mismatches = Mismatches()
    lost = [
        steps
        for steps in inner
        if all(any(steps[:end] in own for end in range(1, len(steps) + 1)) for own in by_rank)
    ]
    for steps in lost:
        mismatches.add(steps, "the target lacks it")
    mismatches.suggest(advice([], [steps[-1] for steps in lost], used=None, ignored=[]))
    mismatches.raise_any()
