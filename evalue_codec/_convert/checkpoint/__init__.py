"""The stored form of a checkpoint of many ranks, as spec/checkpoints.md defines it.

`form` has the names that the spec fixes. `reading` opens a folder, `merging` builds the manifest's state, and
`writing` puts a checkpoint in a folder.
"""

from .form import PARAMETERS, PER_RANK, Rank
from .reading import CheckpointTensor, open_checkpoint

__all__ = ["PARAMETERS", "PER_RANK", "CheckpointTensor", "Rank", "open_checkpoint"]
