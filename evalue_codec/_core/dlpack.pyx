# cython: language_level=3, auto_pickle=False, cdivision=True
"""torch's tensors by way of DLPack's table of C functions, which needs no linking against torch."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy, memset

from .format cimport MAX_RANK

from evalue_codec._format.dtypes import CODES, numpy_dtype
from evalue_codec._format.engine import BLOB_THRESHOLD
from evalue_codec._helpers.interrupts import let_interrupt_pass

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Empty(int rank, cnp.npy_intp* dims, cnp.dtype dtype, int is_fortran)

cdef extern from "Python.h":
    bint Py_IsInitialized() nogil

cdef enum:
    MAJOR_VERSION = 1
    CPU = 1
    NO_KIND = 255

# These follow version 1 of dlpack.h, field by field.

cdef struct Tensor:
    void* data
    int32_t device_type
    int32_t device_id
    int32_t rank
    uint8_t kind
    uint8_t bits
    uint16_t lanes
    int64_t* dims
    int64_t* strides  # in elements
    uint64_t byte_offset

cdef struct Managed:
    uint32_t major
    uint32_t minor
    PyObject* owner
    void (*release)(Managed*) noexcept nogil
    uint64_t flags
    Tensor tensor

cdef struct Functions:
    uint32_t major
    uint32_t minor
    void* earlier_version
    void* allocate
    void* export_managed
    int (*to_object)(Managed*, PyObject**) except -1
    int (*look_at)(PyObject*, Tensor*) except -1

# DLPack's kind for each dtype that goes this way. A complex tensor may be a conjugate view, so none does.
_KINDS = {
    **dict.fromkeys(["int8", "int16", "int32", "int64"], 0),
    **dict.fromkeys(["uint8", "uint16", "uint32", "uint64"], 1),
    **dict.fromkeys(["float16", "float32", "float64"], 2),
    "bfloat16": 4,
    "bool": 6,
}
cdef uint8_t kind_by_code[256]
cdef list dtypes = [None] * 256  # filled on first use, since bfloat16 needs an import
cdef size_t blob_threshold = BLOB_THRESHOLD


cdef fill_tables():
    memset(kind_by_code, NO_KIND, sizeof(kind_by_code))
    for name, kind in _KINDS.items():
        kind_by_code[CODES[name]] = kind


fill_tables()


def exchange_for(capsule, dict codes not None, otherwise):
    cdef Exchange exchange = Exchange.__new__(Exchange)
    exchange.functions = <Functions*>PyCapsule_GetPointer(capsule, "dlpack_exchange_api")
    exchange.codes = {dtype: code for dtype, code in codes.items() if kind_by_code[<uint8_t>code] != NO_KIND}
    exchange.otherwise = otherwise
    return exchange if exchange.functions.major == MAJOR_VERSION and exchange.functions.look_at else None


@cython.final
cdef class Exchange:
    cdef Functions* functions
    cdef dict codes  # by torch's dtype, since DLPack is told that uint4 and its kin are uint8
    cdef object otherwise

    def wrap(self, cnp.ndarray array not None, uint8_t code, /):
        cdef PyObject* made = NULL
        if kind_by_code[code] == NO_KIND or not cnp.PyArray_ISCARRAY(array) or not cnp.PyArray_SIZE(array):
            return self.otherwise(array, code)
        self.functions.to_object(managed_for(array, kind_by_code[code]), &made)
        tensor = <object>made
        Py_XDECREF(made)
        return tensor

    def small_copy(self, tensor, /):
        cdef Tensor seen
        cdef cnp.npy_intp dims[MAX_RANK]
        try:
            self.functions.look_at(<PyObject*>tensor, &seen)
        except Exception as error:  # as for a sparse one
            let_interrupt_pass(error)
            return None
        cdef size_t size = size_if_small(&seen, dims)
        code = self.codes.get(tensor.dtype)
        if size == 0 or code is None or tensor.is_neg():
            return None
        dtype = dtypes[code]
        if dtype is None:
            dtype = dtypes[code] = numpy_dtype(code)
        Py_INCREF(dtype)  # numpy takes this reference over
        copy = PyArray_Empty(seen.rank, dims, <cnp.dtype>dtype, 0)
        cdef uintptr_t start = <uintptr_t>seen.data + seen.byte_offset
        if <size_t>cnp.PyArray_NBYTES(copy) != size or not lies_in(tensor.untyped_storage(), start, size):
            return None
        memcpy(cnp.PyArray_DATA(copy), <void*>start, size)
        return copy


cdef size_t size_if_small(Tensor* tensor, cnp.npy_intp* dims) noexcept:
    """The bytes of a tensor in C order on the CPU that would not go into a blob, or else 0. Copies its dims."""
    cdef int64_t count = 1
    cdef int axis
    if tensor.device_type != CPU or tensor.lanes != 1 or tensor.rank > MAX_RANK:
        return 0
    for axis in reversed(range(tensor.rank)):
        dims[axis] = tensor.dims[axis]
        if dims[axis] >= <int64_t>blob_threshold or (dims[axis] > 1 and tensor.strides[axis] != count):
            return 0
        count *= dims[axis]
        if count * (tensor.bits // 8) >= <int64_t>blob_threshold:
            return 0
    return count * (tensor.bits // 8)


cdef bint lies_in(object storage, uintptr_t start, size_t size) except -1:
    """A storage can shrink under its tensor, as FSDP's do."""
    cdef size_t room = storage.nbytes()
    cdef uintptr_t base = storage.data_ptr()
    return base != 0 and base <= start and start + size <= base + room


cdef Managed* managed_for(cnp.ndarray array, uint8_t kind) except NULL:
    """One block has the description, the dims and the strides. It keeps the array alive."""
    cdef int axis, rank = cnp.PyArray_NDIM(array)
    cdef Managed* managed = <Managed*>PyMem_RawMalloc(sizeof(Managed) + 2 * rank * sizeof(int64_t))
    if managed == NULL:
        raise MemoryError()
    cdef int64_t* dims = <int64_t*>(managed + 1)
    cdef int64_t* strides = dims + rank
    cdef int64_t step = 1
    for axis in reversed(range(rank)):
        dims[axis] = cnp.PyArray_DIMS(array)[axis]
        strides[axis] = step
        step *= dims[axis]
    Py_INCREF(array)
    tensor = Tensor(cnp.PyArray_DATA(array), CPU, 0, rank, kind, 8 * cnp.PyArray_ITEMSIZE(array), 1, dims, strides, 0)
    managed[0] = Managed(MAJOR_VERSION, 0, <PyObject*>array, release, 0, tensor)
    return managed


cdef void release(Managed* managed) noexcept nogil:
    """torch calls it on any thread, and even after Python has ended."""
    if Py_IsInitialized():
        with gil:
            Py_XDECREF(managed.owner)
    PyMem_RawFree(managed)
