"""The benchmark's matrix has a sample of each type that the manual lists."""

import re
from pathlib import Path

import pytest

from tools.bench.type_samples import SAMPLES

PAGE = Path(__file__).parents[2] / "docs" / "types.md"


def listed_types():
    table = PAGE.read_text("utf-8").partition("| in | back |\n|---|---|\n")[2].partition("\n\n")[0]
    return [line.split(" | ")[0].removeprefix("| ") for line in table.splitlines()]


@pytest.mark.parametrize("row", listed_types())
def test_each_row_and_each_name_in_it_has_a_sample(row):
    covered = [sample.documented for sample in SAMPLES if sample.documented in row]
    assert covered
    assert [name for name in re.findall("`.+?`", row) if name not in " ".join(covered)] == []


def test_each_sample_is_of_a_listed_type():
    rows = "\n".join(listed_types())
    assert [sample.name for sample in SAMPLES if sample.documented not in rows] == []
