// A function whose parameters only debug information can tell.
#include <stdio.h>
#include <time.h>

static __attribute__((noipa)) long scale(const struct tm *when, long FACTOR, FILE *log)
{
    return fprintf(log, "%ld\n", when->tm_year * FACTOR);
}

int main(int argc, char **argv)
{
    (void)argv;
    return scale(&(struct tm){.tm_year = argc}, 3, stdout) < 0;
}
