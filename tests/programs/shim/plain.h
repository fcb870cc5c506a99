#pragma once

#include <stddef.h>

struct point {
    double x, y;
};

struct wide {
    long parts[4];
};

long add(long a, long b);
size_t measure(const char *text);
double sum(int count, ...);
long double halve(long double x);
long spill(long a, long b, long c, long d, long e, long f, long g, struct wide h);
struct point flip(struct point at);
double norm(const struct point *at);
int fail(int code);
long apply(long (*callback)(long), long x);
long guarded(long x);
long evaluate(long x);
