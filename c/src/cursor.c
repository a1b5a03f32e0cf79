/* Reads one item at a time, and holds it to the rules that need no other item. */
#include "internal.h"

static inline size_t remaining(const ev_cursor *cursor) { return (size_t)(cursor->end - cursor->at); }

static inline ev_status take(ev_cursor *cursor, uint64_t size, const uint8_t **bytes) {
    REQUIRE(size <= remaining(cursor), EV_TRUNCATED); /* G5 */
    *bytes = cursor->at;
    cursor->at += size;
    return EV_OK;
}

static inline ev_status read_uvar(ev_cursor *cursor, uint64_t *number) { /* G2 */
    const uint8_t *byte;
    *number = 0;
    for (unsigned shift = 0;; shift += 7) {
        REQUIRE(shift < 63, EV_INVALID);
        TRY(take(cursor, 1, &byte));
        REQUIRE(*byte || !shift, EV_INVALID);
        *number |= (uint64_t)(*byte & 0x7F) << shift;
        if (*byte < 0x80) return EV_OK;
    }
}

/* Whatever is counted takes at least a byte, so the count also fits a size_t. */
static inline ev_status read_count(ev_cursor *cursor, size_t *count) {
    uint64_t claimed;
    TRY(read_uvar(cursor, &claimed));
    REQUIRE(claimed <= remaining(cursor), EV_TRUNCATED);
    *count = (size_t)claimed;
    return EV_OK;
}

static inline ev_status read_bytes(ev_cursor *cursor, ev_bytes *bytes, bool is_text) {
    TRY(read_count(cursor, &bytes->size));
    TRY(take(cursor, bytes->size, &bytes->data));
    REQUIRE(!is_text || cursor->is_checked || ev_is_utf8(bytes->data, bytes->size), EV_INVALID);
    return EV_OK;
}

static inline ev_status read_64_bits(ev_cursor *cursor, void *number) {
    const uint8_t *bytes;
    TRY(take(cursor, 8, &bytes));
    uint64_t bits = load64(bytes);
    memcpy(number, &bits, 8);
    return EV_OK;
}

static ev_status read_packed(ev_cursor *cursor, ev_item *item) {
    TRY(read_count(cursor, &item->count));
    item->packed_as = item->tag == EV_BOOL_LIST ? EV_BOOL8 : EV_FLOAT64;
    if (item->tag == EV_INT_LIST) {
        const uint8_t *code;
        TRY(take(cursor, 1, &code));
        REQUIRE(*code <= EV_INT64 || *code == EV_UINT16 || *code == EV_UINT32, EV_INVALID); /* V5 */
        item->packed_as = (ev_dtype)*code;
    }
    TRY(take(cursor, (uint64_t)item->count * ev_element_size(item->packed_as), &item->bytes.data));
    item->bytes.size = (size_t)(cursor->at - item->bytes.data);
    for (size_t at = 0; item->tag == EV_BOOL_LIST && !cursor->is_checked && at < item->count; at++)
        REQUIRE(item->bytes.data[at] <= 1, EV_INVALID); /* V4 */
    return EV_OK;
}

static ev_status read_tensor_head(ev_cursor *cursor, ev_tensor *tensor, unsigned *flags) {
    const uint8_t *fields, *order = NULL;
    TRY(take(cursor, 3, &fields));
    REQUIRE(ev_element_size(fields[0]), EV_UNSUPPORTED); /* T2 */
    REQUIRE(fields[1] <= (HAS_DIM_ORDER | IN_BLOB), EV_UNSUPPORTED);
    REQUIRE(fields[2] <= 64, EV_INVALID);
    if (fields[2] > EV_MAX_RANK) return EV_LIMIT;
    tensor->dtype = (ev_dtype)fields[0];
    *flags = fields[1];
    tensor->rank = fields[2];
    for (unsigned axis = 0; axis < tensor->rank; axis++) TRY(read_uvar(cursor, (uint64_t *)&tensor->dims[axis]));
    if (*flags & HAS_DIM_ORDER) {
        TRY(take(cursor, tensor->rank, &order));
        REQUIRE(ev_is_permutation(order, tensor->rank), EV_INVALID); /* T4 */
    }
    for (unsigned at = 0; at < tensor->rank; at++) tensor->order[at] = order ? order[at] : (uint8_t)at;
    return EV_OK;
}

static uint64_t blob_size(const ev_blob_table *blobs, size_t number) {
    return load64(blobs->table + number * BLOB_ENTRY_SIZE + 1);
}

/* How far it is from a blob's start to the next one's. */
static uint64_t blob_step(const ev_blob_table *blobs, size_t number) {
    uint64_t size = blob_size(blobs, number);
    return aligned(size + CRC_SIZE * count_of_pieces(size, blobs->in_pieces));
}

/* Follow a reference to a blob of `size` bytes. Blobs are mostly used in order, so it goes on from the last. */
static ev_status read_blob(ev_cursor *cursor, uint64_t size, ev_item *item, const uint8_t **data) {
    ev_blob_table *blobs = &cursor->blobs;
    uint64_t number;
    TRY(read_uvar(cursor, &number));
    REQUIRE(number < blobs->count, EV_INVALID); /* T6, B1 */
    item->blob = (size_t)number;
    REQUIRE(blob_size(blobs, item->blob) == size, EV_INVALID); /* B2 */
    while (blobs->current < item->blob) blobs->current_at += blob_step(blobs, blobs->current++);
    while (blobs->current > item->blob) blobs->current_at -= blob_step(blobs, --blobs->current);
    *data = blobs->current_at;
    return EV_OK;
}

static ev_status read_bytes_in_blob(ev_cursor *cursor, ev_item *item) { /* B5 */
    uint64_t size;
    item->tag = EV_BYTES;
    TRY(read_uvar(cursor, &size));
    TRY(read_blob(cursor, size, item, &item->bytes.data));
    item->bytes.size = (size_t)size;
    return nest(&cursor->nesting, EV_BYTES, 0);
}

static ev_status read_tensor(ev_cursor *cursor, ev_item *item) {
    const uint8_t *data;
    uint64_t size;
    unsigned flags;
    TRY(read_tensor_head(cursor, &item->tensor, &flags));
    TRY(ev_data_size(&item->tensor, &size));
    if (flags & IN_BLOB) {
        TRY(read_blob(cursor, size, item, &data));
    } else {
        size_t padding = (0 - (size_t)(cursor->at - cursor->start)) & (ev_element_size(item->tensor.dtype) - 1);
        TRY(take(cursor, padding, &data));
        REQUIRE(ev_is_zero(data, padding), EV_INVALID); /* T5 */
        TRY(take(cursor, size, &data));
    }
    item->tensor.data = data;
    item->tensor.size = (size_t)size;
    return EV_OK;
}

static inline ev_status read_payload(ev_cursor *cursor, ev_item *item) {
    const uint8_t *byte;
    switch (item->tag) {
    case EV_NONE: return EV_OK;
    case EV_TENSOR: return read_tensor(cursor, item);
    case EV_DOUBLE: return read_64_bits(cursor, &item->real);
    case EV_INT: return read_64_bits(cursor, &item->integer);
    case EV_STRING: case EV_BYTES: case EV_NAMED:
        item->count = item->tag == EV_NAMED;
        return read_bytes(cursor, &item->bytes, item->tag != EV_BYTES);
    case EV_BOOL:
        TRY(take(cursor, 1, &byte));
        REQUIRE(*byte <= 1, EV_INVALID); /* V4 */
        item->integer = *byte;
        return EV_OK;
    case EV_BOOL_LIST: case EV_INT_LIST: case EV_DOUBLE_LIST: return read_packed(cursor, item);
    default: return read_count(cursor, &item->count);
    }
}

static inline ev_status read_item(ev_cursor *cursor, ev_item *item) {
    static const uint8_t UNTAGGED = EV_TENSOR;
    const uint8_t around = cursor->nesting.tags[cursor->nesting.depth], *tag = &UNTAGGED;
    item->depth = cursor->nesting.depth;
    item->count = 0;
    item->blob = NO_BLOB;
    item->entry = cursor->at;
    item->key_tag = around == EV_DICT_STRING_KEY ? EV_STRING : around == EV_DICT_INT_KEY ? EV_INT : EV_NONE;
    if (item->key_tag == EV_STRING) TRY(read_bytes(cursor, &item->key, true));
    if (item->key_tag == EV_INT) TRY(read_64_bits(cursor, &item->int_key));
    item->start = cursor->at;
    if (around != EV_TENSOR_LIST) TRY(take(cursor, 1, &tag));
    if (*tag == BYTES_IN_BLOB && cursor->blobs.table) return read_bytes_in_blob(cursor, item);
    REQUIRE(*tag != 0x89, EV_INVALID); /* V2 */
    REQUIRE(*tag <= EV_NAMED, EV_UNSUPPORTED);
    item->tag = (ev_tag)*tag;
    TRY(read_payload(cursor, item));
    return nest(&cursor->nesting, item->tag, item->count);
}

ev_status ev_next(ev_cursor *cursor, ev_item *item) {
    if (cursor->status != EV_OK) return cursor->status;
    if (!cursor->nesting.left[cursor->nesting.depth]) return EV_END;
    return cursor->status = read_item(cursor, item);
}

ev_status ev_skip(ev_cursor *cursor, const ev_item *item) {
    ev_item inside;
    while (cursor->nesting.depth > item->depth) TRY(ev_next(cursor, &inside));
    return EV_OK;
}

void ev_branch(const ev_cursor *from, const uint8_t *at, ev_tag around, ev_cursor *cursor) {
    if (cursor != from) memcpy(cursor, from, offsetof(ev_cursor, nesting));
    cursor->at = at;
    start_nesting(&cursor->nesting, around);
}

int64_t ev_int_at(const ev_item *list, size_t index) {
    const uint8_t *items = list->bytes.data;
    switch (list->packed_as) {
    case EV_INT8: return (int8_t)items[index];
    case EV_UINT16: return items[2 * index] | (uint16_t)items[2 * index + 1] << 8;
    case EV_INT16: return (int16_t)(items[2 * index] | (uint16_t)items[2 * index + 1] << 8);
    case EV_UINT32: return load32(items + 4 * index);
    case EV_INT32: return (int32_t)load32(items + 4 * index);
    case EV_INT64: return (int64_t)load64(items + 8 * index);
    default: return items[index];
    }
}

double ev_double_at(const ev_item *list, size_t index) {
    uint64_t bits = load64(list->bytes.data + 8 * index);
    double number;
    memcpy(&number, &bits, 8);
    return number;
}
