// The program starts itself again by fexecve, execveat, syscall(SYS_execve) and from a memfd.
// build: cc -O2 -g {src} -o {out}
// trace: work
// expect: work calls=500 returns=500
#include "../case.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

int main(int argc, char **argv)
{
    work_times(100);
    char *words[] = {argv[0], "2", "3", "4", "5", NULL};
    if (argc == 5)
        return 0;
    words[argc + 1] = NULL;
    int self = open(argv[0], O_RDONLY | O_CLOEXEC);
    if (argc == 1)
        fexecve(self, words, environ);
    if (argc == 2)
        execveat(AT_FDCWD, argv[0], words, environ, 0);
    if (argc == 3)
        syscall(SYS_execve, argv[0], words, environ);
    int copy = memfd_create("copy", MFD_CLOEXEC);
    sendfile(copy, self, NULL, 1 << 30);
    fexecve(copy, words, environ);
    return 1;
}
