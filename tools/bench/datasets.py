"""Epochs over shards: behind a slow server, shuffled, and of one field."""

import collections
import contextlib
import multiprocessing
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import evalue_codec as ev
from tests.support.web import serving

from .measuring import OURS, Comparison, Effort, interleave, once

DELAY = 0.03


def run(effort: Effort, folder: Path) -> Iterator[Comparison]:
    def compare(
        work: str, ours: Callable[[], Any], name: str, theirs: Callable[[], Any], target: float
    ) -> Comparison:
        timers = {OURS: lambda: once(lambda: _drain(ours())), name: lambda: once(lambda: _drain(theirs()))}
        return Comparison(work, interleave(timers, effort.rounds), target)

    stream, random = ev.datasets.StreamingDataset, np.random.default_rng(0)
    images = _shards(
        folder / "images", effort.sized(4000), {"image": random.integers(0, 256, 100_000, np.uint8)}
    )
    texts = _shards(folder / "texts", effort.sized(300_000), {"ids": random.integers(0, 50_000, 40)})
    with _server(images) as urls:

        def download() -> Iterator[bytes]:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return (opener.open(url).read() for url in urls)

        for work, shuffle in (("a scan", False), ("a shuffled epoch", True)):
            yield compare(
                f"remote: {work} of 100 kB records",
                lambda shuffle=shuffle: stream(urls, shuffle=shuffle),
                "download",
                download,
                0.7,
            )
    for work, paths in (("100 kB records", images), ("small records", texts)):

        def scan(paths: list[str] = paths) -> Iterator[Any]:
            return (record for path in paths for record in ev.Reader(path))

        yield compare(
            f"a shuffled local epoch of {work}",
            lambda paths=paths: stream(paths, shuffle=True),
            "a scan",
            scan,
            0.5,
        )
    yield compare(
        "only the labels of 100 kB records",
        lambda: stream(images, fields=["label"]),
        "whole records",
        lambda: stream(images),
        5,
    )


def _drain(records: Any) -> None:
    collections.deque(records, 0)


def _shards(folder: Path, count: int, record: dict[str, Any]) -> list[str]:
    with ev.datasets.ShardWriter(folder / "*.ev", max_bytes=25_000_000) as writer:
        for number in range(count):
            writer.write(record | {"label": number})
    return writer.paths


def _serve(paths: list[str], control: Any) -> None:
    with serving({path: Path(path).read_bytes() for path in paths}, delay=DELAY) as server:
        control.send([server.url + path for path in paths])
        control.recv()


@contextlib.contextmanager
def _server(paths: list[str]) -> Iterator[list[str]]:
    """In a process of its own, so that it does not share our GIL."""
    context = multiprocessing.get_context("spawn")
    control, theirs = context.Pipe()
    (child := context.Process(target=_serve, args=(paths, theirs), daemon=True)).start()
    yield control.recv()
    control.send(None), child.join()
