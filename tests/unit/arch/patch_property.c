// Runs generated code with and without patches. Registers, flags, data and stack must be the same,
// and each prelude must run as often as single-stepping the original says. That must hold when only
// some writes have landed, and when they land or are undone between two instructions. In two
// of three programs, some functions have their exits probed as well.
//
// GRAFT_SEEDS=N tries N programs.
#include "arch/patch.h"
#include "arch/x86_64/code.h"

#include "exit_checks.h"

enum { PRELUDE_SIZE = 32 };

static void add_site(uint64_t address, enum site_kind kind)
{
    size_t place = below(&trial.specimen, trial.sites.count + 1);
    struct site site = {.address = address, .kind = kind};
    vec_push(&trial.sites, site);
    *vec_last(&trial.sites) = trial.sites.items[place];
    trial.sites.items[place] = site;
}

static void choose_instructions(const struct routine *routine, const struct step *step,
                                size_t percent)
{
    struct instruction at = {0};
    for (uint64_t address = step->address; address < code_end(step); address += at.size) {
        assert_true(code_decode(code_of(trial.image), address, &at));
        trial.is_loop[address - TEXT] = at.flow == FLOW_BRANCH && at.target <= head_of(routine);
        // A site on ENDBR64 counts for the instruction after it, which a branch may enter.
        if (below(&trial.specimen, 100) < percent && at.mnemonic != ZYDIS_MNEMONIC_ENDBR64)
            add_site(address, at.flow == FLOW_SYSCALL ? SITE_SYSCALL : SITE_INSTRUCTION);
    }
}

static void choose_sites(bool has_exits)
{
    struct specimen *specimen = &trial.specimen;
    size_t percent = has_exits || below(specimen, 2) ? below(specimen, 10) : below(specimen, 101);
    trial.sites.count = 0;
    for (struct routine *routine = specimen->routines; routine < routines_end(specimen);
         routine++) {
        if (is_function(specimen, routine) && below(specimen, 4))
            add_site(routine->address, SITE_ENTRY);
        for (struct step *step = routine->steps; step < routine->steps + routine->count; step++)
            choose_instructions(routine, step, percent);
    }
    for (size_t i = 0; has_exits && i < trial.sites.count; i++)
        if (trial.sites.items[i].kind == SITE_ENTRY && below(specimen, 4))
            returns_watch(&trial.returns, trial.sites.items[i].address, i);
    returns_add_sites(&trial.returns, trial.image, &trial.sites);
    assert_true(trial.sites.count <= MAX_SITES);
    vec_each (site, &trial.sites)
        site->prelude_size = PRELUDE_SIZE;
    describe_exit_preludes();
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

static void make_patches(void)
{
    trial.set = patch_set_new(trial.image, trial.sites.items, trial.sites.count);
    trial.write_count = patch_set_write_count(trial.set);
    assert_true(trial.write_count <= COUNT_OF(trial.writes));
    assert_true(patch_set_code_size(trial.set) <= STUB - NEW_CODE);
    assert_null(patch_set_emit(trial.set, trial.bias, trial.bias + NEW_CODE,
                               trial.memory + NEW_CODE, trial.writes));
    for (size_t i = 0; i < trial.sites.count; i++)
        if (!patch_set_refusal(trial.set, i) && !is_exit_site(i))
            write_prelude(NEW_CODE + patch_set_prelude_offset(trial.set, i), COUNTERS + 8 * i);
    returns_settle(&trial.returns, trial.image, trial.set);
    write_exit_preludes();
}

// Another function's branch to just after ENDBR64 enters the function too.
static uint64_t entries_at(size_t offset)
{
    const struct function *function = image_function_at(trial.image, TEXT + offset);
    bool is_marked =
        function->size > 4 && memcmp(trial.specimen.file.text + offset, landing.bytes.at, 4) == 0;
    return is_marked ? trial.entries[offset] + trial.entries[offset + 4] - trial.runs[offset]
                     : trial.entries[offset];
}

// Returns the number of sites that were patched.
static size_t check_counts(void)
{
    size_t patched = 0;
    for (size_t i = 0; i < trial.sites.count; i++) {
        const struct site *site = &trial.sites.items[i];
        if (patch_set_refusal(trial.set, i))
            continue;
        patched++;
        if (is_exit_site(i))
            continue;
        uint64_t count = 0;
        memcpy(&count, trial.memory + COUNTERS + 8 * i, sizeof count);
        uint64_t wanted = site->kind == SITE_ENTRY ? entries_at(site->address - TEXT)
                                                   : trial.runs[site->address - TEXT];
        if (count != wanted)
            fail_msg("seed %u: the site of kind %d at %#lx ran %lu times, not %lu", trial.seed,
                     site->kind, site->address, count, wanted);
    }
    return patched;
}

// Within a phase, any order must do.
static void shuffle_writes(void)
{
    for (size_t i = 1; i < trial.write_count; i++) {
        assert_true(trial.writes[i - 1].phase <= trial.writes[i].phase);
        size_t other = below(&trial.specimen, i + 1);
        struct patch_write write = trial.writes[i];
        if (trial.writes[other].phase == write.phase) {
            trial.writes[i] = trial.writes[other];
            trial.writes[other] = write;
        }
    }
}

static void set_writes(size_t count, bool is_patched)
{
    for (const struct patch_write *write = trial.writes; write < trial.writes + count; write++)
        memcpy(trial.memory + (write->remote_addr - trial.bias),
               is_patched ? write->bytes : write->original, write->size);
}

static void patch_at_step(greg_t *registers)
{
    size_t offset = 0;
    if (trial.steps++ != trial.chosen_step)
        return;
    if (patch_set_moved(trial.set, (uint64_t)registers[REG_RIP] - trial.bias, &offset))
        registers[REG_RIP] = (greg_t)(trial.memory + NEW_CODE + offset);
    set_writes(trial.write_count, true);
}

static void undo_at_step(greg_t *registers)
{
    if (trial.steps++ != trial.chosen_step)
        return;
    for (size_t i = 0; i < trial.write_count; i++) {
        uint64_t target = patch_write_leads(&trial.writes[i], (uint64_t)registers[REG_RIP]);
        if (target - trial.bias - NEW_CODE < MEMORY_SIZE - NEW_CODE)
            registers[REG_RIP] = (greg_t)target;
    }
    set_writes(trial.write_count, false);
}

static void check_run(void (*on_step)(greg_t *registers), const struct machine *wanted,
                      const char *what)
{
    static struct machine got;
    forget_hits();
    run(on_step, &got);
    // The preludes of exits use the stack below its pointer.
    if (trial.returns.exits.count)
        memcpy(got.data_and_stack + PAGE, wanted->data_and_stack + PAGE,
               trial.history.items->stack - trial.bias - STACK);
    if (memcmp(&got, wanted, sizeof got) != 0)
        fail_msg("seed %u differs %s", trial.seed, what);
}

// The program reads only the first bytes of its data, but all must stay.
static void check_data(void)
{
    for (struct routine *routine = trial.specimen.routines; routine < routines_end(&trial.specimen);
         routine++) {
        for (struct step *step = routine->steps; step < routine->steps + routine->count; step++) {
            uint64_t data = code_end(step);
            if (memcmp(trial.memory + data, trial.specimen.file.text + data - TEXT,
                       step->data_size) != 0)
                fail_msg("seed %u: the data at %#lx has changed", trial.seed, data);
            vec_each (site, &trial.returns.exits)
                if (site->exit.address - data < step->data_size)
                    fail_msg("seed %u: the data at %#lx has an exit", trial.seed, data);
        }
    }
}

static size_t try_seed(unsigned seed)
{
    static struct machine original;
    load(seed);
    choose_sites(seed % 3);
    run_original(&original);
    size_t steps = trial.steps;
    make_patches();
    shuffle_writes();

    for (size_t count = 0; count <= trial.write_count; count++) {
        set_writes(count, true);
        check_run(NULL, &original, "with patches");
    }
    size_t patched = check_counts();
    check_data();
    check_hits();
    check_calls();
    trial.chosen_step = below(&trial.specimen, 2 * steps);
    check_run(undo_at_step, &original, "when patches are undone");
    set_writes(trial.write_count, false);
    assert_memory_equal(trial.memory + TEXT, trial.specimen.file.text, PAGE);
    trial.chosen_step = below(&trial.specimen, steps);
    check_run(patch_at_step, &original, "when patches land");

    returns_fini(&trial.returns);
    trial.returns = (struct returns){0};
    patch_set_free(trial.set);
    image_free(trial.image);
    return patched;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)info;
    uint64_t address = (uint64_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    fail_msg("seed %u: signal %d at %#lx", trial.seed, number, address - trial.bias);
}

static void handle(int number, void (*handler)(int number, siginfo_t *info, void *context))
{
    sigaction(number,
              &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
}

static void patched_code_behaves_as_before(void **state)
{
    (void)state;
    static char signal_stack[1 << 16];
    stack_t before;
    assert_int_equal(
        sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, &before), 0);
    handle(SIGTRAP, on_trap);
    handle(SIGSEGV, on_fault);
    handle(SIGILL, on_fault);
    trial.memory = mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(trial.memory, MAP_FAILED);
    trial.bias = (uintptr_t)trial.memory;
    write_stub();

    const char *seeds = getenv("GRAFT_SEEDS");
    size_t sites = 0, patched = 0;
    for (unsigned seed = seeds ? (unsigned)strtoul(seeds, NULL, 10) : 1500; seed; seed--) {
        patched += try_seed(seed);
        sites += trial.sites.count;
    }
    print_message("patched %zu of %zu sites\n", patched, sites);
    assert_true(patched > sites * 8 / 10);
    check_coverage();
    sigaltstack(&before, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(patched_code_behaves_as_before)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
