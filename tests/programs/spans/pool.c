// Jobs that are submitted on one thread and done on others, in any order. Job 7 is slow, and job 9
// is dropped. With an argument, that many more are dropped first.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

enum { JOBS = 400, WORKERS = 4 };

struct job {
    long id;
    char name[16];
};

static struct job jobs[JOBS];
static int queue[2];

__attribute__((noipa)) void submit(struct job *job)
{
    STAP_PROBE2(pool, submit, job->id, job->name);
    if (job->id != 9 && write(queue[1], &job, sizeof(void *)) < 0)
        abort();
}

__attribute__((noipa)) void complete(int worker, struct job *done)
{
    struct job copy = *done;
    __asm__ volatile("" : : "r"(&copy) : "memory");
    STAP_PROBE3(pool, done, copy.id, copy.name, worker);
    __asm__ volatile("" : : "r"(&copy) : "memory");
}

static void *serve(void *worker)
{
    for (struct job *job; read(queue[0], &job, sizeof(void *)) > 0;) {
        if (job->id == 7)
            usleep(300000);
        complete((int)(long)worker, job);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 0; i; i--)
        STAP_PROBE2(pool, submit, JOBS + i, "dropped");
    pthread_t workers[WORKERS];
    if (pipe(queue))
        return 1;
    for (long i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, serve, (void *)i);
    for (int i = 0; i < JOBS; i++) {
        jobs[i].id = i;
        snprintf(jobs[i].name, sizeof jobs[i].name, "job-%d", i);
        submit(&jobs[i]);
    }
    close(queue[1]);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);

    // The child has not started the dropped job, and the parent then starts it anew.
    if (!fork()) {
        complete(0, &jobs[9]);
        _exit(0);
    }
    wait(NULL);
    submit(&jobs[9]);
    complete(0, &jobs[9]);
    complete(0, &jobs[9]);
}
