// Each line is a letter and a clause: = for --field, c for --context, k for --key, b for --by, s
// for
// --sum, and any other for --filter. They are compiled for functions with numbers, strings, structs
// and containers.
#include "fuzz.h"

#include <string.h>

static void add_span(struct request *request, const char *key)
{
    struct selector *start = request_add(request, SELECTOR_INSTRUCTION, "serve");
    start->until = "texts";
    request_push(request, &start->keys, key);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_free char *text = xstrndup((const char *)data, size);
    struct request request = {0};
    __attribute__((cleanup(grouping_fini))) struct grouping grouping = {0};
    struct tally_request tally = {.grouping = &grouping};
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (*line == '=')
            request_push(&request, &request.common.fields, line + 1);
        else if (*line == 'c')
            request_push(&request, &request.common.contexts, line + 1);
        else if (*line == 'k')
            add_span(&request, line + 1);
        else if (*line == 'b' || *line == 's')
            request.tally =
                error_discard(*line == 'b' ? grouping_add_key(&grouping, line + 1)
                                           : grouping_set_measure(&grouping, MEASURE_SUM, line + 1))
                    ? NULL
                    : &tally;
        else if (*line)
            request_push(&request, &request.common.filters, line + 1);
    }
    static const char *const functions[] = {"numbers", "texts", "serve", "fill"};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        request_add(&request, SELECTOR_FUNCTION, functions[i]);
    fuzz_plan(&request);
    return 0;
}
