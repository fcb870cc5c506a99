// Static functions whose signature the optimizer rewrites; only values that survive are expected.
// build: {cc} {opt} -g {src} -o {out}
// trace: drop_first fixed_factor one_field unused_result
// call: drop_first {"value": 11, "name": "a"} -> 12
// call: drop_first {"value": 21, "name": "b"} -> 22
// call: fixed_factor {"value": 12} -> 84
// call: fixed_factor {"value": 13} -> 91
// call: one_field {"extra": 14} -> 44
// call: unused_result {"value": 15}
#include <stdio.h>

#define LOCAL static __attribute__((noinline))

struct config {
    long unused;
    int width, height;
};

static volatile int ten = 10;

LOCAL int drop_first(int unused, int value, const char *name)
{
    (void)unused;
    printf("%d %s\n", value, name);
    return value + 1;
}
LOCAL int fixed_factor(int factor, int value)
{
    printf("%d %d\n", factor, value);
    return factor * value;
}
// The pointer may be replaced by the fields that are read through it.
LOCAL int one_field(const struct config *config, int extra)
{
    int area = config->width * config->height;
    printf("%d %d\n", area, extra);
    return area + extra;
}
LOCAL int unused_result(double unused, int value)
{
    (void)unused;
    printf("%d\n", value);
    return value * 3;
}

int main(void)
{
    struct config config = {0, ten, ten - 7};
    printf("= %d\n", drop_first(ten + 900, ten + 1, "a"));
    printf("= %d\n", drop_first(ten + 901, ten + 11, "b"));
    printf("= %d\n", fixed_factor(7, ten + 2));
    printf("= %d\n", fixed_factor(7, ten + 3));
    printf("= %d\n", one_field(&config, ten + 4));
    unused_result(ten, ten + 5);
    return 0;
}
