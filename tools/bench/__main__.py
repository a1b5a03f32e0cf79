"""python -m tools.bench [GROUP...] [--tiny] [--docs]"""

import argparse
import gc
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import evalue_codec as ev

from . import (
    building,
    calls,
    capturing,
    channels,
    checkpoints,
    cliffs,
    command,
    compression,
    datasets,
    devices,
    javascript,
    jobs,
    pools,
    queries,
    reporting,
    samples,
    startup,
    typed,
    values,
    weights,
)
from .measuring import Bound, Comparison, Effort

GROUPS: dict[str, Callable[[Effort, Path], Iterator[Comparison | Bound]]] = {
    "values": lambda effort, _: values.run(effort),
    "typed": typed.run,
    "cliffs": cliffs.run,
    "weights": weights.run,
    "checkpoints": checkpoints.run,
    "compression": compression.run,
    "samples": samples.run,
    "datasets": datasets.run,
    "channels": channels.run,
    "pools": pools.run,
    "calls": calls.run,  # after the pools, since gRPC does not like a fork
    "devices": devices.run,
    "javascript": javascript.run,
    "capturing": capturing.run,
    "command": command.run,
    "queries": queries.run,
    "jobs": jobs.run,
    "building": lambda effort, _: building.run(effort),
    "startup": startup.run,
}
DOCS = Path(__file__).parents[2] / "docs"


def main() -> None:
    parser = argparse.ArgumentParser(description="Time evalue-codec beside its peers.")
    parser.add_argument(
        "groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; by default all"
    )
    parser.add_argument(
        "--tiny", action="store_true", help="only check that it runs; the figures mean nothing"
    )
    parser.add_argument("--docs", action="store_true", help="rewrite the figures and the chart in docs/")
    options = parser.parse_args()
    if set(options.groups) - set(GROUPS) or (options.docs and (options.tiny or options.groups)):
        parser.error("unknown group, or --docs without a full run")
    assert ev.ENGINE == "core"

    effort = Effort(0.002, 2, 0.0001) if options.tiny else Effort(1, 11, 0.02)
    gc.freeze()  # or each full collection would walk all that torch has imported
    results = []
    for group in options.groups or GROUPS:
        with tempfile.TemporaryDirectory() as folder:
            for result in GROUPS[group](effort, Path(folder)):
                print(
                    f"ran at a tiny size: {result.work}" if options.tiny else reporting.row(result),
                    flush=True,
                )
                results.append(result)
    results = reporting.for_the_manual(results)
    with tempfile.TemporaryDirectory() as folder:
        reporting.draw_chart((DOCS if options.docs else Path(folder)) / "performance.png", results)
    if options.docs:
        reporting.update_page(DOCS / "performance.md", results)


if __name__ == "__main__":
    main()
