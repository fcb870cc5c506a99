// The input is a format that the traced program hands to printf.
#include "agent/format.c" // NOLINT(bugprone-suspicious-include): the agent is not in the library
#include "fuzz.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct format_values values;
    format_read(data, (uint32_t)size, &values);
    for (uint32_t i = 0; i < values.count; i++)
        if (!values.items[i].kind || !values.items[i].size)
            abort();
    return 0;
}
