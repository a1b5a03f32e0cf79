from collections.abc import Sequence
from typing import Any

from evalue_codec._format.limits import Limits

_Paths = Sequence[Sequence[str | int | None]]

class Shredder:
    """Splits records into the places and branches of `_convert/tables/pieces.py`. It is for one thread.

    Only the paths in `kept` are taken, if there are any, and none of those in `dropped`. The values at the
    paths in `opaque` are copied whole. `chosen` has a byte for each record of the frames, which is 0 to pass
    over it. Once a method has returned False, the shredder is of no further use.
    """

    is_crowded: bool  # whether it has declined because the records have too many different keys

    def __init__(
        self, kept: _Paths, dropped: _Paths, opaque: _Paths, limits: Limits, chosen: Any = None
    ) -> None: ...
    def add_values(self, values: list[Any]) -> bool:
        """Add bare values, whose sets must be valid. Return False to leave them to the general way."""

    def add_frames(self, block: Any) -> bool:
        """Verify and add the frames that fill a block. Return False to leave them to the general way."""

    def finish(self) -> tuple[list[tuple[int, int, str, bytes, int, Any, Any, Any, Any]], Any]:
        """Hand over the nodes, each after its parent, and the frames' closing CRCs.

        A node has its number, its parent's, its kind, key and count, and its slots, data, ends and extra.
        """
