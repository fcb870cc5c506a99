// The inside of reader/catalog.h. catalog_parser.c takes the words of a line, catalog_classes.c
// makes classes of the lines that describe them, and catalog.c reads the file and its other lines.
#pragma once

#include "reader/registry.h"

enum { MAX_SHOWN = 256 };

struct catalog_parser {
    struct registry *registry;
    struct catalog *catalog;
    vec(struct measured_layout *) layouts;
    vec(const struct subject *) subjects;
    uint8_t shown[MAX_SHOWN]; // of the fields of the next class
    const char *file_start;
    uint64_t earlier_wait_cost_ns, earlier_unkept_cost_ns; // of the traces before this one
    char *rest;                                            // of the line
    bool is_bad; // once set, what the `catalog_next_` functions give is harmless but meaningless
};

char *catalog_next_word(struct catalog_parser *parser);
uint64_t catalog_next_number(struct catalog_parser *parser, uint64_t most);
uint32_t catalog_next_u32(struct catalog_parser *parser);
// A count of things that follow on the line, each of which takes some of it.
uint32_t catalog_checked_count(struct catalog_parser *parser, uint32_t count);
unsigned catalog_next_choice(struct catalog_parser *parser, const char *const *words);
const char *catalog_next_text_or_null(struct catalog_parser *parser);
const char *catalog_next_text(struct catalog_parser *parser);

// Each takes the rest of a line that starts with its word.
void catalog_add_layout(struct catalog_parser *parser);
void catalog_add_style(struct catalog_parser *parser);
void catalog_add_shown(struct catalog_parser *parser);
void catalog_add_subject(struct catalog_parser *parser);
void catalog_add_class(struct catalog_parser *parser);
