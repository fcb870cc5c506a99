#include "match/diagnosis.h"

#include <string.h>

const char *diagnosis_refuse(struct diagnosis *diagnosis, struct arena *arena, struct error *error)
{
    scoped(error) refusal = error;
    if (!diagnosis->message) {
        diagnosis->message = arena_strdup(arena, refusal->message);
        diagnosis->hint = refusal->hint ? arena_strdup(arena, refusal->hint) : NULL;
    }
    return arena_strndup(arena, refusal->message, strcspn(refusal->message, "\n"));
}

struct error *diagnosis_error(const struct diagnosis *diagnosis)
{
    if (diagnosis->is_met || !diagnosis->message)
        return NULL;
    struct error *error = error_usage("%s", diagnosis->message);
    if (diagnosis->origin)
        error = error_context(error, "%s", diagnosis->origin);
    return diagnosis->hint ? error_hint(error, "%s", diagnosis->hint) : error;
}
