// A chain of calls, in which each function calls the next of a list.
#pragma once

struct link {
    long (*call)(const struct link *rest);
};

enum { LINKS_PER_LIBRARY = 12 };
