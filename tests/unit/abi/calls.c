// graft's reading of seccomp filters, against the kernel's.
#include "abi/calls.h"

#include "../random.h"
#include "base/memory.h"
#include "cpu.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define UNLESS_EQUAL_SKIP(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define REFUSAL (SECCOMP_RET_ERRNO | EPERM)
#define EVERY_CALL (CALLS_ALL | CALLS_OPTIONAL)

#define check_denies(calls, ...)                                                                   \
    do {                                                                                           \
        const struct sock_filter filter[] = {__VA_ARGS__};                                         \
        assert_int_equal(calls_denied_by(filter, COUNT_OF(filter), CPU_AUDIT_ARCH),                \
                         (calls) | CALLS_FILTER_SEEN);                                             \
    } while (0)

static void only_two_actions_let_a_call_pass(void **state)
{
    (void)state;
    check_denies(0, RETURN(SECCOMP_RET_ALLOW));
    check_denies(0, RETURN(SECCOMP_RET_LOG | 7));
    static const uint32_t others[] = {SECCOMP_RET_KILL_PROCESS,
                                      SECCOMP_RET_KILL_THREAD,
                                      SECCOMP_RET_TRAP,
                                      REFUSAL,
                                      SECCOMP_RET_TRACE,
                                      SECCOMP_RET_USER_NOTIF,
                                      SECCOMP_RET_ALLOW | 1U << 31};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        check_denies(EVERY_CALL, RETURN(others[i]));
}

static void a_refused_system_call_denies_what_needs_it(void **state)
{
    (void)state;
    static const uint32_t rows[][2] = {
        {SYS_gettid, CALL_GET_IDS},
        {SYS_futex, CALL_SLEEP},
        {SYS_restart_syscall, CALL_SLEEP},
        {SYS_process_vm_readv, CALL_READ_MEMORY},
        {SYS_mmap, CALL_MAP_DATA | CALL_MAP_CODE},
        {SYS_memfd_create, CALL_SET_UP},
        {SYS_tgkill, CALL_SURVEY_THREADS},
        {SYS_rseq, CALL_RESTART},
        {SYS_membarrier, CALL_WATCH_HEAP},
        {SYS_socket, 0},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        check_denies(rows[i][1], LOAD(nr), UNLESS_EQUAL_SKIP(rows[i][0], 1), RETURN(REFUSAL),
                     RETURN(SECCOMP_RET_ALLOW));
}

static void a_ban_on_executable_memory_spares_data(void **state)
{
    (void)state;
    check_denies(CALL_MAP_CODE, LOAD(nr), UNLESS_EQUAL_SKIP(SYS_mmap, 3), LOAD(args[2]),
                 BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1), RETURN(REFUSAL),
                 RETURN(SECCOMP_RET_ALLOW));
}

static void what_cannot_be_known_is_denied(void **state)
{
    (void)state;
    check_denies(EVERY_CALL, LOAD(instruction_pointer), RETURN(SECCOMP_RET_ALLOW));
    check_denies(EVERY_CALL & ~CALL_GET_NAME, LOAD(args[0]), RETURN(SECCOMP_RET_ALLOW));
    check_denies(EVERY_CALL, BPF_STMT(BPF_MISC | BPF_TAX, 0), RETURN(SECCOMP_RET_ALLOW));
    check_denies(EVERY_CALL, LOAD(nr));
    check_denies(EVERY_CALL, BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX), RETURN(SECCOMP_RET_ALLOW));
}

enum { FILTER_LENGTH = 16, ARGUMENTS = 6 };

// A filter for getppid(), which ignores its arguments. All other calls pass.
struct trial {
    struct sock_filter filter[FILTER_LENGTH];
    struct call_row row;
    bool reads_unknown, is_installed, has_passed;
};

static struct sock_filter random_rule(struct trial *trial, uint32_t most_skipped)
{
    static const uint16_t jumps[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    const uint32_t values[] = {SYS_getppid, CPU_AUDIT_ARCH, trial->row.value, 0};
    uint32_t value = values[random_below(COUNT_OF(values))] + random_below(3) - 1;
    uint32_t argument =
        random_one_in(8) ? random_below(ARGUMENTS) : (uint32_t)trial->row.known_argument;
    switch (random_below(10)) {
    case 0:
        return random_one_in(2) ? (struct sock_filter)LOAD(nr) : (struct sock_filter)LOAD(arch);
    case 1:
    case 2: {
        trial->reads_unknown |= argument != (uint32_t)trial->row.known_argument;
        struct sock_filter load = LOAD(args);
        load.k += 8 * argument + 4 * random_below(2);
        return load;
    }
    case 3:
        return (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND | BPF_K, value);
    case 4:
        return (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, random_below(most_skipped + 1));
    default:
        return (struct sock_filter){BPF_JMP | jumps[random_below(COUNT_OF(jumps))] | BPF_K,
                                    (uint8_t)random_below(most_skipped + 1),
                                    (uint8_t)random_below(most_skipped + 1), value};
    }
}

// A filter binds only the thread that installs it.
static void *ask_kernel(void *argument)
{
    struct trial *trial = argument;
    struct sock_fprog program = {FILTER_LENGTH, trial->filter};
    trial->is_installed = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
    long words[ARGUMENTS];
    for (int i = 0; i < ARGUMENTS; i++)
        words[i] = i == trial->row.known_argument ? trial->row.value : (long)random_number();
    trial->has_passed =
        cpu_syscall(SYS_getppid, words[0], words[1], words[2], words[3], words[4], words[5]) >= 0;
    return NULL;
}

static void random_filters_are_read_as_the_kernel_does(void **state)
{
    (void)state;
    size_t outcomes[2] = {0};
    for (size_t round = random_rounds(500); round--;) {
        struct trial trial = {
            .filter = {LOAD(nr), UNLESS_EQUAL_SKIP(SYS_getppid, FILTER_LENGTH - 3),
                       [FILTER_LENGTH - 2] = RETURN(REFUSAL), RETURN(SECCOMP_RET_ALLOW)},
            .row = {0, SYS_getppid, (int8_t)random_below(ARGUMENTS), (uint32_t)random_number()}};
        for (uint32_t at = 2; at < FILTER_LENGTH - 2; at++)
            trial.filter[at] = random_rule(&trial, FILTER_LENGTH - 2 - at);
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, ask_kernel, &trial), 0);
        pthread_join(thread, NULL);
        assert_true(trial.is_installed);
        bool allows = calls_filter_allows(trial.filter, FILTER_LENGTH, &trial.row, CPU_AUDIT_ARCH);
        if (allows || !trial.reads_unknown)
            assert_int_equal(allows, trial.has_passed);
        outcomes[allows]++;
    }
    assert_true(outcomes[false] > 50 && outcomes[true] > 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_two_actions_let_a_call_pass),
        cmocka_unit_test(a_refused_system_call_denies_what_needs_it),
        cmocka_unit_test(a_ban_on_executable_memory_spares_data),
        cmocka_unit_test(what_cannot_be_known_is_denied),
        cmocka_unit_test(random_filters_are_read_as_the_kernel_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
