"""python -m tools.bench [GROUP...] [--rows PATTERN] [--scale S] [--cpu] [--tiny] [--docs]"""

import argparse
import gc
import importlib
import tempfile
from pathlib import Path

import evalue_codec as ev

from . import reporting
from .measuring import Effort, count_cpu_time

# Each group is a module with `run(effort, folder)`, which yields the results.
GROUPS = (
    "values",
    "typed",
    "records",
    "packs",
    "cliffs",
    "weights",
    "checkpoints",
    "compression",
    "samples",
    "datasets",
    "channels",
    "pools",
    "calls",  # after the pools, since gRPC does not like a fork
    "devices",
    "javascript",
    "capturing",
    "command",
    "queries",
    "columns",
    "sql",
    "jobs",
    "building",
    "startup",
    "matrix",  # last, since a process that has used jax should not fork
)
DOCS = Path(__file__).parents[2] / "docs"


def main() -> None:
    options = _parse_options()
    assert ev.ENGINE == "core"
    if options.cpu:
        count_cpu_time()
    effort = (
        Effort(0.002, 2, 0.0001, is_tiny=True)
        if options.tiny
        else Effort(options.scale, options.rounds, 0.02)
    )
    effort.rows = options.rows
    groups = [importlib.import_module(f".{name}", __package__) for name in options.groups or GROUPS]
    gc.freeze()  # or each full collection would walk all that torch has imported
    results = []
    for group in groups:
        with tempfile.TemporaryDirectory() as folder:
            for result in group.run(effort, Path(folder)):
                if effort.wants(result.work):
                    print(
                        f"ran at a tiny size: {result.work}" if options.tiny else reporting.row(result),
                        flush=True,
                    )
                    results.append(result)
    results = reporting.for_the_manual(results)
    if not options.groups:
        with tempfile.TemporaryDirectory() as folder:
            reporting.draw_chart((DOCS if options.docs else Path(folder)) / "performance.png", results)
    if options.docs:
        reporting.update_page(DOCS / "performance.md", results)


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Time evalue-codec beside its peers.")
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; by default all")
    add("--rows", default="", metavar="PATTERN", help="only the rows whose names match a regular expression")
    add("--scale", type=float, default=1, help="multiply every size; the rows keep their names")
    add("--rounds", type=int, default=11, help="how often the contenders take turns; at least 2")
    add("--cpu", action="store_true", help="count processor time, for profiling on a busy machine")
    add("--tiny", action="store_true", help="only check that it runs; the figures mean nothing")
    add("--docs", action="store_true", help="rewrite the figures and the chart in docs/")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"unknown group: {', '.join(sorted(unknown))}")
    if options.docs and options != parser.parse_args(["--docs"]):
        parser.error("--docs needs a full run, with no other option")
    return options


if __name__ == "__main__":
    main()
