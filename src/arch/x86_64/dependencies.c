// Finds which writes of a patch depend on which others. A short jump needs its island. A branch
// that was moved or redirected leads to the copy of its target, which is stale once the program
// changes that. And a window needs the branches that led inside it to stay redirected.
#include "arch/dependencies.h"

#include "arch/x86_64/instruction.h"
#include "base/map.h"

struct dependency_scan {
    const struct image *image;
    const struct patch_set *set;
    struct map islands, jumps, moved; // sets of addresses
    vec(struct dependency) branches;  // from each diverted instruction to where it led
};

static bool is_jump(const struct patch_write *write)
{
    return write->size == NEAR_JUMP_SIZE || write->size == SHORT_JUMP_SIZE;
}

// Where the distance at the end of `bytes` leads.
static uint64_t lead_of(const uint8_t *bytes, size_t size, uint64_t address)
{
    return address + size +
           (size > SHORT_JUMP_SIZE ? read_distance(bytes + size - sizeof(int32_t))
                                   : read_short_distance(bytes + size - 1));
}

static void survey_window(struct dependency_scan *survey, uint64_t address)
{
    map_put(&survey->jumps, address, survey);
    for (size_t size, offset;;) {
        const uint8_t *bytes = image_bytes_from(survey->image, address, &size);
        struct instruction instruction;
        if (!bytes || !instruction_decode(bytes, size, address, &instruction))
            return;
        map_put(&survey->moved, address, survey);
        uint64_t next = instruction_end(&instruction);
        if (instruction_is_direct(&instruction))
            vec_push(&survey->branches, (struct dependency){address, instruction.target});
        if (!patch_set_moved(survey->set, next, &offset)) {
            bool falls_through = instruction_continues(&instruction) &&
                                 !instruction_is_call(&instruction) &&
                                 !instruction_is_filler(&instruction);
            if (falls_through)
                vec_push(&survey->branches, (struct dependency){address, next});
            return;
        }
        address = next;
    }
}

void dependencies_list(const struct image *image, const struct patch_set *set, uint64_t bias,
                       const struct patch_write *writes, struct dependencies *dependencies)
{
    struct dependency_scan survey = {.image = image, .set = set};
    scoped_vec struct addresses islands = {0};
    patch_set_list_islands(set, 0, &islands);
    vec_each (island, &islands)
        map_put(&survey.islands, *island, &survey);

    for (const struct patch_write *write = writes; write < writes + patch_set_write_count(set);
         write++) {
        uint64_t address = write->remote_addr - bias;
        if (!write->size || map_get(&survey.islands, address))
            continue;
        if (write->size <= SHORT_JUMP_SIZE)
            vec_push(dependencies,
                     (struct dependency){address, lead_of(write->bytes, write->size, address)});
        if (is_jump(write)) {
            survey_window(&survey, address);
        } else {
            uint64_t target = lead_of(write->original, write->size, address);
            map_put(&survey.moved, target, &survey);
            vec_push(&survey.branches, (struct dependency){address, target});
        }
    }
    vec_each (branch, &survey.branches) {
        if (!map_get(&survey.moved, branch->needed))
            continue;
        vec_push(dependencies, *branch);
        if (!map_get(&survey.jumps, branch->needed))
            vec_push(dependencies, (struct dependency){branch->needed, branch->user});
    }
    map_fini(&survey.islands);
    map_fini(&survey.jumps);
    map_fini(&survey.moved);
    vec_fini(&survey.branches);
}

bool patch_is_breakpoint(uint8_t byte)
{
    return byte == OPCODE_INT3;
}
