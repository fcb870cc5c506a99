// Functions that end by jumping into the C library, or on into the vDSO.
#include "../../cases/case.h"

#include <sys/time.h>

TRACED int nap(unsigned ms)
{
    return usleep(ms * 1000);
}

TRACED int read_clock(struct timeval *now)
{
    return gettimeofday(now, NULL);
}

int main(void)
{
    struct timeval now;
    return nap(50) + read_clock(&now) + read_clock(&now);
}
