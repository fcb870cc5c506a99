"""How the C++ declarations of --header and --prototype are matched with symbols."""

import re

import pytest

from harness import PROGRAMS, Workspace

HEADER = PROGRAMS / "values/spellings.h"


@pytest.mark.parametrize("cxx, flag", [
    pytest.param("g++", "-O0", marks=pytest.mark.unsanitized),
    pytest.param("clang++", "-stdlib=libc++", marks=pytest.mark.stress),
    pytest.param("g++", "-D_GLIBCXX_USE_CXX11_ABI=0", marks=pytest.mark.stress)])
def test_each_overload_gets_its_own_declaration(work: Workspace, cxx: str, flag: str) -> None:
    program = work.compile("values/spellings.cpp", "-std=c++17", "-O0", "-g0", flag, cc=cxx)
    rows = work.json_lines("list", "--json", "--header", HEADER, program, "lib::*")
    signatures = [row["signature"] for row in sorted(rows, key=lambda row: int(row["address"], 16))]
    last_name = re.compile(r", int (\w+)\)")
    assert [last_name.findall(text) for text in signatures if "::take(" in text] == [
        last_name.findall(line) for line in HEADER.read_text().splitlines() if " take(" in line]
    for name in ("restricted", "lvalue", "rvalue", "call", "shift", "index", "befriended"):
        assert sum(f"int {name})" in text for text in signatures) == 1, name


@pytest.mark.unsanitized
def test_types_are_those_of_the_programs_own_library(work: Workspace) -> None:
    header = work.write("name.h", "#include <string>\nstd::string name(int number);")
    source = work.write("name.cpp", """#include "name.h"
        std::string name(int number) { return std::to_string(number); }
        int main() { return name(5) != "5"; }""")
    program = work.compile(source, "-O0", "-g0", "-stdlib=libc++", cc="clang++")
    work.record("--header", header, "-f", "name", "--", program)
    entry, leave = work.show()
    assert (entry["args"], leave["return"]) == ({"number": 5}, "5")


def test_a_declared_function_without_names_is_explained(work: Workspace) -> None:
    header = work.write("old.hpp", """int changed(int before);
        auto deduced(int count);
        template <typename T> int generic(T item) { return item; }
        template <typename T> struct Holder { int hold(T item) { return item; } };""")
    source = work.write("new.cpp", """#include "old.hpp"
        int changed(double after) { return after; }
        auto deduced(int count) { return count; }
        int main() { return changed(0.0) + deduced(0) + generic(0) + Holder<int>().hold(0); }""")
    program = work.compile(source, "-O0", "-g0")
    said = work.record("--header", header, "-f", "new:*", "--", program).stderr
    assert "no names to changed in new: no declaration of that name has" in said
    assert "no names to deduced in new: the compiler cannot name" in said
    assert re.search(r"no names to \S+ and 1 more in new: it is declared as a template", said)


@pytest.mark.unsanitized
def test_a_prototype_may_take_a_stream(work: Workspace) -> None:
    source = work.write("load.cpp", """#include <iostream>
        int load(std::istream &, int n) { return n; }
        int load(std::ostream &, int n) { return -n; }
        int main() { return load(std::cin, 2) + load(std::cout, 2); }""")
    said = work.record("--prototype", "int load(std::istream &input, int limit)", "-f", "load",
                       "--", work.compile(source, "-O0", "-g0")).stderr
    read, result, written, _ = work.show()
    assert (read["args"]["limit"], result["return"], written["args"]["arg1"]) == (2, 2, 2)
    assert "no names to load in load: no declaration of that name has" in said


@pytest.mark.unsanitized
def test_conversions_have_types_and_the_standard_library_is_explained(work: Workspace) -> None:
    header = work.write("cell.hpp", """#include <exception>
        struct Cell { int held; explicit operator bool() const; operator const char *() const; };
        """)
    source = work.write("cell.cpp", """#include "cell.hpp"
        Cell::operator bool() const { return held; }
        Cell::operator const char *() const { return "three"; }
        int main() { Cell cell{3}; const char *text = cell; return !cell || !text; }
        auto handler = std::set_terminate(nullptr);""")
    said = work.record("--header", header, "-f", "Cell::*", "-f", "std::set_terminate", "--",
                       work.compile(source, "-O0", "-g0")).stderr
    assert [event.get("args", event.get("return")) for event in work.show()][2:] == [
        {"this": {"held": 3}}, "three", {"this": {"held": 3}}, True]
    assert re.search("no names to std::set_terminate .* standard library's declarations", said)
