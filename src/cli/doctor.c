// Each check tries the real thing, in a child, since a seccomp filter may kill whoever tries.
#include "arch/host.h"
#include "base/run.h"
#include "cli/command.h"
#include "inject/vdso.h"
#include "kernel/kernel.h"
#include "process/denial.h"
#include "process/memory.h"
#include "process/proc.h"
#include "process/rseq.h"
#include "process/tracee.h"
#include "session/attach.h"
#include "types/compiler.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

struct check_state {
    pid_t sibling; // a process that the check has not started
    struct strbuf finding;
};

// It ends with its parent.
static struct error *start_idle_child(pid_t *pid)
{
    pid_t parent = getpid();
    *pid = fork();
    if (*pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == parent)
            pause();
        _exit(0);
    }
    return *pid < 0 ? error_os(errno, "cannot start a process") : NULL;
}

static void end_idle_child(const pid_t *pid)
{
    if (*pid > 0) {
        kill(*pid, SIGKILL);
        waitpid(*pid, NULL, 0);
    }
}
#define scoped_idle_child __attribute__((cleanup(end_idle_child))) pid_t

static struct error *check_kernel(struct check_state *state)
{
    struct utsname host;
    uname(&host);
    TRY(denial_check_kernel());
    strbuf_format(&state->finding, "Linux %s on %s", host.release, host.machine);
    return NULL;
}

static struct error *seize(pid_t pid)
{
    TRY(denial_check_kernel());
    scoped_tracee tracee = {0};
    TRY(tracee_seize(&tracee, pid, pid));
    return tracee_await_stop(&tracee);
}

static struct error *check_ptrace(struct check_state *state)
{
    scoped_idle_child child = 0;
    TRY(start_idle_child(&child));
    struct error *error = seize(child);
    if (error)
        return error->hint ? error : error_hint(error, "run graft outside any debugger or tracer");
    strbuf_add(&state->finding, "graft can hold a process that it starts");
    return NULL;
}

static struct error *check_attaching(struct check_state *state)
{
    TRY(attach_check(state->sibling));
    struct error *error = seize(state->sibling);
    if (error)
        return error->hint ? error : error_hint(error, "mend ptrace first");
    strbuf_format(&state->finding, "graft can attach to %s processes (ptrace_scope %d)",
                  geteuid() ? "your running" : "running", proc_yama_scope());
    return NULL;
}

static struct error *check_seccomp(struct check_state *state)
{
    struct proc_status status;
    TRY(proc_status(getpid(), &status));
    strbuf_add(&state->finding, status.seccomp_mode ? "graft runs under a filter, as in a container"
                                                    : "graft runs under no filter");
    strbuf_add(&state->finding, "; attaching to a process with a filter of its own takes root");
    return NULL;
}

static struct error *make_vdso(pid_t pid, enum code_route *route)
{
    TRY(denial_check_kernel());
    scoped_fd memory_fd = -1;
    TRY(memory_open(pid, &memory_fd));
    scoped_maps maps = {0};
    TRY(maps_read(pid, &maps));
    scoped_code_writer writer = code_writer_for(pid, pid, memory_fd);
    TRY(vdso_make(&writer, &maps, &(struct vdso){0}));
    *route = writer.route;
    return NULL;
}

static struct error *check_vdso(struct check_state *state)
{
    static const char *const routes[] = {
        [CODE_ROUTE_PROCESS] = "/proc",
        [CODE_ROUTE_THREAD] = "/proc while it holds a thread",
        [CODE_ROUTE_WORDS] = "ptrace, a word at a time",
    };
    scoped_idle_child child = 0;
    TRY(start_idle_child(&child));
    enum code_route route = CODE_ROUTE_PROCESS;
    struct error *error = make_vdso(child, &route);
    if (error)
        return error->hint ? error : error_hint(error, "mend ptrace first");
    strbuf_format(&state->finding, "it has room, and graft can write code through %s",
                  routes[route]);
    return NULL;
}

static struct error *check_executable_memory(struct check_state *state)
{
    if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        return denial_of_executable_memory(errno);
    strbuf_add(&state->finding, "a process like graft may map executable memory");
    return NULL;
}

static struct error *check_counter(struct check_state *state)
{
    if (!host_has_counter())
        return error_hint(error_new("it is not steady here, so probes read the slower vDSO clock"),
                          "%s", host_counter_advice);
    strbuf_add(&state->finding, "it is steady, so probes read it directly");
    return NULL;
}

static struct error *check_rseq(struct check_state *state)
{
    strbuf_add(&state->finding, rseq_is_visible()
                                    ? "used where the program's C library has registered it"
                                    : "not used before Linux 5.13, so events cost a little more");
    return NULL;
}

static struct error *watch_self(const struct kernel_request *request)
{
    scoped(kernel) kernel = NULL;
    TRY(kernel_new(request, &kernel));
    return kernel_watch(kernel, getpid(), "", false);
}

static struct error *check_perf(struct check_state *state)
{
    strbuf_add(&state->finding, "context switches can be recorded");
    return watch_self(&(struct kernel_request){.wants_switches = true});
}

static struct error *check_tracefs(struct check_state *state)
{
    strbuf_add(&state->finding, "system calls can be recorded");
    return watch_self(
        &(struct kernel_request){.syscalls = {.items = (const char *[]){"read"}, .count = 1}});
}

static struct error *check_lttng(struct check_state *state)
{
    scoped_strbuf output = {0};
    bool works = false;
    if (error_discard(run_program((const char *[]){"lttng", "--version", NULL}, &output, &works)) ||
        !works)
        return error_hint(error_new("there is no lttng command"),
                          "install lttng-tools and LTTng-UST, 2.13 or later");
    strbuf_format(&state->finding, "%.*s", (int)strcspn(strbuf_text(&output), "\n"),
                  strbuf_text(&output));
    return NULL;
}

static struct error *check_compiler(struct check_state *state)
{
    scoped(image) image = NULL;
    scoped_strbuf complaints = {0};
    TRY(compiler_describe(false, CXX_NONE, "int sample;\n", &image, &complaints));
    const char *text = strbuf_text(&complaints);
    if (!image)
        return error_hint(
            error_new("it cannot build a library: %.*s", (int)strcspn(text, "\n"), text),
            "install gcc or clang, or set CC");
    strbuf_add(&state->finding, "the C compiler builds a library with debug information");
    return NULL;
}

static const struct check {
    const char *name;
    struct error *(*run)(struct check_state *state);
    bool is_vital;
    const char *allows;
} checks[] = {
    {"kernel", check_kernel, true, "all tracing"},
    {"ptrace", check_ptrace, true, "record, trace and top"},
    {"vDSO", check_vdso, true, "planting probes"},
    {"execmem", check_executable_memory, true, "the code of probes"},
    {"Yama", check_attaching, false, "-p, --processname and --path"},
    {"seccomp", check_seccomp, false, NULL},
    {"TSC", check_counter, false, "the cheapest timestamps"},
    {"rseq", check_rseq, false, NULL},
    {"perf_event", check_perf, false, "--sched"},
    {"tracefs", check_tracefs, false, "--syscall"},
    {"LTTng", check_lttng, false, "--lttng, and events in LTTng sessions"},
    {"compiler", check_compiler, false, "--header, --prototype and graft shim"},
};

static void print_row(const struct check *check, const char *finding, const struct error *error)
{
    printf("%-4s %-11s %s\n",
           !error            ? "ok"
           : check->is_vital ? "FAIL"
                             : "no",
           check->name, error ? error->message : finding);
    if (check->allows)
        printf("%17s%s: %s\n", "", error ? "needed for" : "allows", check->allows);
    if (error && error->hint)
        printf("%17sto mend: %s\n", "", error->hint);
    fflush(stdout);
}

static __attribute__((noreturn)) void try_check(const struct check *check, pid_t sibling)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    struct check_state state = {.sibling = sibling};
    struct error *error = check->run(&state);
    print_row(check, strbuf_text(&state.finding), error);
    _exit(error != NULL);
}

static bool passes(const struct check *check, pid_t sibling)
{
    pid_t child = fork();
    if (child == 0)
        try_check(check, sibling);
    int status = 0;
    scoped(error) error = NULL;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        error = error_os(errno, "cannot run the check");
    else if (WIFSIGNALED(status))
        error = error_new("the attempt was killed: %s", strsignal(WTERMSIG(status)));
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS)
        error = error_hint(error, "a seccomp filter forbids it; run graft outside that sandbox");
    if (error)
        print_row(check, NULL, error);
    return !error && status == 0;
}

static struct error *run(void *settings, const struct operands *operands, int *status)
{
    (void)settings;
    if (operands->words.count)
        return error_usage("doctor takes no '%s'", operands->words.items[0]);
    signal(SIGCHLD, SIG_DFL);
    scoped_idle_child sibling = 0;
    TRY(start_idle_child(&sibling));
    for (const struct check *check = checks; check < checks + COUNT_OF(checks); check++)
        if (!passes(check, sibling) && check->is_vital)
            *status = EXIT_FAILURE;
    return NULL;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Check what this host allows, and say how to mend what it does not",
    .usage = "",
    .examples = "  graft doctor\n",
    .options = (const struct option_use[]){{0}},
    .settings_size = 1,
    .run = run,
};
