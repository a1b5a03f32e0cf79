"""The options of `open_records`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from .._format.layout import Shape
from .._storage.locations import StorageOptions
from .choice import Choice

if TYPE_CHECKING:
    from .._convert.checkpoint import Rank

Layout = str | Shape | None
"""How tensors lie in memory: "C", "channels-last", "stored", or the axes from outermost to innermost."""


class Following(NamedTuple):
    """How a caller takes part in following a live log."""

    should_stop: Callable[[], bool] = lambda: False  # is asked between two batches
    notify: Callable[[str], object] = lambda message: None


class SourceOptions(NamedTuple):
    """How to find records in a file. How to decode them is the decoder's business."""

    format: str | None = None
    format_is_fallback: bool = False  # whether `format` is only for a file whose name and bytes do not tell
    guesses_format: bool = False  # whether a file's first bytes may choose a parser, and its name torch's
    unfinished: bool = False  # whether a file that is cut short gives the records that it has
    needs_index: bool = False  # whether a stream is first copied to a temporary file
    keeps_indexes: bool = False  # of all shards, for random access
    follow: Following | None = None
    before_waiting: Callable[[], object] | None = None  # for more of a pipe or a live log
    storage_options: StorageOptions = None
    lossy: bool = False  # whether a part of a foreign file that no value can hold may be lost
    tensor_lists: bool = False  # whether every list of numbers in a table is a tensor
    like: str | None = None  # for raw bytes: a file whose tensors have their dtypes and shapes
    like_choice: Choice = None  # its record
    layout: Layout = None  # of raw bytes
    template: Any = None  # the value of `like`, once that has been read
    rank: "Rank | None" = None  # whose part of a checkpoint is wanted
