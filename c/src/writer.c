/* Writes values, with the choices that spec/values.md gives to writers. */
#include "internal.h"

static ev_status fail(ev_writer *writer, ev_status status) {
    if (writer->status == EV_OK) writer->status = status;
    return writer->status;
}

static ev_status status_of(const ev_writer *writer) {
    return writer->status != EV_OK ? writer->status : ev_sink_status(&writer->sink);
}

static ev_tag around(const ev_writer *writer) { return (ev_tag)writer->nesting.tags[writer->nesting.depth]; }

static void put_uvar(ev_sink *sink, uint64_t number) {
    for (; number > 0x7F; number >>= 7) ev_put_number(sink, number | 0x80, 1);
    ev_put_number(sink, number, 1);
}

static void put_bytes(ev_writer *writer, const void *bytes, size_t size, bool is_text) {
    if (is_text && !ev_is_utf8(bytes, size)) fail(writer, EV_INVALID);
    put_uvar(&writer->sink, size);
    ev_put(&writer->sink, bytes, size);
}

static void put_double(ev_sink *sink, const double *number) {
    uint64_t bits;
    memcpy(&bits, number, 8);
    ev_put_number(sink, bits, 8);
}

/* Write `code` for the tag, if such a value may stand here. */
static bool begin_as(ev_writer *writer, ev_tag tag, unsigned code, size_t count) {
    bool is_untagged = around(writer) == EV_TENSOR_LIST;
    bool is_expected = writer->nesting.left[writer->nesting.depth] && writer->has_key == is_dict(around(writer));
    if (!is_expected || (is_untagged && tag != EV_TENSOR)) fail(writer, EV_MISUSE);
    if (writer->status != EV_OK || fail(writer, nest(&writer->nesting, tag, count)) != EV_OK) return false;
    writer->has_key = false;
    if (!is_untagged) ev_put_number(&writer->sink, code, 1);
    return true;
}

static bool begin(ev_writer *writer, ev_tag tag, size_t count) { return begin_as(writer, tag, tag, count); }

static bool begin_key(ev_writer *writer, ev_tag dict) {
    if (around(writer) != dict || writer->has_key) fail(writer, EV_MISUSE);
    writer->has_key = true;
    return writer->status == EV_OK;
}

void ev_begin_value(ev_writer *writer, ev_sink sink) {
    memset(writer, 0, offsetof(ev_writer, nesting));
    writer->sink = sink;
    start_nesting(&writer->nesting, EV_LIST);
}

ev_status ev_end_value(ev_writer *writer) {
    if (writer->nesting.left[writer->nesting.depth]) fail(writer, EV_MISUSE);
    return status_of(writer);
}

ev_status ev_write_key(ev_writer *writer, const char *utf8, size_t size) {
    if (begin_key(writer, EV_DICT_STRING_KEY)) put_bytes(writer, utf8, size, true);
    return status_of(writer);
}

ev_status ev_write_int_key(ev_writer *writer, int64_t key) {
    if (begin_key(writer, EV_DICT_INT_KEY)) ev_put_number(&writer->sink, (uint64_t)key, 8);
    return status_of(writer);
}

static ev_status write_number(ev_writer *writer, ev_tag tag, int64_t number, size_t size) {
    if (begin(writer, tag, 0)) ev_put_number(&writer->sink, (uint64_t)number, size);
    return status_of(writer);
}

ev_status ev_write_none(ev_writer *writer) { return write_number(writer, EV_NONE, 0, 0); }

ev_status ev_write_bool(ev_writer *writer, bool value) { return write_number(writer, EV_BOOL, value, 1); }

ev_status ev_write_int(ev_writer *writer, int64_t value) { return write_number(writer, EV_INT, value, 8); }

ev_status ev_write_double(ev_writer *writer, double value) {
    if (begin(writer, EV_DOUBLE, 0)) put_double(&writer->sink, &value);
    return status_of(writer);
}

static ev_status write_sized(ev_writer *writer, ev_tag tag, const void *bytes, size_t size) {
    if (begin(writer, tag, 1)) put_bytes(writer, bytes, size, tag != EV_BYTES);
    return status_of(writer);
}

ev_status ev_write_string(ev_writer *writer, const char *utf8, size_t size) {
    return write_sized(writer, EV_STRING, utf8, size);
}

ev_status ev_write_bytes(ev_writer *writer, const void *bytes, size_t size) {
    return write_sized(writer, EV_BYTES, bytes, size);
}

ev_status ev_write_name(ev_writer *writer, const char *utf8, size_t size) {
    return write_sized(writer, EV_NAMED, utf8, size);
}

static bool begin_counted(ev_writer *writer, ev_tag tag, size_t count) {
    if (!begin(writer, tag, count)) return false;
    put_uvar(&writer->sink, count);
    return true;
}

ev_status ev_write_container(ev_writer *writer, ev_tag tag, size_t count) {
    if (!is_container(tag) || tag == EV_NAMED) fail(writer, EV_MISUSE);
    begin_counted(writer, tag, count);
    return status_of(writer);
}

ev_status ev_write_bools(ev_writer *writer, const bool *items, size_t count) {
    if (begin_counted(writer, EV_BOOL_LIST, count))
        for (size_t at = 0; at < count; at++) ev_put_number(&writer->sink, items[at], 1);
    return status_of(writer);
}

ev_status ev_write_doubles(ev_writer *writer, const double *items, size_t count) {
    if (begin_counted(writer, EV_DOUBLE_LIST, count))
        for (size_t at = 0; at < count; at++) put_double(&writer->sink, &items[at]);
    return status_of(writer);
}

static ev_dtype narrowest(int64_t low, int64_t high) { /* W2 */
    if (low >= 0 && high <= UINT32_MAX)
        return high <= UINT8_MAX ? EV_UINT8 : high <= UINT16_MAX ? EV_UINT16 : EV_UINT32;
    if (low >= INT8_MIN && high <= INT8_MAX) return EV_INT8;
    if (low >= INT16_MIN && high <= INT16_MAX) return EV_INT16;
    return low >= INT32_MIN && high <= INT32_MAX ? EV_INT32 : EV_INT64;
}

/* From `list` if there is one, or else from `items`. */
static ev_status write_ints(ev_writer *writer, const ev_item *list, const int64_t *items, size_t count) {
    int64_t low = 0, high = 0;
    if (!begin_counted(writer, EV_INT_LIST, count)) return status_of(writer);
    for (size_t at = 0; at < count; at++) {
        int64_t item = list ? ev_int_at(list, at) : items[at];
        low = item < low ? item : low;
        high = item > high ? item : high;
    }
    ev_put_number(&writer->sink, narrowest(low, high), 1);
    for (size_t at = 0, size = ev_element_size(narrowest(low, high)); at < count; at++)
        ev_put_number(&writer->sink, (uint64_t)(list ? ev_int_at(list, at) : items[at]), size);
    return status_of(writer);
}

ev_status ev_write_ints(ev_writer *writer, const int64_t *items, size_t count) {
    return write_ints(writer, NULL, items, count);
}

/* W3: a dim of size 1 may stand anywhere, so each goes before the first axis with a higher number. */
static void put_smallest_order(ev_sink *sink, const ev_tensor *tensor) {
    unsigned unit = 0;
    for (unsigned place = 0; place <= tensor->rank; place++) {
        unsigned axis = place < tensor->rank ? tensor->order[place] : place;
        if (place < tensor->rank && tensor->dims[axis] == 1) continue;
        for (; unit < axis; unit++)
            if (tensor->dims[unit] == 1) ev_put_number(sink, unit, 1);
        if (place < tensor->rank) ev_put_number(sink, axis, 1);
    }
}

/* W5: the same memory under the same head is the same blob. */
static size_t blob_number(ev_writer *writer, ev_blob blob) {
    const uint8_t *value = writer->sink.buffer;
    bool may_share = blob.head_size && !writer->sink.has_failed; /* Bytes have no head */
    for (size_t number = 0; may_share && number < writer->blob_count; number++) {
        const ev_blob *other = &writer->blobs[number];
        bool is_alike = other->data == blob.data && other->head_size == blob.head_size;
        if (is_alike && !memcmp(value + other->head_at, value + blob.head_at, blob.head_size)) return number;
    }
    if (writer->blob_count == writer->most_blobs) return fail(writer, EV_NO_ROOM), 0;
    writer->blobs[writer->blob_count] = blob;
    return writer->blob_count++;
}

static void put_tensor(ev_writer *writer, const ev_tensor *tensor) {
    ev_sink *sink = &writer->sink;
    ev_dtype dtype = tensor->dtype;
    uint8_t mask = dtype == EV_UINT2 || dtype == EV_INT2 ? 0x03 : dtype == EV_UINT4 || dtype == EV_INT4 ? 0x0F : 0xFF;
    bool has_order = !ev_has_order(tensor, NULL), in_blob = writer->is_record && tensor->size >= BLOB_THRESHOLD;
    uint8_t fields[] = {(uint8_t)dtype, (uint8_t)(has_order * HAS_DIM_ORDER | in_blob * IN_BLOB),
                        (uint8_t)tensor->rank};
    size_t head_at = (size_t)sink->size;
    ev_put(sink, fields, sizeof fields);
    for (unsigned axis = 0; axis < tensor->rank; axis++) put_uvar(sink, (uint64_t)tensor->dims[axis]);
    if (has_order) put_smallest_order(sink, tensor);
    if (in_blob) {
        ev_blob blob = {tensor->data, tensor->size, head_at, (size_t)sink->size - head_at, mask};
        put_uvar(sink, blob_number(writer, blob));
    } else {
        ev_put_zeros(sink, (0 - (size_t)sink->size) & (ev_element_size(dtype) - 1));
        ev_put_masked(sink, tensor->data, tensor->size, mask);
    }
}

ev_status ev_write_tensor(ev_writer *writer, const ev_tensor *tensor) {
    ev_tensor checked; /* the caller may have filled the fields in by hand */
    ev_status status = ev_make_tensor(&checked, tensor->dtype, tensor->rank, tensor->dims, tensor->order, tensor->data);
    fail(writer, status == EV_OK && checked.size != tensor->size ? EV_INVALID : status);
    if (begin(writer, EV_TENSOR, 0)) put_tensor(writer, tensor);
    return status_of(writer);
}

ev_status ev_write_bytes_view(ev_writer *writer, const void *bytes, size_t size) {
    if (!writer->is_record || size < BLOB_THRESHOLD) return ev_write_bytes(writer, bytes, size);
    if (begin_as(writer, EV_BYTES, BYTES_IN_BLOB, 0)) {
        put_uvar(&writer->sink, size);
        put_uvar(&writer->sink, blob_number(writer, (ev_blob){bytes, size, 0, 0, 0xFF}));
    }
    return status_of(writer);
}

ev_status ev_write_item(ev_writer *writer, const ev_item *item) {
    if (item->key_tag == EV_STRING) ev_write_key(writer, (const char *)item->key.data, item->key.size);
    if (item->key_tag == EV_INT) ev_write_int_key(writer, item->int_key);
    switch (item->tag) {
    case EV_NONE: return ev_write_none(writer);
    case EV_TENSOR: return ev_write_tensor(writer, &item->tensor);
    case EV_DOUBLE: return ev_write_double(writer, item->real);
    case EV_INT: return ev_write_int(writer, item->integer);
    case EV_BOOL: return ev_write_bool(writer, item->integer);
    case EV_BYTES: return ev_write_bytes_view(writer, item->bytes.data, item->bytes.size);
    case EV_STRING: case EV_NAMED: return write_sized(writer, item->tag, item->bytes.data, item->bytes.size);
    case EV_INT_LIST: return write_ints(writer, item, NULL, item->count);
    case EV_BOOL_LIST: case EV_DOUBLE_LIST:
        if (begin_counted(writer, item->tag, item->count)) ev_put(&writer->sink, item->bytes.data, item->bytes.size);
        return status_of(writer);
    default: return ev_write_container(writer, item->tag, item->count);
    }
}
