// Functions of one to four bytes packed back to back, with no padding between them.
// build: cc -Os -g -falign-functions=1 -fno-toplevel-reorder -fcf-protection=none {src} -o {out}
// trace: one_byte two_bytes three_bytes four_bytes
// may-skip: one_byte two_bytes three_bytes four_bytes
// expect: one_byte calls=1000 returns=1000
// expect: two_bytes calls=1000 returns=1000
// expect: three_bytes calls=1000 returns=1000
// expect: four_bytes calls=1000 returns=1000
#include <stdint.h>
#include <stdio.h>

__attribute__((noipa)) int neighbour(int x);

__attribute__((noipa)) void one_byte(void)
{
}
__attribute__((noipa)) int two_bytes(int x)
{
    return neighbour(x);
}
__attribute__((noipa)) int three_bytes(int x)
{
    return x;
}
__attribute__((noipa)) int four_bytes(int x)
{
    return x + 1;
}
__attribute__((noipa)) int neighbour(int x)
{
    return x * 2;
}

static int distance(void *from, void *to)
{
    return (uintptr_t)to - (uintptr_t)from;
}

int main(void)
{
    int (*volatile indirect)(int) = three_bytes;
    long sum = 0;
    for (int i = 0; i < 1000; i++) {
        one_byte();
        sum += two_bytes(i) + indirect(i) + four_bytes(i) + neighbour(i);
    }
    int span = distance(one_byte, neighbour);
    printf("sum %ld, four functions in %d bytes\n", sum, span);
    return sum != 2998000 || span != 1 + 2 + 3 + 4;
}
