// The program of the cases that differ only in where its debug information is.
#include <stdio.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa))
#endif

struct point {
    int x;
    double y;
};
enum mode { READ, WRITE };

KEEP struct point move(struct point p, short by)
{
    printf("%d %g %d\n", p.x, p.y, by);
    return (struct point){p.x + by, p.y + by};
}
KEEP const char *label(enum mode mode, const char *name)
{
    printf("%d %s\n", mode, name);
    return name + mode;
}

int main(void)
{
    printf("= %g\n", move((struct point){1, 2.5}, -3).y);
    printf("= %s\n", label(WRITE, "log"));
    return 0;
}
