"""What starting costs, over importing numpy."""

import compileall
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import evalue_codec as ev

from .measuring import Bound, Effort, interleave, once
from .values import REQUEST, batch

_IMPORT = (
    "import time, numpy; start = time.perf_counter(); "
    "from evalue_codec import dumps, loads; print(time.perf_counter() - start)"
)


def run(effort: Effort, folder: Path) -> Iterator[Bound]:
    compileall.compile_dir(Path(ev.__file__).parent, quiet=1)  # as pip does when it installs
    imports = [float(_python("-c", _IMPORT)) for _ in range(effort.rounds)]
    yield Bound("`import evalue_codec`, after numpy", 1000 * statistics.median(imports), "ms", 20)

    ev.save(REQUEST | batch(), folder / "small.ev")
    timers = {
        "numpy": lambda: once(lambda: _python("-c", "import numpy")),
        "inspect": lambda: once(lambda: _python("-m", "evalue_codec", "inspect", str(folder / "small.ev"))),
    }
    times = interleave(timers, effort.rounds)
    extra = statistics.median(a - b for a, b in zip(times["inspect"], times["numpy"], strict=True))
    yield Bound("`evalue inspect` on a small file, over `import numpy`", 1000 * extra, "ms", 150)


def _python(*arguments: str) -> bytes:
    return subprocess.check_output([sys.executable, *arguments])
