// Ordinary work with sorting, regexes, files, a thread, a signal and a child, with all of libc traced.
// build: cc -O2 -g -fno-builtin -pthread {src} -o {out}
// trace: libc.so.6:*
// expect: qsort calls=20 returns=20
// expect: regcomp calls=20 returns=20
// expect: strftime calls=20 returns=20
#include <pthread.h>
#include <regex.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static sigjmp_buf recovery;
static int wrong;

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}
static void on_signal(int number)
{
    siglongjmp(recovery, number);
}

static void *run(void *unused)
{
    for (int round = 0; round < 10; round++) {
        int numbers[] = {5, 3, 9, 1, 7};
        qsort(numbers, 5, sizeof *numbers, compare);
        wrong += numbers[0] != 1 || numbers[4] != 9;

        char date[32], word[32] = "";
        struct tm parts;
        strftime(date, sizeof date, "%F", gmtime_r(&(time_t){86400 * round}, &parts));
        regex_t pattern;
        regcomp(&pattern, "^1970-01-[0-9]{2}$", REG_EXTENDED);
        wrong += regexec(&pattern, date, 0, NULL, 0) != 0;
        regfree(&pattern);

        double number = 0;
        FILE *file = tmpfile();
        fprintf(file, "%s %.2f\n", date, round + 0.25);
        rewind(file);
        wrong += fscanf(file, "%31s %lf", word, &number) != 2;
        wrong += strcmp(word, date) != 0 || number != round + 0.25;
        fclose(file);
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    run(NULL);
    pthread_create(&thread, NULL, run, NULL);
    pthread_join(thread, NULL);

    signal(SIGUSR1, on_signal);
    if (sigsetjmp(recovery, 1) == 0) {
        raise(SIGUSR1);
        return 1;
    }
    int status = system("exit 3");
    printf("wrong %d, shell exit %d\n", wrong, WEXITSTATUS(status));
    return wrong != 0 || WEXITSTATUS(status) != 3;
}
