#include "views/printer.h"

void *printer_new(size_t size, const struct observer_ops *ops, struct output *output)
{
    struct printer *printer = xcalloc(1, size);
    *printer = (struct printer){.observer.ops = ops, .output = *output};
    *output = (struct output){0};
    return printer;
}

const char *printer_ending_words(enum ending_kind kind)
{
    static const char *const words[] = {
        [ENDING_UNWOUND] = "unwound",
        [ENDING_SUSPENDED] = "suspended",
        [ENDING_FOLDED] = "ends in a tail call",
        [ENDING_UNFINISHED] = "unfinished",
        [ENDING_LOST] = "its end may be lost",
        [ENDING_UNRECORDED] = "entry only",
        [ENDING_CLIPPED] = "goes on",
    };
    return words[kind];
}

struct error *printer_flush(struct observer *observer, uint64_t now_ns)
{
    (void)now_ns;
    return printer_finish(observer);
}

struct error *printer_finish(struct observer *observer)
{
    return output_flush(&((struct printer *)observer)->output);
}

void printer_free(struct observer *observer)
{
    output_fini(&((struct printer *)observer)->output);
    free(observer);
}
