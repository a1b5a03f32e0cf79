#define _POSIX_C_SOURCE 200809L
#include <stdio.h>

#include "evalue.h"

void describe(FILE *out, bool is_file, const uint8_t *bytes, size_t size);

/* The same as a string, which lasts until the next call. The fuzzer calls it from Python. */
char *described(bool is_file, const uint8_t *bytes, size_t size);
