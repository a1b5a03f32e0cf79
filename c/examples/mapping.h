/* A file in memory, on a POSIX system. */
#ifndef MAPPING_H
#define MAPPING_H

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "evalue.h"

/* If it fails, `errno` says why. */
static inline bool map_file(const char *path, ev_bytes *bytes) {
    struct stat status;
    void *start = MAP_FAILED;
    int file = open(path, O_RDONLY);
    if (file < 0) return false;
    if (fstat(file, &status) == 0) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
        bytes->size = (size_t)status.st_size;
        if (S_ISREG(status.st_mode))
            start = bytes->size ? mmap(NULL, bytes->size, PROT_READ, MAP_PRIVATE, file, 0) : NULL;
    }
    close(file);
    bytes->data = (const uint8_t *)start;
    return start != MAP_FAILED;
}

#endif
