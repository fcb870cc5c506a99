// Takes the place of source_babeltrace.c where graft is built without libbabeltrace2.
#include "reader/source.h"

struct error *source_open_babeltrace(const char *folder, const struct strings *traces,
                                     struct registry *registry, struct source **out)
{
    (void)traces, (void)registry, (void)out;
    return error_hint(
        error_new("%s is not a graft trace, and this graft was built without libbabeltrace2",
                  folder),
        "install libbabeltrace2-dev, and build it again");
}
