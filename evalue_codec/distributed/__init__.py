"""Checkpoints of a model that is spread over the ranks of `torch.distributed`.

Every rank makes the same call, and writes or reads only its own part. Any other number of ranks can load the
folder, and so can one plain process. It holds only `.ev` files, and no pickle.
"""

from ._loading import load
from ._saving import save, save_async

__all__ = ["load", "save", "save_async"]
