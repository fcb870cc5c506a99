// Debug information left in a .dwo file beside the object file.
// build: {cc} {opt} -g -gsplit-dwarf -c {src} -o {dir}/split_dwarf.o
// build: {cc} {dir}/split_dwarf.o -o {out}
// trace: move label
// call: move {"p": {"x": 1, "y": 2.5}, "by": -3} -> {"x": -2, "y": -0.5}
// call: label {"mode": "WRITE", "name": "log"} -> "og"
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
