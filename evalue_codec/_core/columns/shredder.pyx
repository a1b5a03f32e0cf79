# cython: language_level=3, auto_pickle=False, cdivision=True, boundscheck=False, wraparound=False
"""Splits stored values into the buffers of columns, with no Python object for a value and with no GIL.

It needs no schema: each place in the records gets a branch for each kind of value that it meets. It declines
whatever is malformed or unusual, and `_convert/tables/shredding.py` then does the same job in Python.
"""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport INT32_MAX, INT64_MAX, INT64_MIN, int8_t, int32_t, int64_t
from libc.stdint cimport uint8_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy

from ..frames.intact cimport COMPRESSED_VALUE, CRC_SIZE, Header, is_intact_without_blobs, read_header
from ..values.everyday cimport *
from ..values.format cimport *

import os

from evalue_codec._format.dtypes import DTYPES

cdef uint8_t zeros[16]

include "input.pxi"
include "buffers.pxi"
include "tree.pxi"
include "values.pxi"
include "names.pxi"


@cython.final
cdef class Shredder:
    cdef Tree tree
    cdef Node* root
    cdef int max_depth
    cdef Buffer closings
    cdef const uint8_t[::1] chosen
    cdef size_t passed  # records, chosen or not

    def __cinit__(self, kept, dropped, opaque, limits, const uint8_t[::1] chosen=None):
        self.max_depth = min(limits.max_depth, MAX_DEPTH)
        self.chosen = chosen
        self.root = self.new_root()
        self.root.guide.kept = self.tree_of(kept)
        self.root.guide.dropped = self.tree_of(dropped)
        self.root.guide.opaque = self.tree_of(opaque)

    def __dealloc__(self):
        free_tree(&self.tree)
        free(self.closings.data)

    def add_values(self, list values not None):
        cdef Input source
        cdef bytes value
        for value in values:
            source = Input(<const uint8_t*>PyBytes_AS_STRING(value), 0, len(value))
            if not self.add_value(&source):
                return False
        return True

    def add_frames(self, const uint8_t[::1] block not None):
        cdef size_t at = 0, size = block.shape[0]
        with nogil:
            while at < size and self.add_record_frame(&block[at], size - at, &at):
                pass
        return at == size

    def finish(self):
        cdef list found = []
        cdef size_t number
        cdef Node* node
        for number in range(node_count(&self.tree)):
            node = node_at(&self.tree, number)
            if node == self.root or (node.kind > ITEM and node.count) or node.likely != NULL:
                found.append(described(node))
        return found, handed_over(&self.closings)

    cdef inline bint add_record_frame(self, const uint8_t* data, size_t available, size_t* at) noexcept nogil:
        cdef Header header
        cdef Input source
        if not read_header(&header, data, available) or header.flags & COMPRESSED_VALUE:
            return False
        source = Input(data + sizeof(Header), 0, header.value_size)
        if not is_intact_without_blobs(&header, data) or (self.is_next_chosen() and not self.add_value(&source)):
            return False
        at[0] += header.frame_size
        return append(&self.closings, data + header.frame_size - CRC_SIZE, CRC_SIZE)

    cdef inline bint is_next_chosen(self) noexcept nogil:
        self.passed += 1
        return self.chosen is None or (self.passed <= <size_t>self.chosen.shape[0] and self.chosen[self.passed - 1])

    cdef bint add_value(self, Input* source) noexcept nogil:
        self.root.count += 1
        return shred_value(&self.tree, self.root, self.root.count - 1, source, self.max_depth) and source.at == source.size

    cdef Node* new_root(self) except NULL:
        return self.checked(add_node(&self.tree, NULL, ROOT, no_key()))

    cdef Node* tree_of(self, paths) except? NULL:
        """Join some paths into a tree. A step is a key, a position in a tuple, or None for any item."""
        if not paths:
            return NULL
        cdef Node* root = self.new_root()
        cdef Node* node
        cdef Node* found = NULL
        cdef bytes key
        cdef Kind kind
        for path in paths:
            node = root
            for step in path:
                kind = ITEM if step is None else FIELD if isinstance(step, str) else POSITION
                key = b"" if step is None else step.encode() if kind == FIELD else bytes([step])
                found = NULL
                node = self.checked(child_of(&self.tree, node, &found, kind, Bytes(key, len(key))))
            node.is_end = True
        return root

    cdef Node* checked(self, Node* node) except NULL:
        if node == NULL:
            raise MemoryError()
        return node


cdef tuple described(Node* node):
    return (
        node.number,
        0 if node.parent == NULL else node.parent.number,
        KIND_NAMES[node.kind],
        PyBytes_FromStringAndSize(<const char*>node.key.data, node.key.size),
        node.count,
        handed_over(&node.slots),
        handed_over(&node.data),
        handed_over(&node.ends),
        handed_over(&node.extra),
    )
