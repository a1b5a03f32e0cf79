"""Arrow's tables, which Parquet and Arrow files both hold: a record is a row, and a key a column.

Records become a table in four steps:

1. `shredding` splits some records at a time into `pieces`, which need no schema.
2. A `survey` sums up what all pieces have at each place.
3. `plans` chooses how each place is stored.
4. `columns` turns each piece into Arrow's arrays, by those plans.

`table` runs the steps, and `rows` goes the other way. `hints` lets records come back exactly from columns
of plain types, and `boxes` holds values that have no type.
`schemas` and `restoring` let another program's table come back from records.
`trimming` and `descriptions` remove dropped columns from such a table's metadata, and `row_labels` removes
an index that no longer fits its rows.
"""

from typing import Any

from ..._helpers.extras import require

BATCH_BYTES = 4 << 20


def arrow() -> Any:
    """Return pyarrow, which is imported only once a table is met."""
    return require("pyarrow", "an Arrow table, or a Parquet or Arrow file")
