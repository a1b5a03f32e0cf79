# cython: language_level=3, auto_pickle=False
"""The bytes that spec/digest.md hashes for a value in stored form.

Large tensors and rare names are left to `_compare/digest.py`, which comes back here for the parts beside them.
"""

cimport numpy as cnp
from cpython.buffer cimport PyBUF_READ
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcmp, memcpy

from .format cimport *
from .objects cimport length_of, utf8_data
from .plain cimport dtype_code, scalar_as_array
from .scalars cimport is_valid_text, write_number, write_scalar
from .sha256 cimport DIGEST_SIZE, has_sha_instructions, short_sha256
from .sink cimport Sink, close_sink, contents, extend, open_sink, put_byte, put_bytes

from evalue_codec._format import named

cnp.import_array()

cdef enum:
    USUAL_SIZE = 2048  # bytes
    MOST_COPIED = 64 << 10  # bytes; from here on, tensors and long text are hashed where they lie
    FEW_ENTRIES = 16

cdef size_t longest_short = 2048 if has_sha_instructions() else 0
cdef object named_type = named.Named
cdef frozenset sets = frozenset({named.SET, named.FROZENSET})
cdef frozenset hashed_as_dicts = frozenset({named.DICT, named.STATE_DICT})
cdef object sha256 = None  # imported when it is first needed


def hashed_bytes(value, /):
    cdef uint8_t scratch[USUAL_SIZE]
    cdef Sink sink
    open_sink(&sink, scratch, USUAL_SIZE)
    try:
        return contents(&sink) if put_value(&sink, value, 0) else None
    finally:
        close_sink(&sink)


def quick_digest(value, /):
    cdef uint8_t scratch[USUAL_SIZE]
    cdef Sink sink
    open_sink(&sink, scratch, USUAL_SIZE)
    try:
        if not put_value(&sink, value, 0):
            return None
        replace_by_hash(&sink, 0)
        return PyBytes_FromStringAndSize(<const char*>sink.data, DIGEST_SIZE)
    finally:
        close_sink(&sink)


cdef bint put_value(Sink* sink, object value, int depth) except -1:
    """Add a value's bytes. Return False if it has a part that is left to Python."""
    if type(value) is str:
        return put_text(sink, STRING, value)
    if write_scalar(sink, <PyObject*>value):  # any other scalar is hashed as it is stored
        return True
    if depth > MAX_DEPTH:
        return False
    if type(value) is dict:
        return put_entries(sink, value, depth + 1)
    if type(value) is list or type(value) is tuple:
        return put_items(sink, value, depth + 1)
    if type(value) is named_type:
        return put_named(sink, value.name, value.value, depth + 1)
    if type(value) is bytes:
        return put_counted(sink, BYTES, PyBytes_AS_STRING(value), len(<bytes>value))
    if type(value) is complex:
        return put_named(sink, named.COMPLEX, [value.real, value.imag], depth)
    if type(value) is int:
        size = (value if value >= 0 else ~value).bit_length() // 8 + 1
        return put_named(sink, named.BIGINT, value.to_bytes(size, "little", signed=True), depth)
    if cnp.PyArray_CheckExact(value):
        return put_array(sink, value, depth)
    array = scalar_as_array(value)
    return array is not None and put_text(sink, NAMED, named.SCALAR) and put_tensor(sink, array)


cdef bint put_array(Sink* sink, object array, int depth) except -1:
    if sink.size + cnp.PyArray_NBYTES(array) > MOST_COPIED:
        return False
    if cnp.PyArray_TYPE(array) > cnp.NPY_DOUBLE and array.dtype.kind in "TO":
        return put_named(sink, named.STRINGS, (list(array.shape), array.reshape(-1).tolist()), depth)
    return put_tensor(sink, array if cnp.PyArray_IS_C_CONTIGUOUS(array) else cnp.PyArray_NewCopy(array, cnp.NPY_CORDER))


cdef inline int put_head(Sink* sink, uint8_t tag, uint64_t count) except -1:
    return write_number(sink, tag, &count)


cdef inline bint put_counted(Sink* sink, uint8_t tag, const char* data, size_t size) except -1:
    if size > MOST_COPIED:
        return False
    put_head(sink, tag, size)
    return put_bytes(sink, data, size) == 0


cdef inline bint put_text(Sink* sink, uint8_t tag, object text) except -1:
    cdef Py_ssize_t size
    if not is_valid_text(<PyObject*>text):
        return False
    cdef const char* data = utf8_data(<PyObject*>text, &size)
    return put_counted(sink, tag, data, size)


cdef bint put_items(Sink* sink, object items, int depth) except -1:
    put_head(sink, LIST if type(items) is list else TUPLE, length_of(<PyObject*>items))
    for item in items:
        if not put_value(sink, item, depth):
            return False
    return True


cdef bint put_entries(Sink* sink, dict entries, int depth) except -1:
    put_head(sink, DICT_STRING_KEY, len(entries))
    cdef size_t start, first = sink.size
    for key, item in entries.items():
        start = sink.size
        if not (put_value(sink, key, depth) and put_value(sink, item, depth)):
            return False
        replace_by_hash(sink, start)
    sort_hashes(sink, first)
    return True


cdef bint put_members(Sink* sink, list members, int depth) except -1:
    put_head(sink, LIST, len(members))
    cdef size_t start, first = sink.size
    for member in members:
        start = sink.size
        if not put_value(sink, member, depth):
            return False
        replace_by_hash(sink, start)
    sort_hashes(sink, first)
    return True


cdef bint put_named(Sink* sink, object name, object value, int depth) except -1:
    if not put_text(sink, NAMED, name) or name in hashed_as_dicts:
        return False
    if name in sets:
        return type(value) is list and put_members(sink, value, depth)
    return put_value(sink, value, depth)


cdef bint put_tensor(Sink* sink, object value) except -1:
    cdef int axis, code = dtype_code(value)
    if code < 0:
        return False
    cdef size_t at, size = cnp.PyArray_NBYTES(value)
    cdef uint64_t dim
    put_byte(sink, TENSOR)
    put_head(sink, code, cnp.PyArray_NDIM(value))
    for axis in range(cnp.PyArray_NDIM(value)):
        dim = cnp.PyArray_DIMS(value)[axis]
        put_bytes(sink, &dim, 8)
    put_bytes(sink, cnp.PyArray_DATA(value), size)
    if cnp.PyArray_TYPE(value) == cnp.NPY_BOOL:
        for at in range(sink.size - size, sink.size):
            sink.data[at] = sink.data[at] != 0
    return True


cdef int replace_by_hash(Sink* sink, size_t start) except -1:
    """Replace the bytes from `start` on by their SHA-256."""
    global sha256
    cdef uint8_t digest[DIGEST_SIZE]
    cdef size_t size = sink.size - start
    if size <= longest_short:
        short_sha256(sink.data + start, size, digest)
    else:
        if sha256 is None:
            from hashlib import sha256
        found = sha256(PyMemoryView_FromMemory(<char*>sink.data + start, size, PyBUF_READ)).digest()
        memcpy(digest, PyBytes_AS_STRING(found), DIGEST_SIZE)
    sink.size = start
    memcpy(extend(sink, DIGEST_SIZE), digest, DIGEST_SIZE)
    return 0


cdef void sort_hashes(Sink* sink, size_t start) noexcept:
    """Sort the hashes from `start` on. For a few, inserting each is quicker than `qsort`."""
    cdef uint8_t* hashes = sink.data + start
    cdef size_t number, place, count = (sink.size - start) // DIGEST_SIZE
    cdef uint8_t held[DIGEST_SIZE]
    if count > FEW_ENTRIES:
        qsort(hashes, count, DIGEST_SIZE, compare_hashes)
        return
    for number in range(1, count):
        memcpy(held, hashes + DIGEST_SIZE * number, DIGEST_SIZE)
        place = number
        while place and compare_hashes(hashes + DIGEST_SIZE * (place - 1), held) > 0:
            memcpy(hashes + DIGEST_SIZE * place, hashes + DIGEST_SIZE * (place - 1), DIGEST_SIZE)
            place -= 1
        memcpy(hashes + DIGEST_SIZE * place, held, DIGEST_SIZE)


cdef inline int compare_hashes(const void* first, const void* second) noexcept nogil:
    cdef int difference = (<const uint8_t*>first)[0] - (<const uint8_t*>second)[0]
    return difference if difference else memcmp(first, second, DIGEST_SIZE)
