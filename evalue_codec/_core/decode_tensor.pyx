# cython: language_level=3, auto_pickle=False, cdivision=True
"""Tensor payloads, read."""

cimport numpy as cnp
from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF, PyObject
from libc.stdint cimport INT64_MAX, uint8_t, uint64_t, uintptr_t

from .cursor cimport Cursor, remaining, take, take_uvar
from .format cimport HAS_DIM_ORDER, IN_BLOB, MAX_RANK, copy_bytes

from evalue_codec._format import faults
from evalue_codec._format.dtypes import DTYPES, carrier_code, numpy_dtype
from evalue_codec._format.errors import DecodeError, default_offset
from evalue_codec._format.layout import TensorSpec

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    PyTypeObject PyArray_Type
    object PyArray_NewFromDescr(
        PyTypeObject* kind, cnp.dtype dtype, int rank, cnp.npy_intp* dims, cnp.npy_intp* strides,
        void* data, int flags, PyObject* parent,
    )

cdef struct Head:
    uint8_t code
    uint8_t flags
    int rank
    bint ordered  # in any order but C's
    uint64_t nbytes
    cnp.npy_intp dims[MAX_RANK]
    uint8_t order[MAX_RANK]

cdef uint8_t element_size[256]  # 0 for an unknown code
cdef uint8_t carrier[256]
cdef list dtypes = [None] * 256  # filled on first use, since some need an import

for known_code, known_dtype in DTYPES.items():
    element_size[known_code] = known_dtype.size
    carrier[known_code] = carrier_code(known_code)


cdef object read_tensor(Cursor* cursor, TensorHooks* hooks):
    cdef Head head
    cdef size_t offset = cursor.at
    read_fixed_fields(cursor, &head, <object>hooks.get_blob is not None)
    read_dims(cursor, &head)
    head.ordered = False
    if head.flags & HAS_DIM_ORDER:
        read_order(cursor, &head)
    if not head.flags & IN_BLOB and <object>hooks.wrap is None:
        return read_data(cursor, &head, head.code, <object>hooks.viewed)
    try:
        if head.flags & IN_BLOB:
            return (<object>hooks.get_blob)(take_uvar(cursor, "blob"), spec_of(&head), hooks.literal)
        array = read_data(cursor, &head, carrier[head.code], <object>hooks.viewed)
        return (<object>hooks.wrap)(array, head.code)
    except DecodeError as error:
        default_offset(error, offset)
        raise


cdef inline int read_fixed_fields(Cursor* cursor, Head* head, bint in_frame) except -1:
    head.code = take(cursor, 1, "dtype")[0]
    if element_size[head.code] == 0:
        raise faults.newer(cursor.at - 1, "dtype", head.code)
    head.flags = take(cursor, 1, "flags")[0]
    if head.flags & ~(HAS_DIM_ORDER | IN_BLOB):
        raise faults.bad_flags(cursor.at - 1, head.flags)
    if head.flags & IN_BLOB and not in_frame:
        raise faults.blob_outside_frame(cursor.at - 1)
    head.rank = take(cursor, 1, "rank")[0]
    if head.rank > MAX_RANK:
        raise faults.bad_rank(cursor.at - 1, head.rank)
    return 0


cdef inline int read_dims(Cursor* cursor, Head* head) except -1:
    cdef size_t offset = cursor.at
    cdef uint64_t dim, size = element_size[head.code]
    cdef bint empty = False, too_large = False
    cdef int axis
    for axis in range(head.rank):
        dim = take_uvar(cursor, "dim")
        head.dims[axis] = dim
        if dim == 0:
            empty = True
        elif (dim | size) >> 31 and dim > <uint64_t>INT64_MAX // size:  # divides only if it may matter
            too_large = True
        else:
            size *= dim
    if too_large:
        raise faults.bad_shape(offset)
    head.nbytes = 0 if empty else size
    return 0


cdef int read_order(Cursor* cursor, Head* head) except -1:
    cdef const uint8_t* order = take(cursor, head.rank, "order")
    cdef uint64_t seen = 0
    cdef int position
    cdef uint8_t axis
    for position in range(head.rank):
        axis = order[position]
        if axis >= head.rank or seen >> axis & 1:
            raise faults.bad_order(cursor.at - head.rank)
        seen |= <uint64_t>1 << axis
        head.order[position] = axis
        head.ordered |= axis != position
    return 0


cdef object read_data(Cursor* cursor, Head* head, uint8_t held_as, object viewed):
    cdef size_t index, padding = -cursor.at & (element_size[head.code] - 1)
    cdef const uint8_t* data = take(cursor, padding, "padding")
    for index in range(padding):
        if data[index]:
            raise faults.bad_padding(cursor.at - padding)
    if head.nbytes > remaining(cursor):
        raise faults.truncated(cursor.at, str(spec_of(head)), head.nbytes, remaining(cursor))
    data = take(cursor, head.nbytes, "data")
    if viewed is not None and head.nbytes and <uintptr_t>data % element_size[head.code] == 0:
        flags = 0 if PyMemoryView_GET_BUFFER(viewed).readonly else cnp.NPY_ARRAY_WRITEABLE
        array = new_array(head, held_as, data, flags)
        cnp.set_array_base(array, viewed)
    else:
        array = new_array(head, held_as, NULL, 0)
        copy_bytes(cnp.PyArray_DATA(array), data, head.nbytes)
    return array


cdef inline cnp.ndarray new_array(Head* head, uint8_t code, const uint8_t* data, int flags):
    cdef cnp.npy_intp strides[MAX_RANK]
    cdef cnp.npy_intp step = element_size[head.code]
    cdef bint strided = head.ordered and head.nbytes
    cdef int position
    if strided:
        for position in reversed(range(head.rank)):
            strides[head.order[position]] = step
            step *= head.dims[head.order[position]]
    dtype = dtypes[code]
    if dtype is None:
        dtype = dtypes[code] = numpy_dtype(code)
    Py_INCREF(dtype)  # numpy takes this reference over
    return <cnp.ndarray>PyArray_NewFromDescr(
        &PyArray_Type, <cnp.dtype>dtype, head.rank, head.dims, &strides[0] if strided else NULL,
        <void*>data, flags, NULL,
    )


cdef object spec_of(Head* head):
    shape = tuple([head.dims[axis] for axis in range(head.rank)])
    order = tuple([head.order[axis] for axis in range(head.rank)]) if head.ordered else None
    return TensorSpec(head.code, shape, order)
