# cython: language_level=3, auto_pickle=False, cdivision=True
"""Tensor payloads and references to blobs, read."""

cimport numpy as cnp
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF, PyObject
from libc.stdint cimport INT64_MAX, uint8_t, uint64_t, uintptr_t

from .cursor cimport Cursor, remaining, take, take_uvar
from .format cimport HAS_DIM_ORDER, IN_BLOB, MAX_RANK, copy_bytes
from .small_arrays cimport LARGEST_SMALL_ARRAY, give_block, new_handler, own_block, take_block

from evalue_codec._format import faults
from evalue_codec._format.dtypes import DTYPES, carrier_code, numpy_dtype
from evalue_codec._format.errors import DecodeError, default_offset
from evalue_codec._format.layout import BytesSpec, TensorSpec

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
cdef object small_array_handler = new_handler()

for known_code, known_dtype in DTYPES.items():
    element_size[known_code] = known_dtype.size
    carrier[known_code] = carrier_code(known_code)


cdef class Blobs:
    """The verified blobs of one record, with the tensors that have been made of them."""

    def __dealloc__(self):
        PyMem_Free(self.blobs)


cdef class DirectWrap:
    """A `Wrap` that can make a small tensor with no array in between."""

    cdef object copy_of(self, const uint8_t* data, size_t size, uint8_t code, int rank, cnp.npy_intp* dims):
        """The tensor with these elements in C order, or None to be called with an array instead."""
        return None


cdef Blobs new_blobs(size_t count):
    cdef Blobs result = Blobs.__new__(Blobs)
    result.blobs = <Blob*>PyMem_Malloc(count * sizeof(Blob))
    result.count = count
    result.tensors = [None] * <Py_ssize_t>(2 * count)
    if result.blobs == NULL:
        raise MemoryError()
    return result


cdef object read_tensor(Cursor* cursor, TensorHooks* hooks):
    cdef Head head
    cdef size_t offset = cursor.at
    read_head(cursor, &head, <object>hooks.get_blob is not None)
    if not head.flags & IN_BLOB and <object>hooks.wrap is None:
        return array_of(&head, head.code, take_data(cursor, &head), <object>hooks.viewed)
    try:
        if not head.flags & IN_BLOB:
            return tensor_of(&head, take_data(cursor, &head), <object>hooks.viewed, <object>hooks.wrap)
        if type(<object>hooks.get_blob) is Blobs:
            return read_blob(cursor, &head, offset, hooks)
        return (<object>hooks.get_blob)(take_uvar(cursor, "blob"), spec_of(&head), hooks.literal)
    except DecodeError as error:
        default_offset(error, offset)
        raise


cdef int skip_tensor(Cursor* cursor) except -1:
    """Go past a tensor in a frame."""
    cdef Head head
    read_head(cursor, &head, True)
    if head.flags & IN_BLOB:
        take_uvar(cursor, "blob")
    else:
        take_data(cursor, &head)
    return 0


cdef object read_blob(Cursor* cursor, Head* head, size_t offset, TensorHooks* hooks):
    """Hold a reference to the rules for blobs, and give each blob's tensor once."""
    cdef Blobs blobs = <Blobs>hooks.get_blob
    cdef size_t number = take_uvar(cursor, "blob")
    cdef Blob* blob = blob_in_turn(blobs, number)
    if number == blobs.used:
        blob.first_use = offset
        blobs.used = number + 1
    elif blob.first_use == 0:
        raise faults.bytes_blob_shared(number)
    elif spec_at(cursor[0], blob.first_use) != spec_of(head):
        raise faults.blob_references_differ(number)
    if head.nbytes != blob.size:
        raise faults.bad_blob_size(number, spec_of(head), blob.size)
    # Inside a literal name it is a plain array, which no other process can change after it is validated.
    cdef bint apart = hooks.literal and (hooks.wraps or blobs.viewed is not None)
    cdef size_t place = 2 * number + apart
    if blobs.tensors[place] is None:
        blobs.tensors[place] = tensor_of(head, blob.data, None if apart else blobs.viewed, <object>hooks.wrap)
    return blobs.tensors[place]


cdef object read_bytes_in_blob(Cursor* cursor, TensorHooks* hooks):
    cdef size_t offset = cursor.at
    cdef uint64_t size = take_uvar(cursor, "length")
    cdef uint64_t number = take_uvar(cursor, "blob")
    try:
        if type(<object>hooks.get_blob) is Blobs:
            return bytes_in(<Blobs>hooks.get_blob, number, size)
        return (<object>hooks.get_blob)(number, BytesSpec(size), hooks.literal)
    except DecodeError as error:
        default_offset(error, offset)
        raise


cdef bytes bytes_in(Blobs blobs, uint64_t number, uint64_t size):
    cdef Blob* blob = blob_in_turn(blobs, number)
    if number < blobs.used:
        raise faults.bytes_blob_shared(number)
    blob.first_use = 0
    blobs.used = number + 1
    if size != blob.size:
        raise faults.bad_blob_size(number, BytesSpec(size), blob.size)
    return PyBytes_FromStringAndSize(<const char*>blob.data, size)


cdef Blob* blob_in_turn(Blobs blobs, uint64_t number) except NULL:
    """The blob of that number, if it has been used before or is the next."""
    if number >= blobs.count:
        faults.no_blobs(number)
    if number > blobs.used:
        raise faults.early_blob(number, blobs.used)
    return &blobs.blobs[number]


cdef object spec_at(Cursor cursor, size_t offset):
    cdef Head head
    cursor.at = offset
    read_head(&cursor, &head, True)
    return spec_of(&head)


cdef inline int read_head(Cursor* cursor, Head* head, bint in_frame) except -1:
    read_fixed_fields(cursor, head, in_frame)
    read_dims(cursor, head)
    head.ordered = False
    return read_order(cursor, head) if head.flags & HAS_DIM_ORDER else 0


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


cdef inline const uint8_t* take_data(Cursor* cursor, Head* head) except NULL:
    cdef size_t index, padding = -cursor.at & (element_size[head.code] - 1)
    cdef const uint8_t* data = take(cursor, padding, "padding")
    for index in range(padding):
        if data[index]:
            raise faults.bad_padding(cursor.at - padding)
    if head.nbytes > remaining(cursor):
        raise faults.truncated(cursor.at, str(spec_of(head)), head.nbytes, remaining(cursor))
    return take(cursor, head.nbytes, "data")


cdef inline object tensor_of(Head* head, const uint8_t* data, object viewed, object wrap):
    if wrap is None:
        return array_of(head, head.code, data, viewed)
    cdef bint is_small = 0 < head.nbytes <= LARGEST_SMALL_ARRAY
    if is_small and viewed is None and not head.ordered and isinstance(wrap, DirectWrap):
        tensor = (<DirectWrap>wrap).copy_of(data, head.nbytes, head.code, head.rank, head.dims)
        if tensor is not None:
            return tensor
    return wrap(array_of(head, carrier[head.code], data, viewed), head.code)


cdef cnp.ndarray array_of(Head* head, uint8_t code, const uint8_t* data, object viewed):
    if viewed is not None and head.nbytes and <uintptr_t>data % element_size[head.code] == 0:
        flags = 0 if PyMemoryView_GET_BUFFER(viewed).readonly else cnp.NPY_ARRAY_WRITEABLE
        array = new_array(head, code, data, flags)
        cnp.set_array_base(array, viewed)
        return array
    array = small_array(head, code) if 0 < head.nbytes <= LARGEST_SMALL_ARRAY else new_array(head, code, NULL, 0)
    copy_bytes(cnp.PyArray_DATA(array), data, head.nbytes)
    return array


cdef inline cnp.ndarray small_array(Head* head, uint8_t code):
    cdef void* block = take_block(NULL, head.nbytes)
    if block == NULL:
        raise MemoryError()
    try:
        array = new_array(head, code, <uint8_t*>block, cnp.NPY_ARRAY_WRITEABLE)
    except BaseException:
        give_block(NULL, block, head.nbytes)
        raise
    own_block(array, small_array_handler)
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
