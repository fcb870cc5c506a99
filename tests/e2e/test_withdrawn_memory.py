"""A pointer into memory that the program took away is recorded as unreadable."""

import shlex

import pytest

from harness import Workspace
from harness.cases import CASES, Case, find_cases
from harness.lttng import Lttng
from harness.shim import build_library, build_shim, link_to, run_shimmed

SOURCE = "withdrawn/early.c"
WAYS = ["guard", "munmap", "execute_only"]
TEXTS = ["kept", "<unreadable>", "<unreadable>"]
SHIM_CASES = [case for case in find_cases("behaviour")
              if case.source.stem.startswith("withdrawn_") and not case.lines("options")]
HEAD = f"""
#include "{CASES}/withdraw.h"
#include "{CASES}/seccomp.h"
#include <dlfcn.h>
#include <pthread.h>
__attribute__((aligned(PAGE))) static const char pages[3][PAGE] = {{"kept", "", "taken"}};
#define TAKEN ((char *)pages[2])
"""
# It passes the calls on, and maps memory before its own lookup is done, as an allocator does.
INTERPOSER = """
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>
int mprotect(void *start, size_t size, int protection)
{
    mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    write(1, "passed\\n", 7);
    return ((typeof(&mprotect))dlsym(RTLD_NEXT, "mprotect"))(start, size, protection);
}
"""


def texts(work: Workspace) -> list[str]:
    return [event["args"]["text"] for event in work.show() if event["event"] == "entry"]


@pytest.mark.parametrize("way", WAYS)
def test_before_an_attach(user_work: Workspace, way: str) -> None:
    target = user_work.start(user_work.compile(SOURCE), way)
    target.wait_for_output("ready")
    graft = user_work.start_graft("record", "-o", "trace", "-f", "note", "-p", target.pid)
    target.send("\n")
    target.wait()
    graft.wait()
    assert texts(user_work) == TEXTS


@pytest.mark.parametrize("way", WAYS)
def test_under_a_shim(work: Workspace, way: str) -> None:
    library = build_library(work, SOURCE, name="libearly.so")
    work.run("cc", *link_to(library), "-o", "early")
    build_shim(work, library, "-f", "note")
    run_shimmed(work, "./early", way, input="\n")
    assert texts(work) == TEXTS


def build_case(work: Workspace, case: Case, *options: str) -> list[str]:
    """The case becomes a library, main() and all. Returns the command that runs it."""
    values = case.values | {"src": shlex.quote(str(case.source))}
    work.run("sh", "-c", case.lines("build")[0].format(**values, out="libcase.so -shared -fPIC"))
    work.run("cc", *link_to(work / "libcase.so"), "-o", "case")
    build_shim(work, "./libcase.so", *case.options(), *options)
    return ["./case", *values.get("variant", "").split()]


@pytest.mark.parametrize("case", SHIM_CASES, ids=str)
def test_case_under_a_shim(work: Workspace, case: Case) -> None:
    run_shimmed(work, *build_case(work, case))
    case.check_trace(work)


@pytest.mark.unsanitized
def test_shim_holds_back_a_withdrawal_during_a_read(work: Workspace) -> None:
    """A shim takes more instructions to reach the read than the case steps through."""
    code = (CASES / "behaviour/withdrawn_during_read.c").read_text()
    assert "ROUNDS = 400" in code
    work.write("steps.c", code.replace("ROUNDS = 400", "ROUNDS = 1000")
               .replace('"../', f'"{CASES}/'))
    run_shimmed(work, *build_case(work, Case(work / "steps.c")))
    assert len(texts(work)) == 1001


def test_under_a_shim_for_lttng(user_work: Workspace, lttng: Lttng) -> None:
    case = Case(CASES / "behaviour/withdrawn_stack.c").variants()[0]
    command = build_case(user_work, case, "--lttng")
    lttng.create()
    lttng("enable-event", "-u", "graft:*")
    lttng("start")
    run_shimmed(user_work, *command, trace="unused")
    lttng.finish()
    assert texts(user_work) == ["taken", "<unreadable>"] * 3


def build_program(work: Workspace, code: str, *link_flags: str) -> None:
    work.write("own.c", HEAD + code)
    library = build_library(work, work / "own.c", name="libown.so")
    work.run("cc", *link_flags, *link_to(library), "-o", "own")
    build_shim(work, library, "-f", "note")


def taking(statement: str) -> str:
    return f"int main(void) {{ CHECK({statement}); note(pages[0]); note(TAKEN); }}"


@pytest.mark.parametrize("statement", [
    pytest.param("mmap64(TAKEN, PAGE, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0) == TAKEN",
                 id="mmap64"),
    pytest.param("!posix_madvise(TAKEN, PAGE, GUARD_INSTALL) || !mprotect(TAKEN, PAGE, 0)",
                 id="posix_madvise"),
    pytest.param("syscall(SYS_mremap, mmap(NULL, PAGE, PROT_NONE, ANONYMOUS, -1, 0), PAGE, PAGE,"
                 " MREMAP_MAYMOVE | MREMAP_FIXED, TAKEN) == (long)TAKEN", id="syscall_mremap"),
    pytest.param('!((typeof(&mprotect))dlsym(dlopen("libc.so.6", RTLD_NOW), "mprotect"))'
                 "(TAKEN, PAGE, PROT_NONE)", id="dlsym"),
])
def test_other_ways_through_a_shim(work: Workspace, statement: str) -> None:
    build_program(work, taking(statement))
    run_shimmed(work, "./own")
    assert texts(work) == TEXTS[:2]


def test_before_the_shims_constructor(work: Workspace) -> None:
    build_program(work, "__attribute__((constructor)) static void take(void)"
                  "{ CHECK(!mprotect(TAKEN, PAGE, PROT_NONE)); }" + taking("1"))
    run_shimmed(work, "./own")
    assert texts(work) == TEXTS[:2]


@pytest.mark.parametrize("preload", ["./libshim.so ./libother.so", "./libother.so ./libshim.so"])
def test_shim_beside_another_interposer(work: Workspace, preload: str) -> None:
    build_program(work, taking("!mprotect(TAKEN, PAGE, PROT_NONE)"))
    work.write("other.c", INTERPOSER)
    build_library(work, work / "other.c", name="libother.so")
    result = work.run("./own", env={"LD_PRELOAD": preload, "GRAFT_OUTPUT": "trace"})
    assert result.stdout == "passed\n"
    assert texts(work) == TEXTS[:2]


@pytest.mark.parametrize("flags", ["-fsanitize=address", "-fsanitize=address -static-libasan"])
def test_shim_beside_a_sanitizer(work: Workspace, flags: str) -> None:
    build_program(work, taking("!mprotect(TAKEN, PAGE, PROT_NONE)"), *flags.split())
    run_shimmed(work, "./own")
    assert texts(work) == TEXTS[:2]


def test_shim_that_traces_the_withdrawal(work: Workspace) -> None:
    build_program(work, "int main(void) { mprotect(TAKEN, PAGE, 0); return !access(TAKEN, 0); }")
    build_shim(work, "libc.so.6", "-f", "mprotect", "-f", "access",
               "--prototype", "int access(const char *text, int mode)")
    run_shimmed(work, "./own")
    entries = [event for event in work.show() if event["event"] == "entry"]
    assert [entry["function"].lstrip("_") for entry in entries] == ["mprotect", "access"]
    assert "<unreadable>" in entries[1]["args"].values()


def test_shim_reads_constants_and_stack_with_no_system_call(work: Workspace) -> None:
    build_program(work, """
        int main(void)
        {
            struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), DENY(openat),
                DENY(process_vm_readv), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
            char room[3 * PAGE], *heap = strdup("heap");
            CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
            CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                         &(struct sock_fprog){sizeof rules / sizeof *rules, rules}));
            CHECK(!munmap(TAKEN, PAGE));
            note(pages[0]), note(strcpy(room + 2 * PAGE, "stack")), note(heap), note(TAKEN);
        }""")
    run_shimmed(work, "./own")
    assert texts(work) == ["kept", "stack", "<unavailable>", "<unavailable>"]


def test_shim_takes_no_guard_page_for_stack_under_seccomp(work: Workspace) -> None:
    build_program(work, """
        static void *run(void *unused)
        {
            char room[4 * PAGE], *page = page_within(room + PAGE);
            CHECK(!mprotect(page, PAGE, PROT_NONE));
            for (int i = 0; i < 100; i++)
                CHECK(!munmap(mmap(NULL, PAGE, PROT_NONE, ANONYMOUS, -1, 0), PAGE));
            note(page);
            give_back(page);
            return unused;
        }
        int main(void)
        {
            pthread_t thread;
            confine(0);
            CHECK(!pthread_create(&thread, NULL, run, NULL) && !pthread_join(thread, NULL));
        }""")
    run_shimmed(work, "./own")
    assert texts(work) == ["<unreadable>"]
