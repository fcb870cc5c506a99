"""C++ containers in filters, under a second thread, when broken, and wherever values go.

tests/cases/arguments/containers.cpp has each type.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

import pytest
from harness import Workspace
from harness.cases import CASES, Case
from harness.lttng import Lttng
from harness.shim import build_shim, link_to, list_calls, run_shimmed
from random_signatures.build import TOOLCHAINS

UNAVAILABLE, UNREADABLE = "<unavailable>", "<unreadable>"
NEW_GCC, NEW_CLANG = TOOLCHAINS / "gcc", TOOLCHAINS / "clang"
COMPILERS = {
    "gcc": ["g++"],
    "libc++": ["clang++", "-stdlib=libc++", "-fstandalone-debug"],
    "old-abi": ["g++", "-D_GLIBCXX_USE_CXX11_ABI=0"],
    "clang": ["clang++", "-fstandalone-debug"],
    "new-gcc": [NEW_GCC / "bin/g++", f"-Wl,-rpath,{NEW_GCC}/lib"],
    "new-libc++": [NEW_CLANG / "bin/clang++", "-stdlib=libc++", "-fstandalone-debug",
                   f"-Wl,-rpath,{NEW_CLANG}/lib"],
}


@dataclass
class Shelf:
    library: Path
    user: Path
    is_libcxx: bool


def build_shelf(work: Workspace, name: str) -> Shelf:
    cc, *flags = COMPILERS[name]
    flags += ["-std=c++17", "-O0"]
    library = work.compile("containers/shelf.cpp", "-shared", "-fPIC", "-Wl,-soname,libshelf.so",
                           *flags, cc=str(cc), output="libshelf.so")
    user = work.compile("containers/user.cpp", *link_to(library), *flags, "-g0", cc=str(cc))
    return Shelf(library, user, "libc++" in name)


@pytest.fixture(scope="module")
def gcc_shelf() -> Iterator[Shelf]:
    with Workspace() as work:
        yield build_shelf(work, "gcc")


@pytest.fixture(scope="module", params=[
    pytest.param(name, marks=[] if name == "gcc" else [pytest.mark.stress]) for name in COMPILERS])
def shelf(request: pytest.FixtureRequest) -> Iterator[Shelf]:
    if request.param == "gcc":
        yield request.getfixturevalue("gcc_shelf")
        return
    with Workspace() as work:
        yield build_shelf(work, request.param)


def entries(work: Workspace) -> list[dict[str, Any]]:
    return [event for event in work.show() if event["event"] == "entry"]


# What each gives for the empty stock and for the full one.
FIELDS = {
    "counts.size()": (0, 4),
    "counts.empty": (True, False),
    'counts["apple"]': (UNAVAILABLE, 2),
    'counts[""]': (UNAVAILABLE, 0),
    'counts["appl"]': (UNAVAILABLE, UNAVAILABLE),
    'counts["a key*"]': (UNAVAILABLE, 3),
    'counts.contains("app")': (False, True),
    'counts.contains("apples")': (False, False),
    "names[-9999]": (UNAVAILABLE, "-9999"),
    "names[id * 5000]": (UNAVAILABLE, "10000"),
    "names.contains(10001)": (False, False),
    'by_length["yy"]': (UNAVAILABLE, 2),
    "places[-1][Green]->y": (UNAVAILABLE, 4),
    "places[-1][Green] != NULL": (UNAVAILABLE, True),
    "places.at(-1).at(Green).get()->x": (UNAVAILABLE, 3),
    "log.front()": (UNAVAILABLE, "opened"),
    "places[1].size()": (UNAVAILABLE, 0),
    'lots["nuts"][1]': (UNAVAILABLE, 6),
    'lots["nuts"].contains(5)': (UNAVAILABLE, True),
    'lots["bolts"].size()': (UNAVAILABLE, 0),
    "sizes[2]": (UNAVAILABLE, 30),
    "sizes.contains(20)": (False, True),
    "log[1]": (UNAVAILABLE, "closed"),
    "log[2]": (UNAVAILABLE, UNAVAILABLE),
    "log.size": (0, 2),
    "chain.size()": (0, 3),
    "line[id * 450]": (UNAVAILABLE, 99),
    "line[1000]": (UNAVAILABLE, UNAVAILABLE),
    "line.size()": (0, 1000),
    "waiting[0]": (UNAVAILABLE, 11),
    "waiting.c.size()": (0, 1),
    "flags[69]": (UNAVAILABLE, True),
    "flags.size()": (0, 70),
    "mask[199]": (False, True),
    "best.second": ("", "twelve"),
    "best[0]": (0, 12),
    "record[1]": (0, 2.5),
    'record[2] == "te*"': (False, True),
    'path == "/etc/*"': (False, True),
    'wide == "caf\u00e9 *r"': (False, True),
    'wide == "caf\u00e9"': (False, False),
    'utf16 == "a\U0001f600b"': (False, True),
    "timeout > 200": (False, True),
    "timeout.count()": (0, 250),
    "since + 1": (1, 86400251),
    "users * 2": (0, 26),
}


def test_fields(work: Workspace, shelf: Shelf) -> None:
    private = ({"counts.__tree_.__begin_node_ != 0": (True, True)} if shelf.is_libcxx else
               {"counts._M_t._M_impl._M_node_count": (0, 4), "timeout.__r": (0, 250),
                "path._M_pathname": ("", "/etc/passwd"), "users._M_i": (0, 13)})
    wanted = FIELDS | private
    fields = [f"--field=f{n}=stock->{text}" for n, text in enumerate(wanted)]
    work.record("-f", "look", "--args=none", *fields, "--", shelf.user, "sound")
    empty, full, null = (event["args"] for event in entries(work))
    assert {text: (empty[f"f{n}"], full[f"f{n}"]) for n, text in enumerate(wanted)} == wanted
    assert set(null.values()) <= {UNREADABLE, UNAVAILABLE}


@pytest.mark.parametrize("expression", [
    'stock->lots["nuts"][0] == 5 && !stock->counts.contains("pear")',
    'stock->names[id] == "2" && $errno >= 0 || stock->line[id] == 997 && $errno >= 0',
])
def test_filters(work: Workspace, gcc_shelf: Shelf, expression: str) -> None:
    work.record("-f", "look", "--filter", expression, "--", gcc_shelf.user, "sound")
    assert [event["args"]["id"] for event in entries(work)] == [2]


@pytest.mark.parametrize("expression, complaint", [
    ("stock->counts[1]", "only a literal can be compared with it"),
    ('stock->names["a"]', "cannot be compared with a string"),
    ("stock->record[3]", "the number of one of its members"),
    ("stock->line[0:2]", "cannot be sliced"),
    ("stock->best.size()", "no such method"),
    ("stock->counts.count(1)", "write m.contains(KEY)"),
])
def test_refusals(work: Workspace, gcc_shelf: Shelf, expression: str, complaint: str) -> None:
    result = work.record("-f", "look", "--filter", expression, "--", gcc_shelf.user, "sound",
                         status=None)
    assert complaint in result.stderr and result.stdout == ""


def test_text_and_cuts(work: Workspace, shelf: Shelf) -> None:
    work.record("-f", "look", "--", shelf.user, "sound")
    text = work.graft("show", "trace").stdout
    for part in ['counts={"": 0, "a key too long to be kept inside": 3, "app": 1, "apple": 2}',
                 '9746: "9746", 9745: "9745", ...}', "{Green: &{x=3, y=4}}", "chain={7, 8, 9}",
                 "record={'r', 2.5, \"text\"}", 'wide=L"caf\\u00e9 noir"', 'u"a\\U0001f600b"',
                 "timeout=250ms", "since=1970-01-02T00:00:00.250Z"]:
        assert part in text
    full = entries(work)[1]
    assert full["args"]["stock"]["line"] == list(range(999, 743, -1))
    assert full["truncated"] == ["stock"]
    assert full["text"]["stock.timeout"] == "250ms"
    work.check_babeltrace_reads()


NAMES = [[1, "a value too long to be kept inside"], [2, "b"]]
COUNTED = [{"names": NAMES if n % 2 else [], "extra": [7, 8]} for n in range(5)]


def test_more_pointers_than_a_batch_has_reads(work: Workspace, gcc_shelf: Shelf) -> None:
    work.record("-f", "take_many", "--", gcc_shelf.user, "counted")
    assert entries(work)[0]["args"] == {"value": ["x" * (30 + n) for n in range(100)]}


def test_stat_groups_by_the_elements(work: Workspace, gcc_shelf: Shelf) -> None:
    groups = work.stat("-f", "count", "--by=names", "--", gcc_shelf.user, "counted")["groups"]
    assert sorted((row["calls"], row["value"]) for row in groups) == [(2, NAMES), (3, [])]


@pytest.mark.parametrize("compiler, debug", [("g++", "-g0"), ("clang++", "-g")],
                         ids=["mangled names", "declarations"])
def test_without_definitions(work: Workspace, gcc_shelf: Shelf, compiler: str, debug: str) -> None:
    work.compile("containers/shelf.cpp", "-shared", "-fPIC", "-std=c++17", "-O0", debug,
                 cc=compiler, output="libshelf.so")
    work.record("-f", "count", "--", gcc_shelf.user, "counted",
                env={"LD_LIBRARY_PATH": str(work.folder)})
    assert [list(event["args"].values()) for event in entries(work)] == [
        list(args.values()) for args in COUNTED]
    assert ("names" in entries(work)[0]["args"]) == (debug == "-g")


@pytest.mark.stress
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("name", COMPILERS)
def test_each_type_under_each_compiler(work: Workspace, name: str, level: str) -> None:
    words = [str(word) for word in COMPILERS[name] if word != "-fstandalone-debug"]
    case = Case(CASES / "arguments/containers.cpp", values={"variant": " ".join([*words, level])})
    work.record(*case.options(), "--", *case.build(work))
    case.check_trace(work)


def test_lttng(lttng: Lttng, gcc_shelf: Shelf) -> None:
    lttng.work.record("--lttng", "-f", "count", "--", gcc_shelf.user, "counted")
    assert [event["args"] for event in entries(lttng.work)] == COUNTED
    assert '2: "b"}, extra=&{7, 8s}' in lttng.work.graft("show", "trace").stdout


def test_shim(work: Workspace, gcc_shelf: Shelf) -> None:
    build_shim(work, gcc_shelf.library, "-f", "count")
    run_shimmed(work, gcc_shelf.user, "counted")
    assert [args for _, args, _ in list_calls(work)] == COUNTED
    assert "a value too long" in work.run("babeltrace2", "trace").stdout


def test_another_thread_changes_them(work: Workspace, shelf: Shelf) -> None:
    assert work.record("-f", "watch", "--", shelf.user, "changing").stdout == "done\n"
    events = entries(work)
    assert len(events) == 1001
    for event in events:
        for name, value in event["args"].items():
            if value == UNREADABLE or name == "vector" and name in event.get("truncated", []):
                continue
            keys = value
            if name in ("tree", "table"):
                assert all(text == f"the value that belongs to {key}" for key, text in value), event
                keys = [key for key, _ in value]
            keys = sorted(keys) if name == "table" else keys
            assert len(keys) <= 11 and all(b == a + 1 for a, b in zip(keys, keys[1:])), event
            assert len(keys) >= 10 or not keys or keys[0] == 0, event
    assert {len(value) for value in events[-1]["args"].values()} == {10}


def test_broken_ones_are_marked(work: Workspace, shelf: Shelf) -> None:
    assert work.record("-f", "take_*", "--", shelf.user, "broken").stdout == "done\n"
    seen: dict[tuple[str, str], list[Any]] = {}
    for event in entries(work):
        value = "cut" if event.get("truncated") else event["args"]["value"]
        seen.setdefault((event["function"], event["args"]["harm"]), []).append(value)
    for function in "take_tree", "take_list", "take_table":
        [sound] = seen[function, "none"]
        assert len(sound) == 5
        assert seen[function, "not constructed"] == seen[function, "destroyed"] == [UNREADABLE]
        spoilt = seen[function, "spoilt"]
        assert all(value in (sound, UNREADABLE) for value in spoilt), function
        assert spoilt.count(UNREADABLE) > 20
    assert seen["take_deque", "none"] == [[1, 2, 3, 4, 5]]
    assert seen["take_deque", "not constructed"] == [UNREADABLE]
    assert seen["take_deque", "spoilt"].count(UNREADABLE) > 10
    assert (seen["take_chain", "cycle"], seen["take_chain", "wild"]) == (["cut"], [UNREADABLE])


def test_libraries_that_debian_ships(work: Workspace) -> None:
    program = work.compile("containers/debian_user.cpp", "-std=c++17", "-O0", "-g0",
                           "-I/usr/include/jsoncpp", "-ljsoncpp")
    [debug] = Path("/usr/lib").glob("*/debug/libstdc++.so.6")
    result = work.record("-f", "Json::Path::makePath", "-f", "std::stack<*>::pop", "--", program,
                         env={"LD_LIBRARY_PATH": str(debug.parent)})
    assert result.stdout == "5 1\n"
    parse, *pops = (event["args"] for event in entries(work))
    *_, text, arguments = parse.values()
    assert text == ".a[1]" and len(arguments) == 5
    assert [args["this"] for args in pops] == [["a/b/c", "a/b", "a"], ["a/b/c", "a/b"], ["a/b/c"]]
