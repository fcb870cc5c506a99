// A library that executes $NEXT_PROGRAM as it is loaded, with an instruction of its own.
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((constructor)) static void execute(void)
{
    char *words[] = {getenv("NEXT_PROGRAM"), NULL};
    long number = SYS_execve;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(words[0]), "S"(words), "d"(environ)
                     : "rcx", "r11", "memory");
}
