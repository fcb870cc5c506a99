// Enumerators whose digits do not fit in a signed 64-bit integer.
#include <cstdint>

enum Mask : uint64_t { LOW = 1, HIGHEST_THAT_FITS = INT64_MAX, TOP = 1ULL << 63 };
enum Sentinel : uint64_t { ALL = UINT64_MAX };
enum Offset : int64_t { LEAST = INT64_MIN, BACK = -1 };

static volatile uint64_t sum;

extern "C" __attribute__((noipa)) void take(Mask mask, Sentinel sentinel, Offset offset)
{
    sum = sum + mask + sentinel + offset;
}

int main()
{
    take(TOP, ALL, LEAST);
    take(HIGHEST_THAT_FITS, ALL, BACK);
}
