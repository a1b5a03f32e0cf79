"""The names of a checkpoint's files and of the special values in its manifest."""

import re
from typing import NamedTuple

MANIFEST = "manifest.ev"
KEY = "ev.checkpoint"  # of the manifest's metadata
VERSION = 1
PARTS = re.compile(r"parts-[0-9a-f]{16}")
SHARDED = "ev.sharded"
PER_RANK = "ev.per_rank"
PARAMETERS = "ev.parameters"  # a key of an optimizer's state dict


class Rank(NamedTuple):
    """One process's number, and how many processes take part."""

    number: int
    among: int


def part_name(parts: str, rank: int) -> str:
    """The path of a rank's file within the checkpoint's folder."""
    return f"{parts}/rank-{rank:05}.ev"
