"""How a Parquet file is encoded, and in what batches it is read."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import evalue_codec as ev
from evalue_codec._convert import parquet
from tests.support.helpers import written


def test_only_columns_with_repeated_values_get_a_dictionary():
    random = np.random.default_rng(0)
    prompts = [random.bytes(4000).hex() for _ in range(64)]
    records = [
        {
            "empty": {},
            "pair": ("a", random.random(50).tolist()),
            "user": {"prompt": prompts[number % 64], "key": random.bytes(400)},
            "tokens": random.integers(5000, size=100).tolist(),
            "embedding": random.random(100, "f4"),
        }
        for number in range(1000)
    ]
    ev.convert(io.BytesIO(written(records)), file := io.BytesIO(), to="parquet")
    group = pq.read_metadata(file).row_group(0)
    columns = list(map(group.column, range(group.num_columns)))
    plain = [column.path_in_schema for column in columns if not column.has_dictionary_page]
    assert plain == ["pair.1.list.element", "user.key", "embedding.list.element"]
    assert all(column.is_stats_set for column in columns if "prompt" not in column.path_in_schema)
    pq.write_table(pq.read_table(file), by_default := io.BytesIO())
    assert len(file.getvalue()) < len(by_default.getvalue())


def test_repeated_long_text_is_read_in_small_batches():
    pq.write_table(pa.table({"prompt": ["x" * 10_000] * 3000}), file := io.BytesIO())
    sizes = [(len(batch), batch.nbytes) for batch in parquet._batches(pq.ParquetFile(file))]
    assert sum(rows for rows, _ in sizes) == 3000
    assert max(size for _, size in sizes) < 5 << 20
