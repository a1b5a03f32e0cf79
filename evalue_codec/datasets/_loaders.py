"""Finding the loader that is calling a dataset.

A loader never says who it is, yet what it does with the records decides whether a length is true, and whether
ranks share them twice. So it is looked for among the callers.
"""

import sys
import traceback
from collections.abc import Iterator
from typing import Any, NamedTuple


class Prepared(NamedTuple):
    """What Accelerate has made of a loader."""

    processes: int  # among which it shares out the records by itself
    batch_size: int  # how many records it takes from one worker at a time


def calling_loader() -> Any:
    """The nearest caller that is a torch `DataLoader`, or None."""
    loader_class = sys.modules["torch.utils.data"].DataLoader
    callers = _callers_in("torch.utils.data.dataloader")
    return next((caller for caller in callers if isinstance(caller, loader_class)), None)


def calling_accelerate() -> Prepared | None:
    """What the nearest of Accelerate's wrappers does, if one is calling."""
    accelerate = sys.modules.get("accelerate.data_loader")
    if accelerate is None:
        return None
    for caller in _callers_in(accelerate.__name__):
        if issubclass(type(caller), accelerate.DataLoaderDispatcher):  # one rank reads for all
            return Prepared(caller.state.num_processes, caller.batch_size or 1)
        if isinstance(caller, accelerate.IterableDatasetShard):  # each rank reads all, and keeps a part
            batches = 1 if caller.split_batches else caller.num_processes
            return Prepared(caller.num_processes, (caller.batch_size or 1) * batches)
    return None


def _callers_in(module: str) -> Iterator[Any]:
    """The objects whose methods are on the stack, of those that `module` defines, nearest first."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__") == module:
            yield frame.f_locals.get("self")
