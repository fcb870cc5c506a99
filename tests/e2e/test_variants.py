"""std::variant, std::function and dynamic types, wherever values go."""

import json
import re
from pathlib import Path

import pytest

from harness import TESTS, Workspace
from harness.cases import CASES
from harness.lttng import Lttng, payload
from harness.shim import build_library, build_shim, link_to, run_shimmed
from random_signatures.build import TOOLCHAINS

PROGRAMS = TESTS / "programs" / "variants"
FUNCTIONS = "hold pass nest call draw own draw_all visit label bottom Circle::area".split()
TRACED = [word for name in FUNCTIONS for word in ("-f", name)]
LOOK = """\
hold(v=monostate)
hold(v=7)
hold(v=2.5)
hold(v="a string too long to be kept inside")
hold(v=Point{x=1, y=2})
hold(v=valueless)
pass(v=3, n=4) = 1.5
pass(v=0.25, n=5) = 5
nest(all={1, "two", Point{x=3, y=4}})
call(done=NULL, n=0)
call(done=app::on_done, n=1)
call(done=Tally, n=2)
call(done=main::LAMBDA, n=3)
call(done=std::bind(app::add), n=4)
draw(shape=&Shape{id=1})
draw(shape=&Circle{id=1, r=2})
draw(shape=&Square{id=2, text="two", side=3})
draw(shape=&Ring{id=3, r=4, hole=1})
draw(shape=&Box<long>{id=4, Box<long>::id="box", r=6})
draw(shape=NULL)
Circle::area(this=&Ring{id=3, r=4, hole=1}) = 48
label(named=&Square{text="two", id=2, side=3})
own(shape=&Circle{id=5, r=9})
draw_all(shapes={&Circle{id=1, r=2}, &Square{id=2, text="two", side=3}}, n=2)
visit(shapes={&Ring{id=3, r=4, hole=1}, NULL})
bottom(top=&Left{top=1, ...})
bottom(top=&Low{top=1, left=2, right=3, low=4})
bottom(top=&Left{top=1, left=2})
bottom(top=&Left{top=1, left=2})""".splitlines()


def calls(work: Workspace) -> list[str]:
    lines = work.graft("show", "trace").stdout.splitlines()
    return [re.sub(r"\{lambda\(int\)#1\}|\$_0", "LAMBDA", line.split("] ", 1)[1].strip())
            for line in lines if "] " in line]


def build(work: Workspace, compiler: str | Path, flags: str) -> Path:
    return work.compile(CASES / "arguments" / "variants.cpp", "-std=c++17", *flags.split(),
                        cc=str(compiler))


def builds() -> list[object]:
    clang = TOOLCHAINS / "clang"
    rows = []
    for name, compiler, flags in [
            ("gcc", "g++", ""), ("clang", "clang++", ""), ("libc++", "clang++", "-stdlib=libc++"),
            ("current-gcc", TOOLCHAINS / "gcc/bin/g++", ""),
            ("current-clang", clang / "bin/clang++", "-fuse-ld=lld"),
            ("current-libc++", clang / "bin/clang++",
             f"-stdlib=libc++ -fuse-ld=lld -Wl,-rpath,{clang}/lib")]:
        for level in ["-O0", "-O2", "-O2 -fno-rtti", "-O0 -fno-rtti -fno-pie -no-pie"]:
            is_quick = (name, level) == ("clang", "-O2 -fno-rtti")
            rows.append(pytest.param(compiler, f"{flags} {level}", id=name + level.replace(" ", ""),
                                     marks=[pytest.mark.unsanitized if is_quick
                                            else pytest.mark.stress]))
    return rows


@pytest.mark.parametrize("compiler, flags", builds())
def test_look(work: Workspace, compiler: str | Path, flags: str) -> None:
    work.record(*TRACED, "--", build(work, compiler, flags))
    assert calls(work) == LOOK


def test_readers_expressions_and_keys(work: Workspace) -> None:
    program = build(work, "g++", "-O0")
    work.record(*TRACED, "--", program)
    assert calls(work) == LOOK
    entries = [event for event in work.show() if "args" in event]
    assert [event.get("text") for event in entries if event["function"] == "draw"] == [
        *({"shape": name} for name in ["Shape", "Circle", "Square", "Ring", "Box<long>"]), None]
    visit, = (event for event in entries if event["function"] == "visit")
    assert visit["args"]["shapes"][0].startswith("0x") and visit["args"]["shapes"][1] is None
    assert visit["text"] == {"shapes[0]": "&Ring{id=3, r=4, hole=1}"}
    assert entries[10]["text"] == {"done": "app::on_done"}
    assert [event["function"] for event in entries if "truncated" in event] == ["bottom"]

    held = [event.fields["v"] for event in work.ctf_events() if "v_address" in event.fields]
    assert [(one["value_index"], one["value"]) for one in held] == [
        ("_monostate", {}), ("_int", 7), ("_double", 2.5),
        ("_string", {"value_state": "ok", "value_length": 35,
                     "value": "a string too long to be kept inside"}),
        ("_Point", {"x": 1, "y": 2}), ("_valueless", {})]
    work.graft("export", "--format", "perfetto", "-o", "trace.pftrace", "trace")
    assert b"&Ring{id=3, r=4, hole=1}" in (work / "trace.pftrace").read_bytes()

    def values(function: str, *options: str) -> list[object]:
        work.record("--force", "-f", function, "--args", "none", *options, "--", program)
        return [list(event["args"].values()) for event in work.show() if event.get("args")]

    no = "<unavailable>"
    assert values("hold", "--field", "a=v[1]", "--field", "b=v.Point.y", "--field", "c=v.x",
                  "--field", "d=v._M_index", "--field", "e=v.monostate") == [
        [no, no, no, 0, True], [7, no, no, 1, False], [no, no, no, 2, False],
        [no, no, no, 3, False], [no, 2, 1, 4, False], [no, no, no, 255, False]]
    assert values("hold", "--field", "i=v._M_index", "--filter",
                  'v > 2.4 || v == "a string*" || v == "valueless"') == [[1], [2], [3], [255]]
    assert values("draw", "--field", "a=shape->r", "--field", "b=shape->Square.side",
                  "--filter", "shape != NULL") == [[no, no], [2, no], [no, 3], [4, no], [6, no]]
    assert values("draw", "--field", "a=*shape", "--filter", "shape->hole == 1") == [
        [{"id": 3, "r": 4, "hole": 1}]]
    assert values("call", "--field", "a=n", "--filter", "done._M_manager == NULL") == [[0]]
    assert values("call", "--field", "a=n", "--filter", "!done") == [[0]]
    assert values("hold", "--field", "a=v.index()", "--filter", "v.index() < 3") == [[0], [1], [2]]
    refusal = work.record("--force", "-f", "hold", "--field", "a=v[9]", "--", program, status=None)
    assert "the number of one of its alternatives" in refusal.stderr

    def groups(report: dict) -> dict[str, tuple[int, int]]:
        return {json.dumps(row["value"]): (row["calls"], row.get("sum"))
                for row in report["groups"]}

    work.record("--force", "-f", "draw", "--", program)
    for options, expected in [
            (["--by", "shape.id", "--sum", "shape.r"], {"1": (2, 2), "3": (1, 4), "4": (1, 6)}),
            (["--by", "shape.class", "--sum", "shape.id"], {'"Circle"': (1, 1), '"Ring"': (1, 3)}),
            (["--by", "shape.side", "--sum", "shape.id"], {"3": (1, 2), f'"{no}"': (5, 9)})]:
        counted = groups(work.stat("-f", "draw", *options, "--", program))
        assert counted == groups(work.report(*options)) and expected.items() <= counted.items()
    assert {"7", "2.5", '{"x": 1, "y": 2}'} <= groups(
        work.stat("-f", "hold", "--by", "v", "--", program)).keys()


def build_shapes(work: Workspace, *flags: str) -> Path:
    secret = work.compile("variants/circle.cpp", "-O0", "-c", "-fPIC", "-g0", "-DSECRET", *flags,
                          output="secret.o")
    library = build_library(work, "variants/shapes.cpp", "-O0", PROGRAMS / "circle.cpp", secret,
                            *flags, name="libshapes.so")
    return work.compile("variants/main.cpp", "-O0", *flags, *link_to(library))


SHAPES = ["-f", "libshapes.so:draw", "-f", "libshapes.so:notify"]
UNSYMBOLIC = ["draw(shape=&{id=1}) = 1", "draw(shape=&Circle{id=1, r=2}) = 1",
              "draw(shape=&Secret{id=1, ...}) = 1", "draw(shape=&Star{id=1, ...}) = 1",
              "notify(done=Doubler) = 2"]


@pytest.mark.parametrize("flags", ["-frtti", pytest.param("-fno-rtti", marks=pytest.mark.stress)])
def test_classes_of_other_units_and_objects(work: Workspace, flags: str) -> None:
    program = build_shapes(work, flags)
    work.record(*SHAPES, "--", program)
    assert calls(work) == [
        "draw(shape=&{id=1}) = 1", "draw(shape=&new_circle()::unit{Circle{id=1, r=2}}) = 1",
        "draw(shape=&new_secret()::unit{Secret{id=1, ...}}) = 1",
        "draw(shape=&Star{id=1, ...}) = 1", "notify(done=Doubler) = 2", "notify(done=Halver) = 0",
        "notify(done=on_done) = 1"]
    entries = [event for event in work.show() if "shape" in event.get("args", {})]
    assert [event["args"]["shape"] for event in entries] == [
        {"id": 1}, {"id": 1, "r": 2}, {"id": 1}, {"id": 1}]
    assert [event.get("truncated") for event in entries] == [None, None, ["shape"], ["shape"]]
    assert entries[1]["text"] == {"shape": "&new_circle()::unit", "shape[0]": "Circle"}

    # The caller's probe does not know where the library is.
    work.record("--force", "--libcalls", "--", program)
    assert [re.sub(r"&new_\w+\(\)::unit\{(.*)\}", r"&\1", call)
            for call in calls(work) if call.startswith("draw")] == [
        "draw(shape=&{id=1}) = 1", "draw(shape=&Circle{id=1, ...}) = 1", *UNSYMBOLIC[2:4]]


def test_lttng_and_shims(lttng: Lttng) -> None:
    work = lttng.work
    program = build_shapes(work)
    work.record("--lttng", *SHAPES, "--", program)
    assert calls(work)[:5] == UNSYMBOLIC
    drawn = [payload(event) for event in work.ctf_events() if "shape_id" in event.fields]
    assert [(one["shape_id"], one["shape_class_index"], one["shape_class_Circle_r"])
            for one in drawn] == [
        (1, "Shape", 0), (1, "Circle", 2), (1, "Shape", 0), (1, "Shape", 0)]

    work.run("rm", "-r", "trace")
    build_shim(work, "./libshapes.so", "-f", "draw", "-f", "notify")
    run_shimmed(work, program)
    assert calls(work)[:5] == UNSYMBOLIC
    work.check_babeltrace_reads()

    # In another build of the library, the addresses that the shim knows mean nothing.
    work.run("rm", "-r", "trace")
    contents = (work / "libshapes.so").read_bytes()
    at = contents.index(b"\x14\0\0\0\3\0\0\0GNU\0") + 12
    work.write("libshapes.so", contents[:at] + bytes(20) + contents[at + 20:])
    run_shimmed(work, program)
    assert calls(work)[:2] == ["draw(shape=&{id=1}) = 1", "draw(shape=&Circle{id=1, ...}) = 1"]


def test_classes_beyond_the_limit_are_named(work: Workspace) -> None:
    count = 80
    source = work.write("many.cpp", "".join([
        "struct Node { int id = 1; virtual void run() {} };\n",
        "void visit(Node &&node) { node.run(); }\n",
        *(f"struct Node{i} : Node {{ int own = {i}; void run() {{}} }};\n" for i in range(count)),
        "int main() {", *(f"visit(Node{i}());" for i in range(count)), "}"]))
    work.record("-f", "visit", "--", work.compile(source, "-O0"))
    shown = calls(work)
    whole = [call == f"visit(node=&Node{i}{{id=1, own={i}}})" for i, call in enumerate(shown)]
    cut = [call == f"visit(node=&Node{i}{{id=1, ...}})" for i, call in enumerate(shown)]
    assert (sum(whole), sum(cut)) == (63, count - 63)  # the base is the 64th


def test_the_short_way_tells_the_classes_apart(work: Workspace) -> None:
    """Generated code copies from the heap once its pages are cached, and the agent from a stack."""
    source = work.write("hot.cpp", """
        #include <unistd.h>
        struct Base { int id = 1; virtual ~Base() {} };
        struct Derived : Base { int own = 2; };
        int visit(Base *object) { return object->id; }
        int main() {
            Base base; Derived derived;
            Base *objects[] = {new Base, new Derived, &base, &derived};
            for (int i = 0; i < 800; i++) { visit(objects[i % 4]); if (i % 100 == 0) usleep(5000); }
        }""")
    work.record("-f", "visit", "--", work.compile(source, "-O0"))
    assert calls(work) == ["visit(object=&Base{id=1}) = 1",
                           "visit(object=&Derived{id=1, own=2}) = 1"] * 400
