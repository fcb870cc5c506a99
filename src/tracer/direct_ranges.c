#include "tracer/direct_ranges.h"

#include "process/memory.h"

struct error *direct_ranges_store(const struct target *target, const struct loadout *loadout,
                                  bool are_permanent)
{
    struct range ranges[AGENT_MAX_RANGES];
    uint32_t count = 0;
    vec_each (loaded, loadout) {
        const struct image_facts *facts = image_facts(loaded->object->image);
        for (size_t i = 0;
             (are_permanent || loaded->object->role.is_main) && i < facts->segment_count; i++) {
            const Elf64_Phdr *segment = &facts->segments[i];
            uint64_t start = loaded->bias + segment->p_vaddr;
            const struct mapping *mapping = maps_at(&target->maps, start);
            if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && mapping &&
                mapping->is_readable && start + segment->p_filesz <= mapping->end &&
                count < AGENT_MAX_RANGES)
                ranges[count++] = (struct range){start, start + segment->p_filesz};
        }
    }
    TRY(memory_write(target->memory_fd, target->agent + offsetof(struct agent, ranges), ranges,
                     count * sizeof *ranges));
    return target_set(target, range_count, count);
}
