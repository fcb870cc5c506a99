// One thread unmaps a constant while another, stopped at each instruction of its probe in turn, is
// about to read it.
// build: cc -O2 -g -pthread {src} -o {out}
// trace: note
// expect: note calls=401 returns=401
#include "../withdraw.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

enum { ROUNDS = 400, TRAP_FLAG = 0x100, PAUSE_NS = 2000000 };

__attribute__((aligned(PAGE))) static const char pages[ROUNDS + 1][PAGE] = {"text"};
static sem_t may_unmap, has_unmapped;
static volatile int steps_left;

static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    if (--steps_left)
        return;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    sem_post(&may_unmap);
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
}

// From the top down, since all that lies below a withdrawn page is still read directly.
static void *unmap_pages(void *unused)
{
    for (int i = ROUNDS; i; i--) {
        CHECK(!sem_wait(&may_unmap));
        CHECK(!munmap((void *)pages[i], PAGE));
        sem_post(&has_unmapped);
    }
    return unused;
}

int main(void)
{
    sem_init(&may_unmap, 0, 0);
    sem_init(&has_unmapped, 0, 0);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, unmap_pages, NULL));
    note(pages[0]);
    for (int i = ROUNDS; i; i--) {
        steps_left = i;
        __asm__ volatile("pushf; orw %0, (%%rsp); popf" : : "i"(TRAP_FLAG) : "memory");
        note(pages[i]);
        while (steps_left)
            continue;
        CHECK(!sem_wait(&has_unmapped));
    }
    CHECK(!pthread_join(thread, NULL));
}
