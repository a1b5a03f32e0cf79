/* Verifies frames, and follows their chain through a file. */
#include "internal.h"

typedef struct {
    const uint8_t *bytes;
    unsigned kind;
    uint64_t size, value_size;
    uint32_t blob_count;
} frame;

static ev_status read_header(const uint8_t *bytes, size_t available, frame *header) { /* F3, L6 */
    REQUIRE(!ev_is_zero(bytes, available), EV_TRUNCATED);
    REQUIRE(!memcmp(bytes, MAGIC, available < 4 ? available : 4), EV_INVALID);
    REQUIRE(available >= EV_HEADER_SIZE, EV_TRUNCATED);
    REQUIRE(ev_crc32(0, bytes, 28) == load32(bytes + 28), EV_CHECKSUM);
    REQUIRE(bytes[4] != 0, EV_INVALID);
    REQUIRE(bytes[4] == 1, EV_UNSUPPORTED);
    REQUIRE(bytes[5] <= INDEX, EV_UNSUPPORTED);
    REQUIRE(!bytes[6] && !bytes[7], EV_INVALID);
    *header = (frame){bytes, bytes[5], load64(bytes + 8), load64(bytes + 16), load32(bytes + 24)};
    REQUIRE(header->size && header->size % ALIGNMENT == 0, EV_INVALID); /* F1 */
    REQUIRE(header->size <= INT64_MAX, EV_INVALID);
    REQUIRE(header->value_size < header->size, EV_INVALID);
    REQUIRE(header->kind == RECORD || !header->blob_count, EV_INVALID); /* L2 */
    return EV_OK;
}

static ev_status read_whole(const uint8_t *bytes, size_t available, frame *header) {
    TRY(read_header(bytes, available, header));
    REQUIRE(header->size <= available, EV_TRUNCATED);
    return EV_OK;
}

/* Verify `size` bytes at `*at`, with the CRC and padding after them, and go past those. */
static ev_status verify_part(const frame *whole, uint64_t *at, uint64_t size, bool is_last, uint32_t *closing) {
    uint64_t ending = !is_last ? 0 : whole->kind == INDEX ? OFFSET_SIZE + CRC_SIZE : CRC_SIZE;
    REQUIRE(size <= whole->size, EV_INVALID); /* so no sum wraps */
    uint64_t next = aligned(*at + size + CRC_SIZE + ending);
    REQUIRE(next <= whole->size, EV_INVALID);
    REQUIRE(!is_last || next == whole->size, EV_INVALID);
    const uint8_t *crc = whole->bytes + *at + size;
    REQUIRE(ev_crc32(0, whole->bytes + *at, (size_t)size) == load32(crc), EV_CHECKSUM);
    REQUIRE(ev_is_zero(crc + CRC_SIZE, (size_t)(next - ending - *at - size - CRC_SIZE)), EV_INVALID);
    *closing = ev_crc32(*closing, crc, CRC_SIZE);
    *at = next;
    return EV_OK;
}

static ev_status verify(const frame *whole, ev_blob_table *blobs) {
    const uint8_t *end = whole->bytes + whole->size;
    uint32_t closing = ev_crc32(0, whole->bytes + 28, CRC_SIZE);
    uint64_t at = EV_HEADER_SIZE, table_size = (uint64_t)whole->blob_count * BLOB_ENTRY_SIZE;
    TRY(verify_part(whole, &at, whole->value_size + table_size, !whole->blob_count, &closing));
    *blobs =
        (ev_blob_table){whole->bytes + EV_HEADER_SIZE + whole->value_size, whole->bytes + at, whole->blob_count, 0};
    for (size_t number = 0; number < blobs->count; number++) {
        const uint8_t *entry = blobs->table + number * BLOB_ENTRY_SIZE;
        REQUIRE(entry[0] == 0, EV_UNSUPPORTED); /* B3 */
        REQUIRE(load64(entry + 1) == load64(entry + 9), EV_INVALID);
        TRY(verify_part(whole, &at, load64(entry + 1), number + 1 == blobs->count, &closing));
    }
    if (whole->kind == INDEX) closing = ev_crc32(closing, end - CRC_SIZE - OFFSET_SIZE, OFFSET_SIZE);
    REQUIRE(closing == load32(end - CRC_SIZE), EV_CHECKSUM); /* F2 */
    return EV_OK;
}

static ev_status open_frame(const frame *whole, ev_cursor *cursor, const ev_scratch *scratch) {
    TRY(verify(whole, &cursor->blobs));
    return ev_open_checked(cursor, whole->bytes + EV_HEADER_SIZE, (size_t)whole->value_size, scratch);
}

/* So that reading on after a refusal gives that again. */
static ev_status kept_in(ev_cursor *cursor, ev_status status) { return cursor ? cursor->status = status : status; }

ev_status ev_frame_size(const void *header, uint64_t *size) {
    frame found;
    TRY(read_header(header, EV_HEADER_SIZE, &found));
    *size = found.size;
    return EV_OK;
}

ev_status ev_open_record(ev_cursor *cursor, const void *bytes, size_t size, const ev_scratch *scratch) {
    frame whole;
    TRY(kept_in(cursor, read_whole(bytes, size, &whole)));
    bool is_one_record = whole.kind == RECORD && whole.size == size;
    return kept_in(cursor, is_one_record ? open_frame(&whole, cursor, scratch) : EV_INVALID);
}

void ev_open_file(ev_file *file, const void *bytes, size_t size) { *file = (ev_file){0, false, bytes, size, 0}; }

/* L2. The records' headers have been checked on the way here. */
static ev_status check_index(const ev_file *file, const frame *index) {
    ev_cursor cursor;
    ev_item sizes;
    size_t at = file->unlisted;
    TRY(open_frame(index, &cursor, NULL));
    TRY(ev_next(&cursor, &sizes));
    REQUIRE(sizes.tag == EV_INT_LIST, EV_INVALID);
    for (size_t number = 0; number < sizes.count; number++) {
        REQUIRE(at < file->offset, EV_INVALID);
        REQUIRE((uint64_t)ev_int_at(&sizes, number) == load64(file->bytes + at + 8), EV_INVALID);
        at += (size_t)ev_int_at(&sizes, number);
    }
    REQUIRE(at == file->offset, EV_INVALID);
    return EV_OK;
}

static ev_status next_record(ev_file *file, ev_cursor *cursor, const ev_scratch *scratch) {
    while (file->offset < file->size) {
        frame whole;
        file->is_finished = false;
        TRY(read_whole(file->bytes + file->offset, file->size - file->offset, &whole));
        if (whole.kind == INDEX) TRY(check_index(file, &whole));
        file->offset += (size_t)whole.size;
        if (whole.kind == RECORD) return cursor ? open_frame(&whole, cursor, scratch) : EV_OK;
        file->unlisted = file->offset;
        file->is_finished = true;
    }
    return EV_END;
}

ev_status ev_next_record(ev_file *file, ev_cursor *cursor, const ev_scratch *scratch) {
    return kept_in(cursor, next_record(file, cursor, scratch));
}
