"""Pairs the keys of one container of the target with the stored ones, and reports those left over."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from .._convert.checkpoint import PARAMETERS
from .._format.paths import Steps
from .._paths.selecting import Part
from .advice import Advice, advice
from .matching import Fitting, bare, paired
from .mismatches import Mismatches
from .stages import AllRanks

_OF_OTHER_RANKS = "Other ranks saved some of the missing keys. Load each part on the ranks that saved it"


class Keys(NamedTuple):
    steps: Steps  # of the stored container
    parts: dict[Any, Part]  # by stored key, without the ignored ones
    pairs: dict[Any, Any]  # from the target's keys to the stored ones
    ignored: list[Any]

    @property
    def unused(self) -> list[Any]:
        taken = set(self.pairs.values())
        return [key for key in self.parts if key not in taken]


def match_keys(
    mine: Mapping[Any, Any], theirs: dict[Any, Part], steps: Steps, fitting: Fitting, *, renames: bool
) -> Keys:
    """Pair the keys. `rename` applies only if `renames` is set, which is where keys are names of tensors."""
    ignored = [key for key in theirs if fitting.is_ignored((*steps, key))]
    left_out = {*ignored, *(() if PARAMETERS in mine else [PARAMETERS])}
    parts = {key: part for key, part in theirs.items() if key not in left_out}
    pairs = paired(mine, {key: fitting.renamed(key) if renames else key for key in parts})
    return Keys(steps, parts, pairs, ignored)


class Leftovers:
    """Reports the stored keys that the target has no place for.

    With `all_ranks`, other ranks load too and may want those keys, so they are listed in `unclaimed`.
    """

    def __init__(self, mismatches: Mismatches, all_ranks: AllRanks | None) -> None:
        self._mismatches = mismatches
        self._all_ranks = all_ranks
        self.shares_file = all_ranks is not None
        self.unclaimed: list[Steps] = []

    def add(self, keys: Keys, unused: list[Any], lacking: list[Any]) -> None:
        """Report the unused keys, with advice on them and on the target's keys that the file lacks."""
        if self.shares_file and not lacking:
            self.unclaimed += [(*keys.steps, key) for key in unused]
        elif unused or lacking:
            for key in unused:
                self._mismatches.add((*keys.steps, key), "the target lacks it")
            self._mismatches.suggest(self._advice(keys, unused, lacking))

    def _advice(self, keys: Keys, unused: list[Any], lacking: list[Any]) -> Advice:
        """Suggest no option for keys that other ranks saved, since it would leave them unloaded."""
        if self._all_ranks:
            of_others = set(self._all_ranks.keys_at(keys.steps)).difference(keys.parts, keys.ignored)
            if not set(map(bare, of_others)).isdisjoint(map(bare, lacking)):
                return Advice([], _OF_OTHER_RANKS)
        return advice(lacking, unused, keys.parts.keys() - unused, keys.ignored)
