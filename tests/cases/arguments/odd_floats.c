// Floats of 16 and 128 bits: normal, subnormal, zero, infinite, and rounded to a double.
// build: gcc -O2 -g {src} -o {out}
// lint: -mavx512fp16
// trace: halves third
// call: halves {"a": -1.5, "b": 65504.0, "c": 5.960464477539063e-08, "d": 0.0, "e": "Infinity"} -> 1.5
// call: third {"x": -1.0, "zero": 0.0} -> -0.3333333333333333
#include "keep.h"

__extension__ typedef _Float16 half;

KEEP half halves(half a, half b, half c, half d, half e)
{
    return b > c && e > d ? -a : a;
}

KEEP __float128 third(__float128 x, __float128 zero)
{
    return x / 3 + zero;
}

int main(void)
{
    return halves(-1.5, 65504, 0x1p-24, 0, __builtin_inf()) < 0 || third(-1, 0) > 0;
}
