/* Each line of input is "v" for a bare value or "f" for a file, then its hex. Each line of output describes one. */
#include "describe.h"

#include <stdlib.h>

void ev_note_refusal(const char *file, int line);
void ev_note_refusal(const char *file, int line) { fprintf(stderr, "%s:%d\n", file, line); }

static int digit(char hex) { return hex <= '9' ? hex - '0' : hex - 'a' + 10; }

int main(void) {
    char *line = NULL;
    size_t capacity = 0, size;
    while (getline(&line, &capacity, stdin) > 0) {
        uint8_t *bytes = (uint8_t *)line + 1;
        for (size = 0; line[1 + 2 * size] != '\n'; size++)
            bytes[size] = (uint8_t)(digit(line[1 + 2 * size]) << 4 | digit(line[2 + 2 * size]));
        describe(stdout, line[0] == 'f', bytes, size);
        putchar('\n');
    }
    free(line);
    return 0;
}
