// The input is the file of --functions-from.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_write_file("list", data, size);
    struct request request = {0};
    request_add(&request, SELECTOR_WHITELIST, "list");
    fuzz_plan(&request);
    return 0;
}
