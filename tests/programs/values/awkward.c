// lint: -DWIDTH=short
#include "awkward.h"

#define KEEP __attribute__((noipa))

KEEP number shielded(number first, unsigned second)
{
    return first + second;
}
KEEP handler *choose(const char *const name, handler *fallback, size_t size)
{
    return fallback;
}
KEEP void (*install(int signal, void (*action)(int code)))(int)
{
    return action;
}
KEEP int renamed(struct pair pair, char *words[])
{
    return pair.left;
}
KEEP int second(unsigned long value)
{
    return 2;
}

int main(void)
{
    shielded(-5, 1);
    choose("name", NULL, 3);
    install(9, NULL);
    renamed((struct pair){1, 2, NULL}, (char *[]){"word"});
    return second(8) != 2;
}
