/* Puts a frame around a value. */
#include "internal.h"

/* After its header, a frame is a row of parts: the value with the blob table, then each blob. */
typedef struct {
    ev_sink *out;
    ev_sink part; /* sums what passes through it on the way to `out` */
    uint64_t start;
    uint32_t crc, closing;
} frame_writer;

static bool sum_and_put(void *context, const void *bytes, size_t size) {
    frame_writer *frame = context;
    frame->crc = ev_crc32(frame->crc, bytes, size);
    ev_put(frame->out, bytes, size);
    return true;
}

static void put_crc(frame_writer *frame) {
    uint8_t field[CRC_SIZE];
    store(field, frame->crc, CRC_SIZE);
    ev_put(frame->out, field, CRC_SIZE);
    frame->closing = ev_crc32(frame->closing, field, CRC_SIZE);
    frame->crc = 0;
}

static void begin_frame(frame_writer *frame, ev_sink *out, unsigned kind, uint64_t size, uint64_t value_size,
                        size_t blob_count) {
    *frame = (frame_writer){out, ev_to_callback(sum_and_put, frame), out->size, 0, 0};
    ev_put(&frame->part, MAGIC "\1", 5);
    ev_put_number(&frame->part, kind, 3);
    ev_put_number(&frame->part, aligned(size), 8);
    ev_put_number(&frame->part, value_size, 8);
    ev_put_number(&frame->part, blob_count, 4);
    put_crc(frame);
}

/* `ending` is the size of the fields that close the frame, if this is its last part. */
static void end_part(frame_writer *frame, size_t ending) {
    put_crc(frame);
    ev_put_zeros(frame->out, (size_t)((frame->start - frame->out->size - ending) % ALIGNMENT));
}

static ev_status end_frame(frame_writer *frame, unsigned kind) {
    end_part(frame, kind == INDEX ? OFFSET_SIZE + CRC_SIZE : CRC_SIZE);
    frame->crc = frame->closing;
    if (kind == INDEX) ev_put_number(&frame->part, frame->start, OFFSET_SIZE);
    put_crc(frame);
    return ev_sink_status(frame->out);
}

void ev_begin_record(ev_writer *writer, void *buffer, size_t capacity, ev_blob *blobs, size_t most_blobs) {
    ev_begin_value(writer, ev_to_buffer(buffer, capacity));
    writer->is_record = true;
    writer->blobs = blobs;
    writer->most_blobs = most_blobs;
}

ev_status ev_end_record(ev_writer *writer, ev_sink *out) {
    frame_writer frame;
    const ev_blob *blobs = writer->blobs;
    size_t count = writer->blob_count;
    uint64_t size = EV_HEADER_SIZE + writer->sink.size + (uint64_t)count * BLOB_ENTRY_SIZE + CRC_SIZE;
    TRY(writer->is_record ? ev_end_value(writer) : EV_MISUSE);
    for (size_t number = 0; number < count; number++) size = aligned(size) + blobs[number].size + CRC_SIZE;
    begin_frame(&frame, out, RECORD, size + CRC_SIZE, writer->sink.size, count);
    ev_put(&frame.part, writer->sink.buffer, (size_t)writer->sink.size);
    for (size_t number = 0; number < count; number++) {
        ev_put_zeros(&frame.part, 1); /* no codec */
        ev_put_number(&frame.part, blobs[number].size, 8);
        ev_put_number(&frame.part, blobs[number].size, 8);
    }
    for (size_t number = 0; number < count; number++) {
        end_part(&frame, 0);
        ev_put_masked(&frame.part, blobs[number].data, blobs[number].size, blobs[number].mask);
    }
    return end_frame(&frame, RECORD);
}

ev_status ev_write_index(ev_sink *out, const int64_t *sizes, size_t count) {
    frame_writer frame;
    ev_writer writer;
    ev_begin_value(&writer, ev_to_buffer(NULL, 0)); /* only to measure it */
    ev_write_ints(&writer, sizes, count);
    begin_frame(&frame, out, INDEX, EV_HEADER_SIZE + writer.sink.size + 2 * CRC_SIZE + OFFSET_SIZE, writer.sink.size,
                0);
    ev_begin_value(&writer, frame.part);
    ev_write_ints(&writer, sizes, count);
    return end_frame(&frame, INDEX);
}
