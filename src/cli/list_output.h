// Prints the rows of `graft list`, for people or as JSON.
#pragma once

#include "plan/listing.h"
#include "views/output.h"

struct list_output {
    struct output *out;
    bool is_json;
    const struct image_facts *object; // that the next rows belong to
    size_t row_count;                 // so far
};

void list_output_functions(struct list_output *output, const struct listed_functions *rows);
void list_output_sites(struct list_output *output, const struct listed_sites *rows);
void list_output_variables(struct list_output *output, const struct listed_variables *rows);
