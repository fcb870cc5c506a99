// The exits that are found in hand-written functions of this program.
#include "arch/exits.h"

#include "arch/analysis.h"
#include "base/strbuf.h"
#include "image/address.h"

#include "own_code.h"

#include <string.h>

#define IN(section, text) ".pushsection " section "; .balign 8; " text "; .popsection; "
#define SWITCH "lea 9f(%rip), %rdx; movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; "
#define CASES(list) IN(".rodata", "9: .irp case, " list "; .long \\case - 9b; .endr; .long 0")
#define TRAP "call 8f; 7: pause; lfence; jmp 7b; 8: "
#define RETPOLINE TRAP "mov %rax, (%rsp); ret"
#define RETURN_THUNK TRAP "lea 8(%rsp), %rsp; ret"

FRAMED(callee, "ret");
BARE(retpoline, RETPOLINE);
BARE(return_thunk, RETURN_THUNK);

BARE(two_returns, "jz 1f; ret; 1: ret $8");
BARE(loops, "dec %edi; jnz loops; ret");
BARE(never_returns, "call callee; nop");
FRAMED(resumes, "ud2; ret");
BARE(tail_call, "jmp callee");
BARE(maybe_tail_call, "jz callee; ret");
BARE(skips_landing, "jmp landed + 4");
BARE(landed, "endbr64; ret");
BARE(falls, "jz callee");
BARE(fallen_into, "ret");
BARE(shares, "jmp .Lshared");
BARE(neighbour, "jz .Lshared; ret; .Lshared: nop; ret");
FRAMED(has_cold, PUSH(rbx) "jz has_cold.cold; .Lwarm: " POP(rbx) "ret");
FRAMED(has_cold.cold, ".cfi_def_cfa_offset 16; js .Lwarm; " POP(rbx) "jmp callee");
FRAMED(jumps_in_frame, PUSH(rbx) "jz callee; " POP(rbx) "ret");
FRAMED(omits_epilogue, PUSH(rbx) "pop %rbx; jmp callee");

BARE(through_plt, "jmp getpid@PLT");
BARE(through_got, "jmp *getppid@GOTPCREL(%rip)");
BARE(through_register, "jmp *%rdi");
BARE(through_memory, "jmp *8(%rdi,%rsi,8)");
BARE(through_retpoline, "jmp retpoline");
BARE(own_retpoline, "nop; " RETPOLINE);
BARE(by_thunk, "jmp return_thunk");
BARE(own_thunk, "nop; " RETURN_THUNK);
BARE(pops_arguments, "pop %rcx; add $16, %rsp; push %rcx; ret");

FRAMED(switches, SWITCH "jmp *%rax; 1: ret; 2: jmp callee; " CASES("1b, 2b"));
BARE(switches_bare, SWITCH "jmp *%rax; 1: ret; 2: ret; " CASES("1b, 2b"));
BARE(switches_by_retpoline, SWITCH "jmp retpoline; 1: ret; " CASES("1b"));
FRAMED(cold_case, SWITCH "jmp *%rax; 1: ret; " CASES("1b, .Lcold_case"));
FRAMED(cold_case.cold, "ud2; .Lcold_case: jmp callee");
FRAMED(goes_to_variable,
       PUSH(rbx) "jmp *9f(%rip); 1: " POP(rbx) "ret; " IN(".data", "9: .quad 1b"));
FRAMED(has_handler,
       ".cfi_lsda 0x1b, 9f; 1: call callee; 2: ret; 3: ret; " IN(
           ".gcc_except_table, \"a\"", "9: .byte 0xff, 0xff, 1, 4, 0, 2b - 1b, 3b - 1b, 0"));

BARE(data_at_end, "mov 1f(%rip), %eax; ret; 1: .long 0xc3c3c3c3");
BARE(data_inside, "mov 1f(%rip), %eax; jmp 2f; 1: .byte 0xc3, 0x48, 0xb8, 0; 2: ret");
BARE(data_after_call, "mov 1f(%rip), %edi; call callee; 1: .long 0xc3c3c3c3");
BARE(data_and_jump, "lea 1f(%rip), %rax; add (%rax), %edi; jmp *%rsi; 1: .long 0xc3c3c3c3");
BARE(skips_lock, "jz 1f; lock; 1: incl (%rdi); ret");

BARE(computes_label, "lea 1f(%rip), %rax; add %rdi, %rax; jmp *%rax; 1: nop; ret");
FRAMED(hides_tail_call, "jmp *%rdi; jmp callee");
BARE(case_after_data, "mov 2f(%rip), %ecx; " SWITCH "jmp *%rax; 2: .long 6; 1: ret; " CASES("1b"));
BARE(calls_itself, "nop; call 1f; ret; 1: ret");
BARE(undecodable, "nop; .byte 6");
BARE(by_counter, "jrcxz after_counter; ret");
BARE(after_counter, "ret");
BARE(through_segment, "jmp *%fs:8");
FRAMED(pushes_target, PUSH(rdi) "ret");

// Each exit is its kind, and for a direct one its target. `@` names any other function that has it.
static const struct {
    const char *function, *exits;
} rows[] = {
    {"two_returns", "return, return"},
    {"loops", "return"},
    {"never_returns", ""},
    {"resumes", "return"},
    {"tail_call", "jump callee"},
    {"maybe_tail_call", "jump callee, return"},
    {"skips_landing", "jump landed"},
    {"falls", "jump callee, fall fallen_into"},
    {"shares", "return @neighbour"},
    {"has_cold", "return, jump callee @has_cold.cold"},
    {"jumps_in_frame", "jump callee, return"},
    {"omits_epilogue", "jump callee"},

    {"through_plt", "slot"},
    {"through_got", "slot"},
    {"through_register", "computed"},
    {"through_memory", "computed"},
    {"through_retpoline", "register"},
    {"own_retpoline", "register"},
    {"by_thunk", "return"},
    {"own_thunk", "return"},
    {"pops_arguments", "return moved"},

    {"switches", "return, jump callee"},
    {"switches_bare", "computed, return, return"},
    {"switches_by_retpoline", "register, return"},
    {"cold_case", "return, jump callee @cold_case.cold"},
    {"goes_to_variable", "return"},
    {"has_handler", "return, return"},

    {"data_at_end", "return"},
    {"data_inside", "return"},
    {"data_after_call", ""},
    {"data_and_jump", "computed"},
    {"skips_lock", "return"},

    {"computes_label", "a computed jump may lead to code that graft can't find"},
    {"hides_tail_call", "a computed jump may lead to code that graft can't find"},
    {"case_after_data", "a computed jump may lead to code that graft can't find"},
    {"calls_itself", "it calls into its own code"},
    {"undecodable", "some of its code can't be decoded"},
    {"by_counter", "it leaves by an instruction that graft can't follow"},
    {"through_segment", "it leaves by an instruction that graft can't follow"},
    {"pushes_target", "it leaves by an instruction that graft can't follow"},
};

static const char *name_at(struct image *image, uint64_t address)
{
    return image_function_at(image, address)->symbols[0]->name;
}

static void describe(struct image *image, uint64_t entry, const struct entry_set *entries,
                     struct strbuf *text)
{
    static const char *const kinds[] = {
        [EXIT_RETURN] = "return", [EXIT_JUMP] = "jump",         [EXIT_FALL] = "fall",
        [EXIT_SLOT] = "slot",     [EXIT_COMPUTED] = "computed", [EXIT_REGISTER] = "register"};
    scoped_vec struct function_exits exits = {0};
    const char *obstacle = exits_find(image, entry, entries, &exits);
    strbuf_format(text, "%s", obstacle ? obstacle : "");
    if (obstacle)
        return;
    ADDRESS_SORT(&exits);
    vec_each (exit, &exits) {
        strbuf_format(text, "%s%s", text->length ? ", " : "", kinds[exit->kind]);
        if (exit_is_direct(exit))
            strbuf_format(text, " %s", name_at(image, exit->target));
        if (exit->start != entry)
            strbuf_format(text, " @%s", name_at(image, exit->start));
        if (exit->is_return_moved)
            strbuf_format(text, " moved");
    }
}

// What an earlier walk has left behind must not change the answer.
static void finds_each_exit(void **state)
{
    (void)state;
    scoped(image) image = open_self();
    size_t wrong = 0;
    for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
        size_t row = i % COUNT_OF(rows);
        scoped_strbuf text = {0};
        describe(image, named(image, rows[row].function)->address, NULL, &text);
        if (strcmp(text.length ? text.bytes : "", rows[row].exits) != 0) {
            print_error("%s: %s\n", rows[row].function, text.bytes);
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
}

static void ends_at_an_entry_that_the_file_lacks(void **state)
{
    (void)state;
    scoped(image) image = open_self();
    scoped(entry_set) entries = entry_set_new(image);
    entry_set_add(entries, named(image, "neighbour")->address + 3);
    scoped_strbuf text = {0};
    describe(image, named(image, "neighbour")->address, entries, &text);
    assert_string_equal(text.bytes, "jump neighbour, return");
}

static void knows_instructions_from_data(void **state)
{
    (void)state;
    scoped(image) image = open_self();
    const struct function *after_data = named(image, "data_inside");
    uint64_t before = 0, after = 0;
    assert_true(analysis_is_instruction(image, after_data->address + after_data->size - 1, &before,
                                        &after));
    // A jump that was written after the prefix would be locked too.
    uint64_t lock = named(image, "skips_lock")->address + 2;
    assert_true(analysis_is_instruction(image, lock, &before, &after));
    assert_false(analysis_is_instruction(image, lock + 1, &before, &after));
}

enum { MANY = 20000 };
#define REPEATED(text) ".rept 20000; " text "; .endr; "
FRAMED(many_returns, REPEATED("jz 1f; ret; 1:") "ret");
BARE(many_cases,
     "lea .Lcases(%rip), %rdx; jmp *%rax; " IN(".rodata.cases, \"a\"", ".Lcases:") REPEATED(
         "1: inc %eax; .pushsection .rodata.cases; .long 1b - .Lcases; .popsection") "ret");
BARE(many_labels, REPEATED("lea 1f(%rip), %rax; mov %rax, (%rdi); jmp *%rsi; 1:") "ret");

// Quadratic time would take minutes.
static void follows_huge_functions(void **state)
{
    (void)state;
    scoped(image) image = open_self();
    scoped_vec struct function_exits exits = {0};
    assert_null(exits_find(image, named(image, "many_returns")->address, NULL, &exits));
    assert_int_equal(exits.count, MANY + 1);
    exits.count = 0;
    assert_null(exits_find(image, named(image, "many_cases")->address, NULL, &exits));
    assert_int_equal(exits.count, 2);
    assert_non_null(exits_find(image, named(image, "many_labels")->address, NULL, &exits));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_each_exit),
        cmocka_unit_test(ends_at_an_entry_that_the_file_lacks),
        cmocka_unit_test(knows_instructions_from_data),
        cmocka_unit_test(follows_huge_functions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
