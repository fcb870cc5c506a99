"""What -f, --probe, --sdt and --context choose and record."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Iterator

import pytest
from harness import PROGRAMS, Json, Workspace


@pytest.fixture(scope="module")
def built() -> Iterator[Path]:
    with Workspace() as work:
        for source in ["names.cpp", "shapes.c", "lines.c", "sdt.c", "kernels.c"]:
            work.compile(f"probes/{source}")
        yield work.folder


def line_of(comment: str) -> str:
    lines = (PROGRAMS / "probes/lines.c").read_text().split("\n")
    return f"lines.c:{next(n for n, text in enumerate(lines, 1) if f'// {comment}' in text)}"


def address_of(work: Workspace, program: Path, symbol: str) -> str:
    return re.findall(rf"^(\w+) \w {symbol}$", work.run("nm", program).stdout, re.M)[0]


def instructions(work: Workspace, program: Path, function: str) -> list[int]:
    listing = work.run("objdump", "--no-show-raw-insn", f"--disassemble={function}", program).stdout
    return [int(address, 16) for address in re.findall(r"^ +(\w+):\t", listing, re.M)]


def entries(work: Workspace) -> Counter[str]:
    return Counter(event["function"] for event in work.show() if event["event"] == "entry")


def hits(work: Workspace) -> list[Json]:
    return [event["args"] for event in work.show() if event["event"] == "probe"]


def test_no_option_takes_the_executable_without_arguments(work: Workspace, built: Path) -> None:
    work.record("-x", "cl*", "--", built / "shapes")
    events = [event for event in work.show() if event["event"] == "entry"]
    assert {event["object"] for event in events} == {"shapes"}
    assert not any(event["args"] for event in events)
    assert (entries(work)["work"], entries(work)["cloned"]) == (3, 0)


def test_a_function_has_the_name_asked_for(work: Workspace, built: Path) -> None:
    work.record("-f", "shapes:*work*", "-f", "__work_internal", "--", built / "shapes")
    [row] = work.report()["functions"]
    assert (row["function"], row["aliases"], row["calls"]) == ("__work_internal", ["work"], 3)


def test_clones_parts_and_ifuncs(work: Workspace, built: Path) -> None:
    symbols = work.run("nm", built / "shapes").stdout
    assert re.search(r"cloned\.(constprop|isra)", symbols) and "split.part.0" in symbols
    said = work.record("-f", "cloned", "-f", "split", "-f", "sum", "--", built / "shapes").stderr
    assert entries(work) == {"cloned": 3, "split": 2, "sum": 1}
    assert [row["function"] for row in work.report()["skipped"]] == ["split.part.0"]
    assert "also inlined" in said and "--probe FILE:LINE" in said


@pytest.mark.parametrize("name", ["time", "gettimeofday"])
def test_an_ifunc_that_chooses_the_vdso_is_skipped(work: Workspace, name: str) -> None:
    said = work.record("-f", name, "-f", "main", "--", work.compile("probes/clocks.c")).stderr
    assert "2 functions matched, 1 traced, 1 skipped" in said
    assert [(row["function"], row["reason"]) for row in work.report()["skipped"]] == [
        (name, "it runs in the kernel's vDSO")]


def test_a_shim_traces_an_ifunc_that_chooses_the_vdso(work: Workspace) -> None:
    built = work.graft("shim", "--library", "libc.so.6", "-f", "time", "-o", "libshim.so")
    assert "skipped" not in built.stderr
    work.run(work.compile("probes/clocks.c"),
             env={"LD_PRELOAD": "./libshim.so", "GRAFT_OUTPUT": "trace"})
    assert work.calls("time") == 1


@pytest.mark.parametrize("form", ["{nm}", "0x{n:x}", "{n}", "0{n:o}", "shapes:0x{n:x}", "work+0"])
def test_a_function_by_address(work: Workspace, built: Path, form: str) -> None:
    address = address_of(work, built / "shapes", "work")
    work.record("-f", form.format(nm=address, n=int(address, 16)), "--", built / "shapes")
    assert entries(work) == {"work": 3}


def test_event_names(work: Workspace, built: Path) -> None:
    work.record("-f", "geo::describe(int)", "-f", "geo::Shape::side", "--", built / "names")
    assert {event.name for event in work.ctf_events()} == {
        f"graft:{name}_{end}" for end in ["entry", "return"] for name in
        ["geo::describe(int)", "geo::Shape::side(int)", "geo::Shape::side(int) const"]}


def test_colliding_and_long_event_names(work: Workspace) -> None:
    long = "f" * 300
    twin = "static __attribute__((noipa)) int twin(void) { return 0; }\n"
    other = work.write("other.c", f"{twin}int {long}(void) {{ return twin(); }}\n")
    main = work.write("twins.c", f"{twin}int {long}(void);\n"
                      f"int main(void) {{ return twin() + {long}(); }}\n")
    work.record("-f", "twin", "-f", long, "--", work.compile(main, other))
    names = sorted(event.name for event in work.ctf_events() if event.name.endswith("_entry"))
    assert re.fullmatch(r"graft:f+#\w{16}_entry", names[0]) and len(names[0]) < 255
    assert re.fullmatch(r"graft:twin@twins\+0x\w+_entry", names[1])
    assert names[2:] == ["graft:twin_entry"]


def test_a_probe_at_a_function_has_its_arguments(work: Workspace, built: Path) -> None:
    work.record("--probe", "work", "--", built / "shapes")
    assert hits(work) == [{"value": 1}, {"value": 2}, {"value": 3}]
    assert {event.name for event in work.ctf_events()} == {"graft:work"}


def test_offsets_that_are_refused(work: Workspace, built: Path) -> None:
    program = built / "shapes"
    first, second = instructions(work, program, "__work_internal")[:2]
    assert second - first > 1
    for option, place, said in [
        ("--probe", "work+1", f"work+0x0 ({first:#x}) and work+{second - first:#x}"),
        ("--probe", "work+0x1000", "beyond the end of work"),
        ("--probe", "work+09", "not a number"),
        ("--probe", "0x10", "not in the code"),
        ("-f", f"work+{second - first}", "use --probe"),
        ("-f", "shapes.c:12", "with --probe"),
    ]:
        result = work.record(option, place, "--", program, status=125)
        assert said in result.stderr and result.stdout == ""


@pytest.mark.parametrize("cc, level", [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O0")])
def test_locals_at_a_line(work: Workspace, cc: str, level: str) -> None:
    program = work.compile("probes/lines.c", level, cc=cc)
    work.record("--probe", line_of("loop"), "--field", "step", "--field", "n=rounds", "--filter",
                "step > 1", "--", program)
    assert hits(work) == [{"step": step, "n": 4} for step in (2, 3, 4)]


def test_a_line_covers_each_inlined_copy(work: Workspace, built: Path) -> None:
    total = int(work.record("--probe", line_of("inlined"), "--field", "amount", "--",
                            built / "lines").stdout)
    assert hits(work) == [{"amount": total}, {"amount": total + 1}]


def test_an_inlined_line_has_its_own_variables(work: Workspace, built: Path) -> None:
    work.record("--probe", line_of("at the caller's first byte"), "--field", "amount", "--",
                built / "lines")
    assert hits(work) == [{"amount": 2}]


def test_contexts(work: Workspace, built: Path) -> None:
    program = built / "lines"
    contexts = ["regs", "reg:edi", "vtid", "vpid", "procname", "cpu_id", "string:banner:banner",
                "string:motto:motto", f"int:rounds:{address_of(work, program, 'rounds')}",
                "char:second:banner+1"]
    cpu = max(os.sched_getaffinity(0))
    work.run("taskset", "--cpu-list", cpu, work.graft_path, "record", "-o", "trace", "--probe",
             "total", *(f"--context={name}" for name in contexts), "--", program)
    [event] = work.show()
    context = event["context"]
    assert (context["rdi"], context["edi"]) == ("0x4", "0x4")
    assert int(context["rsp"], 16) % 16 == 8
    assert (int(context["rip"], 16) - int(address_of(work, program, "total"), 16)) % 4096 == 0
    assert (context["vtid"], context["vpid"]) == (event["vtid"], event["vpid"])
    assert context["cpu_id"] == cpu
    assert [context[name] for name in ["procname", "banner", "motto", "rounds", "second"]] == [
        "lines", "hello", "onward", 4, ord("e")]
    assert work.ctf_events()[0].fields["rdi"] == 4


@pytest.mark.parametrize("context, said", [
    ("prio", "no context 'prio'"), ("reg:pc9", "no register"), ("int:x:0x7fff0000", "nothing at"),
    ("int:x:nowhere", "no global 'nowhere'"), ("whale:x:rounds", "no type 'whale'")])
def test_contexts_that_are_refused(work: Workspace, built: Path, context: str, said: str) -> None:
    assert said in work.record("-f", "total", "--context", context, "--", built / "lines",
                               status=125).stderr


@pytest.mark.parametrize("cc, flags", [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-O2"),
                                       ("gcc", "-O2 -fno-pie -no-pie")])
def test_sdt_operands(work: Workspace, cc: str, flags: str) -> None:
    program = work.compile("probes/sdt.c", *flags.split(), cc=cc)
    work.record("--sdt", "shop:f*", "--sdt", "sdt:shop:order-done", "--field", "arg0=(string)$arg0",
                "--sdt", "*:guarded", "--", program)
    assert [list(args.values()) for args in hits(work)] == [
        [-5, -7, -3, 20, 41, 30], [0.5, -2.25], ["tea"], ["cake"], []]


def test_excludes_apply_to_every_kind_of_probe(work: Workspace, built: Path) -> None:
    said = work.record("--sdt", "shop:*", "--probe", "sdt:f[il]*", "-x", "shop:f*", "-x", "order*",
                       "-x", "finish", "--", built / "sdt").stderr
    assert [event["name"] for event in work.show()] == ["floats", "shop:guarded"]
    assert "--exclude" not in said


def test_an_object_by_the_name_of_a_link(work: Workspace) -> None:
    (work / "bin").mkdir()
    work.compile("probes/shapes.c", output="bin/app-1.2")
    (work / "bin/app").symlink_to("app-1.2")
    work.record("-f", "app:work", "--", "bin/app")
    assert entries(work) == {"work": 3}


def test_python_audit_events(work: Workspace) -> None:
    work.write("fib.py", "import sys\ndef fib(n): sys.audit('fib'); sys.audit('other'); "
                         "return n if n<2 else fib(n-1)+fib(n-2)\nfib(10)\n")
    work.record("--sdt", "python:audit", "--field", "name=(string)$arg0", "--filter",
                'name == "fib"', "--", "/usr/bin/python3", "-I", "-S", "fib.py")
    assert [args["name"] for args in hits(work)] == ["fib"] * 177


def test_types_from_a_header(work: Workspace) -> None:
    said = work.graft("trace", "-f", "sqlite3_prepare*", "--header", "sqlite3.h", "--", "sqlite3",
                      "-init", "/dev/null", ":memory:", "SELECT 42").stderr
    assert 'zSql="SELECT 42"' in said


@pytest.mark.parametrize("function", ["collatz", "carry", "horner", "dispatch"])
def test_each_instruction_in_turn(work: Workspace, built: Path, function: str) -> None:
    program = built / "kernels"
    untraced = work.run(program).stdout
    addresses = instructions(work, program, function)
    accepted = 0
    for address in addresses:
        result = work.record("--force", "--probe", hex(address), "--context", "regs", "--", program,
                             status=None)
        if result.returncode == 0 and not work.report()["skipped"]:
            accepted += 1
        assert (result.returncode, result.stdout) in [(0, untraced), (125, "")]
    assert accepted >= 0.9 * len(addresses)
