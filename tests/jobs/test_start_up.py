"""A short job does not import the parts of the package that it has no use for."""

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import run_python

COMMAND = "from evalue_codec import _cli; sys.argv[1:] = {}; assert _cli._run() == 0"
JOBS = {
    "import evalue_codec as ev; ev.load('small.ev')": ("_paths", "_query", "_convert", "_storage.remote"),
    COMMAND.format(["inspect", "small.ev"]): ("_outputs", "_compare", "_convert", "_describing.statistics"),
    COMMAND.format(["get", "small.ev", "x"]): ("_compare", "_jobs.conversion", "_describing", "ops"),
}


@pytest.mark.parametrize("job", JOBS, ids=["load", "inspect", "get"])
def test_unused_modules_are_not_imported(job, tmp_path):
    ev.save({"x": np.ones(3)}, tmp_path / "small.ev")
    modules = run_python(f"import os, sys; os.chdir({str(tmp_path)!r}); {job}; print(*sys.modules)").split()
    assert "evalue_codec._sources.file" in modules
    assert [name for name in JOBS[job] if f"evalue_codec.{name}" in modules] == []
