#include "arch/shim_code.h"

#include "abi/shim.h"
#include "arch/x86_64/agent/shim_layout.h"
#include "arch/x86_64/stub.h"

const char shim_code_folder[] = "arch/x86_64/agent";
const char shim_code_flags[] = "-mgeneral-regs-only -fcf-protection=none";

enum { FIRST_TEXT_REGISTER = 1000 };

struct resolver {
    struct program_host host;
    const struct event_class *class;
    uint8_t wide_registers;
};

static void resolve(struct program_host *host, struct program_expr *leaf)
{
    struct resolver *resolver = (struct resolver *)host;
    uint64_t number = leaf->value;
    if (leaf->op == EXPR_ADDRESS)
        return;
    if (number < SHIM_GENERAL_COUNT && number != SHIM_SCRATCH_REGISTER) {
        leaf->value = number * 8 + leaf->size;
    } else if (number - STUB_XMM0 < SHIM_VECTOR_COUNT) {
        resolver->wide_registers |= SHIM_WIDE_XMM | (leaf->size >= 16 ? SHIM_WIDE_YMM : 0) |
                                    (leaf->size >= 32 ? SHIM_WIDE_ZMM : 0);
        leaf->value = SHIM_VECTORS_AT + (number - STUB_XMM0) * SHIM_VECTOR_BYTES + leaf->size;
    } else if (number - STUB_ST0 < 2) {
        resolver->wide_registers |= SHIM_WIDE_X87;
        leaf->value = SHIM_X87_FIRST_AT + (number - STUB_ST0) * SHIM_X87_BYTES + leaf->size;
    } else if (number - FIRST_TEXT_REGISTER < SHIM_MAX_FORMATS) {
        leaf->value = SHIM_TEXTS_AT + (number - FIRST_TEXT_REGISTER) * 8;
    } else if (number == STUB_RIP && resolver->class->subject) {
        *leaf =
            (struct program_expr){.op = EXPR_ADDRESS, .value = resolver->class->subject->address};
    } else if (number == STUB_FS_BASE) {
        *leaf = (struct program_expr){.op = EXPR_CONTEXT, .value = CONTEXT_THREAD_POINTER};
    } else {
        *leaf = (struct program_expr){.op = EXPR_SELF_ADDRESS}; // unavailable
    }
}

uint8_t shim_code_build_program(const struct event_class *class, enum probe_role role,
                                struct strbuf *program)
{
    struct resolver resolver = {{resolve, STUB_RSP, STUB_RIP}, class, 0};
    program_build(class, role, &resolver.host, program);
    return resolver.wide_registers;
}

unsigned shim_code_text_register(unsigned index)
{
    return FIRST_TEXT_REGISTER + index;
}

// In AT&T's syntax, where no symbol can be taken for a register.
void shim_code_add_entry_point(struct strbuf *text, size_t index)
{
    strbuf_format(text,
                  "    endbr64\n"
                  "    lea graft_shim_functions + %zu * %zu(%%rip), %%r11\n"
                  "    jmp graft_shim_enter\n"
                  "    .balign %d\n",
                  index, sizeof(struct shim_function), SHIM_ENTRY_BYTES);
}
