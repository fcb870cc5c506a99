// What is read from machine code: this program's own, and the C library's.
#include "arch/analysis.h"

#include "image/libraries.h"

#include "own_code.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/syscall.h>

BARE(reads_argument, "push %rbx; mov 16(%rsp), %rax; pop %rbx; ret");
BARE(fences, "lock orq $0, (%rsp); ret");
BARE(switches_fully, "push %r15; mov %rsp, (%rdi); mov %rsi, %rsp; pop %r15; pop %rax; jmp *%rax");
BARE(switches_by_structure,
     "mov %r15, (%rdi); mov %rsp, 8(%rdi); mov 8(%rsi), %rsp; mov (%rsi), %r15; ret");
BARE(starts_thread, "syscall; test %eax, %eax; jz 1f; ret; 1: pop %rax; call *%rax; hlt");
FRAMED(reads_local, PUSH(rbx) "mov (%rsp), %rax; " POP(rbx) "ret");
FRAMED(calls_reader, PUSH(rbx) "call reads_top; " POP(rbx) "ret");
FRAMED(saves_r15, PUSH(r15) "call changes_r15; " POP(r15) "ret");

BARE(reads_top, "mov (%rsp), %rax; ret");
BARE(reads_on_a_branch, "sub $24, %rsp; jz 1f; add $24, %rsp; ret; 1: mov 24(%rsp), %rax; ud2");
BARE(reads_by_rbp, "push %rbp; mov %rsp, %rbp; and $-64, %rsp; mov 8(%rbp), %rax; leave; ret");
BARE(pops_return, "pop %rdi; jmp *%rdi");
FRAMED(reads_in_frame, PUSH(rbx) "call *%rdi; mov 8(%rsp), %rax; " POP(rbx) "ret");
FRAMED(compares_in_frame, PUSH(rbx) "call *%rdi; cmp %rax, 8(%rsp); " POP(rbx) "ret");
FRAMED(reads_when_cold, PUSH(rbx) "jz reads_when_cold.cold; " POP(rbx) "ret");
FRAMED(reads_when_cold.cold, ".cfi_def_cfa_offset 16; mov 8(%rsp), %rax; ud2");
BARE(jumps_to_reader, "xor %esi, %esi; jmp reads_top");
__asm__(".pushsection .text; .type falls_into_reader, @function; .type next_reader, @function\n"
        "falls_into_reader: xor %esi, %esi; next_reader: mov (%rsp), %rax; ret; .popsection");
BARE(jumps_to_dlsym, "jmp dlsym@PLT");
BARE(jumps_through_got, "jmp *dlopen@GOTPCREL(%rip)");
BARE(changes_r15, "add %rdi, %r15; ret");
BARE(stores_result, "xor %r15, %r15; mov %r15, (%rdi); ret");
BARE(stores_argument, "mov %r15, (%rdi); mov 8(%rdi), %r15; ret");
BARE(reads_r15, "mov 8(%r15), %rax; ret");
FRAMED(passes_r15_on, PUSH(rbx) "call reads_r15; " POP(rbx) "ret");
BARE(switches_partly, "mov %rsp, (%rdi); mov %rsi, %rsp; ret");

FRAMED(in_a_frame, ".cfi_def_cfa_offset 32; ud2");
FRAMED(outermost, ".cfi_undefined rip; ud2");
BARE(retpoline, "call 2f; 1: pause; jmp 1b; 2: mov %rax, (%rsp); ret");
BARE(ends_coroutine, "nop; call reads_argument; nop");
BARE(ends_handler, "mov $15, %rax; syscall");

BARE(makes_execve, "mov $59, %eax; syscall; ret");
BARE(makes_getpid, "mov $39, %eax; syscall; ret");
BARE(makes_any, "mov %rdi, %rax; syscall; ret");
BARE(makes_read_in_loop, "xor %edx, %edx; 1: mov %edx, %eax; syscall; test %eax, %eax; js 1b; ret");
BARE(makes_either, "mov $59, %eax; jz 1f; mov $39, %eax; 1: syscall; ret");
BARE(makes_none, "mov $0x9090050f, %eax; ret");

#define CHOICE(reg) "lea makes_any(%rip), %" #reg "; "
BARE(chooses_by_move, CHOICE(rax) CHOICE(rdx) "cmpl $0, (%rdi); cmove %rdx, %rax; ret");
BARE(chooses_in_frame,
     CHOICE(rdx) "mov %rdx, -8(%rbp); mov %edi, -12(%rbp); mov -8(%rbp), %rax; ret");
BARE(chooses_by_helper, "push %rbx; call chooses_by_move; pop %rbx; ret");
BARE(chooses_by_switch, "jmp *%rdi; " CHOICE(rax) "ret; xor %eax, %eax; ret");
BARE(loads_or_moves, CHOICE(rdx) "mov (%rdi), %rax; test %rax, %rax; cmove %rdx, %rax; ret");
BARE(loads_or_branches, "mov (%rdi), %rax; test %rax, %rax; jnz 1f; " CHOICE(rax) "1: ret");
BARE(loads_and_copies, CHOICE(rax) "mov (%rdi), %rdx; jz 1f; mov %rdx, %rax; 1: ret");
BARE(loads_in_frame, CHOICE(rax) "mov (%rdi), %rdx; mov %rdx, -8(%rbp); mov -8(%rbp), %rax; ret");
BARE(loads_in_helper, "push %rbx; call loads_or_moves; pop %rbx; ret");
BARE(loads_in_tail_call, "jmp loads_or_moves");
BARE(loads_in_switch, "jmp *%rdi; " CHOICE(rax) "ret; mov (%rsi), %rax; ret");
BARE(loads_by_dlsym, CHOICE(rax) "jz 1f; jmp dlsym@PLT; 1: ret");

static void check_kinds(struct image *image, enum entry_kind kind, const char *names)
{
    scoped_free char *list = xstrdup(names);
    for (char *rest = list, *name; (name = strsep(&rest, " "));) {
        const char *reason = NULL;
        if (analysis_entry_kind(image, named(image, name), &reason) != kind ||
            !reason != (kind == ENTRY_CALL))
            fail_msg("%s: %s", name, reason ? reason : "an ordinary function");
    }
}

static void judges_entries_by_their_code(void **state)
{
    (void)state;
    scoped(image) image = open_self();
    check_kinds(image, ENTRY_CALL,
                "main switches_by_structure reads_argument fences switches_fully starts_thread "
                "reads_local calls_reader "
                "saves_r15");
    check_kinds(
        image, ENTRY_KEEP_RETURN,
        "reads_top reads_on_a_branch reads_by_rbp pops_return reads_in_frame compares_in_frame "
        "reads_when_cold jumps_to_reader falls_into_reader jumps_to_dlsym jumps_through_got "
        "changes_r15 stores_result stores_argument reads_r15 passes_r15_on switches_partly");
    check_kinds(
        image, ENTRY_NO_CALL,
        "_start reads_when_cold.cold in_a_frame outermost retpoline ends_handler ends_coroutine");
}

static void judges_the_c_library(void **state)
{
    (void)state;
    scoped(image) libc = libraries_find("libc.so.6", NULL);
    check_kinds(libc, ENTRY_CALL, "malloc qsort fork clone syscall printf makecontext");
    check_kinds(libc, ENTRY_KEEP_RETURN,
                "setjmp _setjmp __sigsetjmp vfork getcontext swapcontext dl_iterate_phdr");
}

static bool makes_call(struct image *image, const struct addresses *calls, const char *name)
{
    const struct function *function = named(image, name);
    vec_each (address, calls)
        if (*address - function->address < function->size)
            return true;
    return false;
}

static void finds_system_calls(void **state)
{
    (void)state;
    static const long numbers[] = {SYS_execve, SYS_prctl};
    scoped(image) self = open_self();
    scoped_vec struct addresses own = {0};
    analysis_find_syscalls(self, numbers, COUNT_OF(numbers), &own);
    assert_true(makes_call(self, &own, "makes_execve"));
    assert_true(makes_call(self, &own, "makes_any"));
    assert_true(makes_call(self, &own, "makes_either"));
    assert_false(makes_call(self, &own, "makes_getpid"));
    assert_false(makes_call(self, &own, "makes_read_in_loop"));
    assert_false(makes_call(self, &own, "makes_none"));

    scoped(image) libc = libraries_find("libc.so.6", NULL);
    scoped_vec struct addresses calls = {0};
    analysis_find_syscalls(libc, numbers, COUNT_OF(numbers), &calls);
    assert_true(makes_call(libc, &calls, "execve"));
    assert_true(makes_call(libc, &calls, "prctl"));
    assert_true(makes_call(libc, &calls, "syscall"));
    assert_false(makes_call(libc, &calls, "read"));
}

static void finds_what_a_resolver_chooses(void **state)
{
    (void)state;
    scoped(image) libc = libraries_find("libc.so.6", NULL);
    void *handle = dlopen("libc.so.6", RTLD_LAZY);
    uint64_t bias = (uintptr_t)dlsym(handle, "qsort") - image_find_symbol(libc, "qsort")->address;
    static const char *const names[] = {"strlen", "memcpy", "strstr", "wcschr"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        scoped_vec struct addresses choices = {0};
        assert_null(analysis_find_implementations(libc, image_find_symbol(libc, names[i])->address,
                                                  &choices));
        bool is_among_them = false;
        vec_each (choice, &choices)
            is_among_them |= *choice + bias == (uintptr_t)dlsym(handle, names[i]);
        assert_true(is_among_them);
    }
    scoped_vec struct addresses choices = {0};
    assert_non_null(
        analysis_find_implementations(libc, image_find_symbol(libc, "time")->address, &choices));
    dlclose(handle);
}

static void check_resolvers(const char *names, bool are_doubted)
{
    scoped(image) image = open_self();
    scoped_free char *list = xstrdup(names);
    for (char *rest = list, *name; (name = strsep(&rest, " "));) {
        scoped_vec struct addresses choices = {0};
        const char *doubt =
            analysis_find_implementations(image, named(image, name)->address, &choices);
        if (!doubt == are_doubted)
            fail_msg("%s: %s", name, doubt ? doubt : "no doubt");
        assert_int_equal(choices.count, 1);
        assert_int_equal(choices.items[0], named(image, "makes_any")->address);
    }
}

static void doubts_a_resolver_that_may_choose_other_code(void **state)
{
    (void)state;
    check_resolvers("chooses_by_move chooses_in_frame chooses_by_helper chooses_by_switch", false);
    check_resolvers("loads_or_moves loads_or_branches loads_and_copies loads_in_frame "
                    "loads_in_helper loads_in_tail_call loads_in_switch loads_by_dlsym",
                    true);
}

static void finds_the_nearest_instructions(void **state)
{
    (void)state;
    scoped(image) image = open_self();
    uint64_t start = named(image, "makes_execve")->address, before = 0, after = 0;
    assert_true(analysis_is_instruction(image, start + 5, &before, &after));
    assert_false(analysis_is_instruction(image, start + 3, &before, &after));
    assert_int_equal(before, start);
    assert_int_equal(after, start + 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(judges_entries_by_their_code),
        cmocka_unit_test(judges_the_c_library),
        cmocka_unit_test(finds_system_calls),
        cmocka_unit_test(finds_what_a_resolver_chooses),
        cmocka_unit_test(doubts_a_resolver_that_may_choose_other_code),
        cmocka_unit_test(finds_the_nearest_instructions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
