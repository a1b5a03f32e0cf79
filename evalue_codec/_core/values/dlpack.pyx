# cython: language_level=3, auto_pickle=False, binding=False, cdivision=True
"""torch's tensors by way of DLPack's table of C functions, which needs no linking against torch."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cpython.object cimport PyTypeObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy, memset

from .decode_tensor cimport DirectWrap
from .format cimport MAX_RANK
from .small_arrays cimport give_block, new_handler, own_block, take_block
from .threads cimport is_only_thread

from evalue_codec._format.dtypes import CODES, DTYPES, numpy_dtype
from evalue_codec._format.engine import BLOB_THRESHOLD

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    PyTypeObject PyArray_Type
    object PyArray_NewFromDescr(
        PyTypeObject* kind, cnp.dtype dtype, int rank, cnp.npy_intp* dims, cnp.npy_intp* strides,
        void* data, int flags, PyObject* parent,
    )

cdef extern from "Python.h":
    bint Py_IsInitialized() nogil

cdef enum:
    MAJOR_VERSION = 1
    CPU = 1
    NO_KIND = 255
    DATA_ALIGNMENT = 16  # as malloc's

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
cdef uint8_t bits_by_code[256]
cdef dict code_by_kind = {}  # with the bits of an element in the low byte
cdef list dtypes = [None] * 256  # filled on first use, since bfloat16 needs an import
cdef size_t blob_threshold = BLOB_THRESHOLD
cdef object small_array_handler = new_handler()


cdef fill_tables():
    memset(kind_by_code, NO_KIND, sizeof(kind_by_code))
    for name, kind in _KINDS.items():
        code = CODES[name]
        kind_by_code[code] = kind
        bits_by_code[code] = 8 * DTYPES[code].size
        code_by_kind[kind << 8 | bits_by_code[code]] = code


fill_tables()


def is_single_threaded():
    return is_only_thread()


def exchange_for(capsule, dict codes not None, otherwise, torch):
    cdef Exchange exchange = Exchange.__new__(Exchange)
    exchange.functions = <Functions*>PyCapsule_GetPointer(capsule, "dlpack_exchange_api")
    exchange.codes = {dtype: code for dtype, code in codes.items() if kind_by_code[<uint8_t>code] != NO_KIND}
    exchange.otherwise = otherwise
    exchange.strided = torch.strided
    exchange.is_neg = torch.Tensor.is_neg
    exchange.storage_of = torch.Tensor.untyped_storage
    exchange.size_of = torch.UntypedStorage.nbytes
    exchange.address_of = torch.UntypedStorage.data_ptr
    return exchange if exchange.functions.major == MAJOR_VERSION and exchange.functions.look_at else None


@cython.final
cdef class Exchange(DirectWrap):
    cdef Functions* functions
    cdef dict codes  # by torch's dtype, since DLPack is told that uint4 and its kin are uint8
    cdef object otherwise, strided
    cdef object is_neg, storage_of, size_of, address_of  # torch's methods, looked up once
    cdef bint has_met_others  # torch takes a millisecond to refuse a tensor, so after that we ask first

    def __call__(self, cnp.ndarray array not None, uint8_t code, /):
        if kind_by_code[code] == NO_KIND or not cnp.PyArray_ISCARRAY(array) or not cnp.PyArray_SIZE(array):
            return self.otherwise(array, code)
        if 8 * cnp.PyArray_ITEMSIZE(array) != bits_by_code[code]:
            raise ValueError("the array is not of that dtype")
        cdef Managed* managed = new_managed(code, cnp.PyArray_NDIM(array), cnp.PyArray_DIMS(array), 0)
        Py_INCREF(array)
        managed.owner = <PyObject*>array
        managed.tensor.data = cnp.PyArray_DATA(array)
        return self.tensor_for(managed)

    cdef object copy_of(self, const uint8_t* data, size_t size, uint8_t code, int rank, cnp.npy_intp* dims):
        if kind_by_code[code] == NO_KIND:
            return None
        cdef Managed* managed = new_managed(code, rank, dims, size)
        memcpy(managed.tensor.data, data, size)
        return self.tensor_for(managed)

    cdef object tensor_for(self, Managed* managed):
        cdef PyObject* made = NULL
        self.functions.to_object(managed, &made)
        tensor = <object>made
        Py_XDECREF(made)
        return tensor

    def small_copy(self, tensor, /):
        """Another thread may be in `set_` or `resize_`, which run without the GIL.

        Holding the storage keeps `set_` from freeing it. `resize_` frees the old memory only once the tensor
        points elsewhere, so a copy is good if the tensor is unchanged after it.
        """
        cdef Tensor seen
        cdef cnp.npy_intp dims[MAX_RANK]
        cdef bint is_alone = is_only_thread()
        cdef size_t size = self.looks_small(tensor, &seen, dims)
        if size == 0:
            return None
        if seen.bits == 8:
            code = self.codes.get(tensor.dtype)
        else:
            code = code_by_kind.get(seen.kind << 8 | seen.bits)
        if code is None or self.is_neg(tensor):
            return None
        dtype = dtypes[code]
        if dtype is None:
            dtype = dtypes[code] = numpy_dtype(code)
        storage = self.storage_of(tensor)
        cdef uintptr_t start = <uintptr_t>seen.data + seen.byte_offset
        if bits_by_code[<uint8_t>code] != seen.bits or not self.holds(storage, start, size):
            return None
        array = array_from(<void*>start, size, dtype, seen.rank, dims)
        if is_alone:
            return array
        cdef Tensor again
        cdef cnp.npy_intp dims_again[MAX_RANK]
        if self.looks_small(tensor, &again, dims_again) != size or not is_same_place(&seen, &again):
            return None
        return array if memcmp(dims, dims_again, seen.rank * sizeof(cnp.npy_intp)) == 0 else None

    cdef size_t looks_small(self, object tensor, Tensor* seen, cnp.npy_intp* dims) except? 0:
        """Describe a tensor in `seen` and `dims`, and return what `size_if_small` does."""
        if self.has_met_others and not self.is_dense_on_cpu(tensor):
            return 0
        try:
            self.functions.look_at(<PyObject*>tensor, seen)
        except Exception:  # as for a sparse one; the call is C, so no signal handler runs in it
            self.has_met_others = True
            return 0
        return size_if_small(seen, dims)

    cdef bint is_dense_on_cpu(self, object tensor) except -1:
        return tensor.layout is self.strided and tensor.is_cpu and not tensor.is_quantized

    cdef bint holds(self, object storage, uintptr_t start, size_t size) except -1:
        """A storage can shrink under its tensor, as FSDP's do."""
        cdef size_t room = self.size_of(storage)
        cdef uintptr_t base = self.address_of(storage)
        return base != 0 and base <= start and start + size <= base + room


cdef inline bint is_same_place(Tensor* one, Tensor* other) noexcept:
    if one.data != other.data or one.byte_offset != other.byte_offset:
        return False
    return one.rank == other.rank and one.kind == other.kind and one.bits == other.bits


cdef object array_from(const void* data, size_t size, object dtype, int rank, cnp.npy_intp* dims):
    """The bytes are copied first, since making an object may run a finalizer that frees them."""
    cdef void* block = take_block(NULL, size)
    if block == NULL:
        raise MemoryError()
    memcpy(block, data, size)
    Py_INCREF(dtype)  # numpy takes this reference over
    try:
        array = PyArray_NewFromDescr(&PyArray_Type, <cnp.dtype>dtype, rank, dims, NULL, block, 0, NULL)
    except BaseException:
        give_block(NULL, block, size)
        raise
    own_block(<cnp.ndarray>array, small_array_handler)
    return array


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


cdef Managed* new_managed(uint8_t code, int rank, cnp.npy_intp* shape, size_t size) except NULL:
    """One block has the description, the dims, the strides, and room for `size` bytes of data."""
    cdef size_t data_at = sizeof(Managed) + 2 * rank * sizeof(int64_t)
    data_at += -data_at & (DATA_ALIGNMENT - 1)
    cdef Managed* managed = <Managed*>PyMem_RawMalloc(data_at + size)
    if managed == NULL:
        raise MemoryError()
    cdef int64_t* dims = <int64_t*>(managed + 1)
    cdef int64_t* strides = dims + rank
    cdef int64_t step = 1
    cdef int axis
    for axis in reversed(range(rank)):
        dims[axis] = shape[axis]
        strides[axis] = step
        step *= dims[axis]
    cdef char* data = <char*>managed + data_at
    tensor = Tensor(data, CPU, 0, rank, kind_by_code[code], bits_by_code[code], 1, dims, strides, 0)
    managed[0] = Managed(MAJOR_VERSION, 0, NULL, release, 0, tensor)
    return managed


cdef void release(Managed* managed) noexcept nogil:
    """torch calls it on any thread, and even after Python has ended."""
    if managed.owner != NULL and Py_IsInitialized():
        with gil:
            Py_XDECREF(managed.owner)
    PyMem_RawFree(managed)
