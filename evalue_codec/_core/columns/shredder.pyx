# cython: language_level=3, auto_pickle=False, cdivision=True, boundscheck=False, wraparound=False
"""Splits stored values into the buffers of columns, with no Python object for a value and with no GIL.

It needs no schema: each place in the records gets a branch for each kind of value that it meets. It declines
whatever is malformed or unusual, and `_convert/tables/shredding.py` then does the same job in Python.
"""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.ref cimport PyObject
from libc.stdint cimport INT32_MAX, INT64_MAX, INT64_MIN, SIZE_MAX, int8_t, int32_t, int64_t
from libc.stdint cimport uint8_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy

from ..frames.intact cimport COMPRESSED_VALUE, CRC_SIZE, Header, has_intact_value, read_header
from ..frames.packs cimport Pack, intact_pack
from ..values.everyday cimport *
from ..values.format cimport *

import os

from evalue_codec._format.dtypes import DTYPES
from evalue_codec._format.errors import DecodeError
from evalue_codec._format.limits import within

cdef enum:
    PACKS_AT_A_TIME = 16
    KNOWN_HEADERS = 128
    SPARE_NODES = 1 << 15
    MOST_EXPANDED = 64 << 20  # bytes. The general way takes more than that in several pieces.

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
    cdef object limits
    cdef Buffer closings
    cdef Buffer value  # of a packed record
    cdef size_t expanded  # bytes so far
    cdef bint has_failed  # then the tree has a part of a record
    cdef readonly bint is_crowded  # whether it has failed because the records have too many different keys
    cdef size_t most_nodes
    cdef const uint8_t[::1] chosen
    cdef Header known_headers[KNOWN_HEADERS]  # which have been verified, or are all zeros
    cdef size_t passed  # records, chosen or not

    def __cinit__(self, kept, dropped, opaque, limits, const uint8_t[::1] chosen=None):
        self.max_depth = min(limits.max_depth, MAX_DEPTH)
        self.limits = limits
        self.tree.most_set_items = min(limits.max_keys, MOST_SET_ITEMS)
        self.chosen = chosen
        self.root = self.new_root()
        self.root.guide.kept = self.tree_of(kept)
        self.root.guide.dropped = self.tree_of(dropped)
        self.root.guide.opaque = self.tree_of(opaque)

    def __dealloc__(self):
        free_tree(&self.tree)
        free(self.closings.data)
        free(self.value.data)

    def add_values(self, list values not None):
        cdef Input source
        cdef Py_buffer view
        self.tree.trusts_sets = True
        for value in values:
            PyObject_GetBuffer(value, &view, PyBUF_SIMPLE)
            source = Input(<const uint8_t*>view.buf, 0, view.len, False)
            self.add_value(&source)
            PyBuffer_Release(&view)
        return not self.has_failed

    def add_frames(self, const uint8_t[::1] block not None):
        cdef size_t at = 0, added = 1, size = block.shape[0]
        cdef Header header
        while at < size and added:
            if read_header(&header, &block[at], size - at) and not header.flags & COMPRESSED_VALUE:
                with nogil:
                    added = self.add_plain_frames(&block[at], size - at)
            else:
                added = self.add_compressed_frame(&block[at], size - at)
            at += added
        return at == size and not self.has_failed

    def finish(self):
        cdef list found = []
        cdef size_t number
        cdef Node* node
        for number in range(node_count(&self.tree)):
            node = node_at(&self.tree, number)
            if node == self.root or (node.kind > ITEM and node.count) or node.likely != NULL:
                found.append(described(node))
        return found, handed_over(&self.closings)

    cdef size_t add_plain_frames(self, const uint8_t* data, size_t size) noexcept nogil:
        """Add records up to the first frame that is anything else, or that fails. Return their bytes."""
        cdef Header header
        cdef size_t at = 0
        while self.read_plain_header(&header, data + at, size - at):
            if not self.add_frame(&header, data + at, Bytes(data + at + sizeof(Header), header.value_size)):
                break
            at += header.frame_size
        return at

    cdef inline bint read_plain_header(self, Header* header, const uint8_t* data, size_t size) noexcept nogil:
        """Records of one size have the same header, and to compare one costs less than its CRC."""
        if size < sizeof(Header):
            return False
        memcpy(header, data, sizeof(Header))
        cdef Header* known = &self.known_headers[header.value_size % KNOWN_HEADERS]
        if known.magic and memcmp(header, known, sizeof(Header)) == 0:
            return header.frame_size <= size
        if not read_header(header, data, size) or header.flags & COMPRESSED_VALUE:
            return False
        known[0] = header[0]
        return True

    cdef inline bint add_frame(self, Header* header, const uint8_t* data, Bytes value) noexcept nogil:
        """A record with blobs can be added only if `fields` or `drop` leaves all of those out."""
        cdef Input source = Input(value.data, 0, value.size, header.blob_count != 0)
        if source.has_blobs and self.root.guide.kept == NULL and self.root.guide.dropped == NULL:
            return False
        if not has_intact_value(header, data) or (self.is_next_chosen() and not self.add_value(&source)):
            return False
        return append(&self.closings, data + header.frame_size - CRC_SIZE, CRC_SIZE)

    cdef Py_ssize_t add_compressed_frame(self, const uint8_t* data, size_t size) except -1:
        """Add packs, or a record whose value is compressed. Return the bytes of their frames, or 0."""
        cdef Header header
        if self.expanded > MOST_EXPANDED:
            return 0
        if not read_header(&header, data, size):
            return self.add_packs(data, size)
        if not (header.flags & COMPRESSED_VALUE and has_intact_value(&header, data)):
            return 0
        stored = PyBytes_FromStringAndSize(<const char*>data + sizeof(Header), header.value_size)
        cdef bytes value
        from evalue_codec._format.zstd_frames import expanded_value

        try:
            value = expanded_value(stored, within(self.limits, MOST_EXPANDED // 16))
        except DecodeError:
            return 0
        self.expanded += len(value)
        return header.frame_size if self.add_frame(&header, data, Bytes(value, len(value))) else 0

    cdef Py_ssize_t add_packs(self, const uint8_t* data, size_t size) except -1:
        """Add the next few packs, and return their bytes. Threads would queue for the GIL after each one."""
        cdef list packs = []
        cdef PyObject* borrowed[PACKS_AT_A_TIME]
        cdef size_t number, count = 0, at = 0
        cdef Pack pack
        while count < PACKS_AT_A_TIME and (pack := intact_pack(data + at, size - at)) is not None:
            at += pack.frame_size
            if pack.largest > self.limits.max_record_bytes or not append(&self.closings, data + at - CRC_SIZE, CRC_SIZE):
                return 0
            packs.append(pack)
            borrowed[count] = <PyObject*>pack
            count += 1
        with nogil:
            for number in range(count):
                if not self.add_pack(<Pack>borrowed[number]):
                    return 0
        return at

    cdef bint add_pack(self, Pack pack) noexcept nogil:
        self.value.size = 0
        cdef uint8_t* value = extend(&self.value, pack.largest)
        cdef Input source
        cdef size_t number
        if value == NULL:
            return False
        for number in range(pack.count):
            if self.is_next_chosen():
                source = Input(value, 0, pack.write_value(number, value), False)
                self.expanded += source.size
                if not self.add_value(&source):
                    return False
        return True

    cdef inline bint is_next_chosen(self) noexcept nogil:
        self.passed += 1
        return self.chosen is None or (self.passed <= <size_t>self.chosen.shape[0] and self.chosen[self.passed - 1])

    cdef bint add_value(self, Input* source) noexcept nogil:
        """A node costs kilobytes in Python, so there may be only so many more than the first record needs."""
        if self.root.count == 1:
            self.most_nodes = 8 * node_count(&self.tree) + SPARE_NODES
        self.is_crowded = self.root.count and node_count(&self.tree) > self.most_nodes
        self.root.count += 1
        self.has_failed = self.has_failed or self.is_crowded or not (
            shred_value(&self.tree, self.root, self.root.count - 1, source, self.max_depth) and source.at == source.size
        )
        return not self.has_failed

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
