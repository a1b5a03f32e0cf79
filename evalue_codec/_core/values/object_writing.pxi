# Part of encode.pyx: objects with fields, as their class's `Shortcut` says.


cdef bint write_object(Encoder* e, PyObject* value, Shortcut shortcut) except -1:
    if not is_up_to_date(shortcut, value) or has_other_state(value, shortcut):
        return False
    cdef size_t start = e.sink.size
    cdef int depth = e.depth
    if shortcut.name is not None:
        put_head(&e.sink, shortcut)
        e.depth += 1
    cdef bint is_written = write_row(e, value, shortcut) if shortcut.form == ITEMS else write_fields(e, value, shortcut)
    e.depth = depth
    if not is_written:
        e.sink.size = start
    return is_written


cdef inline bint write_row(Encoder* e, PyObject* value, Shortcut shortcut) except -1:
    cdef size_t base = hold_items(e, value)
    if e.is_exact and not are_as_annotated(e, base, shortcut.guides):
        release(&e.stack, base)
        return False
    return write_items(e, TUPLE, base) == 0


cdef inline bint write_fields(Encoder* e, PyObject* value, Shortcut shortcut) except -1:
    """Write the fields as a dict. If the instance is not usual, the caller drops what was written."""
    cdef size_t written = 0, base = e.stack.size, count = length_of(<PyObject*>shortcut.keys)
    e.depth += 1
    put_count(&e.sink, DICT_STRING_KEY, count + (shortcut.tag is not None))
    if shortcut.tag is not None:
        write_key(e, <PyObject*>shortcut.tag[0])
        write_value(e, <PyObject*>shortcut.tag[1])
    if shortcut.in_dict and not e.is_exact:
        written = write_flat_attributes(e, attributes_of(value), shortcut)
        if written == count != 0:
            return True
    cdef bint is_usual = hold_fields(e, value, shortcut) and are_usual(e, base, shortcut)
    if is_usual:
        write_held_fields(e, base, written, shortcut)
    release(&e.stack, base)
    return is_usual


cdef inline Py_ssize_t write_flat_attributes(Encoder* e, object attributes, Shortcut shortcut) except -1:
    """Write fields for as long as that runs no Python code, and return how many. Most objects end here."""
    cdef PyObject** names = items_of(<PyObject*>shortcut.attributes)
    cdef Py_ssize_t position = 0, written = 0
    cdef PyObject* key
    cdef PyObject* item
    cdef size_t start
    if type(attributes) is not dict or len(<dict>attributes) != len(shortcut.attributes):
        return 0
    while next_entry(<PyObject*>attributes, &position, &key, &item) and key == names[written]:
        start = e.sink.size
        write_key(e, items_of(<PyObject*>shortcut.keys)[written])
        if not (write_scalar(&e.sink, item) or write_flat_item(e, item)):
            e.sink.size = start
            break
        written += 1
    return written


cdef inline bint is_up_to_date(Shortcut shortcut, PyObject* value) except -1:
    for kind in shortcut.final_classes:
        if may_have_subclasses(<PyObject*>kind):
            return False
    return still_has(<PyObject*>value.ob_type, shortcut.class_attribute)


cdef inline bint has_other_state(PyObject* value, Shortcut shortcut) noexcept:
    cdef Py_ssize_t index
    for index in range(shortcut.field_slots, shortcut.field_slots + shortcut.empty_slots):
        if not is_empty(slot_at(value, shortcut.offsets[index])):
            return True
    return False


cdef inline bint hold_fields(Encoder* e, PyObject* value, Shortcut shortcut) except -1:
    cdef Py_ssize_t index, count = length_of(<PyObject*>shortcut.keys)
    make_room(&e.stack, count)
    if shortcut.in_dict:
        return hold_attributes(e, value, shortcut)
    if shortcut.field_slots != count:
        for name in shortcut.attributes:
            hold_attribute(e, value, name)
        return True
    for index in range(count):
        hold(&e.stack, slot_at(value, shortcut.offsets[index]))
    return True


cdef inline bint is_empty(PyObject* item) noexcept:
    return item == <PyObject*>None or (item != NULL and is_dict(item) and dict_size(item) == 0)


cdef inline bint hold_attributes(Encoder* e, PyObject* value, Shortcut shortcut) except -1:
    """Hold the fields, and say whether `__dict__` has nothing else."""
    attributes = attributes_of(value)
    if type(attributes) is not dict:
        return False
    cdef Py_ssize_t index, position = 0, found = 0
    cdef PyObject* name
    cdef PyObject* key = NULL
    cdef PyObject* item = NULL
    for index in range(length_of(<PyObject*>shortcut.attributes)):
        name = items_of(<PyObject*>shortcut.attributes)[index]
        if not next_entry(<PyObject*>attributes, &position, &key, &item) or key != name:
            item = PyDict_GetItem(attributes, <object>name)
        if item != NULL:
            hold(&e.stack, item)
            found += 1
        elif shortcut.needs_all:
            return False
        else:
            hold_attribute(e, value, <object>name)
    return found == len(attributes)


cdef int hold_attribute(Encoder* e, PyObject* value, object name) except -1:
    try:
        item = PyObject_GetAttr(<object>value, name)
    except Exception:
        word_failure(e, value)
        raise
    hold(&e.stack, <PyObject*>item)
    return 0


cdef inline bint are_usual(Encoder* e, size_t base, Shortcut shortcut) except -1:
    cdef size_t at
    for at in range(base, e.stack.size):
        if e.stack.items[at] == NULL or e.stack.items[at] == <PyObject*>shortcut.unset:
            return False
    return not e.is_exact or are_as_annotated(e, base, shortcut.guides)


cdef bint are_as_annotated(Encoder* e, size_t base, tuple guides) except -1:
    cdef Py_ssize_t index
    if guides is None or <size_t>len(guides) != e.stack.size - base:
        return False
    for index in range(len(guides)):
        guide = guides[index]
        if guide is not None and not is_exact(<Guide?>guide, e.stack.items[base + index]):
            if not fits(<Guide>guide, <object>e.stack.items[base + index], e.depth):
                return False
    return True


cdef inline int write_held_fields(Encoder* e, size_t base, size_t first, Shortcut shortcut) except -1:
    cdef size_t index
    cdef PyObject* key = NULL
    try:
        for index in range(first, e.stack.size - base):
            key = items_of(<PyObject*>shortcut.keys)[index]
            write_key(e, key)
            write_value(e, e.stack.items[base + index])
    except EncodeError as error:
        leave_item(error, <object>key)
        raise
    return 0
