/* Every value of a file, through the reader and then the writer. */
#ifndef COPYING_H
#define COPYING_H

#include <stdlib.h>

#include "evalue.h"

static inline ev_status copy_items(ev_cursor cursor, ev_writer *writer) {
    ev_item item;
    while (ev_next(&cursor, &item) == EV_OK) ev_write_item(writer, &item);
    return ev_end_value(writer);
}

static inline ev_status copy_record(const ev_cursor *record, ev_sink *out) {
    ev_writer writer;
    ev_status status = EV_NO_ROOM;
    for (size_t room = 4096; status == EV_NO_ROOM; room *= 4) {
        size_t most_blobs = room / 64;
        ev_blob *blobs = malloc(most_blobs * sizeof(ev_blob) + room);
        if (!blobs) break;
        ev_begin_record(&writer, blobs + most_blobs, room, blobs, most_blobs);
        if ((status = copy_items(*record, &writer)) == EV_OK) status = ev_end_record(&writer, out);
        free(blobs);
    }
    return status;
}

static inline ev_status copy_metadata(const ev_cursor *metadata, ev_sink *out) {
    ev_writer writer;
    ev_begin_value(&writer, ev_to_buffer(NULL, 0)); /* only to measure it */
    copy_items(*metadata, &writer);
    size_t size = (size_t)writer.sink.size;
    void *buffer = malloc(size);
    if (!buffer) return EV_NO_ROOM;
    ev_begin_value(&writer, ev_to_buffer(buffer, size));
    copy_items(*metadata, &writer);
    ev_status status = ev_end_metadata(&writer, out);
    free(buffer);
    return status;
}

/* Copy the records, or else the metadata, and note what an index is to list at `*entry`. */
static inline ev_status copy_frames(ev_file *file, bool are_records, const ev_scratch *scratch, ev_sink *out,
                                    int64_t **entry) {
    ev_cursor cursor;
    ev_status status;
    while ((status = (are_records ? ev_next_record : ev_next_metadata)(file, &cursor, scratch)) == EV_OK) {
        uint64_t before = out->size;
        if ((status = (are_records ? copy_record : copy_metadata)(&cursor, out)) != EV_OK) break;
        *(*entry)++ = (int64_t)(out->size - before) + (are_records ? 0 : EV_METADATA_MARK);
    }
    return status;
}

static inline size_t count_frames(ev_file file, bool are_records) {
    size_t count = 0;
    while ((are_records ? ev_next_record : ev_next_metadata)(&file, NULL, NULL) == EV_OK) count++;
    return count;
}

/* `out` is a callback. It gets all the metadata first, and one index however many the file has. */
static inline ev_status copy_file(ev_file *file, const ev_scratch *scratch, ev_sink *out) {
    ev_file for_metadata = *file;
    size_t count = count_frames(*file, true) + count_frames(*file, false);
    int64_t *entries = calloc(count + 1, sizeof(int64_t)), *entry = entries;
    if (!entries) return EV_NO_ROOM;
    ev_status status = copy_frames(&for_metadata, false, scratch, out, &entry);
    if (status == EV_END) status = copy_frames(file, true, scratch, out, &entry);
    if (status == EV_END) status = ev_write_index(out, entries, count);
    free(entries);
    return status;
}

#endif
