# Part of encode.pyx: dicts whose keys are all text, or all ints.

cdef enum:
    LARGEST_TRIED_DICT = 8


cdef bint write_dict(Encoder* e, PyObject* value) except -1:
    cdef size_t start = e.sink.size, base = e.stack.size, count = dict_size(value)
    cdef Py_ssize_t position = 0
    cdef int tag = DICT_STRING_KEY
    enter(e)
    put_count(&e.sink, tag, count)
    cdef size_t written = write_flat_entries(e, value, count, &position)
    if written < count:
        tag = hold_entries(e, value, count - written, position)
        if tag == OTHER or (written and tag == DICT_INT_KEY):
            tag = OTHER
            e.sink.size = start
        else:
            e.sink.data[start] = tag
            write_entries(e, tag, base, count - written)
        release(&e.stack, base)
    e.depth -= 1
    return tag != OTHER


cdef inline Py_ssize_t write_flat_entries(
    Encoder* e, PyObject* value, size_t count, Py_ssize_t* position
) except -1:
    """Write entries for as long as that runs no Python code, and return how many. Most dicts end here."""
    cdef PyObject* key
    cdef PyObject* item
    cdef Py_ssize_t following = 0
    cdef size_t start, written = 0
    while written < count and next_entry(value, &following, &key, &item) and is_valid_text(key):
        start = e.sink.size
        write_text(&e.sink, key)
        if not (write_scalar(&e.sink, item) or write_flat_item(e, item)):
            e.sink.size = start
            break
        position[0] = following
        written += 1
    return written


cdef bint write_flat_item(Encoder* e, PyObject* value) except -1:
    """Write a leaf, a list of scalars or a small dict of those. Otherwise the caller drops what was written."""
    if is_dict(value):
        return write_flat_dict(e, value)
    return write_flat_list(e, value) if is_list(value) else write_leaf(e, value)


cdef inline bint write_flat_dict(Encoder* e, PyObject* value) except -1:
    cdef PyObject* key
    cdef PyObject* item
    cdef Py_ssize_t position = 0
    if not is_dict(value) or dict_size(value) > LARGEST_TRIED_DICT or e.depth == MAX_DEPTH:
        return False
    put_count(&e.sink, DICT_STRING_KEY, dict_size(value))
    while next_entry(value, &position, &key, &item):
        if not (is_valid_text(key) and write_text(&e.sink, key) == 0 and write_scalar(&e.sink, item)):
            return False
    return True


cdef int hold_entries(Encoder* e, PyObject* value, size_t count, Py_ssize_t position) except -3:
    """Push the last `count` keys and values, and return the tag that those keys allow."""
    cdef size_t index, texts = 0, ints = 0
    cdef PyObject* key = NULL
    cdef PyObject* item = NULL
    cdef int64_t number
    make_room(&e.stack, 2 * count)
    for index in range(count):
        next_entry(value, &position, &key, &item)
        texts += is_str(key)
        ints += as_int64(key, &number)
        hold(&e.stack, key)
        hold(&e.stack, item)
    return DICT_STRING_KEY if texts == count else DICT_INT_KEY if ints == count else OTHER


cdef int write_entries(Encoder* e, uint8_t tag, size_t base, size_t count) except -1:
    cdef size_t index
    cdef PyObject* key = NULL
    cdef int64_t number = 0
    try:
        for index in range(count):
            key = e.stack.items[base + 2 * index]
            if tag == DICT_STRING_KEY:
                write_key(e, key)
            else:
                as_int64(key, &number)
                put_bytes(&e.sink, &number, 8)
            write_value(e, e.stack.items[base + 2 * index + 1])
    except EncodeError as error:
        leave_item(error, <object>key)
        raise
    return 0
