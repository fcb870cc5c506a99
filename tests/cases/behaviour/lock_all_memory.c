// A program that fits in its limit locks all its memory, now and for the future.
// build: cc -O2 -g {src} -o {out}
// trace: work
// expect: work calls=3000 returns=3000
#include "../case.h"

#include <sys/mman.h>

static char table[1 << 20];

// The kernel refuses to drop a locked page.
static int is_locked(const void *address)
{
    return msync((void *)((long)address & -4096L), 1, MS_INVALIDATE) != 0;
}

static int is_new_page_locked(void)
{
    return is_locked(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

int main(void)
{
    for (int flags = MCL_CURRENT | MCL_FUTURE; flags >= MCL_CURRENT; flags -= MCL_FUTURE) {
        work_times(1000);
        int result = mlockall(flags);
        printf("%d: data %d, stack %d, code %d, new %d\n", result, is_locked(table + 5000),
               is_locked(&flags), is_locked(work), is_new_page_locked());
    }
    CHECK(munlockall() == 0 && !is_locked(table + 5000));
    CHECK(mlockall(MCL_CURRENT | 64) == -1);
    work_times(1000);
}
