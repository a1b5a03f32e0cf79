from types import ModuleType
from typing import Any

from evalue_codec._format.dtypes import Array
from evalue_codec._format.engine import Wrap

class Exchange:
    def __call__(self, array: Array, code: int, /) -> Any:
        """A `Wrap`."""

    def small_copy(self, tensor: Any, /) -> Array | None:
        """A `SmallCopy`."""

def is_single_threaded() -> bool:
    """Whether the process has no other Python thread, which could change a tensor while it is read."""

def exchange_for(
    capsule: object, codes: dict[Any, int], otherwise: Wrap, torch: ModuleType
) -> Exchange | None:
    """None for a version that it does not know. `otherwise` wraps what DLPack is not asked to."""
