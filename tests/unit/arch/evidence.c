// Which code counts as ordinary: hand-written functions of this program, and the C library's.
#include "arch/evidence.h"

#include "arch/exits.h"
#include "arch/x86_64/code.h"
#include "image/libraries.h"

#include "own_code.h"

#include <string.h>

// Enough plain functions that those before and after them are not each other's neighbours.
#define CROWD(body)                                                                                \
    __asm__(".pushsection .text; .rept 80; .cfi_startproc; " body                                  \
            "; .cfi_endproc; .endr; .popsection")
#define SAVE(reg) PUSH(reg) ".cfi_offset %" #reg ", -16; "

CROWD("ret");
FRAMED(leaf, "lea 1(%rdi), %rax; ret");
FRAMED(saves_rbx, SAVE(rbx) "mov %rdi, %rbx; call leaf; " POP(rbx) "ret");
FRAMED(has_cold, "jz has_cold.cold; ret");
FRAMED(has_cold.cold, "ud2");
BARE(has_no_rules, "ret");
FRAMED(changes_r12, "mov %rdi, %r12; ret");
FRAMED(hides_rbx, PUSH(rbx) "mov %rdi, %rbx; " POP(rbx) "ret");
__asm__(".pushsection managed, \"ax\"; .type in_own_section, @function\n"
        "in_own_section: .cfi_startproc; ret; .cfi_endproc; .size in_own_section, 1; .popsection");
CROWD("ret");
FRAMED(reads_return, "mov (%rsp), %rax; ret");
FRAMED(beside_one_stranger, "ret");
FRAMED(jumps_to_reader, "jmp reads_return");
CROWD("ret");
// A sweep takes the stray byte for a MOV, whose immediate hides the use of R15.
FRAMED(hides_r15, "jmp 1f; .byte 0xb8; 1: mov 8(%r15), %rax; ret");
CROWD("ret");
FRAMED(reads_r15, "mov 8(%r15), %rax; ret");
CROWD("ret");
CROWD("mov 8(%r15), %rax; ret");
FRAMED(among_strangers, "ret");
FRAMED(saves_among_strangers, SAVE(rbx) POP(rbx) "ret");
CROWD("ret");

struct row {
    const char *function;
    bool is_ordinary;
};

static void check_rows(struct image *image, const struct row *rows, size_t count)
{
    for (const struct row *row = rows; row < rows + count; row++) {
        const struct function *function = named(image, row->function);
        if (evidence_is_ordinary(image, function->address) != row->is_ordinary ||
            evidence_is_ordinary(image, function->address + function->size - 1) != row->is_ordinary)
            fail_msg("%s is misjudged", row->function);
    }
}

static void judges_functions_by_their_code(void **state)
{
    (void)state;
    static const struct row rows[] = {
        {"leaf", true},
        {"saves_rbx", true},
        {"has_cold", true},
        {"has_cold.cold", true},
        {"beside_one_stranger", true},
        {"saves_among_strangers", true},
        {"has_no_rules", false},
        {"changes_r12", false},
        {"hides_rbx", false},
        {"in_own_section", false},
        {"reads_return", false},
        {"jumps_to_reader", false},
        {"reads_r15", false},
        {"among_strangers", false},
        {"_start", false},
    };
    scoped(image) image = open_self();
    check_rows(image, rows, COUNT_OF(rows));
    assert_false(evidence_is_ordinary(image, 0));
}

static bool has_address(const struct ranges *ranges, uint64_t address)
{
    vec_each (range, ranges)
        if (address >= range->start && address < range->end)
            return true;
    return false;
}

static void judges_the_c_library(void **state)
{
    (void)state;
    static const struct row rows[] = {
        {"malloc", true},          {"qsort", true},    {"puts", true},
        {"vfork", false},          {"_setjmp", false}, {"swapcontext", false},
        {"dl_iterate_phdr", false}};
    enum { BIAS = 1 << 30 };
    scoped(image) libc = libraries_find("libc.so.6", NULL);
    check_rows(libc, rows, COUNT_OF(rows));

    scoped_map doubtful = {0};
    scoped_vec struct ranges ranges = {0};
    evidence_list_doubtful_exports(libc, &doubtful);
    evidence_list_ranges(libc, BIAS, &doubtful, &ranges);
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        assert_int_equal(!map_get_text(&doubtful, row->function), row->is_ordinary);
        assert_int_equal(has_address(&ranges, BIAS + named(libc, row->function)->address),
                         row->is_ordinary);
    }
}

BARE(calls_getpid, "call getpid@PLT; ud2");
BARE(calls_getppid, "call getppid@PLT; ud2");

static uint64_t callee_of(struct image *image, const char *name)
{
    int32_t distance;
    uint64_t field = named(image, name)->address + 1;
    memcpy(&distance, image_bytes(image, field, sizeof distance), sizeof distance);
    return field + sizeof distance + (uint64_t)(int64_t)distance;
}

static void leaves_out_the_stubs_of_doubtful_imports(void **state)
{
    (void)state;
    scoped(image) image = open_self();
    scoped_map doubtful = {0};
    scoped_vec struct ranges ranges = {0};
    map_put_text(&doubtful, "getppid", image);
    evidence_list_ranges(image, 0, &doubtful, &ranges);
    assert_true(has_address(&ranges, callee_of(image, "calls_getpid")));
    assert_false(has_address(&ranges, callee_of(image, "calls_getppid")));
    assert_true(has_address(&ranges, named(image, "leaf")->address));
    assert_false(has_address(&ranges, named(image, "has_no_rules")->address));
}

static bool adopts(struct image *image, struct image *twin)
{
    evidence_adopt(image, twin);
    return code_of(image)->ordinary;
}

static void adopts_only_a_whole_judgement_of_the_same_file(void **state)
{
    (void)state;
    scoped(image) image = open_self();
    scoped(image) twin = open_self();
    scoped(image) libc = libraries_find("libc.so.6", NULL);
    evidence_prepare(libc, NULL);
    assert_false(adopts(image, libc));
    atomic_bool is_cancelled;
    atomic_init(&is_cancelled, true);
    evidence_prepare(twin, &is_cancelled);
    assert_false(adopts(image, twin));
    atomic_store(&is_cancelled, false);
    evidence_prepare(twin, &is_cancelled);
    assert_true(adopts(image, twin));
    static const struct row rows[] = {{"leaf", true}, {"reads_return", false}};
    check_rows(image, rows, COUNT_OF(rows));
}

static void refuses_the_judgement_of_a_sweep_that_went_astray(void **state)
{
    (void)state;
    scoped(image) image = open_self();
    scoped(image) twin = open_self();
    evidence_prepare(twin, NULL);
    uint64_t address = named(image, "hides_r15")->address;
    scoped_vec struct function_exits exits = {0};
    assert_null(exits_find(image, address, NULL, &exits));
    assert_false(adopts(image, twin));
    assert_false(evidence_is_ordinary(image, address));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(judges_functions_by_their_code),
        cmocka_unit_test(judges_the_c_library),
        cmocka_unit_test(leaves_out_the_stubs_of_doubtful_imports),
        cmocka_unit_test(adopts_only_a_whole_judgement_of_the_same_file),
        cmocka_unit_test(refuses_the_judgement_of_a_sweep_that_went_astray),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
