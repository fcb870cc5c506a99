// A daemon forks twice, leaves its session, closes everything, and works after its parents end.
// build: cc -O2 -g {src} -o {out}
// trace: work cbrt
// expect: work calls=100001 returns=100001
// expect: cbrt calls=1 returns=1
#include "../case.h"

#include <dlfcn.h>
#include <fcntl.h>

int main(void)
{
    int lifeline[2];
    CHECK(pipe(lifeline) == 0);
    work_times(1);
    if (fork() != 0)
        return 0;
    setsid();
    if (fork() != 0)
        return 0;
    close(lifeline[1]);
    CHECK(read(lifeline[0], &(char){0}, 1) == 0);
    CHECK(chdir("/") == 0);
    closefrom(0);
    for (int i = 0; i < 3; i++)
        open("/dev/null", O_RDWR);

    work_times(100000);
    double (*cube_root)(double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt");
    CHECK(cube_root(8) == 2);
}
