// Calls do_stuff() once for each number on its command line or, with none, on its input.
// A negative number makes the call on a second thread.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <unistd.h>

int bar(int value);

__attribute__((noipa)) long do_stuff(long number, const char *label)
{
    long result = bar((int)number);
    DTRACE_PROBE1(app, step, number);
    return result + (label != NULL);
}

static void *call(void *number)
{
    long result = do_stuff((long)number, "text");
    printf("did %ld: %ld on %d\n", (long)number, result, gettid());
    fflush(stdout);
    return NULL;
}

static void dispatch(long number)
{
    pthread_t thread;
    if (number >= 0)
        call((void *)number);
    else if (pthread_create(&thread, NULL, call, (void *)number) == 0)
        pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    printf("ready %d\n", getpid());
    fflush(stdout);
    for (int i = 1; i < argc; i++)
        dispatch(strtol(argv[i], NULL, 10));
    for (char line[32]; argc == 1 && fgets(line, sizeof line, stdin);)
        dispatch(strtol(line, NULL, 10));
    return 0;
}
