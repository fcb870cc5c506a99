"""graft list, and through it the matching of names, which needs no process."""

import re
import shutil
from pathlib import Path
from typing import Iterator

import pytest
from harness import PROGRAMS, Json, Workspace
from harness.live import Servant, build


@pytest.fixture(scope="module")
def built() -> Iterator[Path]:
    with Workspace() as work:
        work.compile("probes/names.cpp")
        work.compile("probes/shapes.c")
        work.compile("probes/lines.c")
        work.compile("probes/sdt.c")
        yield work.folder


def listed(work: Workspace, *arguments: str | Path | int, **options: object) -> list[Json]:
    return work.json_lines("list", "--json", *arguments, **options)


def symbols(work: Workspace, *arguments: str | Path, **options: object) -> list[str]:
    return sorted(row["symbol"] for row in listed(work, *arguments, **options))


STRING = "_ZN3geo8describeERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEm"
LARGER = ["_ZN3geo6largerIdEET_S1_S1_", "_ZN3geo6largerIiEET_S1_S1_"]


@pytest.mark.parametrize("pattern, wanted", [
    ("_ZN3geo8describeEi", ["_ZN3geo8describeEi"]),
    ("_ZN3geo6larger*", LARGER),
    ("geo::describe(int)", ["_ZN3geo8describeEi"]),
    ("geo::describe( const char * )", ["_ZN3geo8describeEPKc"]),
    ("geo::describe(char*)", ["_ZN3geo8describeEPc"]),
    ("int geo::describe(char const *text)", ["_ZN3geo8describeEPKc"]),
    ("geo::describe(const std::string &, size_t)", [STRING]),
    ("geo::describe(const std::vector<int>&)", ["_ZN3geo8describeERKSt6vectorIiSaIiEE"]),
    ("geo::desc*(int)", ["_ZN3geo8describeEi"]),
    ("geo::Shape::side", ["_ZN3geo5Shape4sideEi", "_ZNK3geo5Shape4sideEi"]),
    ("geo::Shape::side(int)", ["_ZN3geo5Shape4sideEi"]),
    ("geo::Shape::side(int) const", ["_ZNK3geo5Shape4sideEi"]),
    ("geo::Shape::corners(unsigned)", ["_ZNK3geo5Shape7cornersEj"]),
    ("geo::Shape::size(int)", ["_ZN3geo5Shape4sizeEi"]),
    ("geo::Shape::operator*", ["_ZNK3geo5ShapedeEv", "_ZNK3geo5ShapemlEi"]),
    ("geo::Shape::operator * (int)", ["_ZNK3geo5ShapemlEi"]),
    ("geo::Shape::operator[]", ["_ZNK3geo5ShapeixEi"]),
    ("geo::Shape::operator()", ["_ZNK3geo5ShapeclEii"]),
    ("geo::Shape::operator()(int, int)", ["_ZNK3geo5ShapeclEii"]),
    ("geo::Shape::operator<", ["_ZNK3geo5ShapeltERKS0_"]),
    ("geo::Shape::operator bool()", ["_ZNK3geo5ShapecvbEv"]),
    ("geo::larger", LARGER),
    ("geo::larger< int >", LARGER[1:]),
    ("geo::larger(double, double)", LARGER[:1]),
    ("geo::label(void)", ["_ZN3geo5labelB5cxx11Ev"]),
    ("geo::hidden", ["_ZN3geo12_GLOBAL__N_16hiddenEv"]),
    ("names:::geo::label", ["_ZN3geo5labelB5cxx11Ev"]),
    ("main()", ["main"]),
    ("libc.so.6:qsort", ["qsort"]),
    ("libc:qsort@@GLIBC_2.2.5", ["qsort"]),
])
def test_names_as_people_write_them(work: Workspace, built: Path, pattern: str,
                                    wanted: list[str]) -> None:
    assert symbols(work, built / "names", pattern) == wanted


def test_each_signature_finds_its_own_function(work: Workspace, built: Path) -> None:
    rows = [row for row in listed(work, built / "names", "geo::*") if row["traceable"]]
    assert len(rows) > 18
    for row in rows:
        assert symbols(work, built / "names", row["signature"]) == [row["symbol"]]


@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_paths(work: Workspace, mangling: list[str]) -> None:
    work.run("rustc", *mangling, PROGRAMS / "probes/paths.rs", "-o", "paths")
    everything = symbols(work, "paths", "paths::app::*")
    assert len(everything) == 3
    for display in ["paths::app::Point::fmt", "<paths::app::Point as core::fmt::Display>::fmt"]:
        assert symbols(work, "paths", "paths::app::Point::get", "paths::app::show",
                       display) == everything


def test_rows_agree_with_nm(work: Workspace, built: Path) -> None:
    [row] = listed(work, built / "shapes", "work")
    address, size = re.findall(r"^(\w+) (\w+) T work$",
                               work.run("nm", "-S", built / "shapes").stdout, re.M)[0]
    assert (int(row["address"], 16), row["size"]) == (int(address, 16), int(size, 16))
    assert (row["object"], row["traceable"], row["reason"]) == ("shapes", True, None)
    assert (row["signature"], row["source"]) == ("int work(int value)", "DWARF")
    assert row["aliases"] == ["__work_internal"]
    assert "int work(int value)" in work.graft("list", built / "shapes").stdout


def test_says_why_a_function_is_not_traceable(work: Workspace, built: Path) -> None:
    [row] = listed(work, built / "shapes", "_start")
    assert not row["traceable"] and "no caller" in row["reason"]


def test_stripped_functions_are_named_by_address(work: Workspace, built: Path) -> None:
    [named] = listed(work, built / "shapes", "work")
    work.run("strip", built / "shapes", "-o", "stripped")
    [row] = [row for row in listed(work, "stripped") if row["address"] == named["address"]]
    assert (row["function"], row["symbol"], row["signature"]) == (named["address"], None, None)
    assert listed(work, "stripped", row["function"]) == [row]


@pytest.mark.parametrize("name", ["libsqlite3.so.0", "libsqlite3", "sqlite3"])
def test_finds_libraries_and_commands(work: Workspace, name: str) -> None:
    [row] = listed(work, "--header", "sqlite3.h", name, "sqlite3_step")
    assert row["object"] == "libsqlite3.so.0"
    assert row["signature"].startswith("int sqlite3_step(sqlite3_stmt *")


def test_lists_a_process(work: Workspace) -> None:
    process = work.start(shutil.which("cat") or "cat")
    process.send("ready\n")
    process.wait_for_output("ready")
    assert [row["object"] for row in listed(work, "-p", process.pid, "qsort")] == ["libc.so.6"]


@pytest.mark.parametrize("pattern, said", [
    ("geo::descirbe", "did you mean geo::describe?"),
    ("corner", "did you mean geo::Shape::corners"),
    ("geo::describe(float)", "geo::describe(int)"),
    ("libnone.so:main", "no object named libnone.so"),
])
def test_suggests_the_nearest_names(work: Workspace, built: Path, pattern: str, said: str) -> None:
    assert said in work.graft("list", built / "names", pattern, status=1).stderr


def test_explains_data_and_inlined_functions(work: Workspace, built: Path) -> None:
    said = work.graft("list", built / "lines", "rounds", "note", status=1).stderr
    assert "'rounds': it is data" in said and "'note': it was inlined everywhere" in said


CLEAN = "work\nmain\n"


@pytest.mark.parametrize("content", [
    CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    CLEAN.replace("\n", "\r\n").encode("utf-16"),
    CLEAN.replace("\n", "\r").encode(),
    b"# wanted\n\n  work \t# the hot one\n// and\nmain\xc2\xa0\nwork",
    b"work@@V1\nmain@V2\n",
    b"\nshapes:\n0000000000001139 T work\n                 U puts\n0000000000004040 B counter\n"
    b"0000000000001040 0000000000000020 T main\n                 w __gmon_start__\n",
    b"work T 1139 20\nputs U\nmain T 1040\n",
    b"shapes:0000000000001139 T work\nshapes:                 U puts\nshapes:main\n",
])
def test_whitelists_as_people_save_them(work: Workspace, built: Path, content: bytes) -> None:
    result = work.graft("list", "--json", "--functions-from", "-", built / "shapes", input=content)
    assert result == work.graft("list", "--json", built / "shapes", "work", "main")


@pytest.mark.parametrize("flags", [[], ["-C"], ["-C", "-S"]])
def test_raw_nm_output_names_every_function(work: Workspace, built: Path, flags: list[str]) -> None:
    work.write("list.txt", work.run("nm", *flags, built / "names").stdout)
    result = work.graft("list", "--json", "--functions-from", "list.txt", built / "names")
    assert "no function matches" not in result.stderr
    for row in listed(work, built / "names"):
        assert f'"address": "{row["address"]}"' in result.stdout


def test_an_unknown_name_is_reported_with_its_line(work: Workspace, built: Path) -> None:
    work.write("list.txt", "main\r\n\r\nwrok\r\n")
    said = work.graft("list", "--functions-from", "list.txt", built / "shapes").stderr
    assert re.search(r"list.txt:3: no function matches 'wrok'; did you mean work\b", said)


@pytest.mark.parametrize("content, said", [(b"\x7fELF\0\0", "not a text file"),
                                           (b"# nothing\n", "lists no function")])
def test_refuses_what_is_no_whitelist(work: Workspace, built: Path, content: bytes,
                                      said: str) -> None:
    work.write("list.txt", content)
    assert said in work.graft("list", "--functions-from", "list.txt", built / "shapes",
                              status=1).stderr


def test_lists_sdt_probes(work: Workspace, built: Path) -> None:
    rows = listed(work, "--sdt", built / "sdt")
    assert sorted(row["name"] for row in rows) == [
        "shop:floats", "shop:forms", "shop:guarded", "shop:order__done", "shop:order__done"]
    assert all(row["traceable"] and row["semaphore"] for row in rows)
    assert "shop:floats(float arg0, double arg1)" in work.graft("list", "--sdt", built / "sdt",
                                                                "*:fl*").stdout


def test_lists_variables(work: Workspace, built: Path) -> None:
    lines = (PROGRAMS / "probes/lines.c").read_text().split("\n")
    line = next(number for number, text in enumerate(lines, 1) if "// loop" in text)
    rows = listed(work, "--variables", f"lines.c:{line}", built / "lines")
    assert {row["name"] for row in rows if row["available"]} >= {"step", "sum"}
    text = work.graft("list", built / "lines", "--variables", f"lines.c:{line}").stdout
    assert "long int step" in text


def test_refuses_what_it_cannot_open(work: Workspace) -> None:
    work.write("notes.txt", "text that is long enough to be mistaken for a header of some kind\n")
    assert "not an ELF file" in work.graft("list", "notes.txt", status=1).stderr
    assert "no file, command or library" in work.graft("list", "no-such-thing", status=1).stderr
    assert "name a file" in work.graft("list", status=2).stderr


def test_a_replaced_library_is_named(user_work: Workspace) -> None:
    plugin = build(user_work, "one.so", "-shared", "-fPIC", source="plugin.c")
    app = Servant(user_work, build(user_work, "app"))
    app.do("1")
    Path(shutil.copy(plugin, user_work / "new")).rename(plugin)
    assert (f"graft: {plugin} (deleted) is not listed: its file has been deleted or replaced; "
            "restart the process, or run graft as root\n"
            ) in user_work.graft("list", "-p", app.pid, "plugged", status=1).stderr
