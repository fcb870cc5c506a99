// Ways of declaring a C function that are hard to take names from.
#include <stddef.h>

#ifndef WIDTH
#error "define WIDTH"
#endif

typedef WIDTH number;
typedef int handler(int);
struct pair {
    number left, right;
    int (*compare)(number, number);
};

number(shielded)(number first, unsigned second);
extern handler *choose(const char *const name, handler *, size_t) __attribute__((nonnull(1)));
void (*install(int signal, void (*action)(int code)))(int);
int renamed(struct pair pair, char *words[]) __asm__("real_name"), second(unsigned long);
