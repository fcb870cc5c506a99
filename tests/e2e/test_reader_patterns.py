"""A pattern chooses the same functions for the readers as it does for record."""

from pathlib import Path
from typing import Iterator

import pytest

from harness import Workspace
from harness.lttng import Lttng
from harness.shim import build_library, build_shim, link_to, run_shimmed

LIBRARY = """
#include <string>
#define KEPT __attribute__((noipa))
namespace geo {
template <class T> KEPT T twice(T x) { return x + x; }
template unsigned twice(unsigned);
template int twice(int);
KEPT int len(const std::string &text) { return text.size(); }
KEPT int len(const char *text) { return *text; }
}
"""

PROGRAM = """
#include <string>
#include <sys/sdt.h>
#define KEPT __attribute__((noipa))
namespace geo {
template <class T> T twice(T x);
int len(const std::string &text);
int len(const char *text);
struct Box {
    int side;
    Box(int side);
    KEPT int area(int n) { return side * n; }
    KEPT int area(int n) const { return side * n + 1; }
    KEPT int operator*(int n) { return n + 2; }
    KEPT int operator+(int n) { return n + 3; }
    KEPT std::string name() const { return "box"; }
};
KEPT Box::Box(int side) : side(side) {}
KEPT int grow(int n) { return n + 4; }
KEPT int grow(double n) { return n + 5; }
int enlarge(int) __attribute__((alias("_ZN3geo4growEi")));
}
namespace { KEPT int hidden(size_t n) { return n + 6; } }
extern "C" {
KEPT int plain(int n) { STAP_PROBE1(demo, work__start, n); return n + 7; }
int simple(int) __attribute__((alias("plain")));
KEPT int cloned(int) __asm__("cloned.isra.0");
int cloned(int n) { return n + 8; }
KEPT int rusty(int) __asm__("_ZN4demo5Stack4push17h0123456789abcdefE");
int rusty(int n) { return n + 9; }
KEPT int gopher(int) __asm__("\\"main.(*Stack).Pop\\"");
int gopher(int n) { return n + 10; }
}
int main()
{
    geo::Box box(1);
    const geo::Box &fixed = box;
    box.area(1), fixed.area(1), box * 1, box + 1, box.name(), geo::grow(1), geo::grow(1.0);
    geo::twice(1), geo::twice(1u), geo::len("a"), geo::len(std::string("b"));
    hidden(1), plain(1), cloned(1), rusty(1), gopher(1);
}
"""

LIBRARY_PATTERNS = ["geo::twice", "geo::twice<unsigned>", "geo::len(const std::string&)",
                    "geo::len(const char *text)", "geo::len(*)", "libgeo:geo::len", "_ZN3geo3len*",
                    "./libgeo.so.1:geo::twice<int>", "libgeo.so:geo::tw*"]
PATTERNS = LIBRARY_PATTERNS + [
    "geo::grow(*)", "::geo::grow(double)", "int geo::grow(int n)", "geo::Box::area(int)",
    "geo::Box::area(int) const", "geo::Box::operator*", "geo::Box::name[abi:cxx11]() const",
    "_ZN3geo3BoxC1Ei", "_ZN3geo3BoxC2Ei", "geo::enlarge(int)", "_ZN3geo7enlargeEi",
    "hidden(size_t)", "simple", "plain(int)", "plain@VERSION", "plain+0", "./app:plain", "cloned",
    "cloned.isra.0", "demo::Stack::push", "main.(*Stack).Pop", "main.*.Pop"]
EVERYTHING = ("-f", "app:*", "-f", "libgeo:*")


def build(work: Workspace) -> Path:
    library = build_library(work, work.write("geo.cpp", LIBRARY), name="libgeo.so.1")
    return work.compile(work.write("app.cpp", PROGRAM), *link_to(library), output="app")


def entries(work: Workspace, *options: str, trace: str = "trace") -> list[str]:
    """One name for each call and each probe."""
    return [event.get("function") or event["name"] for event in work.show(*options, trace=trace)
            if event["event"] in ("entry", "probe")]


@pytest.fixture(scope="module")
def recorded() -> Iterator[Workspace]:
    with Workspace() as work:
        work.record(*EVERYTHING, "--sdt", "demo:*", "--", build(work))
        yield work


@pytest.mark.parametrize("pattern", PATTERNS)
def test_chooses_what_record_does(recorded: Workspace, pattern: str) -> None:
    recorded.record("--force", "-f", pattern, "--", "./app", trace="one")
    own = entries(recorded, trace="one")
    assert own and entries(recorded, "-f", pattern, trace="one") == own
    chosen = entries(recorded, "-f", pattern)
    aliases = {"simple": "plain", "geo::enlarge": "geo::grow"}
    assert [aliases.get(name, name) for name in chosen] == [aliases.get(name, name) for name in own]
    assert len(entries(recorded, "-x", pattern)) == len(entries(recorded)) - len(own)


def test_every_reader_and_option(recorded: Workspace) -> None:
    pattern = "geo::twice<unsigned>"
    assert entries(recorded, "--under", pattern) == ["geo::twice<unsigned int>"]
    assert [row["calls"] for row in recorded.report("-f", pattern)["functions"]] == [1]
    recorded.graft("export", "-f", pattern, "-o", "stacks.folded", "trace")
    assert (recorded / "stacks.folded").read_text().startswith("geo::twice<unsigned int> ")


def test_addresses_and_offsets(recorded: Workspace) -> None:
    addresses = {line.split()[-1]: line.split()[0]
                 for line in recorded.run("nm", "--defined-only", "app").stdout.splitlines()}
    first, second = sorted(int(addresses[f"_ZN3geo4growE{type}"], 16) for type in "id")
    lower = "int" if first == int(addresses["_ZN3geo4growEi"], 16) else "double"
    for pattern in (hex(second), f"{second:016x}", f"app:{second}",
                    f"geo::grow({lower})+{second - first}"):
        assert len(entries(recorded, "-f", pattern)) == 1, pattern


@pytest.mark.parametrize("pattern", ["demo:work-start", "work__start", "app:demo:work*"])
def test_sdt_patterns(recorded: Workspace, pattern: str) -> None:
    assert entries(recorded, "-f", pattern) == ["demo:work__start"]


@pytest.mark.parametrize("pattern", ["geo::twice<long>", "libz:plain", "plain+1", "9lives", "app:"])
def test_says_what_matches_nothing(recorded: Workspace, pattern: str) -> None:
    result = recorded.graft("show", "-f", pattern, "trace")
    assert not result.stdout and f"nothing in the trace matches '{pattern}'" in result.stderr


def test_probe_patterns(recorded: Workspace) -> None:
    recorded.record("--probe", "geo::twice<unsigned>+0", "--probe", "geo::grow(double)", "--",
                    "./app", trace="probes")
    assert entries(recorded, "-f", "geo::twice<unsigned>+0", trace="probes") == [
        "geo::twice<unsigned int>"]
    assert entries(recorded, "-f", "geo::grow(*)", trace="probes") == ["geo::grow"]


@pytest.mark.parametrize("version", [1, 2])
def test_stored_traces(work: Workspace, version: int) -> None:
    trace = str(Path(__file__).parents[1] / "traces" / f"version-{version}")
    first = next(event for event in work.show(trace=trace) if event["event"] == "entry")
    name = first["function"]
    assert set(entries(work, "-f", f"./{first['object']}:{name}+0", trace=trace)) == {name}


def check_library_patterns(work: Workspace) -> None:
    assert [len(entries(work, "-f", pattern)) for pattern in LIBRARY_PATTERNS] == [
        2, 1, 1, 1, 2, 2, 2, 1, 2]


def test_trace_of_a_shim(work: Workspace) -> None:
    app = build(work)
    build_shim(work, work / "libgeo.so.1", "-f", "geo::*")
    run_shimmed(work, app)
    check_library_patterns(work)


def test_trace_of_lttng(lttng: Lttng) -> None:
    lttng.work.record("--lttng", "-f", "geo::*", "--", build(lttng.work))
    check_library_patterns(lttng.work)
