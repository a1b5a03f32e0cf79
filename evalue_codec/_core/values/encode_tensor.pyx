# cython: language_level=3, auto_pickle=False, cdivision=True
"""Tensors and Bytes, written. Dense native arrays are copied here; `StoredTensor` converts the rest."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.object cimport PyObject_TypeCheck, PyTypeObject
from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t, uintptr_t
from libc.string cimport memcpy, memset

from .format cimport BYTES, BYTES_IN_BLOB, HAS_DIM_ORDER, IN_BLOB, LARGE_COPY, MAX_RANK, copy_bytes
from .sink cimport Sink, extend, put_bytes, put_count, put_uvar
from .threads cimport is_only_thread

from evalue_codec._format import faults
from evalue_codec._format.dtypes import DTYPES, code_of
from evalue_codec._format.engine import BLOB_THRESHOLD
from evalue_codec._format.tensor_bytes import Raw, StoredBytes, StoredTensor

cnp.import_array()

cdef enum:
    NO_CODE = -1
    BUILT_IN_TYPES = 24  # numpy's type numbers below this stand for one dtype each

cdef struct Head:
    int code
    int rank
    bint ordered
    cnp.npy_intp* dims
    uint8_t order[MAX_RANK]

cdef object raw_type = Raw
cdef size_t blob_threshold = BLOB_THRESHOLD
cdef int code_by_type_number[BUILT_IN_TYPES]
cdef uint8_t element_size[256]
cdef bint needs_mask[256]


cdef fill_tables():
    for number in range(BUILT_IN_TYPES):
        code = code_of(cnp.PyArray_DescrFromType(number))
        code_by_type_number[number] = NO_CODE if code is None else code
    for code, dtype in DTYPES.items():
        element_size[code] = dtype.size
        needs_mask[code] = dtype.mask != 0


fill_tables()


@cython.no_gc
@cython.final
@cython.freelist(2)
cdef class BlobTable:
    """The large tensors of one value, in order of first use. Holding each keeps its address its own."""

    cdef size_t add(self, object identity, object source, size_t size) except? 0:
        if self.numbers is None:
            self.numbers = {}
            self.sources = []
            self.sizes = []
        number = self.numbers.setdefault(identity, len(self.sources))
        if number == len(self.sources):
            self.sources.append(source)
            self.sizes.append(size)
            self.nbytes = min(self.nbytes + size, <size_t>1 << 62)  # broadcast tensors can be that large
        return number

    cdef int copy_to(self, size_t number, object identity, uint8_t* target) except -1:
        source = self.sources[number]
        if type(source) is bytes:
            copy_bytes(target, PyBytes_AS_STRING(source), self.sizes[number])
            return 0
        if not cnp.PyArray_CheckExact(source):
            return copy_stored(target, source, self.sizes[number])
        require_unchanged(source, identity)
        return copy_array(target, source, self.sizes[number])

    cdef list stored_tensors(self):
        tensors = []
        for identity, source in zip(self.numbers or (), self.sources or ()):
            if type(source) is bytes:
                tensors.append(StoredBytes(source))
                continue
            require_unchanged(source, identity)
            tensors.append(StoredTensor(source) if cnp.PyArray_CheckExact(source) else source)
        return tensors


cdef bytes identity_of(cnp.ndarray array):
    """Equal for tied weights: the same memory with the same dtype, shape and strides."""
    cdef cnp.npy_intp fields[4 + 2 * MAX_RANK]
    fields[0] = array_code(array)  # first, since it may run Python code
    cdef int rank = cnp.PyArray_NDIM(array)
    fields[1] = cnp.PyArray_ITEMSIZE(array)
    fields[2] = cnp.PyArray_ISNOTSWAPPED(array)
    fields[3] = <cnp.npy_intp>cnp.PyArray_DATA(array)
    if rank:
        memcpy(fields + 4, cnp.PyArray_DIMS(array), rank * sizeof(cnp.npy_intp))
        memcpy(fields + 4 + rank, cnp.PyArray_STRIDES(array), rank * sizeof(cnp.npy_intp))
    return PyBytes_FromStringAndSize(<char*>fields, (4 + 2 * rank) * sizeof(cnp.npy_intp))


cdef int require_unchanged(object source, object identity) except -1:
    """A callback may have resized a tensor since its head was written."""
    if not cnp.PyArray_CheckExact(source):
        source.check_unchanged()
    elif identity_of(source) != identity:
        raise faults.changed_while_encoding()
    return 0


cdef int array_code(cnp.ndarray array) except -2:
    cdef int number = cnp.PyArray_TYPE(array)
    if 0 <= number < BUILT_IN_TYPES and code_by_type_number[number] != NO_CODE:
        return code_by_type_number[number]
    code = code_of(array.dtype)
    return NO_CODE if code is None else code


cdef bint is_tensor(PyObject* value) except -1:
    if cnp.PyArray_CheckExact(<object>value):
        return array_code(<cnp.ndarray>value) != NO_CODE
    return PyObject_TypeCheck(<object>value, <PyTypeObject*>raw_type)


cdef int write_bytes(Sink* sink, object data, object add_blob) except -1:
    cdef size_t size = len(<bytes>data)
    if size < blob_threshold or add_blob is None:
        put_count(sink, BYTES, size)
        copy_bytes(extend(sink, size), PyBytes_AS_STRING(data), size)
        return 0
    put_count(sink, BYTES_IN_BLOB, size)
    if type(add_blob) is BlobTable:
        return put_uvar(sink, (<BlobTable>add_blob).add(object(), data, size))
    return put_uvar(sink, add_blob(StoredBytes(data)))


cdef int write_tensor(Sink* sink, object tensor, object add_blob) except -1:
    cdef size_t inline_limit = <size_t>-1 if add_blob is None else blob_threshold
    if cnp.PyArray_CheckExact(tensor):
        if write_dense_array(sink, <cnp.ndarray>tensor, add_blob, inline_limit):
            return 0
    elif write_dense_raw(sink, tensor, inline_limit):
        return 0
    return write_stored(sink, StoredTensor(tensor), add_blob, inline_limit)


cdef bint write_dense_array(Sink* sink, cnp.ndarray array, object add_blob, size_t inline_limit) except -1:
    cdef Head head
    cdef int number = cnp.PyArray_TYPE(array)
    head.code = array_code(array)
    # For other dtypes `array_code` ran Python code, which may have let another thread change the array.
    if head.code == NO_CODE or number != cnp.PyArray_TYPE(array):
        return False
    if needs_mask[head.code] or not cnp.PyArray_ISNOTSWAPPED(array):
        return False
    cdef size_t size = cnp.PyArray_ITEMSIZE(array)
    cdef int axis
    head.rank = cnp.PyArray_NDIM(array)
    head.dims = cnp.PyArray_DIMS(array)
    for axis in range(head.rank):
        size *= head.dims[axis]
    head.ordered = not cnp.PyArray_IS_C_CONTIGUOUS(array)
    if head.ordered and not find_order(&head, cnp.PyArray_STRIDES(array)):
        return False
    if size >= inline_limit and type(add_blob) is not BlobTable:
        return False
    write_head(sink, &head, size >= inline_limit)
    if size >= inline_limit:
        put_uvar(sink, (<BlobTable>add_blob).add(identity_of(array), array, size))
    else:
        copy_array(extend(sink, size), array, size)
    return True


cdef inline int copy_array(uint8_t* target, cnp.ndarray array, size_t size) except -1:
    """A large copy lets other threads run, and one of them may resize the array."""
    cdef void* data = cnp.PyArray_DATA(array)
    copy_bytes(target, data, size)
    if size >= LARGE_COPY and (cnp.PyArray_DATA(array) != data or <size_t>cnp.PyArray_NBYTES(array) != size):
        raise faults.changed_while_encoding()
    return 0


cdef bint write_dense_raw(Sink* sink, object raw, size_t inline_limit) except -1:
    cdef Head head
    cdef cnp.npy_intp dims[MAX_RANK]
    shape = raw.shape
    size = raw.nbytes
    head.code = raw.code
    if raw.strides is not None or needs_mask[head.code] or len(shape) > MAX_RANK:
        return False
    if not 0 < <size_t>size < inline_limit:
        return False
    set_dims(&head, dims, shape)
    head.ordered = False
    write_head(sink, &head, False)
    cdef uint8_t* target = extend(sink, size)
    cdef bint is_alone = is_only_thread()
    copied_from, address = None, raw.address()
    while address != copied_from:  # another thread's `resize_` has freed what was copied
        copy_bytes(target, <void*><uintptr_t>address, size)
        copied_from, address = address, address if is_alone else raw.address()
    return True


cdef int write_stored(Sink* sink, object stored, object add_blob, size_t inline_limit) except -1:
    cdef Head head
    cdef cnp.npy_intp dims[MAX_RANK]
    cdef size_t size = stored.nbytes
    head.code, shape, order = stored.spec
    set_dims(&head, dims, shape)
    head.ordered = order is not None
    for position, axis in enumerate(order or ()):
        head.order[position] = axis
    write_head(sink, &head, size >= inline_limit)
    if size < inline_limit:
        return copy_stored(extend(sink, size), stored, size)
    if type(add_blob) is BlobTable:
        return put_uvar(sink, (<BlobTable>add_blob).add(stored.identity(), stored, size))
    return put_uvar(sink, add_blob(stored))


cdef int copy_stored(uint8_t* target, object stored, size_t room) except -1:
    # A traceback could keep a view of the target alive, so the pieces are copied from this side.
    cdef size_t size
    for piece in stored.pieces():
        size = cnp.PyArray_SIZE(piece)
        if size > room:
            break
        copy_bytes(target, cnp.PyArray_DATA(piece), size)
        target += size
        room -= size
    if room:
        raise faults.changed_while_encoding()
    return 0


cdef int set_dims(Head* head, cnp.npy_intp* dims, object shape) except -1:
    head.rank = 0
    head.dims = dims
    for dim in shape:
        dims[head.rank] = dim
        head.rank += 1
    return 0


cdef bint find_order(Head* head, cnp.npy_intp* strides) noexcept:
    """Set the smallest permutation that describes the memory, unless that is not dense."""
    cdef uint8_t inner_first[MAX_RANK]
    cdef int axis, count = 0, long_axes = 0, position, unit = 0
    cdef cnp.npy_intp step = element_size[head.code]
    for axis in range(head.rank):
        long_axes += head.dims[axis] != 1
    while count < long_axes:
        for axis in range(head.rank):
            if head.dims[axis] > 1 and strides[axis] == step:
                break
        else:
            return False
        inner_first[count] = axis
        step *= head.dims[axis]
        count += 1
    # An axis of size 1 may stand anywhere, so each goes before the first larger axis.
    for position in range(head.rank):
        while unit < head.rank and head.dims[unit] != 1:
            unit += 1
        if count == 0 or unit < inner_first[count - 1]:
            head.order[position] = unit
            unit += 1
        else:
            count -= 1
            head.order[position] = inner_first[count]
    return True


cdef int write_head(Sink* sink, Head* head, bint in_blob) except -1:
    """Write all that precedes the data, or the blob index."""
    cdef uint8_t* fixed = extend(sink, 3)
    cdef int axis
    cdef size_t padding
    fixed[0] = head.code
    fixed[1] = (HAS_DIM_ORDER if head.ordered else 0) | (IN_BLOB if in_blob else 0)
    fixed[2] = head.rank
    for axis in range(head.rank):
        put_uvar(sink, head.dims[axis])
    if head.ordered:
        put_bytes(sink, head.order, head.rank)
    if not in_blob:
        padding = -sink.size & (element_size[head.code] - 1)
        memset(extend(sink, padding), 0, padding)
    return 0
