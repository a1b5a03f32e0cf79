# Dataclasses and small tensors, written with no call of `lower`. `Shortcut` in `_format/engine.py` says when.


cdef inline object shortcut_for(Encoder* e, PyObject* value):
    if e.shortcuts == NULL:
        shortcuts = getattr(<object>e.lower, "shortcuts", no_shortcuts)
        e.shortcuts = <PyObject*>shortcuts
    cdef PyObject* shortcut = PyDict_GetItem(<object>e.shortcuts, type(<object>value))
    return None if shortcut == NULL else <object>shortcut


cdef inline object lower_with(Encoder* e, PyObject* value, object small_copy):
    copy = None if small_copy is None else small_copy(<object>value)
    return (<object>e.lower)(<object>value) if copy is None else copy


cdef int write_fields(Encoder* e, PyObject* value, tuple shortcut) except -1:
    """Write a dataclass as `lower` would."""
    cdef tuple fields = <tuple>shortcut[1]
    cdef int depth = e.depth
    if any_has_subclasses(<tuple>shortcut[3]):
        (<object>e.lower)(<object>value)  # which refuses it if a field would come back as another class
    if shortcut[0] is not None:
        enter(e)
        put_byte(&e.sink, NAMED)
        write_key(e, <PyObject*>shortcut[0])
    enter(e)
    put_count(&e.sink, DICT_STRING_KEY, len(fields))
    attributes = attributes_of(value) if shortcut[2] is True else None
    cdef Py_ssize_t index, position = 0, absent = 0
    cdef PyObject* field
    cdef PyObject* key = NULL
    cdef PyObject* item = NULL
    for index in range(len(fields)):
        field = items_of(<PyObject*>fields)[index]
        write_key(e, field)
        if attributes is None or not next_entry(<PyObject*>attributes, &position, &key, &item) or key != field:
            absent += attributes is not None and <object>field not in <dict>attributes
            write_field(e, field_of(e, value, field), field)
        elif not (write_scalar(&e.sink, item) or (is_list(item) and write_flat_list(e, item))):
            kept = <object>item  # a callback may take it out of the dict
            write_field(e, kept, field)
    if attributes is not None and len(<dict>attributes) > len(fields) - absent:
        (<object>e.lower)(<object>value)  # which refuses it, unless loading builds the rest again
    e.depth = depth
    return 0


cdef inline bint any_has_subclasses(tuple classes) except -1:
    for kind in classes:
        if may_have_subclasses(<PyObject*>kind):
            return True
    return False


cdef object field_of(Encoder* e, PyObject* value, PyObject* field):
    try:
        return PyObject_GetAttr(<object>value, <object>field)
    except Exception:
        (<object>e.lower)(<object>value)  # which meets the same failure, and words it
        raise


cdef int write_field(Encoder* e, object item, PyObject* field) except -1:
    try:
        return write_value(e, <PyObject*>item)
    except EncodeError as error:
        leave_item(error, <object>field)
        raise
