/* Verifies frames, and follows their chain through a file. */
#include "internal.h"

typedef struct {
    const uint8_t *bytes;
    unsigned version, kind;
    uint64_t size, value_size;
    uint32_t blob_count;
} frame;

static ev_status check_kind_and_flags(const frame *header) { /* F3, F4, F5 */
    unsigned kind = header->kind, needed = header->bytes[6], optional = header->bytes[7];
    REQUIRE(header->version != 0, EV_INVALID);
    REQUIRE(header->version <= VERSION, EV_UNSUPPORTED);
    if (header->version == 1) {
        REQUIRE(kind <= INDEX, EV_UNSUPPORTED);
        REQUIRE(!needed && !optional, EV_INVALID);
    } else if (kind < FIRST_SKIPPABLE) {
        REQUIRE(kind <= METADATA, EV_UNSUPPORTED);
        REQUIRE(needed <= (kind == RECORD ? COMPRESSED_VALUE : 0u), EV_UNSUPPORTED);
    }
    return EV_OK;
}

static ev_status read_header(const uint8_t *bytes, size_t available, frame *header) { /* F3, L6 */
    REQUIRE(!ev_is_zero(bytes, available), EV_TRUNCATED);
    REQUIRE(!memcmp(bytes, MAGIC, available < 4 ? available : 4), EV_INVALID);
    REQUIRE(available >= EV_HEADER_SIZE, EV_TRUNCATED);
    REQUIRE(ev_crc32(0, bytes, 28) == load32(bytes + 28), EV_CHECKSUM);
    *header = (frame){bytes, bytes[4], bytes[5], load64(bytes + 8), load64(bytes + 16), load32(bytes + 24)};
    TRY(check_kind_and_flags(header));
    REQUIRE(header->size && header->size % ALIGNMENT == 0, EV_INVALID); /* F1 */
    REQUIRE(header->size <= INT64_MAX, EV_INVALID);
    REQUIRE(header->value_size < header->size, EV_INVALID);
    REQUIRE(header->kind == RECORD || !header->blob_count, EV_INVALID);
    return EV_OK;
}

static ev_status read_whole(const uint8_t *bytes, size_t available, frame *header) {
    TRY(read_header(bytes, available, header));
    REQUIRE(header->size <= available, EV_TRUNCATED);
    return EV_OK;
}

typedef struct {
    uint64_t size;
    bool in_pieces, is_last;
} part;

/* Verify the part at `*at`, with the CRCs and padding after it, and go past those. */
static ev_status verify_part(const frame *whole, uint64_t *at, part next, uint32_t *closing) {
    uint64_t ending = next.is_last ? ending_size(whole->version, whole->kind) : 0;
    REQUIRE(next.size <= whole->size, EV_INVALID); /* so no sum wraps */
    uint64_t crcs_size = CRC_SIZE * count_of_pieces(next.size, next.in_pieces);
    uint64_t end = aligned(*at + next.size + crcs_size + ending);
    REQUIRE(end <= whole->size, EV_INVALID);
    REQUIRE(!next.is_last || end == whole->size, EV_INVALID);
    const uint8_t *piece = whole->bytes + *at, *crcs = piece + next.size, *padding = crcs + crcs_size;
    for (const uint8_t *crc = crcs; crc < padding; crc += CRC_SIZE) {
        size_t size = crc + CRC_SIZE < padding ? CHECKED_PIECE : (size_t)(crcs - piece);
        REQUIRE(ev_crc32(0, piece, size) == load32(crc), EV_CHECKSUM);
        piece += size;
    }
    REQUIRE(ev_is_zero(padding, (size_t)(whole->bytes + (end - ending) - padding)), EV_INVALID);
    *closing = ev_crc32(*closing, crcs, (size_t)crcs_size);
    *at = end;
    return EV_OK;
}

static ev_status verify(const frame *whole, ev_blob_table *blobs) {
    const uint8_t *end = whole->bytes + whole->size, *table = whole->bytes + EV_HEADER_SIZE + whole->value_size;
    uint32_t closing = ev_crc32(0, whole->bytes + 28, CRC_SIZE);
    uint64_t at = EV_HEADER_SIZE, table_size = (uint64_t)whole->blob_count * BLOB_ENTRY_SIZE;
    TRY(verify_part(whole, &at, (part){whole->value_size + table_size, false, !whole->blob_count}, &closing));
    *blobs = (ev_blob_table){table, whole->bytes + at, whole->blob_count, 0, whole->version > 1};
    for (size_t number = 0; number < blobs->count; number++) {
        const uint8_t *entry = table + number * BLOB_ENTRY_SIZE;
        REQUIRE(entry[0] == 0, EV_UNSUPPORTED); /* B3 */
        REQUIRE(load64(entry + 1) == load64(entry + 9), EV_INVALID);
        TRY(verify_part(whole, &at, (part){load64(entry + 1), blobs->in_pieces, number + 1 == blobs->count}, &closing));
    }
    size_t ending = ending_size(whole->version, whole->kind);
    REQUIRE(ev_crc32(closing, end - ending, ending - CRC_SIZE) == load32(end - CRC_SIZE), EV_CHECKSUM); /* F2 */
    return EV_OK;
}

static ev_status open_frame(const frame *whole, ev_cursor *cursor, const ev_scratch *scratch) {
    const uint8_t *value = whole->bytes + EV_HEADER_SIZE;
    TRY(verify(whole, &cursor->blobs));
    REQUIRE(!(whole->bytes[6] & COMPRESSED_VALUE), EV_UNSUPPORTED);                                   /* Z2 */
    REQUIRE(whole->kind != METADATA || (whole->value_size && *value == EV_DICT_STRING_KEY), EV_INVALID); /* M1 */
    return ev_open_checked(cursor, value, (size_t)whole->value_size, scratch);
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

static unsigned mark_of(unsigned kind) {
    return kind == RECORD ? 0 : kind == METADATA ? EV_METADATA_MARK : SKIPPABLE_MARK;
}

/* L2 and L7. The frames' headers have been checked on the way here. */
static ev_status check_index(const ev_file *file, const frame *index) {
    ev_cursor cursor;
    ev_item entries;
    size_t at = file->unlisted;
    uint32_t binding = 0;
    TRY(open_frame(index, &cursor, NULL));
    TRY(ev_next(&cursor, &entries));
    REQUIRE(entries.tag == EV_INT_LIST, EV_INVALID);
    for (size_t number = 0; number < entries.count; number++) {
        REQUIRE(at < file->offset, EV_INVALID);
        uint64_t size = load64(file->bytes + at + 8);
        unsigned mark = mark_of(file->bytes[at + 5]);
        REQUIRE((uint64_t)ev_int_at(&entries, number) == size + mark, EV_INVALID);
        REQUIRE(index->version > 1 || !mark, EV_INVALID);
        at += (size_t)size;
        binding = ev_crc32(binding, file->bytes + at - CRC_SIZE, CRC_SIZE);
    }
    REQUIRE(at == file->offset, EV_INVALID);
    const uint8_t *stated = index->bytes + index->size - ending_size(index->version, INDEX);
    REQUIRE(index->version == 1 || binding == load32(stated), EV_CHECKSUM);
    return EV_OK;
}

static ev_status check_other(const frame *whole, const ev_scratch *scratch) {
    ev_cursor cursor;
    return whole->kind == METADATA ? open_frame(whole, &cursor, scratch) : verify(whole, &cursor.blobs);
}

/* Go on to a frame of that kind. Of those on the way, all but records are checked. */
static ev_status next_frame(ev_file *file, unsigned kind, ev_cursor *cursor, const ev_scratch *scratch) {
    while (file->offset < file->size) {
        frame whole;
        file->is_finished = false;
        TRY(read_whole(file->bytes + file->offset, file->size - file->offset, &whole));
        if (whole.kind == INDEX) TRY(check_index(file, &whole));
        file->offset += (size_t)whole.size;
        if (whole.kind == kind) return cursor ? open_frame(&whole, cursor, scratch) : EV_OK;
        if (whole.kind > INDEX) TRY(check_other(&whole, scratch));
        file->is_finished = whole.kind == INDEX;
        if (file->is_finished) file->unlisted = file->offset;
    }
    return EV_END;
}

ev_status ev_next_record(ev_file *file, ev_cursor *cursor, const ev_scratch *scratch) {
    return kept_in(cursor, next_frame(file, RECORD, cursor, scratch));
}

ev_status ev_next_metadata(ev_file *file, ev_cursor *cursor, const ev_scratch *scratch) {
    return kept_in(cursor, next_frame(file, METADATA, cursor, scratch));
}
