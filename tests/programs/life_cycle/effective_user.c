// Prints whom it runs as.
#include "../../cases/case.h"

int main(void)
{
    work_times(1);
    printf("effective user %d\n", geteuid());
}
