// Keeps a preempted goroutine from resuming in the middle of a jump.
//
// Such a goroutine has the address of its next instruction on its stack. graft can't change that
// while it is parked, since Go dies of an address that it does not know in a stack that it walks.
// Nor can graft wait: of many goroutines in a loop, some are always inside its window. So a hook in
// the tail of runtime.asyncPreempt (arch/go_preemption.h) looks the address up as the goroutine
// resumes, and sends it to the moved instruction. From there on the goroutine is running, and Go
// neither scans its stack nor preempts it until it is back in the program's code.
//
// The hook is written before any other jump of its object, and undone after all.
#pragma once

#include "arch/go_preemption.h"

// A zeroed one is that of an object that is not Go.
struct resume_hook {
    struct go_preemption preemption; // zeroed unless the hook has a site
    size_t site;
    const char *obstacle; // why a Go object can have none, or NULL
};

struct resume_hook resume_hook_plan(struct image *image, bool is_main);

// Why no probe may be at this file address, or NULL.
const char *resume_hook_refusal(const struct resume_hook *hook, uint64_t address);

// The size of the table that the hook searches.
size_t resume_hook_table_size(const struct resume_hook *hook, const struct patch_set *set);

// The parts of a batch that is being built, as graft has them and as the process will.
struct resume_hook_output {
    uint64_t bias, code_addr, table_addr;
    uint8_t *code, *table;
    struct patch_write *writes;
};

// After patch_set_emit(): fills the hook's prelude and its table, and puts its write first.
void resume_hook_emit(const struct resume_hook *hook, const struct patch_set *set,
                      struct resume_hook_output output);

// Fails unless `writes`, of which there is at least one, may land in a process that is running.
MUST_USE struct error *resume_hook_check(const struct resume_hook *hook, uint64_t bias,
                                         const struct patch_write *writes);
