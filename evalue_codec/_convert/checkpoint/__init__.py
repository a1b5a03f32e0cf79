"""The stored form of a checkpoint of many ranks, as spec/checkpoints.md defines it.

`form` has the names that the spec fixes, `reading` opens a folder, and `writing` fills one.
"""

from .form import PER_RANK, Rank
from .reading import open_checkpoint

__all__ = ["PER_RANK", "Rank", "open_checkpoint"]
