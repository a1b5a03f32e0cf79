/* walk FILE: for each line of input, verifies the file, visits every value, and prints the seconds and the count. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <time.h>

#include "mapping.h"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static ev_status walk(ev_bytes bytes, size_t *values) {
    ev_file file;
    ev_cursor record;
    ev_item item;
    ev_status status;
    ev_open_file(&file, bytes.data, bytes.size);
    while ((status = ev_next_record(&file, &record, NULL)) == EV_OK)
        while (ev_next(&record, &item) == EV_OK) ++*values;
    return status;
}

int main(int count, char **names) {
    while (count == 2 && getchar() == '\n') {
        ev_bytes bytes;
        size_t values = 0;
        double start = now();
        if (!map_file(names[1], &bytes) || walk(bytes, &values) != EV_END) return 2;
        munmap((void *)(uintptr_t)bytes.data, bytes.size);
        printf("%f %zu\n", now() - start, values);
        fflush(stdout);
    }
    return 0;
}
