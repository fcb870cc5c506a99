// The input is the argument list of a sys/sdt.h note.
#include "args/sdt_operands.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_free char *text = xstrndup((const char *)data, size);
    scoped_arena arena = {0};
    scoped_vec struct sdt_operands operands = {0};
    sdt_operands_parse(&arena, fuzz_sample(), text, &operands);
    return 0;
}
