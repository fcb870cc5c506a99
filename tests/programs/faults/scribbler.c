// Writes over the memory that it shares with graft, as a wild pointer might.
// usage: scribbler SEED BYTES_BETWEEN_WRITES
#include "../../cases/case.h"

#include <stdint.h>
#include <string.h>

static int scribble(unsigned long stride)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];
    int mappings = 0;
    while (fgets(line, sizeof line, maps)) {
        if (!strstr(line, "memfd:graft") || !strstr(line, " rw-s "))
            continue;
        char *rest;
        uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, NULL, 16);
        // Most of a large mapping is untouched; what matters lies near its start.
        for (uintptr_t at = start; at < end && at < start + (16 << 20); at += 1 + rand() % stride)
            *(volatile char *)at = (char)rand();
        mappings++;
    }
    fclose(maps);
    return mappings;
}

int main(int argc, char **argv)
{
    srand(atoi(argv[1]));
    work_times(50000);
    dprintf(STDOUT_FILENO, "scribbled on %d\n", scribble(atol(argv[2])));
    work_times(50000);
}
