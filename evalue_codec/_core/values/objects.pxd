# The parts of CPython's API that Cython's own declarations lack, or wrap with reference counting.

from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint8_t

cdef extern from "Python.h":
    """
    /* Whether `value` is exactly an int, and within int64. Never raises, and runs no Python code. */
    static inline int as_int64(PyObject *value, int64_t *number) {
        int overflow;
        if (!PyLong_CheckExact(value)) return 0;
    #if PY_VERSION_HEX >= 0x030C0000
        if (PyUnstable_Long_IsCompact((PyLongObject *)value)) {
            *number = PyUnstable_Long_CompactValue((PyLongObject *)value);
            return 1;
        }
    #else
        if ((size_t)(Py_SIZE(value) + 1) <= 2) {
            *number = Py_SIZE(value) * (int64_t)((PyLongObject *)value)->ob_digit[0];
            return 1;
        }
    #endif
        *number = PyLong_AsLongLongAndOverflow(value, &overflow);
        return !overflow;
    }

    /* Whether a str that is not ASCII has no UTF-8. Letting CPython raise that could run a finalizer. */
    static inline int has_surrogate(PyObject *text) {
        int kind = PyUnicode_KIND(text), found = 0;
        if (kind == PyUnicode_1BYTE_KIND || ((PyCompactUnicodeObject *)text)->utf8) return 0;
        const void *data = PyUnicode_DATA(text);
        for (Py_ssize_t at = 0; at < PyUnicode_GET_LENGTH(text); at++)
            found |= Py_UNICODE_IS_SURROGATE(PyUnicode_READ(kind, data, at));
        return found;
    }

    /* Python calls a built-in function faster than one of Cython's, but takes its help from a C string. */
    static inline PyObject *documented(PyObject *function, PyObject *text) {
        ((PyCFunctionObject *)function)->m_ml->ml_doc = PyBytes_AS_STRING(Py_NewRef(text));
        return Py_NewRef(function);
    }

    #define attributes_of(instance) PyObject_GenericGetDict(instance, NULL)
    #define may_have_subclasses(kind) (((PyTypeObject *)(kind))->tp_subclasses != NULL)
    #define class_attribute_of(kind, name) _PyType_Lookup((PyTypeObject *)(kind), name)
    #define new_instance(kind, no_arguments) PyBaseObject_Type.tp_new((PyTypeObject *)(kind), no_arguments, NULL)

    /* The offset of a slot that holds an object in each instance of `kind`, or -1 if `slot` is no such thing. */
    #include <structmember.h>
    static inline Py_ssize_t slot_offset(PyObject *kind, PyObject *slot) {
        if (!Py_IS_TYPE(slot, &PyMemberDescr_Type) || !PyType_Check(kind)) return -1;
        if (!PyType_IsSubtype((PyTypeObject *)kind, PyDescr_TYPE(slot))) return -1;
        PyMemberDef *member = ((PyMemberDescrObject *)slot)->d_member;
        return member->type == T_OBJECT_EX ? member->offset : -1;
    }
    #define slot_at(instance, offset) (*(PyObject **)((char *)(instance) + (offset)))
    #define fill_slot(instance, offset, value) (slot_at(instance, offset) = Py_NewRef(value))

    /* A tuple or a namedtuple whose items are still to be set. */
    static inline PyObject *new_tuple(PyObject *kind, Py_ssize_t size) {
        if (kind == (PyObject *)&PyTuple_Type) return PyTuple_New(size);
        PyObject *result = ((PyTypeObject *)kind)->tp_alloc((PyTypeObject *)kind, size);
    #if PY_VERSION_HEX >= 0x030E0000
        if (result) ((PyTupleObject *)result)->ob_hash = -1;
    #endif
        return result;
    }

    /* Between an int and 16 bytes, the most significant first. `as_uint128` never raises. */
    #if PY_VERSION_HEX >= 0x030D0000
    #define from_uint128(bytes) PyLong_FromUnsignedNativeBytes(bytes, 16, Py_ASNATIVEBYTES_BIG_ENDIAN)
    #define copy_uint128(value, bytes) PyLong_AsNativeBytes(value, bytes, 16, Py_ASNATIVEBYTES_BIG_ENDIAN)
    #else
    #define from_uint128(bytes) _PyLong_FromByteArray(bytes, 16, 0, 0)
    #define copy_uint128(value, bytes) _PyLong_AsByteArray((PyLongObject *)(value), bytes, 16, 0, 0)
    #endif
    static inline int as_uint128(PyObject *value, unsigned char *bytes) {
        int overflow;
        if (!PyLong_CheckExact(value) || (size_t)_PyLong_NumBits(value) > 128) return 0;
        long long low = PyLong_AsLongLongAndOverflow(value, &overflow);
        return (overflow ? overflow > 0 : low >= 0) && copy_uint128(value, bytes) >= 0;
    }

    /* An empty dict with room for `count` entries, where CPython offers that. */
    #if PY_VERSION_HEX < 0x030F0000
    #define new_dict(count) ((count) > 5 ? _PyDict_NewPresized(count) : PyDict_New())
    #else
    #define new_dict(count) PyDict_New()
    #endif

    /* Python 3.11 collects garbage in the middle of C code, walking the half-built value again and again.
       Later versions wait until Python code runs, and the decoder makes 3.11 do the same. */
    #if PY_VERSION_HEX < 0x030C0000
    #define pause_collector() PyGC_Disable()
    #else
    #define pause_collector() 0
    #endif
    """
    bint pause_collector()
    int PyGC_Enable()
    object documented(object function, bytes text)
    object attributes_of(PyObject* instance)
    bint may_have_subclasses(PyObject* kind)
    PyObject* class_attribute_of(PyObject* kind, PyObject* name) noexcept  # borrowed, or NULL
    object new_instance(PyObject* kind, tuple no_arguments)
    int set_attribute "PyObject_GenericSetAttr"(object instance, PyObject* name, object value) except -1
    Py_ssize_t slot_offset(object kind, object slot) noexcept
    PyObject* slot_at(PyObject* instance, Py_ssize_t offset) noexcept
    void fill_slot(object instance, Py_ssize_t offset, object value) noexcept
    object new_tuple(object kind, Py_ssize_t size)
    object from_uint128(const uint8_t* number)
    bint as_uint128(PyObject* value, uint8_t* number) noexcept
    object call_with "PyObject_Vectorcall"(object function, PyObject** arguments, size_t count, PyObject* keywords)
    dict new_dict(Py_ssize_t count)
    bint as_int64(PyObject* value, int64_t* number) noexcept

    PyObject* Py_True

    bint is_bool "PyBool_Check"(PyObject* value)
    bint is_bytes "PyBytes_CheckExact"(PyObject* value)
    bint is_dict "PyDict_CheckExact"(PyObject* value)
    bint is_float "PyFloat_CheckExact"(PyObject* value)
    bint is_int "PyLong_CheckExact"(PyObject* value)
    bint is_list "PyList_CheckExact"(PyObject* value)
    bint is_str "PyUnicode_CheckExact"(PyObject* value)
    bint is_tuple "PyTuple_CheckExact"(PyObject* value)

    double float_value "PyFloat_AS_DOUBLE"(PyObject* value)
    Py_ssize_t length_of "Py_SIZE"(PyObject* sequence)
    PyObject** items_of "PySequence_Fast_ITEMS"(PyObject* sequence)
    Py_ssize_t dict_size "PyDict_GET_SIZE"(PyObject* value)
    bint next_entry "PyDict_Next"(PyObject* value, Py_ssize_t* position, PyObject** key, PyObject** item)

    bint is_ascii "PyUnicode_IS_COMPACT_ASCII"(PyObject* text)
    uint8_t* ascii_data "PyUnicode_1BYTE_DATA"(PyObject* text)
    Py_ssize_t text_length "PyUnicode_GET_LENGTH"(PyObject* text)
    bint has_surrogate(PyObject* text)
    const char* utf8_data "PyUnicode_AsUTF8AndSize"(PyObject* text, Py_ssize_t* size) except NULL
    str new_text "PyUnicode_New"(Py_ssize_t length, Py_UCS4 highest)

    # These return a new reference, for a caller that stores it without touching the count again.
    PyObject* new_int "PyLong_FromLongLong"(long long number) except NULL
    PyObject* new_float "PyFloat_FromDouble"(double number) except NULL
