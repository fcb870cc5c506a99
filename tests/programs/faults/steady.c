// Makes COUNT calls for each line of its input, and says when it has.
// usage: steady COUNT
#include "../../cases/case.h"

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    printf("ready %d\n", getpid());
    char line[16];
    int rounds = 0;
    while (fgets(line, sizeof line, stdin)) {
        work_times(atol(argv[1]));
        printf("round %d\n", ++rounds);
    }
    printf("finished after %d\n", rounds);
}
