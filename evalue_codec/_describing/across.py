"""Computes statistics for each path, across many records."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._format.dtypes import code_of
from .._format.named import Named
from .._lazy.references import TensorRef
from .._paths.parse import parse_path
from .._paths.tensors import TIMES
from .._query.columns import Column
from .._query.nonfinite import owners_of_nonfinite
from .._values.tree import content
from .nodes import Node, walk
from .statistics import Summary

Batches = Callable[[], Iterator[Column]]
"""Each call gives the records again."""


def add_statistics(root: Node, batches: Batches) -> int:
    """Give each leaf of one record's tree the statistics of all the numbers at its path.

    Return how many records have a NaN or an infinity below the root, even at a path that this tree lacks.
    """
    leaves = [(node, parse_path(node["path"]), Summary()) for node in walk(root) if "children" not in node]
    start = parse_path(root["path"])
    nonfinite = 0
    for batch in batches():
        nonfinite += len(set().union(*(owners.tolist() for owners in owners_of_nonfinite(batch.at(start)))))
        for _, steps, summary in leaves:
            for tensor in _numbers_in(batch.at(steps)):
                summary.measure(tensor)
    for batch in batches():
        for _, steps, summary in leaves:
            for tensor in _numbers_in(batch.at(steps)):
                summary.sort_into_bins(tensor)
    for node, _, summary in leaves:
        stats = summary.result()
        if (
            (node["type"] == "tensor" and node.get("name") not in TIMES)
            or stats["histogram"]
            or stats["nan"]
            or stats["inf"]
        ):
            node["stats"] = stats
    return nonfinite


def _numbers_in(column: Column) -> Iterator[Any]:
    """Yield all numbers among some values, in as few tensors as can be."""
    for kind, part in column.split_by(type):
        if kind in (list, tuple):
            yield from _numbers_in(part.flattened())
        elif kind is Named:
            yield from _numbers_in(part.mapped(_numbers_under))
        elif issubclass(kind, TensorRef):
            yield from part.values
        elif kind is np.ndarray:
            yield from _joined_arrays(part)
        elif kind is int:
            fits = min(part.values) >= -(2**63) and max(part.values) < 2**63
            yield np.array(part.values, np.int64 if fits else object)
        elif issubclass(kind, int | float | complex | np.generic):
            yield np.array(part.values)


def _numbers_under(value: Named) -> Any:
    """The counts of numpy's times mean nothing without their units, which may differ between records."""
    return None if value.name in TIMES else content(value)


def _joined_arrays(arrays: Column) -> Iterator[Any]:
    for dtype, alike in arrays.split_by(lambda array: array.dtype):
        if code_of(dtype) is not None:
            yield np.concatenate(alike.values, axis=None) if alike.values[1:] else alike.values[0]
