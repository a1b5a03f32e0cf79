"""Sparse tensors in PyTorch's five layouts."""

from .tensor import SparseTensor

__all__ = ["SparseTensor"]
