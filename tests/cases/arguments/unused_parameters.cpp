// Parameters that the function ignores, which clang may leave out of DWARF or locate wrongly.
// build: {cxx} {opt} -g {src} -o {out}
// trace: forgets far
// call: forgets {"big": {"v": [1, 2, 3]}, "n": 4} -> 5
// call: far {"f": 6, "owner": {"fd": 7}} -> 28
#include "keep.h"

struct Owner {
    int fd;
    ~Owner()
    {
        USE(fd);
    }
};
struct Big {
    long v[3];
};

static volatile int one = 1;

KEEP long forgets(Owner unused, Big big, int n)
{
    return big.v[0] + n;
}
static __attribute__((noinline)) int far(int a, int b, int c, int d, int e, int f, Owner owner)
{
    USE(owner);
    return a + b + c + d + e + f + owner.fd;
}

int main()
{
    int n = one;
    return forgets({0}, {{1, 2, 3}}, 4) != 5 ||
           far(n, n + 1, n + 2, n + 3, n + 4, n + 5, {7}) != 28;
}
