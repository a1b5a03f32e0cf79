"""What a streaming dataset's workers must learn from the process that started them, and it from them."""

from typing import TYPE_CHECKING, Any

from .._helpers.extras import require
from .._helpers.forks import ForkAware

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "StreamingDataset")

_UNSET = -(1 << 63)
_EPOCH, _RANK, _RANKS, _BATCH, _PASSES = range(5)  # places on the board
_COUNTS = 256  # of passes. Further workers share them, which changes only their order.


class Board(ForkAware):
    """A few numbers, in memory that a dataset shares with its own workers.

    A copy cannot know whether it is in a worker until it is used. So it keeps the original's and its own.
    """

    def __init__(self) -> None:
        self._own = torch.tensor([_UNSET, 0, 1, 0] + [0] * _COUNTS).share_memory_()
        self._inherited = self._own

    def __getstate__(self) -> Any:
        self.place()
        return (self._numbers(),)

    def __setstate__(self, state: Any) -> None:
        (self._own,) = state
        self.after_fork()

    def after_fork(self) -> None:
        self._inherited = self._own
        self._own = self._own.clone().share_memory_()

    @property
    def epoch(self) -> int | None:
        """What `set_epoch` was last given."""
        epoch = int(self._numbers()[_EPOCH])
        return None if epoch == _UNSET else epoch

    @epoch.setter
    def epoch(self, epoch: int) -> None:
        self.place()
        self._numbers()[_EPOCH] = epoch

    @property
    def batch_size(self) -> int:
        """How many records a loader has been seen to take at a time, or 0."""
        return int(self._numbers()[_BATCH])

    @batch_size.setter
    def batch_size(self, records: int) -> None:
        self._numbers()[_BATCH] = records

    def passes(self, worker: int) -> int:
        """How many passes over its share that worker has begun. Each counts for itself, so none can race."""
        return int(self._numbers()[_PASSES + worker % _COUNTS])

    def set_passes(self, worker: int, passes: int) -> None:
        self._numbers()[_PASSES + worker % _COUNTS] = passes

    def place(self) -> tuple[int, int]:
        """The rank and the number of ranks.

        They are what torch.distributed says now, or said when this process's parent last asked.
        """
        numbers = self._numbers()
        if is_in_job():
            numbers[_RANK] = torch.distributed.get_rank()
            numbers[_RANKS] = torch.distributed.get_world_size()
        return int(numbers[_RANK]), int(numbers[_RANKS])

    def _numbers(self) -> Any:
        return self._inherited if torch.utils.data.get_worker_info() else self._own


def is_in_job() -> bool:
    return torch.distributed.is_available() and torch.distributed.is_initialized()
