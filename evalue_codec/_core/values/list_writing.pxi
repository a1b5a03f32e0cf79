# Part of encode.pyx: tuples, and lists of every kind.

cdef enum:
    FOREIGN = -2  # must be lowered or marked before its tag is known


cdef inline Py_ssize_t hold_items(Encoder* e, PyObject* sequence) except -1:
    """Push the items of a list or tuple, and return where they start."""
    cdef size_t base = e.stack.size
    cdef Py_ssize_t index
    make_room(&e.stack, length_of(sequence))
    for index in range(length_of(sequence)):
        hold(&e.stack, items_of(sequence)[index])
    return base


cdef int write_items(Encoder* e, uint8_t tag, size_t base) except -1:
    """Write what is held from `base` on, as a Tuple, a List or a TensorList, and release it."""
    cdef size_t index = 0, count = e.stack.size - base
    cdef int depth = e.depth
    if tag != TENSOR_LIST:
        enter(e)
    put_count(&e.sink, tag, count)
    try:
        for index in range(count):
            if tag == TENSOR_LIST:
                write_tensor(&e.sink, <object>e.stack.items[base + index], <object>e.add_blob)
            else:
                write_value(e, e.stack.items[base + index])
    except EncodeError as error:
        leave_item(error, index, <object>e.stack.items[base])
        raise
    release(&e.stack, base)
    e.depth = depth
    return 0


cdef bint write_held_list(Encoder* e, size_t base) except -1:
    """Write what is held from `base` on as a list of any kind, and release it.

    With `exact=True`, write nothing and return False if the hook must see the items.
    """
    cdef int tag = shared_tag(e, base)
    if tag == OTHER or tag == TENSOR:
        write_items(e, TENSOR_LIST if tag == TENSOR else LIST, base)
    elif tag != FOREIGN:
        write_packed(&e.sink, e.stack.items + base, e.stack.size - base)
    release(&e.stack, base)
    return tag != FOREIGN


cdef inline bint write_flat_list(Encoder* e, PyObject* value) except -1:
    """Write a list of scalars. That runs no Python code, so its items need not be held."""
    cdef size_t index, start = e.sink.size, count = length_of(value)
    cdef PyObject** items = items_of(value)
    if count and not is_str(items[0]):
        return write_packed(&e.sink, items, count)
    if e.depth == MAX_DEPTH:
        return False
    put_count(&e.sink, LIST, count)
    for index in range(count):
        if not write_scalar(&e.sink, items[index]):
            e.sink.size = start
            return False
    return True


cdef int shared_tag(Encoder* e, size_t base) except -3:
    """The tag of all the items held from `base` on, if it has a typed list. Lowers them as far as needed.

    With `exact=True` it is FOREIGN where only the hook can tell.
    """
    cdef int tag, shared = OTHER
    cdef size_t at
    for at in range(base, e.stack.size):
        tag = item_tag(e.stack.items[at])
        if e.is_exact and (tag == FOREIGN or tag == TENSOR):  # each shortcut then gives a Named
            return FOREIGN if shortcut_for(e, e.stack.items[at]) == NULL else OTHER
        if tag == FOREIGN:
            lower_item(e, at, at - base)
            tag = item_tag(e.stack.items[at])
        if tag < 0 or (at > base and tag != shared):
            return OTHER
        shared = tag
    return shared


cdef inline int item_tag(PyObject* item) except -3:
    cdef int64_t number
    if is_str(item) or is_dict(item) or is_list(item) or is_tuple(item) or is_bytes(item):
        return OTHER
    if is_int(item):
        return INT if as_int64(item, &number) else OTHER
    if is_float(item):
        return DOUBLE
    if is_bool(item):
        return BOOL
    if item == <PyObject*>None or type(<object>item) is tagged_type:
        return OTHER
    return TENSOR if is_tensor(item) else FOREIGN


cdef int lower_item(Encoder* e, size_t at, size_t index) except -1:
    cdef PyObject* item = e.stack.items[at]
    try:
        lowered = lowered_for_list(e, item)
    except EncodeError as error:
        leave_item(error, index)
        raise
    Py_XINCREF(<PyObject*>lowered)
    e.stack.items[at] = <PyObject*>lowered
    Py_XDECREF(item)
    return 0
