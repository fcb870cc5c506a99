// A function with a clone for each kind of processor.
#include <stdio.h>

__attribute__((target_clones("avx2", "default"))) int scale(int number)
{
    return printf("%d\n", number) + 3;
}

int main(int count, char **words)
{
    return scale(count) + scale(count + 1) == 0 && words;
}
