// Each line is a letter and a selector: f for --function, x for --exclude, p for --probe, u for
// --under, r for --prune, S for --source, i for --function with --inlined, c for
// --called-from, and any other for --sdt.
#include "fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_free char *text = xstrndup((const char *)data, size);
    struct request request = {0};
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (*line == 'f')
            request_add(&request, SELECTOR_FUNCTION, line + 1);
        else if (*line == 'x')
            request_push(&request, &request.excludes, line + 1);
        else if (*line == 'u' || *line == 'r')
            request_push(&request, &request.scopes[*line == 'u' ? SCOPE_UNDER : SCOPE_PRUNE].texts,
                         line + 1);
        else if (*line == 'c')
            request_push(&request, &request_current_settings(&request)->callers, line + 1);
        else if (*line == 'p')
            request_add(&request, SELECTOR_INSTRUCTION, line + 1);
        else if (*line == 'S')
            request_add(&request, SELECTOR_SOURCE, line + 1);
        else if (*line == 'i')
            request_add(&request, SELECTOR_FUNCTION, line + 1)->settings.takes_inlined = true;
        else if (*line)
            request_add(&request, SELECTOR_SDT, line + 1);
    }
    fuzz_plan(&request);
    return 0;
}
