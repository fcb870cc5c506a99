// Changes under graft's hands. Its second thread obeys each line of input, and then prints "done":
//
//   file FD PATH   puts that file, open for reading, in the place of descriptor FD
//   sealed FD      puts a memory file there that looks like graft's, but takes no more seals
//   exec PATH      executes that program, while a child keeps the old memory alive
#include "../../cases/case.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>

static int keep_memory(void *unused)
{
    (void)unused;
    return pause();
}

static void *obey(void *unused)
{
    static char stack[65536];
    char line[256], path[200];
    for (int fd; fgets(line, sizeof line, stdin); dprintf(STDOUT_FILENO, "done\n")) {
        if (sscanf(line, "file %d %199s", &fd, path) == 2)
            CHECK(dup2(open(path, O_RDONLY | O_NONBLOCK), fd) == fd);
        if (sscanf(line, "sealed %d", &fd) == 1)
            CHECK(dup2(memfd_create("graft", 0), fd) == fd);
        if (sscanf(line, "exec %199s", path) == 1) {
            CHECK(clone(keep_memory, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL) > 0);
            execl(path, path, NULL);
        }
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, obey, NULL) == 0);
    dprintf(STDOUT_FILENO, "ready\n");
    pthread_join(thread, NULL);
    work_times(1);
}
