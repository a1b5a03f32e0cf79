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

/* `out` is a callback, and gets one index however many the file has. */
static inline ev_status copy_file(ev_file *file, const ev_scratch *scratch, ev_sink *out) {
    ev_file ahead = *file;
    ev_cursor record;
    ev_status status;
    size_t count = 0;
    while (ev_next_record(&ahead, NULL, NULL) == EV_OK) count++;
    int64_t *sizes = calloc(count + 1, sizeof(int64_t));
    if (!sizes) return EV_NO_ROOM;
    for (int64_t *size = sizes; (status = ev_next_record(file, &record, scratch)) == EV_OK; size++) {
        uint64_t before = out->size;
        if ((status = copy_record(&record, out)) != EV_OK) break;
        *size = (int64_t)(out->size - before);
    }
    if (status == EV_END) status = ev_write_index(out, sizes, count);
    free(sizes);
    return status;
}

#endif
