"""An input's metadata, as `convert` carries it and `diff` compares it."""

from typing import Any

from .._convert.safetensors import split_metadata
from .._debug.layer_records import CAPTURE, has_layers
from ._records import Input


def carried(records: Input) -> dict[str, Any]:
    """A capture of release 1.1 is known only by its records, so its copy must say what it is."""
    metadata = records.metadata
    if (
        CAPTURE not in metadata
        and records.format == "ev"
        and records.predates_metadata
        and has_layers(records)
    ):
        metadata[CAPTURE] = {"module": records.lazy(0)["type"]}
    return metadata


def among_the_weights(records: Input) -> dict[str, str]:
    """The metadata of a safetensors file, where release 1.1 has put it into the only record."""
    return split_metadata(records.lazy(0))[1] if records.reachable() == 1 else {}
