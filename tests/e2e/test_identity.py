"""Each call counts once, for the function that was called: in folded code, through thunks, and in
the variants and clones that compilers make."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import PROGRAMS, Json, Workspace
from harness.lttng import Lttng
from harness.shim import build_shim, run_shimmed

LINKED = "identity/linked.c"
METHODS = "identity/methods.cpp"
FOLD = ("-ffunction-sections", "-Wl,--icf=all")
LLD = ("-fuse-ld=lld", *FOLD)
GOLD = ("-fuse-ld=gold", *FOLD)
BOTH = ("-f", "user_id", "-f", "file_fd")

USER = ("user_id", {"user": {"uid": 7, "group": 8}}, None)
FILES = [("file_fd", {"file": {"fd": fd, "ratio": 0.5}}, None) for fd in (3, 4)]
FIFTH_FILE = {"file": {"fd": 5, "ratio": 0.5}}


def current(name: str) -> str:
    family = {"g++": "gcc", "clang++": "clang", "rustc": "rust"}.get(name, name)
    return f"{os.environ.get('GRAFT_TOOLCHAINS', '')}/{family}/bin/{name}"


def repeated(*values: object) -> object:
    return pytest.param(*values, marks=pytest.mark.unsanitized)


def stress(*values: object) -> object:
    return pytest.param(*values, marks=pytest.mark.stress)


def entries(work: Workspace, *options: str) -> list[Json]:
    return [event for event in work.show(*options) if event["event"] == "entry"]


def calls(work: Workspace) -> list[tuple]:
    return [(event["function"], event["args"], event.get("folded_with"))
            for event in entries(work)]


def counts(report: Json) -> Counter:
    found: Counter = Counter()
    for row in report["functions"]:
        found[(row["function"], *row.get("folded_with", ()))] += row["calls"]
    return +found


def record(work: Workspace, *arguments: object) -> str:
    """Returns graft's messages, once it has checked that the program's output is as untraced."""
    words = [str(word) for word in arguments]
    result = work.record("--force", *words)
    command = words[words.index("--") + 1:]
    addresses = re.compile("0x[0-9a-f]+")
    assert addresses.sub("", result.stdout) == addresses.sub("", work.run(*command).stdout)
    return result.stderr


@pytest.mark.parametrize("cc, flags", [
    ("gcc", LLD), repeated("clang", LLD), repeated("gcc", GOLD),
    repeated("gcc", (*LLD, "-O0", "-Wl,--emit-relocs")),
    stress("gcc", (*LLD, "-gdwarf-4")), stress("clang", (*GOLD, "-no-pie")),
    stress("gcc", (*LLD, "-static")), stress("clang", (*LLD, "-O0", "-Wl,--emit-relocs")),
    stress("gcc", (*GOLD, "-flto")), stress("gcc", (*LLD, "-fcf-protection")),
    stress(current("gcc"), ("-B/usr/bin", *LLD)), stress(current("clang"), LLD)], ids=str)
def test_call_sites_tell_folded_functions_apart(work: Workspace, cc: str, flags: tuple) -> None:
    program = work.compile(LINKED, *flags, cc=cc)
    messages = record(work, "-f", "file_fd", "-f", "height", "-f", "strong", "--", program)
    assert messages.count("were folded") == 1
    assert "file_fd with user_id" in messages and "height with width" in messages
    assert "sole" not in messages and "3 functions matched, 3 traced" in messages
    assert calls(work) == [*FILES, ("file_fd", FIFTH_FILE, ["user_id"]),
                           ("height", {"top": 1, "bottom": 10}, ["width"]),
                           *[("strong", {"number": number}, None) for number in (1, 2, 3)]]
    # Only where the functions differ in their types is a value in doubt.
    assert [event.get("guessed") for event in entries(work)[:4]] == [None, None, ["file"], None]
    assert [event["return"] for event in work.show() if event["event"] == "return"][:4] == [
        3003, 4004, 5005, 9027]
    record(work, "-f", "user_id", "--", program)
    assert calls(work)[0] == USER and counts(work.report()) == {
        ("user_id",): 1, ("user_id", "file_fd"): 1}


def test_every_command_marks_what_is_in_doubt(work: Workspace) -> None:
    program = work.compile(LINKED, *LLD)
    record(work, *BOTH, "--", program)
    expected = {("user_id",): 1, ("file_fd",): 2, ("user_id", "file_fd"): 1}
    assert calls(work)[:3] == [USER, *FILES]
    assert counts(work.report()) == expected
    assert [event.name for event in work.ctf_events()][::2] == [
        "graft:user_id_entry", *["graft:file_fd_entry"] * 2, "graft:user_id@folded_entry"]
    assert len(entries(work, "-f", "file_fd")) == 3
    assert "user_id (folded with file_fd)" in work.graft("report", "trace").stdout
    assert "user_id (folded with file_fd)" in work.graft("export", "--format", "chrome", "-o", "-",
                                                         "trace").stdout
    remark = "?) = 5005? /* folded with file_fd */"
    assert remark in work.graft("show", "trace").stdout
    assert remark in work.graft("trace", *BOTH, "--", program).stderr
    for options in ((), ("--count",)):
        assert counts(work.stat(*BOTH, *options, "--", program)) == expected

    rows = {row["function"]: row for row in work.json_lines("list", "--json", program)}
    assert [(rows[name]["signature"], rows[name]["aliases"], rows[name]["folded_with"])
            for name in ("user_id", "file_fd")] == [
        ("int user_id(const struct user *user)", [], ["file_fd"]),
        ("int file_fd(const struct file *file)", [], ["user_id"])]
    assert "folded_with" not in rows["sole"]
    assert set(rows["sole"]["aliases"]) == {"strong", "feeble"}
    assert "folded with user_id" in work.graft("list", program, "file_fd").stdout

    assert "(file_fd with user_id), and a --probe there fires for all" in record(
        work, "--probe", "file_fd", "--", program)
    record(work, "-x", "user_id", "--", program)
    found = counts(work.report())
    assert (found["file_fd",], found["file_fd", "user_id"], found["user_id",]) == (2, 1, 0)
    # The filter fits the types of only the second.
    record(work, "-f", "user_i*", "-f", "file_f*", "--filter", "file->fd > 3", "--", program)
    assert calls(work)[:2] == [USER, FILES[1]]
    record(work, "-f", "[uf][si][el][re]_[if]d", "--filter", "file->fd > 3", "--", program)
    assert calls(work) == [FILES[1], ("file_fd", FIFTH_FILE, ["user_id"])]


def test_a_folded_caller_is_no_evidence(work: Workspace) -> None:
    program = work.compile(LINKED, *LLD, "-DNESTED")
    record(work, *BOTH, "-f", "ask_*", "--", program)
    assert [(name, others) for name, _, others in calls(work)[4:]] == [
        ("ask_user", None), ("user_id", ["file_fd"]), ("ask_file", None), ("user_id", ["file_fd"])]


def test_frames_and_pointers_name_both_functions(work: Workspace) -> None:
    program = work.compile(LINKED, *LLD, "-DNESTED")
    record(work, "-f", "ask_file", "--context", "backtrace", "--", program)
    text = work.graft("show", "trace").stdout
    assert re.search(r"ask_(user|file) \(folded with ask_(?!\1)\w+\) at", text)
    assert "main at" in text and text.count("(folded with") == 1
    source = work.write("pointers.c", """int first(int n) { return n * 91; }
        int second(int n) { return n * 91; }
        int third(int n) { return n * 93; }
        __attribute__((noipa)) int run(int (*f)(int), int (*g)(int)) { return f(0) + g(0); }
        int main(void) { return run(second, third); }""")
    record(work, "-f", "run", "--", work.compile(source, "-fno-ipa-icf", *LLD))
    assert entries(work)[0]["text"] == {"f": "first (or second)", "g": "third"}


def test_folds_across_source_files(work: Workspace) -> None:
    shared = "static __attribute__((noipa)) int common(int n) { return n * 95; }"
    work.write("common.h", shared)
    first = work.write("first.c", """#include "common.h"
        static __attribute__((noipa)) int helper(int *p) { return *p * 77; }
        int one(int n) { return n * 91; }
        int use(int n) { return helper(&n) + common(n); }""")
    second = work.write("second.c", """#include "common.h"
        static __attribute__((noipa)) int helper(unsigned *q) { return *q * 77; }
        __attribute__((noipa)) int two(int n) { return n * 91; }
        int one(int), use(int);
        int main(int n) { return !(use(n) + helper(&(unsigned){2}) + one(n) + two(3) + common(n)); }
        """)
    program = work.compile(first, second, "-w", *LLD)
    for source, name in ((first, "one"), (second, "two")):
        record(work, "--source", source.name, "--", program)
        assert counts(work.report())[name,] == 1
    assert "helper with another of that name" in record(work, "-f", "helper", "-f", "common", "--",
                                                        program)
    assert counts(work.report()) == {("helper", "helper"): 2, ("common",): 2}
    assert all(event["guessed"] for event in entries(work, "-f", "helper"))


def test_without_dwarf_calls_are_kept_and_marked(work: Workspace) -> None:
    program = work.compile(LINKED, *GOLD, "-g0")
    messages = record(work, "-f", "file_fd", "--", program)
    assert "(file_fd with user_id); their calls cannot be told apart" in messages
    assert counts(work.report()) == {("file_fd", "user_id"): 4}
    assert work.ctf_events()[0].name == "graft:file_fd_entry"


@pytest.mark.parametrize("debug, pattern", [repeated("-g", "*"), ("-g0", "linked:*")])
def test_aliases_make_no_noise(work: Workspace, debug: str, pattern: str) -> None:
    program = work.compile(LINKED, debug)
    messages = record(work, "--args", "none", "-f", pattern, "-f", "strong", "--", program)
    assert "folded" not in messages
    assert counts(work.report())["strong",] == 3


def test_attach(work: Workspace) -> None:
    target = work.start(work.compile(LINKED, *LLD), "ready")
    target.wait_for_output("ready")
    graft = work.start_graft("record", "-o", "trace", "-f", "file_fd", "-p", target.pid)
    target.send("\n")
    target.wait()
    assert "file_fd with user_id" in graft.wait().stderr
    assert counts(work.report()) == {("file_fd",): 2, ("file_fd", "user_id"): 1}


def test_lttng(lttng: Lttng) -> None:
    work = lttng.work
    lttng.create()
    result = lttng.graft("record", "--lttng", "-f", "file_fd", "--", work.compile(LINKED, *LLD))
    assert "file_fd with user_id" in result.stderr
    assert [event.name for event in lttng.finish()][::2] == [
        *["graft:file_fd_entry"] * 2, "graft:file_fd@folded_entry"]
    assert calls(work) == [*FILES, ("file_fd", FIFTH_FILE, ["user_id"])]


def build_pair(work: Workspace, source: str, library_flags: tuple, *flags: str,
               cc: str | None = None) -> Path:
    library = work.compile(source, "-DLIBRARY", "-shared", "-fPIC", *library_flags, cc=cc,
                           output="libpair.so")
    return work.compile(source, "-DCALLER", library, *flags, cc=cc)


@pytest.mark.parametrize("flags", [("-g0",), stress(("-fno-plt",))], ids=str)
def test_slots_tell_folded_functions_apart(work: Workspace, flags: tuple) -> None:
    program = build_pair(work, LINKED, LLD, *flags)
    record(work, "-f", "file_fd", "--", program)
    assert calls(work) == [*FILES, ("file_fd", FIFTH_FILE, ["user_id"])]
    record(work, "--libcalls", "--", program)
    assert calls(work)[:3] == [USER, *FILES] and calls(work)[3][2]


def test_a_shim_marks_all_calls(work: Workspace) -> None:
    program = build_pair(work, LINKED, LLD)
    result = build_shim(work, work / "libpair.so", "-f", "file_fd")
    assert "file_fd with user_id" in result.stderr
    run_shimmed(work, program)
    assert counts(work.report()) == {("file_fd", "user_id"): 4}


@pytest.mark.parametrize("cc", ["gcc", stress(current("gcc"))])
def test_what_gcc_folds(work: Workspace, cc: str) -> None:
    program = work.compile("identity/compiled.c", cc=cc)
    messages = record(work, "-f", "alias_two", "-f", "jump_two", "-f", "clone_one", "-f", "wrapper",
                      "--", program)
    assert "alias_two with alias_one; clone_one with clone_two; jump_two with jump_one" in messages
    assert calls(work)[:5] == [*[("alias_two", {"two": two}, None) for two in (2, 3)],
                               *[("jump_two", {"two": two}, ["jump_one"]) for two in (1, 2, 3)]]
    assert counts(work.report())["clone_one", "clone_two"] == 2
    record(work, "--", program)
    assert {key: count for key, count in counts(work.report()).items() if "_one" in key[0]} == {
        ("alias_one",): 1, ("jump_one", "jump_two"): 3, ("clone_one", "clone_two"): 2}
    assert "folded it into clone_one" in work.record("--force", "-f", "clone_two", "--", program,
                                                     status=None).stderr


@pytest.mark.parametrize("rustc", [repeated("/usr/bin/rustc"), stress(current("rustc"))])
def test_what_rustc_merges(work: Workspace, rustc: str) -> None:
    work.run(rustc, "-O", "-g", "-C", "link-dead-code", PROGRAMS / "identity/merged.rs",
             as_caller=True)
    messages = record(work, "-f", "unsigned_hash", "-f", "merged::absent", "--", work / "merged")
    assert "unsigned_hash with signed_hash" in messages and "merges identical" in messages
    assert [(event["folded_with"], event["guessed"]) for event in entries(work)] == [
        (["signed_hash"], ["key"])] * 2
    assert "merged::main in merged include those of any function" in record(
        work, "-f", "merged::main", "--", work / "merged")
    [note] = [line for line in record(work, "--", work / "merged").split("\n") if "folded" in line]
    assert "more, which 'graft list' shows" in note and len(note) < 600


def check_methods(work: Workspace, program: Path) -> None:
    result = work.record("--force", "--args", "values", "-f", "Button::*", "-f", "File::put",
                         "-f", "File::~File", "-f", "File::File", "--", program)
    assert "thunk" not in result.stderr and "::on_event" not in result.stderr
    found = re.search(r"button (\S+) file (\S+)", result.stdout)
    assert found
    button, file = found.groups()
    seen = [(event["function"].split("::")[1], *event["args"].values()) for event in entries(work)]
    assert seen[:-2] == [
        ("Button", button), ("on_event", button, 4), ("on_event", button, 1),
        ("repaint", button, 5), ("repaint", button, 2), ("descend", button, 1),
        ("descend", button, 0), ("self", button), ("self", button),
        ("File", file), ("put", file, 6), ("put", file, 3), ("~Button", button), ("~File", file)]
    assert [call[0] for call in seen[-2:]] == ["Button", "~Button"]
    assert {event.get("return", button) for event in work.show()
            if event["function"] == "Button::self"} == {button}
    assert [row["calls"] for row in work.report()["functions"]
            if row["function"] == "Button::on_event"] == [2]


@pytest.mark.parametrize("cc, flags", [
    ("g++", ("-fno-semantic-interposition",)), repeated("clang++", ()),
    repeated("clang++", ("-O0",)), repeated("g++", ("-s",)), stress("g++", ("-O0",)),
    stress("g++", ("-O3", "-fno-semantic-interposition", "-s")), stress("clang++", ("-s",)),
    stress("clang++", ("-O0", "-fno-plt")), stress("g++", ("-Os", "-fno-semantic-interposition")),
    stress(current("g++"), ("-fno-semantic-interposition",)), stress(current("clang++"), ()),
    stress(current("clang++"), ("-O0",))], ids=str)
def test_a_method_counts_once_through_any_thunk(work: Workspace, cc: str, flags: tuple) -> None:
    check_methods(work, build_pair(work, METHODS, flags, "-O0", cc=cc))


def test_copies_in_thunks(work: Workspace) -> None:
    program = build_pair(work, METHODS, (), "-O0", cc="clang++")
    rows = work.json_lines("list", "--json", work / "libpair.so", "Button::on_event")
    assert [row.get("thunk") for row in rows] == [None, "_ZThn16_N6Button8on_eventEi"]
    messages = record(work, "-f", "Button::on_event", "-f", "File::~File", "--", program)
    assert "inlined" not in messages
    record(work, "-f", "Button::on_event", "-f", "Button::~Button", "--inlined", "--", program)
    assert counts(work.report()) == {("Button::on_event",): 2, ("Button::~Button",): 2}
    record(work, "-f", "libpair.so:*", "--", program)
    assert counts(work.report())["Button::on_event",] == 2
    assert counts(work.stat("-f", "File::put", "--filter", "this->descriptor == 5", "--",
                            program)) == {("File::put",): 2}

    # A library that exports the methods, and not their thunks.
    script = work.write("exports", "{ global: _ZN*; _ZTV*; _ZTI*; local: *; };")
    work.compile(METHODS, "-DLIBRARY", "-shared", "-fPIC", "-s", f"-Wl,--version-script={script}",
                 cc="clang++", output="libpair.so")
    for method in ("Button::on_event", "File::put"):
        assert f"has no symbols for its thunks, so a call of {method}" in record(
            work, "-f", method, "--", program)
    assert "thunk" not in record(work, "-f", "Button::Button", "-f", "Widget::~Widget", "--",
                                 program)


@pytest.mark.parametrize("cc", ["clang", repeated("g++"), stress("gcc"), stress("clang++"),
                                stress(current("clang++")), stress(current("g++"))])
def test_target_clones(work: Workspace, cc: str) -> None:
    source = shutil.copy(PROGRAMS / "identity/clones.c", work / ("a.cpp" if "++" in cc else "a.c"))
    record(work, "-f", "scale", "--", work.compile(source, cc=cc))
    assert calls(work) == [("scale", {"number": number}, None) for number in (1, 2)]


@pytest.mark.parametrize("go", [repeated("/usr/bin/go"), stress(current("go"))])
def test_wrappers_of_go(work: Workspace, go: str) -> None:
    work.run(go, "build", "-o", "wrapped", PROGRAMS / "identity/wrapped.go", as_caller=True,
             timeout_s=300)
    assert "wrapper" not in record(work, "-f", "main.Box.Area", "--", work / "wrapped")
    assert work.calls("main.Box.Area") == 4
    messages = record(work, "-f", "main.(*Box).Area", "--", work / "wrapped")
    assert "main.(*Box).Area, for 'main.Box.Area'" in messages
