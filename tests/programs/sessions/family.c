// A master whose workers exist before graft comes. Each worker keeps replacing a child of its own,
// so that some are forked while graft enters the others. SIGUSR1, sent to the process group, makes
// the master and each worker call serve() once, and each worker's present child too.
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 3 };

static volatile sig_atomic_t is_asked;

__attribute__((noipa)) int serve(int generation)
{
    return generation + 1;
}

static void note_request(int number)
{
    is_asked = number;
}

static void say(const char *word)
{
    puts(word);
    fflush(stdout);
}

static void work(void)
{
    say("ready");
    for (;;) {
        int was_asked = is_asked;
        pid_t child = fork();
        if (!child)
            _exit(was_asked ? serve(2) : usleep(2000));
        waitpid(child, NULL, 0);
        if (was_asked)
            break;
    }
    serve(1);
}

int main(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_request, .sa_flags = SA_RESTART},
              NULL);
    for (int i = 0; i < WORKERS; i++) {
        if (!fork()) {
            work();
            return 0;
        }
    }
    while (wait(NULL) > 0)
        continue;
    serve(0);
    return 0;
}
