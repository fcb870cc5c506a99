// The input is a Go program: its DWARF, its symbols, its table of functions and its code.
#include "args/layout.h"
#include "args/values.h"
#include "base/file.h"
#include "fuzz.h"

#include <sys/mman.h>

enum { MAX_FUNCTIONS = 16 };

static void lay_out(struct values *values, const struct call_values *call)
{
    struct value_options options = {.follows_pointers = true, .max_string = DEFAULT_MAX_STRING};
    for (size_t i = 0; i < call->parameter_count; i++)
        layout_field(values, &call->parameters[i], FIELD_ARGUMENT, options);
    if (call->result)
        layout_field(values, call->result, FIELD_RESULT, options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("program", MFD_CLOEXEC);
    fuzz_require(file_write_fd(fd, "program", data, size));
    scoped(image) image = NULL;
    scoped(error) error = image_open_fd(fd, "program", NULL, &image);
    if (error)
        return 0;
    scoped(values) values = values_new(image);
    size_t count = 0;
    const struct function *functions = image_own_functions(image, &count);
    for (size_t i = 0; i < count && i < MAX_FUNCTIONS; i++) {
        const struct call_values *call = values_of_function(values, NULL, &functions[i], NULL);
        if (call)
            lay_out(values, call);
    }
    return 0;
}
