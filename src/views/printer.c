#include "views/printer.h"

#include "types/demangle.h"

#include <string.h>

void *printer_new(size_t size, const struct observer_ops *ops, struct output *output)
{
    struct printer *printer = xcalloc(1, size);
    *printer = (struct printer){.observer.ops = ops, .output = *output};
    *output = (struct output){0};
    return printer;
}

static const char *const ending_words[] = {
    [ENDING_UNWOUND] = "unwound",
    [ENDING_SUSPENDED] = "suspended",
    [ENDING_FOLDED] = "ends in a tail call",
    [ENDING_UNFINISHED] = "unfinished",
    [ENDING_LOST] = "its end may be lost",
    [ENDING_UNRECORDED] = "entry only",
    [ENDING_CLIPPED] = "goes on",
};

const char *printer_exception(struct arena *arena, const struct ending *ending)
{
    static const char start[] = "typeinfo name for ";
    // A star marks a type that is local to its file.
    const char *mangled = ending->exception + (*ending->exception == '*');
    const char *name = demangle_verbatim(arena, arena_format(arena, "_ZTS%s", mangled));
    return strncmp(name, start, strlen(start)) == 0 ? name + strlen(start) : mangled;
}

const char *printer_ending_words(const struct ending *ending)
{
    if (ending->is_doubtful)
        return ending_is_jump(ending) ? "left by a jump, pairing guessed" : "pairing guessed";
    return ending_is_jump(ending) ? "left by a jump" : ending_words[ending->kind];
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
