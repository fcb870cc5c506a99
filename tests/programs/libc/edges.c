// Calls that look failed and are not, and buffers whose lengths are unusual. It waits for a byte.
#include <errno.h>
#include <netdb.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void go_round(void)
{
    errno = ENOMEM;
    fwrite("x", 0, 1, stdout);
    reallocarray(malloc(1), 1, 0);
    realloc(malloc(1), 0);
    realloc(NULL, SIZE_MAX);
    FILE *input = fmemopen("a", 1, "r");
    fgetc(input);
    fgetc(input);
    fgetc(stdout);
}

int main(void)
{
    char line[8], host[64], service[32];
    puts("ready");
    fflush(stdout);
    if (read(0, line, 1) != 1 || read(0, line, sizeof line) != 3)
        return 1;
    for (int i = 0; i < 3; i++)
        go_round();
    strndup("abcdef", 3);
    if (strnlen("ab", 100) != 2 || !memchr("zzzzzzzzzzzz", 'z', SIZE_MAX))
        return 1;
    struct sockaddr_in address = {AF_INET, htons(80), {htonl(INADDR_LOOPBACK)}};
    return getnameinfo((struct sockaddr *)&address, sizeof address, host, sizeof host, service,
                       sizeof service, NI_NUMERICHOST | NI_NUMERICSERV);
}
