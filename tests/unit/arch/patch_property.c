// Runs generated code with and without patches. Registers, flags, data and stack must be the same,
// and each prelude must run as often as single-stepping the original says. That must hold when only
// some writes have landed, and when they land or are undone between two instructions.
//
// GRAFT_SEEDS=N tries N programs.
#include "arch/patch.h"
#include "arch/x86_64/code.h"

#include "random_code.h"

#include <signal.h>
#include <ucontext.h>

enum { STACK = 0x4000, COUNTERS = 0x5000, NEW_CODE = 0x8000, MEMORY_SIZE = 0x20000 };
enum { MAX_SITES = 512, TRAP_FLAG = 0x100, ARITHMETIC_FLAGS = 0x8d5 };

struct machine {
    uint64_t registers[15], flags;
    uint8_t data_and_stack[2 * PAGE];
};

// Pops the registers and flags from the top of the generated code's stack, and pushes them back.
void run_on_stack(void *stack, void *entry);
extern const char run_returned[];
__asm__(".pushsection .bss; caller_stack: .quad 0; callee: .quad 0; .popsection\n"
        ".pushsection .text\n"
        "run_on_stack:\n"
        "    .irp r, rbx, rbp, r12, r13, r14, r15; push %\\r; .endr\n"
        "    mov %rsp, caller_stack(%rip)\n"
        "    mov %rsi, callee(%rip)\n"
        "    mov %rdi, %rsp\n"
        "    .irp r, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "    pop %\\r; .endr\n"
        "    popfq\n"
        "    lea -128(%rsp), %rsp\n"
        "    call *callee(%rip)\n"
        "run_returned:\n"
        "    lea 128(%rsp), %rsp\n"
        "    pushfq\n"
        "    .irp r, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax\n"
        "    push %\\r; .endr\n"
        "    mov caller_stack(%rip), %rsp\n"
        "    .irp r, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr\n"
        "    ret\n"
        ".popsection");

static struct trial {
    struct program program;
    uint8_t *memory;
    uint64_t bias;
    struct image *image;
    struct machine start;

    struct site sites[MAX_SITES];
    size_t site_count;
    struct patch_set *set;
    struct patch_write writes[4 * MAX_SITES];
    size_t write_count;

    void (*on_step)(greg_t *rip);
    size_t steps, chosen_step;
    uint64_t previous;
    uint64_t runs[PAGE], entries[PAGE];
    bool is_loop[PAGE]; // a branch to the start of its own function
} trial;

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (registers[REG_RIP] == (greg_t)run_returned)
        registers[REG_EFL] &= ~TRAP_FLAG;
    else if ((uint64_t)registers[REG_RIP] - trial.bias < MEMORY_SIZE)
        trial.on_step(&registers[REG_RIP]);
}

static void count_step(greg_t *rip)
{
    uint64_t offset = (uint64_t)*rip - trial.bias - TEXT, previous = trial.previous;
    // The processor takes no step between a system call and the instruction after it.
    if (memcmp(trial.program.file.text + previous, "\x0f\x05", 2) == 0 && offset != previous + 2)
        trial.runs[previous + 2]++;
    trial.runs[offset]++;
    bool has_looped = trial.is_loop[previous] && offset <= previous;
    trial.entries[offset] += !has_looped;
    trial.previous = offset;
    trial.steps++;
}

static void set_writes(size_t count, bool is_patched)
{
    for (const struct patch_write *write = trial.writes; write < trial.writes + count; write++)
        memcpy(trial.memory + (write->remote_addr - trial.bias),
               is_patched ? write->bytes : write->original, write->size);
}

static void patch_at_step(greg_t *rip)
{
    size_t offset = 0;
    if (trial.steps++ != trial.chosen_step)
        return;
    if (patch_set_moved(trial.set, (uint64_t)*rip - trial.bias, &offset))
        *rip = (greg_t)(trial.memory + NEW_CODE + offset);
    set_writes(trial.write_count, true);
}

static void undo_at_step(greg_t *rip)
{
    if (trial.steps++ != trial.chosen_step)
        return;
    for (size_t i = 0; i < trial.write_count; i++) {
        uint64_t target = patch_write_leads(&trial.writes[i], (uint64_t)*rip);
        if (target - trial.bias - NEW_CODE < MEMORY_SIZE - NEW_CODE)
            *rip = (greg_t)target;
    }
    set_writes(trial.write_count, false);
}

static void run(void (*on_step)(greg_t *rip), struct machine *result)
{
    enum { FRAME_SIZE = offsetof(struct machine, data_and_stack) };
    uint8_t *frame = trial.memory + STACK + PAGE - FRAME_SIZE;
    memcpy(trial.memory + DATA, trial.start.data_and_stack, sizeof trial.start.data_and_stack);
    memset(trial.memory + COUNTERS, 0, NEW_CODE - COUNTERS);
    trial.start.flags = (trial.start.flags & ARITHMETIC_FLAGS) | (on_step ? TRAP_FLAG : 0);
    memcpy(frame, &trial.start, FRAME_SIZE);
    trial.on_step = on_step;
    trial.steps = 0;
    run_on_stack(frame, trial.memory + TEXT);
    memcpy(result, frame, FRAME_SIZE);
    memcpy(result->data_and_stack, trial.memory + DATA, sizeof result->data_and_stack);
}

static void check_run(void (*on_step)(greg_t *rip), const struct machine *wanted, unsigned seed,
                      const char *what)
{
    static struct machine got;
    run(on_step, &got);
    if (memcmp(&got, wanted, sizeof got) != 0)
        fail_msg("seed %u differs %s", seed, what);
}

static void load(unsigned seed)
{
    struct program *program = &trial.program;
    generate(program, seed);
    trial.image = made_open(&program->file, program->text_size);
    memcpy(trial.memory, &program->file, sizeof program->file);
    for (size_t i = 0; i < COUNT_OF(trial.start.registers); i++)
        trial.start.registers[i] =
            below(program, 3) ? (uint64_t)jrand48(program->random) : below(program, 2);
    trial.start.flags = below(program, 1 << 12);
    memset(trial.start.data_and_stack, (int)seed, sizeof trial.start.data_and_stack);
    put_number(trial.start.data_and_stack + FUEL - DATA, 4, 4);
    for (size_t i = 0; i < program->count; i++)
        put_number(trial.start.data_and_stack + SLOTS - DATA + 8 * i,
                   trial.bias + program->routines[i].address, 8);
    trial.previous = PAGE - 2;
    memset(trial.runs, 0, sizeof trial.runs);
    memset(trial.entries, 0, sizeof trial.entries);
    memset(trial.is_loop, 0, sizeof trial.is_loop);
}

enum { PRELUDE_SIZE = 32 };

static void add_site(uint64_t address, enum site_kind kind)
{
    size_t place = below(&trial.program, trial.site_count + 1);
    trial.sites[trial.site_count++] = trial.sites[place];
    trial.sites[place] = (struct site){address, kind, PRELUDE_SIZE, {0}};
}

static void choose_sites(void)
{
    struct program *program = &trial.program;
    size_t percent = below(program, 2) ? below(program, 10) : below(program, 101);
    trial.site_count = 0;
    for (const struct routine *routine = program->routines;
         routine < program->routines + program->count; routine++) {
        if (below(program, 4))
            add_site(routine->address, SITE_ENTRY);
        struct instruction at;
        for (uint64_t address = routine->address; address < routine->end; address += at.size) {
            assert_true(code_decode(code_of(trial.image), address, &at));
            uint64_t head = routine->address + (routine->steps->shape == &landing ? 4 : 0);
            trial.is_loop[address - TEXT] = at.flow == FLOW_BRANCH && at.target <= head;
            // A site on ENDBR64 counts for the instruction after it, which a branch may enter.
            if (below(program, 100) < percent && at.mnemonic != ZYDIS_MNEMONIC_ENDBR64)
                add_site(address, at.flow == FLOW_SYSCALL ? SITE_SYSCALL : SITE_INSTRUCTION);
        }
    }
}

// Counts without touching the flags or the stack.
static void write_prelude(uint64_t address, uint64_t counter)
{
    static const char code[PRELUDE_SIZE + 1] = "\x48\x89\x05@@@@"  // mov [saved], rax
                                               "\x48\x8b\x05@@@@"  // mov rax, [counter]
                                               "\x48\x8d\x40\x01"  // lea rax, [rax+1]
                                               "\x48\x89\x05@@@@"  // mov [counter], rax
                                               "\x48\x8b\x05@@@@"; // mov rax, [saved]
    const uint64_t saved = NEW_CODE - 8, targets[] = {saved, counter, counter, saved};
    memcpy(trial.memory + address, code, PRELUDE_SIZE);
    const char *field = code;
    for (size_t i = 0; i < COUNT_OF(targets); i++, field += 4) {
        field = strstr(field, "@@@@");
        uint64_t at = address + (size_t)(field - code);
        put_number(trial.memory + at, targets[i] - at - 4, 4);
    }
}

static void emit(void)
{
    trial.set = patch_set_new(trial.image, trial.sites, trial.site_count);
    trial.write_count = patch_set_write_count(trial.set);
    assert_true(trial.write_count <= COUNT_OF(trial.writes));
    assert_true(patch_set_code_size(trial.set) <= MEMORY_SIZE - NEW_CODE);
    assert_null(patch_set_emit(trial.set, trial.bias, trial.bias + NEW_CODE,
                               trial.memory + NEW_CODE, trial.writes));
    for (size_t i = 0; i < trial.site_count; i++)
        if (!patch_set_refusal(trial.set, i))
            write_prelude(NEW_CODE + patch_set_prelude_offset(trial.set, i), COUNTERS + 8 * i);
}

// Another function's branch to just after ENDBR64 enters the function too.
static uint64_t entries_at(size_t offset)
{
    const struct function *function = image_function_at(trial.image, TEXT + offset);
    bool is_marked =
        function->size > 4 && memcmp(trial.program.file.text + offset, landing.bytes.at, 4) == 0;
    return is_marked ? trial.entries[offset] + trial.entries[offset + 4] - trial.runs[offset]
                     : trial.entries[offset];
}

// Returns the number of sites that were patched.
static size_t check_counts(unsigned seed)
{
    size_t patched = 0;
    for (size_t i = 0; i < trial.site_count; i++) {
        const struct site *site = &trial.sites[i];
        if (patch_set_refusal(trial.set, i))
            continue;
        uint64_t count = 0;
        memcpy(&count, trial.memory + COUNTERS + 8 * i, sizeof count);
        uint64_t wanted = site->kind == SITE_ENTRY ? entries_at(site->address - TEXT)
                                                   : trial.runs[site->address - TEXT];
        if (count != wanted)
            fail_msg("seed %u: the site of kind %d at %#lx ran %lu times, not %lu", seed,
                     site->kind, site->address, count, wanted);
        patched++;
    }
    return patched;
}

// Within a phase, any order must do.
static void shuffle_writes(void)
{
    for (size_t i = 1; i < trial.write_count; i++) {
        assert_true(trial.writes[i - 1].phase <= trial.writes[i].phase);
        size_t other = below(&trial.program, i + 1);
        struct patch_write write = trial.writes[i];
        if (trial.writes[other].phase == write.phase) {
            trial.writes[i] = trial.writes[other];
            trial.writes[other] = write;
        }
    }
}

static size_t try_seed(unsigned seed)
{
    static struct machine original;
    load(seed);
    choose_sites();
    run(count_step, &original);
    size_t steps = trial.steps;
    emit();
    shuffle_writes();

    for (size_t count = 0; count <= trial.write_count; count++) {
        set_writes(count, true);
        check_run(NULL, &original, seed, "with patches");
    }
    size_t patched = check_counts(seed);
    trial.chosen_step = below(&trial.program, 2 * steps);
    check_run(undo_at_step, &original, seed, "when patches are undone");
    set_writes(trial.write_count, false);
    assert_memory_equal(trial.memory + TEXT, trial.program.file.text, PAGE);
    trial.chosen_step = below(&trial.program, steps);
    check_run(patch_at_step, &original, seed, "when patches land");

    patch_set_free(trial.set);
    image_free(trial.image);
    return patched;
}

static void patched_code_behaves_as_before(void **state)
{
    (void)state;
    static char signal_stack[1 << 16];
    stack_t before;
    assert_int_equal(
        sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, &before), 0);
    sigaction(SIGTRAP,
              &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
    trial.memory = mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(trial.memory, MAP_FAILED);
    trial.bias = (uintptr_t)trial.memory;

    const char *seeds = getenv("GRAFT_SEEDS");
    size_t sites = 0, patched = 0;
    for (unsigned seed = seeds ? (unsigned)strtoul(seeds, NULL, 10) : 1000; seed; seed--) {
        patched += try_seed(seed);
        sites += trial.site_count;
    }
    print_message("patched %zu of %zu sites\n", patched, sites);
    assert_true(patched > sites * 8 / 10);
    sigaltstack(&before, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(patched_code_behaves_as_before)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
