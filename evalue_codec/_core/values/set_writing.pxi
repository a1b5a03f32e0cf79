# Part of encode.pyx: sets, whose items are written in the order of their bytes.

cdef enum:
    ITEMS_IN_PLACE = 16

cdef struct Encoded:
    const uint8_t* data
    size_t size
    PyObject* item


cdef bint write_set(Encoder* e, PyObject* value, Shortcut shortcut) except -1:
    """Its items are leaves, for which no hook runs, as long as their shortcuts hold two levels further in."""
    cdef size_t base = e.stack.size
    if e.depth + 2 > DEEPEST_SHORTCUT:
        return False
    make_room(&e.stack, PySet_GET_SIZE(<object>value))
    if shortcut.form == EV_SET:  # Cython has a loop with no iterator for each of the two types
        for item in <set>value:
            hold(&e.stack, <PyObject*>item)
    else:
        for item in <frozenset>value:
            hold(&e.stack, <PyObject*>item)
    if not sort_items(e, base):
        release(&e.stack, base)
        return False
    put_head(&e.sink, shortcut)
    e.depth += 1
    if not write_held_list(e, base):
        raise faults.changed_while_encoding()
    e.depth -= 1
    return True


cdef bint sort_items(Encoder* e, size_t base) except -1:
    cdef size_t index, start = e.sink.size, count = e.stack.size - base
    cdef Encoded in_place[ITEMS_IN_PLACE]
    cdef Encoded* items = in_place
    if count > ITEMS_IN_PLACE:
        items = <Encoded*>PyMem_Malloc(count * sizeof(Encoded))
    if items == NULL:
        raise MemoryError()
    try:
        if not encode_items(e, base, items):
            return False
        sort_encoded(items, count)
        for index in range(1, count):
            if compare_encoded(&items[index - 1], &items[index]) == 0:
                return False
        for index in range(count):
            e.stack.items[base + index] = items[index].item
        return True
    finally:
        e.sink.size = start
        if items != in_place:
            PyMem_Free(items)


cdef inline bint encode_items(Encoder* e, size_t base, Encoded* items) except -1:
    """Write each item after the end of the value, if all are scalars, or all are leaves of one class.

    Two such items are equal as plain values only if their bytes are. numpy's scalars have padding.
    """
    cdef size_t index, start = e.sink.size, count = e.stack.size - base, before, scalars = 0
    cdef PyObject* item
    for index in range(count):
        item = e.stack.items[base + index]
        before = e.sink.size
        if write_scalar(&e.sink, item):
            scalars += 1
        elif item.ob_type != e.stack.items[base].ob_type or cnp.PyArray_CheckScalar(<object>item):
            return False
        elif not write_leaf(e, item):
            return False
        items[index] = Encoded(NULL, e.sink.size - before, item)
    for index in range(count):  # only now, since the sink may have moved
        items[index].data = e.sink.data + start
        start += items[index].size
    return scalars == 0 or scalars == count


cdef inline void sort_encoded(Encoded* items, size_t count) noexcept:
    if count > ITEMS_IN_PLACE:
        qsort(items, count, sizeof(Encoded), compare_encoded)
        return
    cdef size_t index, at
    for index in range(1, count):
        at = index
        while at and compare_encoded(&items[at - 1], &items[at]) > 0:
            items[at - 1], items[at] = items[at], items[at - 1]
            at -= 1


cdef int compare_encoded(const void* first, const void* second) noexcept nogil:
    """No value's bytes start with those of another, so the common length decides."""
    cdef const Encoded* one = <const Encoded*>first
    cdef const Encoded* other = <const Encoded*>second
    return memcmp(one.data, other.data, min(one.size, other.size))
