// A library of links with frames of different sizes. Build it with -DLINKS=NAME_OF_ITS_TABLE.
#include "links.h"

#define DEFINE_LINK(number)                                                                        \
    __attribute__((noipa)) static long link_##number(const struct link *rest)                      \
    {                                                                                              \
        volatile long kept[1 + (number)];                                                          \
        kept[number] = number;                                                                     \
        return rest->call(rest + 1) + kept[number] + (rest->call != link_##number);                \
    }
#define LIST_LINK(number) {link_##number},
#define EACH(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11)

#ifndef LINKS
#define LINKS links
#endif

EACH(DEFINE_LINK)

const struct link LINKS[LINKS_PER_LIBRARY] = {EACH(LIST_LINK)};
