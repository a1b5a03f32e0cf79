"""Many files as one dataset: for torch's DataLoader, and for Dask."""

from typing import TYPE_CHECKING, Any

from ._dask import read_bag, write_bag
from ._indexed import RecordDataset
from ._shard_writer import ShardWriter

if TYPE_CHECKING:
    from ._streaming import StreamingDataset
else:

    def __getattr__(name: str) -> Any:
        if name != "StreamingDataset":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ._streaming import StreamingDataset  # only this one needs torch

        return StreamingDataset


__all__ = ["RecordDataset", "ShardWriter", "StreamingDataset", "read_bag", "write_bag"]
