"""A program that rewrites, discards or remaps its own code runs on, and is traced or reported."""

import re
import signal

import pytest

from harness import PROGRAMS, Process, Workspace

# How often the command "call" enters each.
CALLS = {"patched": 2, "forwarder": 1, "neighbour": 1, "straddler": 1, "tiny": 1, "shared_tail": 1}
PROBES = [word for name in CALLS for word in ("-f", name)]


class Rewriter:
    """rewritten/rewriter.c, on its own or under `graft record`."""

    def __init__(self, work: Workspace, launched: bool = False) -> None:
        self.work = work
        program = work.compile("rewritten/rewriter.c", PROGRAMS / "rewritten/functions.S",
                               "-Wl,-z,now")
        graft = [work.graft_path, "record", "-o", "trace", *PROBES, "--"] if launched else []
        self.process = work.start(*graft, program)
        self.pid, self.base = map(int, self.process.wait_for_output(r"^at (\d+) (\d+)\n").groups())
        self.count = 0

    def do(self, *commands: str) -> None:
        self.process.send("".join(f"{command}\n" for command in commands))
        self.count += len(commands)
        self.process.wait_for_output(rf"^done {self.count}$")

    def attach(self, trace: str = "trace") -> Process:
        return self.work.start_graft("record", "-o", trace, *PROBES, "-p", self.pid)

    def code(self) -> bytes:
        """The functions of functions.S, as they are in memory."""
        symbols = self.work.run("nm", "rewriter", as_caller=True).stdout
        start, end = (int(re.findall(rf"(\w+) T {name}$", symbols, re.M)[0], 16)
                      for name in ("patched", "intruder"))
        with open(f"/proc/{self.pid}/mem", "rb") as memory:
            memory.seek(self.base + start)
            return memory.read(end + 16 - start)

    def outlive_later_sessions(self) -> None:
        for trace in ("second", "third"):
            self.work.record("-f", "fgets", "-p", self.pid, "--duration", "10ms", trace=trace)


def counts(work: Workspace) -> dict[str, int]:
    rows = {row["function"]: row["calls"] for row in work.report()["functions"]}
    return {name: rows.get(name, 0) for name in CALLS}


def times(factor: int, **others: int) -> dict[str, int]:
    return {name: count * factor for name, count in CALLS.items()} | others


def reason(work: Workspace, pid: int) -> str:
    [row] = work.report()["untraced"]
    assert (row["pid"], row["object"]) == (pid, "rewriter")
    return row["reason"]


@pytest.mark.parametrize("move", ["anonymous", "part", "everything", "memfd"])
def test_attach_to_moved_code(each_work: Workspace, move: str) -> None:
    app = Rewriter(each_work)
    before = app.code()
    app.do(move)
    graft = app.attach()
    app.do("call", "call")
    graft.interrupt()
    assert counts(each_work) == times(2) and not each_work.report()["untraced"]
    assert app.code() == before


@pytest.mark.parametrize("move", ["anonymous", "part", "everything", "memfd"])
def test_code_moves_while_traced(user_work: Workspace, move: str) -> None:
    app = Rewriter(user_work)
    before = app.code()
    graft = app.attach()
    app.do("call", move, "call")
    graft.interrupt()
    assert counts(user_work) == times(2) and not user_work.report()["untraced"]
    assert app.code() == before
    app.outlive_later_sessions()
    if move == "memfd":  # which brings back the jumps that were copied to the file
        app.do("discard first")
    app.do("call")


def test_shared_code_is_not_written(user_work: Workspace) -> None:
    app = Rewriter(user_work)
    app.do("shared")
    graft = app.attach()
    app.do("call")
    graft.interrupt()
    assert counts(user_work) == times(0)
    assert re.fullmatch("the code of .*straddler.* is in shared memory", reason(user_work, app.pid))


def test_probes_that_were_moved_to_shared_memory_stay_idle(user_work: Workspace) -> None:
    app = Rewriter(user_work)
    graft = app.attach()
    app.do("shared", "call")
    assert "keeps graft's probes" in graft.interrupt().stderr
    assert counts(user_work) == times(1)
    app.outlive_later_sessions()
    app.do("call")


def test_changed_function_costs_only_itself_and_its_dependents(user_work: Workspace) -> None:
    app = Rewriter(user_work)
    app.do("patch")
    before = app.code()
    graft = app.attach()
    app.do("call")
    said = graft.interrupt().stderr
    assert counts(user_work) == times(1, patched=0, forwarder=0) and app.code() == before
    assert "6 functions matched, 4 traced, 2 skipped" in said
    assert reason(user_work, app.pid) == ("the code of patched is not that of its file; the probes "
                                          "of forwarder depend on code that has changed")


def test_jump_is_never_half_overwritten(user_work: Workspace) -> None:
    app = Rewriter(user_work, launched=True)
    app.do("call", "patch", "call", "unpatch", "call", "patch")
    app.process.wait()
    assert counts(user_work) == times(3, patched=2, forwarder=1)
    assert reason(user_work, app.pid).startswith("the probes of patched were overwritten; ")


@pytest.mark.parametrize("is_before", [True, False])
def test_second_view_of_code_is_reported(user_work: Workspace, is_before: bool) -> None:
    app = Rewriter(user_work)
    app.do("view head" if is_before else "call")
    graft = app.attach()
    app.do("call" if is_before else "view head", "call")
    graft.interrupt()
    assert counts(user_work) == times(1 + is_before) and not user_work.report()["skipped"]
    assert re.fullmatch("the code of .*straddler.* is mapped a second time, without probes",
                        reason(user_work, app.pid))


def test_code_that_stays_writable_is_reported(user_work: Workspace) -> None:
    app = Rewriter(user_work, launched=True)
    app.do("unprotect tail", "call")
    app.process.wait()
    assert counts(user_work) == times(1, straddler=0)
    assert reason(user_work, app.pid).startswith("the probes of straddler were out")


@pytest.mark.parametrize("page", ["first", "head", "tail", "island", "intruder"])
def test_discarded_page_gets_its_probes_back(user_work: Workspace, page: str) -> None:
    app = Rewriter(user_work, launched=True)
    app.do("call", f"discard {page}", "call")
    app.process.wait()
    assert counts(user_work) == times(2) and not user_work.report()["untraced"]


@pytest.mark.parametrize("page, lost", [("head", "straddler"), ("tail", "straddler"),
                                        ("island", "tiny"), ("intruder", "shared_tail")])
def test_page_that_is_mapped_anew(user_work: Workspace, page: str, lost: str) -> None:
    app = Rewriter(user_work, launched=True)
    app.do("call", f"reload {page}", "call")
    app.process.wait()
    assert counts(user_work) == times(2, **{lost: 1})
    assert reason(user_work, app.pid).startswith(f"the probes of {lost} were discarded")


def test_changes_under_a_running_thread(user_work: Workspace) -> None:
    app = Rewriter(user_work)
    graft = user_work.start_graft("record", "-o", "trace", *PROBES, "--filter", "arg0 == 1", "-p",
                                  app.pid)
    changes = ["discard head", "discard tail", "discard island", "discard intruder", "patch",
               "unpatch"]
    app.do("race", *changes * 10, "rest", "call")
    graft.interrupt()
    assert "straddler" in reason(user_work, app.pid)


@pytest.mark.parametrize("end", ["exit", "exec", "detach", "kill"])
def test_write_that_graft_does_not_see_is_found(user_work: Workspace, end: str) -> None:
    app = Rewriter(user_work, launched=end in ("exit", "exec"))
    graft = app.attach() if end in ("detach", "kill") else app.process
    app.do("poke")
    if end == "exec":
        app.process.send("exec\n")
    if end == "kill":
        graft.wait_for_output("overwritten")
        app.process.send_signal(signal.SIGKILL)
    said = (graft.interrupt() if end == "detach" else graft.wait()).stderr
    assert said.count("were overwritten") == 1
    assert reason(user_work, app.pid).startswith("the probes of patched were overwritten")


@pytest.mark.parametrize("change", ["poke", "patch"])
def test_change_in_a_child(user_work: Workspace, change: str) -> None:
    app = Rewriter(user_work, launched=True)
    app.do(f"fork {change}", "call")
    child = int(app.process.wait_for_output(r"^child (\d+)")[1])
    app.process.wait()
    assert counts(user_work) == times(1)
    assert reason(user_work, child).startswith("the probes of patched were overwritten")


def test_saved_jump_works_after_later_sessions(user_work: Workspace) -> None:
    app = Rewriter(user_work)
    graft = app.attach()
    app.do("poke")
    graft.interrupt()
    app.outlive_later_sessions()
    app.do("unpoke", "call")


@pytest.mark.parametrize("how", ["unmap", "move"])
def test_process_without_its_vdso_is_restored(user_work: Workspace, how: str) -> None:
    app = Rewriter(user_work)
    before = app.code()
    graft = app.attach()
    app.do("call", f"vdso {how}")
    graft.interrupt()
    assert counts(user_work) == times(1) and app.code() == before
    again = user_work.record("-f", "tiny", "-p", app.pid, "--duration", "10ms", trace="again",
                             status=None)
    assert ("unmapped its vDSO" if how == "unmap" else "tracing 1 function") in again.stderr
    app.do("call")


def start_library_user(work: Workspace) -> Process:
    library = work.compile("rewritten/functions.S", "-shared", "-Wl,-Bsymbolic", output="lib.so")
    app = work.start(work.compile("rewritten/library_user.c"), library)
    app.wait_for_output("^loaded")
    return app


def test_attach_to_moved_library(user_work: Workspace) -> None:
    app = start_library_user(user_work)
    app.send("m")
    app.wait_for_output("^m")
    graft = user_work.start_graft("record", "-o", "trace", *PROBES, "-p", app.pid)
    app.send("c")
    app.wait()
    graft.wait()
    assert user_work.calls("patched") == 1 and not user_work.report()["untraced"]


def test_write_to_a_library_that_is_then_unloaded(user_work: Workspace) -> None:
    app = start_library_user(user_work)
    graft = user_work.start_graft("record", "-o", "trace", *PROBES, "-p", app.pid)
    app.send("pu")
    app.wait()
    graft.wait()
    [row] = user_work.report()["untraced"]
    assert row["object"] == "lib.so" and "patched were overwritten" in row["reason"]


def test_xray(user_work: Workspace) -> None:
    program = user_work.compile("rewritten/xray.c", "-fxray-instrument", cc="clang")
    user_work.record("-f", "serve", "-f", "plain", "--", program)
    [row] = user_work.report()["untraced"]
    assert row["reason"].startswith("the probes of serve were overwritten")
    assert user_work.calls("plain") == 20
