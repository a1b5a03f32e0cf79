"""What is wrong or unusual in records."""

from collections.abc import Iterator
from typing import Any

from .._format.paths import Steps, format_path
from .._paths.resolve import places
from .._query.columns import Column, column_of
from .._query.nonfinite import nonfinite_leaves, owners_of_nonfinite
from .._sources.captures import is_layer


def nonfinite_entries(records: Column, steps: Steps) -> Iterator[dict[str, Any]]:
    """Report each tensor or number at or below a path that has a NaN or an infinity.

    In a capture, a tensor is listed where it was made, and not again for each layer that is given it.
    """
    suspects = owners_of_nonfinite(column_of(records.values).at(steps))
    for at in sorted(set().union(*(owners.tolist() for owners in suspects))):
        record = records.values[at]
        place = {"record": records.owners.item(at), "layer": record["layer"] if is_layer(record) else None}
        for start, part in places(record, steps):
            for inner, found in nonfinite_leaves(part):
                counts = {"nan": found.nan, "inf": found.inf, "index": list(found.first[0][0])}
                yield place | {"path": format_path((*start, *inner))} | counts
