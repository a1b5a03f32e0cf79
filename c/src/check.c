/* The rules that tie items to each other. With no heap, what does not fit the slots takes another pass. */
#include "internal.h"

enum { OWN_SLOTS = 64 };

static size_t hash(const uint8_t *bytes, size_t size) {
    uint32_t state = 2166136261u; /* FNV-1a */
    while (size--) state = (state ^ *bytes++) * 16777619u;
    return state ^ state >> 15;
}

/* The slot that holds this key, or else the free one where it belongs. A key has only one encoding. */
static const uint8_t **slot_for(ev_scratch table, const ev_item *item) {
    size_t size = (size_t)(item->start - item->entry), at = hash(item->entry, size);
    for (;; at++) {
        const uint8_t **slot = &table.slots[at & (table.count - 1)];
        if (!*slot || !memcmp(*slot, item->entry, size)) return slot; /* an earlier key, so that is in bounds */
    }
}

/* V6: no key from number `first` on repeats one of the `table.count / 2` that start there. */
static ev_status check_some_keys(const ev_cursor *from, const ev_item *dict, size_t first, ev_scratch table) {
    ev_cursor cursor;
    ev_item item;
    for (size_t at = 0; at < table.count; at++) table.slots[at] = NULL;
    ev_branch(from, dict->start, EV_LIST, &cursor);
    cursor.is_checked = true; /* the main pass looks at the text */
    TRY(ev_next(&cursor, &item));
    for (size_t number = 0; number < dict->count; number++) {
        if (number && is_container(item.tag)) TRY(ev_skip(&cursor, &item));
        TRY(ev_next(&cursor, &item));
        if (number < first) continue;
        const uint8_t **slot = slot_for(table, &item);
        REQUIRE(!*slot, EV_INVALID);
        if (number - first < table.count / 2) *slot = item.entry;
    }
    return EV_OK;
}

static ev_status check_keys(const ev_cursor *cursor, const ev_item *dict, ev_scratch scratch) {
    ev_scratch table = {scratch.slots, 2};
    while (table.count / 2 < dict->count && table.count <= scratch.count / 2) table.count *= 2;
    for (size_t first = 0; first + 1 < dict->count; first += table.count / 2)
        TRY(check_some_keys(cursor, dict, first, table));
    return EV_OK;
}

static ev_status check_same_as(const ev_cursor *from, const uint8_t *earlier, const ev_item *later) {
    const ev_tensor *tensor = &later->tensor;
    ev_cursor cursor;
    ev_item item;
    REQUIRE(earlier && later->tag == EV_TENSOR, EV_INVALID); /* B5 */
    ev_branch(from, earlier, EV_TENSOR_LIST, &cursor);
    TRY(ev_next(&cursor, &item));
    REQUIRE(item.tensor.dtype == tensor->dtype, EV_INVALID);
    REQUIRE(item.tensor.rank == tensor->rank, EV_INVALID);
    REQUIRE(!memcmp(item.tensor.dims, tensor->dims, tensor->rank * sizeof(int64_t)), EV_INVALID);
    REQUIRE(!memcmp(item.tensor.order, tensor->order, tensor->rank), EV_INVALID);
    return EV_OK;
}

/* B2, for as many blobs from number `first` on as there are slots. */
static ev_status check_some_references(ev_cursor *cursor, size_t first, ev_scratch table) {
    ev_item item;
    ev_branch(cursor, cursor->start, EV_LIST, cursor);
    for (size_t seen = 0; cursor->at < cursor->end;) {
        bool is_tagged = cursor->nesting.tags[cursor->nesting.depth] != EV_TENSOR_LIST;
        TRY(ev_next(cursor, &item));
        if (item.blob == NO_BLOB || item.blob < first || item.blob - first >= table.count) continue;
        if (item.blob - first == seen)
            table.slots[seen++] = item.tag == EV_TENSOR ? item.start + is_tagged : NULL;
        else
            TRY(check_same_as(cursor, table.slots[item.blob - first], &item));
    }
    return EV_OK;
}

static ev_status check(ev_cursor *cursor, ev_scratch scratch) {
    ev_item item;
    ev_status status;
    size_t used = 0, references = 0;
    while ((status = ev_next(cursor, &item)) == EV_OK) {
        if (is_dict(item.tag)) TRY(check_keys(cursor, &item, scratch));
        if (item.blob == NO_BLOB) continue;
        REQUIRE(item.blob <= used, EV_INVALID); /* B1 */
        used += item.blob == used;
        references++;
    }
    if (status != EV_END) return status;
    REQUIRE(cursor->at == cursor->end, EV_INVALID); /* V8 */
    REQUIRE(used == cursor->blobs.count, EV_INVALID); /* B1 */
    cursor->is_checked = true;
    for (size_t first = 0; references > used && first < used; first += scratch.count)
        TRY(check_some_references(cursor, first, scratch));
    return EV_OK;
}

ev_status ev_open_checked(ev_cursor *cursor, const uint8_t *bytes, size_t size, const ev_scratch *scratch) {
    const uint8_t *slots[OWN_SLOTS];
    const ev_scratch own = {slots, OWN_SLOTS};
    cursor->start = bytes;
    cursor->end = size ? bytes + size : bytes;
    cursor->status = EV_OK;
    cursor->is_checked = false;
    ev_branch(cursor, bytes, EV_LIST, cursor);
    TRY(cursor->status = check(cursor, scratch && scratch->count > OWN_SLOTS ? *scratch : own));
    ev_branch(cursor, bytes, EV_LIST, cursor);
    return EV_OK;
}

ev_status ev_open_value(ev_cursor *cursor, const void *bytes, size_t size, const ev_scratch *scratch) {
    memset(&cursor->blobs, 0, sizeof cursor->blobs);
    return ev_open_checked(cursor, bytes, size, scratch);
}
