// Control flow that compilers turn into jump tables, label addresses, landing pads and cold parts.
// Each shape_ function is called ROUNDS times.
#include <cstdio>
#include <stdexcept>

#ifdef __clang__
#define SHAPE extern "C" __attribute__((noinline))
#else
#define SHAPE extern "C" __attribute__((noipa))
#endif

enum { ROUNDS = 50 };
static volatile long sink;

__attribute__((noinline, cold)) static void rare(long value)
{
    sink = sink + value;
}

SHAPE long shape_switch(int kind, long value)
{
    switch (kind) {
    case 0:
        value += 3;
        [[fallthrough]];
    case 1:
        value ^= 5;
        [[fallthrough]];
    case 2:
        return value + 1;
    case 3:
        value = -value;
        [[fallthrough]];
    case 4:
        return value * 7;
    case 5:
        rare(value);
        return 0;
    case 6:
        return sink;
    default:
        return value;
    }
}

SHAPE long shape_switch_loop(const unsigned char *text, long sum)
{
    for (;; text++) {
        switch (*text) {
        case 0:
            return sum;
        case 1:
            sum++;
            break;
        case 2:
            sum *= 3;
            break;
        case 3:
            sum ^= sink;
            break;
        case 4:
            sum -= 9;
            break;
        default:
            sum <<= 1;
        }
    }
}

SHAPE long shape_labels(int kind, long value)
{
    static const void *const labels[] = {&&first, &&second, &&third};
    goto *labels[kind % 3];
first:
    value++;
second:
    value *= 3;
third:
    return value;
}

SHAPE long shape_label_offsets(int kind, long value)
{
    static const int offsets[] = {0, int((char *)&&second - (char *)&&first),
                                  int((char *)&&third - (char *)&&first)};
    goto *((char *)&&first + offsets[kind % 3]);
first:
    value++;
second:
    value *= 3;
third:
    return value;
}

SHAPE void shape_loop_at_entry(volatile long *count)
{
    while (--*count > 0)
        ;
}

SHAPE long shape_throw(long value)
{
    if (value % 5 == 0)
        throw std::runtime_error("fifth");
    return value;
}

SHAPE long shape_catch(long (*function)(long), long value)
{
    struct Guard {
        ~Guard()
        {
            sink = sink + 1;
        }
    };
    try {
        Guard guard;
        return function(value) + 1;
    } catch (const std::exception &) {
        return -1;
    }
}

SHAPE long shape_red_zone(long value)
{
    volatile long kept[4] = {value, value + 1, value + 2, value + 3};
    return kept[value & 3] < 20 ? kept[0] : kept[3];
}

SHAPE double shape_float(double value)
{
    return value < 10 ? value * 0.5 : value + 0.25;
}

int main()
{
    static const unsigned char text[] = {1, 2, 3, 4, 5, 1, 2, 0};
    for (int i = 0; i < ROUNDS; i++) {
        volatile long count = i % 4;
        shape_loop_at_entry(&count);
        printf("%ld %ld %ld %ld %ld %ld %g\n", shape_switch(i % 8, i),
               shape_switch_loop(text + i % 7, i), shape_labels(i, i), shape_label_offsets(i, i),
               shape_catch(shape_throw, i), shape_red_zone(i), shape_float(i));
    }
}
