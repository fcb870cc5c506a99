// Enums, typedef chains, qualifiers, and the named arguments of variadic functions.
// build: {cc} {opt} -g {src} -o {out}
// trace: next_color check lookup log_line scaled_sum
// call: next_color {"c": "GREEN"} -> "BLUE"
// call: next_color {"c": 41} -> 42
// call: check {"s": "FAILED", "size": "HUGE_SIZE"} -> "FAILED"
// call: lookup {"id": -9, "name": "key", "at": {"row": 2, "column": 3}} -> -3
// call: log_line {"level": 2, "format": "%s=%d %g\n"} -> 8
// call: scaled_sum {"scale": 0.5, "count": 3} -> 3.0
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa))
#endif

enum color { RED, GREEN = 5, BLUE };
typedef enum { FAILED = -1, PASSED } status;
enum __attribute__((packed)) size { TINY_SIZE, HUGE_SIZE = 200 };
typedef int16_t raw_id;
typedef const volatile raw_id checked_id;
typedef checked_id user_id;
typedef char letter;
typedef const letter *text;
typedef struct {
    int row, column;
} cell;
typedef const cell *cell_ref;

KEEP enum color next_color(enum color c)
{
    printf("%d\n", c);
    return c + 1;
}
KEEP status check(status s, enum size size)
{
    printf("%d %d\n", s, size);
    return s;
}
KEEP raw_id lookup(user_id id, text restrict name, cell_ref at)
{
    printf("%d %s %d %d\n", id, name, at->row, at->column);
    return id + at->row * at->column;
}
KEEP int log_line(int level, const char *format, ...)
{
    va_list ap;
    va_start(ap, format);
    printf("<%d> ", level);
    int written = vprintf(format, ap);
    va_end(ap);
    return written;
}
KEEP double scaled_sum(double scale, int count, ...)
{
    va_list ap;
    va_start(ap, count);
    printf("%g %d\n", scale, count);
    double sum = 0;
    while (count--)
        sum += va_arg(ap, double);
    va_end(ap);
    return sum * scale;
}

int main(void)
{
    printf("= %d\n", next_color(GREEN));
    printf("= %d\n", next_color(41));
    printf("= %d\n", check(FAILED, HUGE_SIZE));
    printf("= %d\n", lookup(-9, "key", &(cell){2, 3}));
    printf("= %d\n", log_line(2, "%s=%d %g\n", "n", 1, 2.5));
    printf("= %g\n", scaled_sum(0.5, 3, 1.0, 2.0, 3.0));
    return 0;
}
