// Each line is the name of a C++ type or of a symbol, mangled or not.
#include "fuzz.h"
#include "types/source_names.h"
#include "types/spelling.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    scoped_free char *text = xstrndup((const char *)data, size);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        scoped_free char *name = xstrdup(line); // so that a read past its end is noticed
        scoped_arena arena = {0};
        struct callee_spelling callee;
        spelling_fingerprint(name);
        spelling_bare_name(&arena, name);
        spelling_argument(&arena, name, -1);
        spelling_of_vtable(&arena, name);
        spelling_of_type_info(&arena, name);
        spelling_of_callee(&arena, name, &callee);
        source_names_key(&arena, name);
        source_names_are_variants(name, text);
    }
    return 0;
}
