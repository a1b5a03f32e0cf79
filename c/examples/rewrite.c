/* rewrite IN OUT: reads every value of a .ev file, or one bare value, and writes it again.
 * On any trouble it exits with 2, and leaves OUT as it was. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <string.h>

#include "copying.h"
#include "mapping.h"

static bool to_file(void *file, const void *bytes, size_t size) { return fwrite(bytes, 1, size, file) == size; }

static int trouble(const char *name, const char *cause) {
    fprintf(stderr, "rewrite: %s: %s\n", name, cause);
    return 2;
}

static ev_status rewrite(const char *name, ev_bytes in, ev_sink out) {
    static const uint8_t *slots[1 << 20];
    const ev_scratch scratch = {slots, sizeof slots / sizeof *slots};
    ev_status status;
    if (in.size && in.data[0] <= EV_NAMED) {
        ev_cursor value;
        ev_writer writer;
        ev_begin_value(&writer, out);
        status = ev_open_value(&value, in.data, in.size, &scratch);
        return status == EV_OK ? copy_items(value, &writer) : status;
    }
    ev_file file;
    ev_open_file(&file, in.data, in.size);
    status = copy_file(&file, &scratch, &out);
    if (status == EV_OK && !file.is_finished) trouble(name, "warning: the file is unfinished");
    return status;
}

int main(int count, char **names) {
    ev_bytes in;
    char temporary[4096];
    if (count != 3) return trouble("usage", "rewrite IN OUT");
    if (!map_file(names[1], &in)) return trouble(names[1], strerror(errno));
    snprintf(temporary, sizeof temporary, "%s.%ld.tmp", names[2], (long)getpid());
    FILE *out = fopen(temporary, "wb");
    if (!out) return trouble(names[2], strerror(errno));
    ev_status status = rewrite(names[1], in, ev_to_callback(to_file, out));
    if ((fclose(out) || (status == EV_OK && rename(temporary, names[2]))) && status == EV_OK) status = EV_WRITE_FAILED;
    if (status == EV_OK) return 0;
    status == EV_WRITE_FAILED ? trouble(names[2], strerror(errno)) : trouble(names[1], ev_status_text(status));
    remove(temporary);
    return 2;
}
