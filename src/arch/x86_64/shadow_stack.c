#include "arch/x86_64/shadow_stack.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool host_has_them = true; // until it says otherwise

// The flag is there if both the processor and the kernel offer them to programs.
static void ask_host(void)
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        if (strncmp(line, "flags", strlen("flags")) == 0) {
            host_has_them = strstr(line, " user_shstk");
            break;
        }
    }
    free(line);
    fclose(file);
}

bool shadow_stack_is_possible(void)
{
    const char *choice = getenv("GRAFT_SHADOW_STACKS");
    if (choice && (strcmp(choice, "on") == 0 || strcmp(choice, "off") == 0))
        return strcmp(choice, "on") == 0;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_host);
    return host_has_them;
}
