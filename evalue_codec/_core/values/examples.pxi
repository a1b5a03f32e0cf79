# Part of decode.pyx: for a caller that needs only types and lengths, one Named value stands for all its like.


cdef object read_example(Decoder* d, int known):
    """Go past the known name that is next, and its value. Return None, and stay, if its form is not the usual one."""
    cdef Cursor ahead = d.cursor
    take(&ahead, take(&ahead, 1, "length")[0], "text")
    cdef const uint8_t* data = ahead.start + ahead.at
    cdef size_t size = scan_known(known, data, remaining(&ahead))
    if size == 0:
        return None
    cdef dict examples = <dict?>d.examples
    key = known << 16 | (content_length(data, size) or size)
    example = examples.get(key)
    if example is None:
        d.examples = <PyObject*>None
        example = examples[key] = read_named(d)
        d.examples = <PyObject*>examples
    d.cursor.at = ahead.at + size
    return example
