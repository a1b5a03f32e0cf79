import numpy as np
import pytest

import evalue_codec as ev


@pytest.fixture
def shards(tmp_path):
    """The glob of 101 records in 5 shards."""
    with ev.datasets.ShardWriter(tmp_path / "in" / "part-*.ev", max_bytes=5000) as writer:
        for number in range(101):
            writer.write({"n": number, "x": np.full(25, number, np.int32)})
    assert len(writer.paths) == 5
    return tmp_path / "in" / "part-*.ev"
