// With -fipa-ra a caller keeps values in every caller-saved register that its callee leaves alone.
// build: cc -O2 -g -fipa-ra -fno-tree-vectorize {src} -o {out}
// trace: leaf
// expect: leaf calls=50000 returns=50000
#include <stdio.h>

#define INTEGERS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12)
#define DOUBLES(X) INTEGERS(X) X(13) X(14) X(15)

static volatile long integers_in[13], integers_out[13];
static volatile double doubles_in[16], doubles_out[16];
static volatile long leaf_calls;

// Not noipa: the caller has to see which registers this function uses.
__attribute__((noinline, noclone)) static void leaf(void)
{
    leaf_calls++;
}

#define LOAD_INTEGER(n) long integer##n = integers_in[n];
#define LOAD_DOUBLE(n) double double##n = doubles_in[n];
#define STORE_INTEGER(n) integers_out[n] = integer##n;
#define STORE_DOUBLE(n) doubles_out[n] = double##n;

__attribute__((noipa)) static void copy_across_call(void)
{
    INTEGERS(LOAD_INTEGER)
    DOUBLES(LOAD_DOUBLE)
    leaf();
    INTEGERS(STORE_INTEGER)
    DOUBLES(STORE_DOUBLE)
}

int main(void)
{
    int wrong = 0;
    for (long round = 0; round < 50000; round++) {
        for (int i = 0; i < 13; i++)
            integers_in[i] = round * 100 + i;
        for (int i = 0; i < 16; i++)
            doubles_in[i] = round * 100 + i + 0.5;
        copy_across_call();
        for (int i = 0; i < 13; i++)
            wrong += integers_out[i] != integers_in[i];
        for (int i = 0; i < 16; i++)
            wrong += doubles_out[i] != doubles_in[i];
    }
    printf("wrong %d, calls %ld\n", wrong, leaf_calls);
    return wrong != 0 || leaf_calls != 50000;
}
