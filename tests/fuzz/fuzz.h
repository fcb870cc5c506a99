// What the fuzz targets share. scripts/fuzz runs each in a folder that it may write to, beside a
// program named `sample` in which names and types are looked up.
#pragma once

#include "plan/plan.h"
#include "plan/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// For what no input can make fail.
void fuzz_require(struct error *error);

struct image *fuzz_sample(void);

// Opens an ELF file in memory that consists of `head`, with sound headers, and then `rest`.
struct image *fuzz_open_image(const void *head, size_t head_size, const void *rest,
                              size_t rest_size);

// Takes a request as far as `graft record` does before it patches anything, and finishes it.
void fuzz_plan(struct request *request);

void fuzz_write_file(const char *path, const void *bytes, size_t size);
