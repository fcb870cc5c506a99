// Hands printf formats that do not fit their values. It prints none of them, as the stream is one
// for reading.
#include <stdio.h>
#include <string.h>

int main(void)
{
    static char many[201], endless[5000];
    for (size_t i = 0; i < sizeof many - 1; i++)
        many[i] = "%s"[i % 2];
    memset(endless, '%', sizeof endless - 1);
    const char *formats[] = {"%s %n",          many, "%d %y %s", "%1$d %3$s",
                             "%99999999999$s", "%.", endless};
    FILE *stream = fopen("/dev/null", "r");
    int count = 77;
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        fprintf(stream, formats[i], 8L, &count);
    return count != 77;
}
