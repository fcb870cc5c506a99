// Functions that gcc folds itself: by an alias, by a jump, and by dropping one.
#include <stdio.h>

#define APART __attribute__((noinline))
#define BODY(text, number)                                                                         \
    for (int i = 0; i < (number); i++) {                                                           \
        printf(text "%d\n", i *(number));                                                          \
        if (i % 3)                                                                                 \
            puts(text);                                                                            \
        else                                                                                       \
            fprintf(stdout, "%d %d\n", i, number);                                                 \
        if (i % 7 == 5)                                                                            \
            printf("%d%d\n", number, number);                                                      \
    }                                                                                              \
    return (number)*9

APART static int alias_one(int one)
{
    BODY("alias", one);
}

APART static int alias_two(int two)
{
    BODY("alias", two);
}

int jump_one(int one)
{
    BODY("jump", one);
}

int jump_two(int two)
{
    BODY("jump", two);
}

APART static int clone_one(int one)
{
    BODY("clone", one);
}

APART static int clone_two(int two)
{
    BODY("clone", two);
}

// It only looks like the jump that gcc leaves.
APART int wrapper(int number)
{
    return alias_one(number);
}

APART static int work(int one)
{
    int (*volatile by_pointer)(int) = jump_two;
    int sum = alias_one(one) + alias_two(one + 1) + alias_two(one + 2);
    sum += jump_one(one) + jump_two(one + 1) + by_pointer(one + 2);
    return sum + clone_one(2) + clone_two(2);
}

int main(int count, char **words)
{
    return work(count) == 0 && words;
}
