// Takes the place of source_babeltrace.c where graft is built without libbabeltrace2.
#include "reader/source.h"

struct error *source_open_babeltrace(const struct foreign_session *session,
                                     struct registry *registry, struct source **out)
{
    (void)registry, (void)out;
    return error_hint(
        error_new("%s is not a graft trace, and this graft was built without libbabeltrace2",
                  session->folder),
        "install libbabeltrace2-dev, and build it again");
}
