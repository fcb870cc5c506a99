"""What `graft shim` makes of different libraries and options."""

import re
import shutil
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT, Workspace
from harness.lttng import Lttng
from harness.shim import (build_library, build_shim, build_shim_from_nm, link_to, list_calls,
                          run_shimmed)

SYSTEM = Path("/usr/lib/x86_64-linux-gnu")


def build_plain(work: Workspace, *flags: str) -> tuple[Path, Path]:
    library = build_library(work, "shim/plain.c", *flags, name="libplain.so")
    return library, work.compile("shim/user.c", *link_to(library))


def build_geo(work: Workspace) -> tuple[Path, Path]:
    library = build_library(work, "shim/geo.cpp", "-DLIBRARY", "-s", name="libgeo.so")
    return library, work.compile("shim/geo.cpp", *link_to(library))


def check_same_output(work: Workspace, *command: str | Path) -> None:
    shimmed, plain = run_shimmed(work, *command), work.run(*command)
    assert (shimmed.stdout, shimmed.stderr) == (plain.stdout, plain.stderr)
    assert work.report()["events_lost"] == 0
    work.check_babeltrace_reads()


def test_stripped_cxx_library(work: Workspace) -> None:
    library, program = build_geo(work)
    listing = build_shim_from_nm(work, library).stdout
    assert re.search(r"^geo::area\(.* <unavailable>", listing, re.M)
    assert re.search(r"^geo::larger<long>\(.*\[guessed: ", listing, re.M)
    check_same_output(work, program)
    calls = [(name, [value for key, value in args.items() if key != "this"])
             for name, args, _ in list_calls(work) if name.startswith("geo::")]
    assert calls[:8] == [
        ("geo::Shape::Shape", [3]), ("geo::Shape::grow", [2]), ("geo::Shape::area", [0.5]),
        ("geo::scale", [4]), ("geo::scale", [1.5]), ("geo::larger<long>", [7, 9]),
        ("geo::length", ["a text too long for the object itself"]), ("geo::shout", ["hey"])]
    assert [name for name, _ in calls[8:]] == ["geo::area", "geo::rename", "geo::refuse",
                                               "geo::scale"]
    assert [row["returns"] for row in work.report()["functions"]
            if row["function"] == "geo::refuse"] == [0]


def test_sqlite_with_its_header(work: Workspace) -> None:
    build_shim_from_nm(work, SYSTEM / "libsqlite3.so.0", "--header", "sqlite3.h")
    check_same_output(work, "sqlite3", ":memory:", "select 6 * 7")
    calls = list_calls(work)
    assert ("select 6 * 7", 0) in [(args["zSql"], result) for name, args, result in calls
                                   if name == "sqlite3_prepare_v2"]
    assert "42" in [result for name, _, result in calls if name == "sqlite3_column_text"]


def test_libstdcxx_under_protoc(work: Workspace) -> None:
    work.write("point.proto", 'syntax = "proto3"; message Point { int32 x = 1; }')
    build_shim_from_nm(work, SYSTEM / "libstdc++.so.6", "--args", "values")
    check_same_output(work, "protoc", "--descriptor_set_out=/dev/stdout", "point.proto")
    assert work.calls("operator new") > 100


def test_all_of_libc(work: Workspace) -> None:
    build_shim_from_nm(work, SYSTEM / "libc.so.6", "--args", "none")
    check_same_output(work, "bash", "-c", "seq 5 | sort -r; /usr/bin/python3 -c 'print(2 ** 99)'")
    assert work.calls("malloc") > 100 and work.calls("memcpy") > 100


def test_symbol_versions(work: Workspace) -> None:
    script = work.write("versions.map", "V1 { global: scale; local: *; }; V2 { scale; } V1;")
    library = build_library(work, "shim/versions.c", "-DLIBRARY", f"-Wl,--version-script={script}",
                            name="libversions.so")
    build_shim_from_nm(work, library)
    run_shimmed(work, work.compile("shim/versions.c", *link_to(library)))
    assert list_calls(work) == [("scale", {"x": 1}, 2), ("scale", {"x": 10}, 30)]


def test_wrong_prototype_spoils_only_fields(work: Workspace) -> None:
    library, user = build_plain(work, "-s", "-Wl,--hash-style=sysv")
    build_shim(work, library, "-f", "*", "--prototype", "char *sum(char *s, long double d)",
               "--prototype", "long double fail(struct tm when, const char *text)",
               env={"CC": "clang"})
    run_shimmed(work, user, "signatures")
    assert [args["s"] for name, args, _ in list_calls(work) if name == "sum"] == ["<unreadable>"]


def test_fields_and_filters(work: Workspace) -> None:
    library, user = build_plain(work)
    build_shim(work, library, "-f", "add", "--filter", "a == 8", "--field", "base=plain_variable",
               "-f", "apply", "--filter", "$retval > 32", "--field", "gain=$retval - x")
    run_shimmed(work, user, "nested")
    assert list_calls(work) == [("add", {"a": 8, "b": 8, "base": 7}, 16), ("apply", {
        "callback": list_calls(work)[1][1]["callback"], "x": 9}, 36)]
    assert work.ctf_events()[-1].fields["gain"] == 27


def test_lttng_provider(user_work: Workspace, lttng: Lttng) -> None:
    library, user = build_plain(user_work)
    build_shim(user_work, library, "-f", "add", "-f", "measure", "-f", "halve", "--lttng")
    lttng.create()
    lttng("enable-event", "-u", "graft:*")
    lttng("start")
    run_shimmed(user_work, user, "signatures", trace="unused")
    assert len(lttng.finish()) == 6
    assert list_calls(user_work) == [("add", {"a": 3, "b": 4}, 7),
                                     ("measure", {"text": "on the heap"}, 11),
                                     ("halve", {"x": 3}, 1.5)]
    assert not (user_work / "unused").exists()


def test_lttngs_own_calls_are_left_out(user_work: Workspace, lttng: Lttng) -> None:
    build_shim(user_work, "libc.so.6", "-f", "pthread_mutex_*lock", "--args", "none", "--lttng")
    lttng.create()
    lttng("enable-event", "-u", "graft:*")
    lttng("start")
    run_shimmed(user_work, user_work.compile("shim/locker.c"), trace="unused")
    assert len(lttng.finish()) == 50 * 4


def test_example(work: Workspace) -> None:
    shutil.copytree(ROOT / "examples/shim", work.folder, dirs_exist_ok=True)
    assert "to pay: $17.10" in work.run("make", f"GRAFT={work.graft_path}").stdout
    assert list_calls(work)[1:4] == [
        ("shop::Cart::add",
         {"this": "1 in the cart, 700 cents", "item": "mug at $12.00", "count": 1}, None),
        ("shop::Cart::total", {"this": "2 in the cart, 1900 cents"}, "$19.00"),
        ("shop::discount", {"price": "$19.00", "percent": 10}, "$17.10")]


def test_cxx_formatters(work: Workspace) -> None:
    library, program = build_geo(work)
    work.write("types.txt", "\ufeff# ours\r\ngeo::Size = Thrower\r\n\r\n"
               "const geo::Label & = Long;\r\ngeo::Unheard = ostream\r\n")
    work.write("formatters.cpp", """
        #include "geo.h"
        #include <ostream>
        struct Thrower { Thrower(const geo::Size &size) { geo::refuse(size.width); } };
        std::ostream &operator<<(std::ostream &out, Thrower) { return out; }
        struct Long { const geo::Label &label; };
        std::ostream &operator<<(std::ostream &out, const Long &shown)
        { return out << geo::shout(shown.label.text) << geo::scale(2.5) << " and much more"; }
    """)
    report = build_shim(work, library, "--max-string", 10, "-f", "geo::area", "-f", "geo::rename",
                        "-f", "geo::scale", "-I", PROGRAMS / "shim", "--types", "types.txt",
                        "--formatters", "formatters.cpp")
    assert "types.txt:5: unused mapping" in report.stderr
    check_same_output(work, program)
    assert list_calls(work)[2:] == [
        ("geo::area", {"size": "<unavailable>"}, 42),
        ("geo::rename", {"label": "door!7.5 a", "number": 5}, "door5!7.5 "),
        ("geo::scale", {"x": 21}, 42)]
    assert run_shimmed(work, "sh", "-c", "echo", trace="none").stderr == ""


@pytest.mark.parametrize("parameters", ["char *text, size_t size, const struct point *at",
                                        "const struct point *at, char *text, size_t size"])
def test_c_formatter(work: Workspace, parameters: str) -> None:
    library, user = build_plain(work)
    work.write("types.txt", "point = show\n")
    work.write("show.c", f"""
        #include "{PROGRAMS}/shim/plain.h"
        #include <stdio.h>
        int show({parameters}) {{ return snprintf(text, size, "%g/%g", at->x, at->y); }}
    """)
    build_shim(work, library, "-f", "flip", "-f", "norm", "--types", "types.txt",
               "--formatters", "show.c")
    run_shimmed(work, user, "signatures")
    assert list_calls(work) == [("flip", {"at": "1/2"}, "2/1"), ("norm", {"at": "3/4"}, 25),
                                ("norm", {"at": None}, 0)]


def test_source_keeps_names_as_names(work: Workspace) -> None:
    library = build_library(work, "shim/names.S", "-Wl,-x", name="libnames.so")
    symbols = work.run("nm", "-D", "--defined-only", "-j", library).stdout.splitlines()
    work.graft("shim", "--library", library, "--emit-source", "source")
    work.run("make", "-C", "source")
    script = "import ctypes, sys; [ctypes.CDLL(sys.argv[1])[name]() for name in sys.argv[2:]]"
    run_shimmed(work, "/usr/bin/python3", "-c", script, library, *symbols,
                shim=work / "source/libshim.so")
    assert len(symbols) == 3
    assert [name for name, _, _ in list_calls(work)] == symbols
    assert len(work.ctf_events()) == 6
    assert not list(work.folder.rglob("hacked"))


@pytest.mark.parametrize("types, options, status, message", [
    ("\npoint = missing\n", "--formatters show.c", 1, "types.txt:2: 'point = missing' does not"),
    ("point = declared\n", "--formatters show.c", 1, "types.txt:1: 'point = declared' does not"),
    ("point = ostream\n", "--formatters show.c", 1, "types.txt:1: ostream needs C++"),
    ("point show\n", "", 1, "types.txt:1: 'point show' is not TYPE = FORMATTER"),
    ("point = a\nstruct point = b\n", "", 1, "types.txt:2: struct point has a formatter already"),
    ("", "--formatters absent.c", 1, "cannot read absent.c"),
    ("", "--probe add", 2, "a shim changes no code"),
    ("", "--depth 2", 2, "can't apply --depth"),
    ("", "-f concealed", 1, "no function of libplain.so is left"),
    ("", "--emit-source .", 1, "holds other files"),
])
def test_refusals(work: Workspace, types: str, options: str, status: int, message: str) -> None:
    library = build_library(work, "shim/plain.c", name="libplain.so")
    work.write("types.txt", types)
    work.write("show.c", f'#include "{PROGRAMS}/shim/plain.h"\n'
               "void declared(char *, size_t, const struct point *);")
    result = build_shim(work, library, "--types", "types.txt", *options.split(), status=status)
    assert message in result.stderr
    assert not (work / "libshim.so").exists()
