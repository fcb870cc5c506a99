#include "libc/functions.h"

#include "libc/table.h"

#include <stdlib.h>
#include <string.h>

const char *libc_text_at(libc_text text)
{
    return text ? libc_texts + text : NULL;
}

static int compare_name(const void *name, const void *function)
{
    return strcmp(name, libc_texts + ((const struct libc_function *)function)->name);
}

const struct libc_function *libc_find_function(const char *name)
{
    // These read numbers as a later standard says, and are otherwise the same.
    if (strncmp(name, "__isoc99_", strlen("__isoc99_")) == 0 ||
        strncmp(name, "__isoc23_", strlen("__isoc23_")) == 0)
        name += strlen("__isoc99_");
    return bsearch(name, libc_functions, libc_function_count, sizeof *libc_functions, compare_name);
}

const char *libc_parameter_name(const struct libc_function *function, size_t index)
{
    return index < function->parameter_count
               ? libc_text_at(libc_parameters[function->first_parameter + index].name)
               : NULL;
}

const struct libc_note *libc_parameter_note(const struct libc_function *function, size_t index)
{
    return index < function->parameter_count
               ? &libc_notes[libc_parameters[function->first_parameter + index].note]
               : libc_notes;
}

const struct libc_member *libc_find_member(const char *name, uint32_t size)
{
    for (const struct libc_member *member = libc_members; member < libc_members + libc_member_count;
         member++)
        if ((!member->size || member->size == size) && strcmp(libc_texts + member->name, name) == 0)
            return member;
    return NULL;
}
