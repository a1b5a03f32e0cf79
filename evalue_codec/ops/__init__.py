"""Arithmetic and indexing on arrays, SparseTensors and EValues, dispatched as ATen does it.

numpy does the arithmetic, so dtypes promote by numpy's rules. A sparse result is never made dense.
"""

from ._arithmetic import add, mul, sub
from ._indexing import index

__all__ = ["add", "index", "mul", "sub"]
