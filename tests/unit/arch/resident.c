// A thread whose tracer has died must get back from the gadget by itself, also with a shadow stack.
// The test steps a child through the gadget, and acts as the processor would.
#include "arch/resident.h"

#include "arch/registers.h"
#include "arch/x86_64/instruction.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum { PAGE = 4096, TRAP_FLAG = 1 << 8 };

static void await_stop(pid_t child, struct registers *registers)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSTOPPED(status));
    assert_return_code(ptrace(PTRACE_GETREGS, child, 0, &registers->raw), 0);
}

static pid_t start_child(struct registers *registers)
{
    pid_t child = fork();
    if (!child) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        raise(SIGSTOP);
        _exit(0);
    }
    await_stop(child, registers);
    assert_return_code(ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_EXITKILL), 0);
    return child;
}

static void divert(pid_t child, const uint8_t *gadget, struct registers *registers)
{
    scoped_strbuf stack = {0};
    struct remote_call remote_call = {.gadget = (uintptr_t)gadget, .number = SYS_getpid};
    uint64_t bottom = registers_divert(registers, &remote_call, &stack);
    for (size_t at = 0; at < stack.length; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, stack.bytes + at, sizeof word);
        assert_return_code(ptrace(PTRACE_POKEDATA, child, bottom + at, word), 0);
    }
}

// Returns how many RETs ran. The gadget makes no call, so a shadow stack would match none.
static unsigned run_gadget(uint64_t shadow_stack_pointer)
{
    scoped_strbuf gadget = {0};
    assert_null(resident_gadget(&gadget));
    uint8_t *code =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(code, MAP_FAILED);
    memcpy(code, gadget.bytes, gadget.length);
    struct registers before;
    pid_t child = start_child(&before);
    before.raw.rax = 42;
    struct registers now = before;
    divert(child, code, &now);

    unsigned returns = 0;
    for (uint64_t offset; (offset = now.raw.rip - (uintptr_t)code) < gadget.length;) {
        struct instruction next;
        assert_true(instruction_decode(code + offset, PAGE - offset, now.raw.rip, &next));
        returns += next.flow == FLOW_RETURN;
        assert_return_code(ptrace(PTRACE_SETREGS, child, 0, &now.raw), 0);
        assert_return_code(ptrace(PTRACE_SINGLESTEP, child, 0, 0), 0);
        await_stop(child, &now);
        if (next.mnemonic == ZYDIS_MNEMONIC_RDSSPQ && shadow_stack_pointer)
            now.raw.rax = shadow_stack_pointer;
    }
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    munmap(code, PAGE);

    now.raw.orig_rax = before.raw.orig_rax;
    now.raw.eflags &= ~(uint64_t)TRAP_FLAG;
    assert_memory_equal(&now.raw, &before.raw, sizeof now.raw);
    return returns;
}

static void resumes_a_thread_in_one_step(void **state)
{
    (void)state;
    assert_int_equal(run_gadget(0), 1);
}

static void resumes_a_thread_that_has_a_shadow_stack(void **state)
{
    (void)state;
    assert_int_equal(run_gadget(0x7f0000000000), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resumes_a_thread_in_one_step),
        cmocka_unit_test(resumes_a_thread_that_has_a_shadow_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
