// A C library with one function for each way of passing something.
#include "plain.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

int plain_variable = 7;

long add(long a, long b)
{
    return a + b;
}

size_t measure(const char *text)
{
    return strlen(text);
}

double sum(int count, ...)
{
    va_list arguments;
    va_start(arguments, count);
    double total = 0;
    while (count--)
        total += va_arg(arguments, double);
    va_end(arguments);
    return total;
}

long double halve(long double x)
{
    return x / 2;
}

long spill(long a, long b, long c, long d, long e, long f, long g, struct wide h)
{
    return a + b + c + d + e + f + g + h.parts[3];
}

struct point flip(struct point at)
{
    return (struct point){at.y, at.x};
}

double norm(const struct point *at)
{
    return at ? at->x * at->x + at->y * at->y : 0;
}

int fail(int code)
{
    errno = code;
    return -1;
}

long apply(long (*callback)(long), long x)
{
    return callback(x) * 2;
}

__attribute__((visibility("hidden"), noinline)) long concealed(long x)
{
    return x + plain_variable;
}

__attribute__((visibility("protected"), noinline)) long guarded(long x)
{
    return concealed(x) * 3;
}

// The shim has a function of this name itself.
long evaluate(long x)
{
    return guarded(x) + 1;
}

__attribute__((constructor)) static void start(void)
{
    plain_variable = (int)add(3, 4);
}
