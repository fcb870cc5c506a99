"""The heap is read with no system call where that is safe, and only there."""

import re
import signal

import pytest

from harness import Json, Workspace

PROBES = ("--on-full", "wait", "-f", "note", "-f", "checked")
READERS = {"stub": ("--max-string", "4090"), "agent": ("--max-string", "9000")}
WAYS = ["munmap", "syscall", "mmap", "empty_file", "mremap_from", "mremap_onto", "mprotect",
        "pkey_mprotect", "guard", "brk", "shmat", "execute_only", "process_madvise"]
PLAIN_LIBRARY = "char room[4 * 4096];"
RAW_LIBRARY = """
void unmap(void *page)
{
    long number = 11;
    __asm__ volatile("syscall" : "+a"(number) : "D"(page), "S"(4096L) : "rcx", "r11", "memory");
}
"""
BEFORE_AN_ATTACH = ["generated_code", "io_uring", "userfaultfd", "raw_library"]
UNCACHED = [*BEFORE_AN_ATTACH, "key", "barrier_forbidden", "library_data", "shared", "file"]
CACHED = ["plain_library", "other_call_forbidden", "discarded", "mapped_again",
          "many_withdrawals", "own_sequence"]


def trace(work: Workspace, *command: object, attaches: bool = False,
          reader: str = "stub") -> list[str]:
    """Returns the texts that checked() was given."""
    words = [str(word) for word in command]
    if attaches:
        target = work.start(*words)
        target.wait_for_output("ready")
        graft = work.start_graft("record", "-o", "trace", *READERS[reader], *PROBES, "-p",
                                 target.pid)
        target.send("\n")
        target.wait()
        graft.wait()
    else:
        work.record(*READERS[reader], *PROBES, "--", *words)
    return [event["args"]["text"] for event in work.show("-f", "checked")
            if event["event"] == "entry"]


def build_hazards(work: Workspace, hazard: str) -> str:
    for name, code in ("plain", PLAIN_LIBRARY), ("raw", RAW_LIBRARY):
        if "library" in hazard:
            work.compile(work.write(f"{name}.c", code), "-shared", "-fPIC", output=f"{name}.so")
    return str(work.compile("withdrawn/hazards.c"))


def build_races(work: Workspace) -> str:
    return str(work.compile("withdrawn/races.c", "-mno-red-zone"))


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("attaches", [False, True], ids=["launched", "attached"])
def test_a_thread_takes_the_page(user_work: Workspace, attaches: bool, reader: str) -> None:
    texts = trace(user_work, build_races(user_work), "threads", *WAYS, attaches=attaches,
                  reader=reader)
    assert texts == ["<unreadable>"] * len(WAYS)


def test_a_handler_takes_the_page_at_each_instruction(user_work: Workspace) -> None:
    assert trace(user_work, build_races(user_work), "steps") == ["<unreadable>"]


def test_only_taking_a_cached_page_aborts_readers(user_work: Workspace) -> None:
    assert trace(user_work, build_races(user_work), "barrier") == ["<unreadable>"]


def test_graft_comes_and_goes_while_pages_are_taken(user_work: Workspace) -> None:
    target = user_work.start(build_races(user_work), "churn")
    target.wait_for_output("ready")
    for number, ending in enumerate([signal.SIGINT, signal.SIGKILL, signal.SIGINT]):
        graft = user_work.start_graft("record", "-o", f"trace{number}", "-f", "note", "-p",
                                      target.pid)
        rounds = target.stdout.count("round")
        target.wait_for_output(f"(round\n){{{rounds + 3}}}")
        graft.send_signal(ending)
        graft.wait(None)
    target.send("\n")
    target.wait()


@pytest.mark.parametrize("hazard", UNCACHED)
def test_the_kernel_copies_after(user_work: Workspace, hazard: str) -> None:
    assert trace(user_work, build_hazards(user_work, hazard), "late", hazard) == [
        "text", "<unreadable>"]


@pytest.mark.parametrize("hazard", BEFORE_AN_ATTACH)
def test_the_kernel_copies_if_graft_comes_after(user_work: Workspace, hazard: str) -> None:
    assert trace(user_work, build_hazards(user_work, hazard), "early", hazard, attaches=True) == [
        "text", "<unreadable>"]


@pytest.mark.parametrize("hazard", CACHED)
def test_the_cache_serves_after(user_work: Workspace, hazard: str) -> None:
    assert trace(user_work, build_hazards(user_work, hazard), "late", hazard, "cached") == [
        "text", "<unreadable>"]


def record_values(work: Workspace, source: str, *options: str) -> list[Json]:
    """Addresses are left out, since they differ from run to run."""
    work.record("--force", *options, "-f", "note", "--", "./values", source)
    return [{"args": re.sub("0x[0-9a-f]+", "", str(event["args"])), "cut": event.get("truncated")}
            for event in work.show("-f", "checked", "-f", "take")
            if event["event"] == "entry" and event["args"].get("number") != -1]


@pytest.mark.parametrize("options", [(), READERS["agent"]], ids=READERS)
def test_values_are_those_that_the_kernel_copies(user_work: Workspace, options: tuple) -> None:
    user_work.compile("withdrawn/values.c")
    cached, copied = (record_values(user_work, source, *options, "-f", "checked", "-f", "take")
                      for source in ("cache", "kernel"))
    assert cached == copied
    assert "'name': 'literal'" in cached[-6]["args"]


@pytest.mark.parametrize("test, count", [
    ('== ""', 3), ('== "aaaaaaa"', 10), ('== "aaaaaaaa"', 11), ('== "aaaaaaaaaaaaaaaaaa*"', 44),
    ('!= "aa*"', 8), (r'== "a\*b"', 1), ('== "*b"', 1),
])
def test_filters(user_work: Workspace, test: str, count: int) -> None:
    user_work.compile("withdrawn/values.c")
    assert len(record_values(user_work, "cache", "-f", "checked", "--filter",
                             f"text {test}")) == count
