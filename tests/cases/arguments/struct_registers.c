// Small structs that travel in integer and SSE registers, or on the stack once those run out.
// build: {cc} {opt} -g {src} -o {out}
// trace: mixed flip shared_word scale3 swap no_int_room no_sse_room half_room
// call: mixed {"p": {"x": 1, "y": 2.5}, "n": 3, "d": 0.5} -> {"x": 4, "y": 3.0}
// call: flip {"r": {"value": -1.5, "id": 7}, "n": 2} -> {"value": 1.5, "id": 9}
// call: shared_word {"w": {"i": -4, "f": 0.75}, "k": 2.0} -> {"i": -4, "f": 1.5}
// call: scale3 {"v": {"x": 1.0, "y": 2.0, "z": 3.0}, "k": 0.5} -> {"x": 0.5, "y": 1.0, "z": 1.5}
// call: swap {"p": {"lo": -1, "hi": 5000000000}, "add": 1} -> {"lo": 5000000001, "hi": 0}
// call: no_int_room {"a": 1, "e": 5, "p": {"lo": 60, "hi": 70}, "last": 8} -> 138
// call: no_sse_room {"a": 1.0, "g": 7.0, "v": {"x": 8.0, "y": 9.0, "z": 10.0}, "last": 11.5} -> 21.5
// call: half_room {"a": 1, "f": 6, "p": {"x": 7, "y": 8.5}, "last": 9.25} -> 17.75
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
struct reading {
    double value;
    long id;
};
struct word {
    int i;
    float f;
};
struct vec3 {
    float x, y, z;
};
struct pair {
    long lo, hi;
};

KEEP struct point mixed(struct point p, int n, double d)
{
    printf("%d %g %d %g\n", p.x, p.y, n, d);
    return (struct point){p.x + n, p.y + d};
}
KEEP struct reading flip(struct reading r, int n)
{
    printf("%g %ld %d\n", r.value, r.id, n);
    return (struct reading){-r.value, r.id + n};
}
KEEP struct word shared_word(struct word w, float k)
{
    printf("%d %g %g\n", w.i, w.f, k);
    return (struct word){w.i, w.f * k};
}
KEEP struct vec3 scale3(struct vec3 v, float k)
{
    printf("%g %g %g %g\n", v.x, v.y, v.z, k);
    return (struct vec3){v.x * k, v.y * k, v.z * k};
}
KEEP struct pair swap(struct pair p, int add)
{
    printf("%ld %ld %d\n", p.lo, p.hi, add);
    return (struct pair){p.hi + add, p.lo + add};
}
// In the next three the struct goes to the stack whole, and last still gets a register.
KEEP long no_int_room(int a, int b, int c, int d, int e, struct pair p, int last)
{
    printf("%d %ld %ld %d\n", a + b + c + d + e, p.lo, p.hi, last);
    return p.lo + p.hi + last;
}
KEEP double no_sse_room(double a, double b, double c, double d, double e, double f, double g,
                        struct vec3 v, double last)
{
    printf("%g %g %g %g %g\n", a + b + c + d + e + f + g, v.x, v.y, v.z, last);
    return v.z + last;
}
KEEP double half_room(int a, int b, int c, int d, int e, int f, struct point p, double last)
{
    printf("%d %d %g %g\n", a + b + c + d + e + f, p.x, p.y, last);
    return p.y + last;
}

int main(void)
{
    printf("= %g\n", mixed((struct point){1, 2.5}, 3, 0.5).y);
    printf("= %ld\n", flip((struct reading){-1.5, 7}, 2).id);
    printf("= %g\n", shared_word((struct word){-4, 0.75f}, 2).f);
    printf("= %g\n", scale3((struct vec3){1, 2, 3}, 0.5f).z);
    printf("= %ld\n", swap((struct pair){-1, 5000000000}, 1).hi);
    printf("= %ld\n", no_int_room(1, 2, 3, 4, 5, (struct pair){60, 70}, 8));
    printf("= %g\n", no_sse_room(1, 2, 3, 4, 5, 6, 7, (struct vec3){8, 9, 10}, 11.5));
    printf("= %g\n", half_room(1, 2, 3, 4, 5, 6, (struct point){7, 8.5}, 9.25));
    return 0;
}
