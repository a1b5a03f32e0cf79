"""Arrow's tables, which Parquet and Arrow files both hold: a record is a row, and a key a column."""

from typing import Any

from ..._helpers.extras import require

BATCH_BYTES = 4 << 20


def arrow() -> Any:
    """pyarrow, which is imported only once a table is met."""
    return require("pyarrow", "a Parquet or Arrow file")
