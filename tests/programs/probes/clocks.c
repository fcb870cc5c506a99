// glibc resolves both of these into the vDSO.
#include <sys/time.h>
#include <time.h>

int main(void)
{
    struct timeval now;
    return time(NULL) < 0 || gettimeofday(&now, NULL) < 0;
}
