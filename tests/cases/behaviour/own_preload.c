// The user's own LD_PRELOAD takes effect, is traced, and stays in the environment as it was set.
// build: cc -O2 -g -shared -fPIC -DLIBRARY {src} -o preload.so
// build: cc -O2 -g {src} -o {out}
// run: env LD_PRELOAD=./preload.so {out}
// trace: work preload.so:rand
// expect: work calls=100 returns=100
// expect: rand calls=1 returns=1
#include "../case.h"

#include <string.h>

#ifdef LIBRARY
int rand(void)
{
    return 4444;
}
#else
int main(void)
{
    work_times(100);
    CHECK(rand() == 4444);
    CHECK(strcmp(getenv("LD_PRELOAD"), "./preload.so") == 0);
}
#endif
