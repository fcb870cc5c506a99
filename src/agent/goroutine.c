#include "agent/goroutine.h"

#include "agent/tally.h"

enum { DEPTH_BITS = 31, FRAME_ID_BITS = 16 }; // Go limits a stack to 2 GB

// A zeroed one stands for any stack that is not a goroutine's.
struct goroutine {
    uint64_t g, id;
    uint64_t depth; // of the stack pointer
};

// The runtime sets the thread's `g` before or after it switches stacks, and a signal handler starts
// with that of the code that it has interrupted. So `g` counts only if the hit is on its stack.
static inline struct goroutine find_goroutine(const struct agent *agent,
                                              const struct program *program, const struct hit *hit)
{
    const struct program_go *go = &program->go;
    int64_t offset = go->g_offset_addr ? *(const int64_t *)go->g_offset_addr : go->g_offset;
    uint64_t g = offset < 0 && runtime_thread_pointer(agent) ? cpu_thread_load(offset) : 0;
    if (g < CPU_PAGE_BYTES) // the runtime tests the place with a small number
        return (struct goroutine){0};
    const struct range *stack = (const struct range *)g; // every version's `g` starts with it
    uint64_t id = *(const uint64_t *)(g + go->id_offset), depth = stack->end - hit->frame;
    bool is_on_it = id && hit->frame >= stack->start && depth - 1 < (1ULL << DEPTH_BITS) - 1;
    return is_on_it ? (struct goroutine){g, id, depth} : (struct goroutine){0};
}

static uint64_t frame_at(uint64_t id, uint64_t depth)
{
    uint64_t above = 1 << FRAME_ID_BITS | id % (1 << FRAME_ID_BITS);
    return ((above + 1) << DEPTH_BITS) - depth;
}

// Records are found through a page of pointers for each page of keys. Most goroutines use little of
// their stacks, so near the top the neighbours in memory share pages, with a strip of each apiece.
// The highest bit sets the keys apart from addresses.
static uint64_t key_at(uint64_t g, uint64_t depth)
{
    enum { G_BITS = 8, STRIP_BITS = 7, STRIPS = 1 << (STACK_PAGE_BITS - STRIP_BITS) };
    enum { PAGE_BYTES = 1 << STACK_PAGE_BITS, COLUMN_BITS = 31, SCATTER = 0x2545f491 };
    uint64_t column = g >> G_BITS; // a `g` is larger than that
    uint64_t row = STRIPS + depth / PAGE_BYTES, offset = depth % PAGE_BYTES;
    if (depth < PAGE_BYTES) {
        row = depth >> STRIP_BITS;
        offset = (column % STRIPS) << STRIP_BITS | depth % (1 << STRIP_BITS);
        column /= STRIPS;
    }
    // Only a page's low bits go into its hash.
    uint64_t page = row << COLUMN_BITS | (column + row * SCATTER) % (1ULL << COLUMN_BITS);
    return 1ULL << 63 | page << STACK_PAGE_BITS | offset;
}

// Go signals a goroutine until it finds it in Go's own code. One that calls a small traced function
// in a loop is hardly ever there, and a collection would wait for a good part of a second. So while
// Go is trying, a return is made to miss the cache, which holds the goroutine in its caller.
static void invite_preemption(uint64_t g, const struct hit *hit)
{
    enum { STACK_GUARD_AT = sizeof(struct range), PREEMPTION_REQUEST = -1314 };
    if (load_relaxed((const int64_t *)(g + STACK_GUARD_AT)) == PREEMPTION_REQUEST)
        cpu_evict(cpu_return_address(hit));
}

struct call_place goroutine_place(const struct agent *agent, const struct program *program,
                                  struct hit *hit)
{
    struct goroutine self = find_goroutine(agent, program, hit);
    hit->goroutine = self.id;
    if (self.id && (program->role == ROLE_EXIT || program->role == ROLE_RETURN))
        invite_preemption(self.g, hit);
    return self.id ? (struct call_place){key_at(self.g, self.depth), frame_at(self.id, self.depth)}
                   : (struct call_place){hit->frame, hit->frame};
}

uint64_t goroutine_top_key(const struct agent *agent, const struct program *program,
                           const struct hit *hit)
{
    return key_at(find_goroutine(agent, program, hit).g, 0);
}

struct range goroutine_stack(const struct agent *agent, const struct program *program,
                             const struct hit *hit)
{
    return (struct range){hit->frame, hit->frame + find_goroutine(agent, program, hit).depth};
}

// No call has depth 0. That record keeps the depth down to which a panic may have left calls open.
static uint64_t *panic_depth(struct return_record *top)
{
    return &top->saved[0];
}

void goroutine_note_panic(const struct agent *agent, const struct program *program,
                          const struct hit *hit)
{
    struct goroutine self = find_goroutine(agent, program, hit);
    if (!self.id)
        return;
    uint64_t key = key_at(self.g, 0);
    struct return_record *top = records_peek(agent, key) ?: records_add(agent, key);
    if (top && *panic_depth(top) < self.depth)
        *panic_depth(top) = self.depth;
}

static bool close_between(struct agent *agent, struct goroutine self, uint64_t least, uint64_t most)
{
    bool has_any = false;
    for (uint64_t depth = most; depth >= least; depth -= sizeof depth) {
        struct return_record *record = records_peek(agent, key_at(self.g, depth));
        if (record && record->return_address) {
            if (record->frame == frame_at(self.id, depth)) {
                tally_note_unwound(agent, record);
                has_any = true;
            }
            open_calls_close(record);
        }
    }
    return has_any;
}

bool goroutine_unwind(struct agent *agent, const struct program *program, struct hit *hit)
{
    struct goroutine self = find_goroutine(agent, program, hit);
    if (!self.id)
        return false;
    struct return_record *top = records_peek(agent, key_at(self.g, 0));
    uint64_t least = self.depth, most = top ? *panic_depth(top) : 0;
    if (program->role == ROLE_ON_GOEXIT) {
        least = sizeof least;
        most = most > self.depth ? most : self.depth;
    }
    if (most < least)
        return false;
    if (top)
        *panic_depth(top) = least - sizeof least;
    if (!close_between(agent, self, least, most))
        return false;
    cpu_set_hook_values(hit, frame_at(self.id, least) + 1, 0);
    return true;
}
