// The program unmaps its vDSO, as valgrind does, inside a call that the thunk has taken over.
// build: cc -O2 -g {src} -o {out}
// trace: work drop_vdso onward
// expect: work calls=100 returns=100
// expect: drop_vdso calls=1
// expect: onward calls=1 returns=1
#include "../case.h"

#include <string.h>
#include <sys/mman.h>

static KEEP int unmap_vdso(void)
{
    char line[512];
    unsigned long start = 0, end = 0;
    for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
        if (strstr(line, "[vdso]"))
            sscanf(line, "%lx-%lx", &start, &end);
    munmap((void *)start, end - start); // a kernel may have sealed it
    return 7;
}

TRACED int drop_vdso(void)
{
    JUMP_TO(unmap_vdso);
}

TRACED int onward(void)
{
    JUMP_TO(getpagesize);
}

int main(void)
{
    CHECK(drop_vdso() == 7);
    work_times(100);
    CHECK(onward() == 4096);
}
