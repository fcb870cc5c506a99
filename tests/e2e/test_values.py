"""Where types come from, what is followed, and how doubt and cuts are marked."""

from pathlib import Path

import pytest

from harness import PROGRAMS, Json, Workspace
from random_signatures.build import TOOLCHAINS

VALUES = PROGRAMS / "values"


def calls(work: Workspace, program: Path, *options: str | Path) -> list[Json]:
    """Each entry, with its return under "leave"."""
    work.record("--force", *options, "--", program)
    work.check_babeltrace_reads()
    events = work.show()
    returns = {event["call"]: event for event in events if event["event"] == "return"}
    return [event | {"leave": returns[event["call"]]} for event in events
            if event["event"] == "entry"]


def is_address(value: object) -> bool:
    return isinstance(value, str) and value.startswith("0x")


def test_one_level_of_pointers_is_followed(work: Workspace) -> None:
    walk, opaque = calls(work, work.compile("values/limits.c"), "-f", "walk", "-f", "opaque")
    assert is_address(walk["args"]["node"].pop("next"))
    assert walk["args"] == {"node": {"name": "first"}, "count": 7, "words": "word"}
    assert opaque["args"].pop("text") == "letters"
    assert [name for name, value in opaque["args"].items() if is_address(value)] == [
        "any", "handle", "callback", "bytes"]


def test_args_values_follows_no_pointer(work: Workspace) -> None:
    say, walk = calls(work, work.compile("values/limits.c"), "--args", "values", "-f", "say", "-f",
                      "walk")
    assert [is_address(value) for value in (say["args"] | walk["args"]).values()] == [True] * 4


def test_what_is_cut_says_so(work: Workspace) -> None:
    program = work.compile("values/limits.c")
    say, big, short, long = calls(work, program, "-f", "say", "-f", "big", "-f", "stick")
    assert (say["args"]["text"], say["truncated"]) == ("x" * 256, ["text"])
    assert big["args"]["table"]["cells"] == [1, 2, 3] + [0] * 253
    assert big["args"]["table"]["after"] == 4
    assert big["truncated"] == ["table", "packet"]
    assert (short["args"]["label"], short.get("truncated", [])) == ({"text": "short"}, [])
    assert (long["args"]["label"], long["truncated"]) == ({"text": "y" * 256}, ["label"])

    say, = calls(work, program, "--max-string", "999", "-f", "say")
    assert (say["args"]["text"], say.get("truncated", [])) == ("x" * 999, [])


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_misleading_registers_give_no_wrong_value_unmarked(work: Workspace, cc: str) -> None:
    foreign, ignores, unwanted = calls(work, work.compile("values/misleading.c", cc=cc), "-f",
                                       "foreign", "-f", "ignores", "-f", "unwanted")
    assert foreign["args"] == {"a": 11, "b": 21}
    assert ignores["args"]["used"] == 41
    # clang's caller leaves out an argument that is not used. No other may be in doubt.
    if cc == "clang":
        assert ignores["args"]["unused"] == "<unavailable>" or ignores["guessed"] == ["unused"]
    else:
        assert ignores["args"]["unused"] == 31
    assert set(ignores.get("guessed", [])) <= ({"unused"} if cc == "clang" else set())
    assert not foreign.get("guessed") and not unwanted.get("guessed")
    assert (ignores["leave"]["return"], ignores["leave"].get("guessed", [])) == (len("41\n"), [])
    assert unwanted["args"] == {"value": 51}
    # Both compilers drop the addition, since no caller wants the result.
    assert unwanted["leave"]["return"] == "<unavailable>"


def test_simd_variants_are_found_and_take_no_scalars(work: Workspace) -> None:
    rows = work.json_lines("list", "--json", work.compile("values/misleading.c"), "*scale")
    assert "_ZGVbN4vv_scale" in [row["symbol"] for row in rows]
    assert [row["symbol"] for row in rows if row["signature"]] == ["scale"]


def test_parts_of_a_coroutine_take_only_its_frame(work: Workspace) -> None:
    program = work.compile("values/coroutine.cpp", "-std=c++20", "-O0", cc="clang++")
    start, resume, destroy = calls(work, program, "-f", "add")
    assert start["args"] == {"amount": 12}
    frame = start["leave"]["return"]["handle"]["_M_fr_ptr"]
    assert resume["args"] == destroy["args"] == {"frame_ptr": frame}
    assert "return" not in resume["leave"]


def test_line_tables_alone_give_no_signature(work: Workspace) -> None:
    program = work.compile("values/limits.c", "-g1")
    assert not work.json_lines("list", "--json", program, "say")[0]["signature"]


def test_c_header_gives_names_and_types(work: Workspace) -> None:
    program = work.compile("values/awkward.c", "-g0", "-DWIDTH=short")
    names = ["shielded", "choose", "install", "real_name", "second"]
    found = calls(work, program, "--header", "awkward.h", "-I", VALUES, "-D", "WIDTH=short",
                  *(word for name in names for word in ("-f", name)))
    assert [call["args"] for call in found] == [
        {"first": -5, "second": 1},
        {"name": "name", "arg1": None, "arg2": 3},
        {"signal": 9, "action": None},
        {"pair": {"left": 1, "right": 2, "compare": None}, "words": "word"},
        {"arg0": 8}]
    assert found[0]["leave"]["return"] == -4


@pytest.mark.parametrize("cxx", ["g++", "clang++"])
def test_cxx_header_settles_overloads_and_methods(work: Workspace, cxx: str) -> None:
    work.env |= {"CXX": cxx}
    found = calls(work, work.compile("values/shop.cpp", "-g0"), "--header", VALUES / "shop.h",
                  "-f", "shop::*", "-x", "shop::Cart::Cart")
    assert [(call["args"], call["leave"]["return"]) for call in found] == [
        ({"base": {"cents": 5, "rate": 0.5}, "size": "Large"}, {"cents": -10, "rate": 0.5}),
        ({"item": "tea", "count": 2}, 6),
        ({"rows": 6, "columns": 7}, 42),
        ({"this": {"items": 3}, "prefix": "cart "}, "cart 3"),
        ({"this": {"items": 3}, "index": 4}, 7),
        ({"this": {"items": 3}, "secret": 4}, 7)]
    assert not any(call.get("guessed") for call in found)


def test_prototype_of_a_method_finds_out_about_this(work: Workspace) -> None:
    limit, name = calls(work, work.compile("values/shop.cpp", "-g0"),
                        "--prototype", "int shop::Cart::limit(int r, int c)",
                        "--prototype", "std::string shop::Cart::name(const char *p) const;",
                        "-f", "shop::Cart::limit", "-f", "shop::Cart::name")
    assert (limit["args"], limit["leave"]["return"]) == ({"r": 6, "c": 7}, 42)
    assert (name["args"]["p"], name["leave"]["return"]) == ("cart ", "cart 3")


def test_unknown_type_in_a_mangled_name_is_unavailable(work: Workspace) -> None:
    first, second = calls(work, work.compile("values/shop.cpp", "-g0"), "-f", "shop::quote")
    assert first["args"] == {"arg0": "<unavailable>", "arg1": "<unavailable>"}
    assert second["args"] == {"arg0": "tea", "arg1": 2}


def test_an_enum_in_a_mangled_name_is_guessed(work: Workspace) -> None:
    source = work.write("modes.cpp", """namespace io { enum class Mode { Read = 3 }; }
        __attribute__((noipa)) int open(io::Mode mode, int flags) { return int(mode) - flags; }
        int main() { return open(io::Mode::Read, 3); }""")
    call, = calls(work, work.compile(source, "-g0"), "-f", "modes:open")
    assert (call["args"], call["guessed"]) == ({"arg0": 3, "arg1": 3}, ["arg0", "arg1"])


@pytest.mark.parametrize("options, message", [
    (["--prototype", "int f("], "is not the prototype of one function"),
    (["--prototype", "int f(widget *w)"], "widget"),
    (["--header", "no-such-header.h"], "no-such-header.h"),
    (["--header", VALUES / "awkward.h"], "define WIDTH"),
])
def test_bad_declarations_are_explained(work: Workspace, options: list[str], message: str) -> None:
    assert message in work.record(*options, "-f", "main", "--", "true", status=125).stderr


def test_damaged_dwarf_never_crashes_graft(work: Workspace) -> None:
    program = work.compile("values/shop.cpp", "-O0")
    work.run("objcopy", "--dump-section", ".debug_info=info", program)
    intact = (work / "info").read_bytes()
    for step in (7, 61, 251, 509, 1021, 2039):
        damaged = bytearray(intact)
        for at in range(64, len(damaged), step):
            damaged[at] ^= at % 255 + 1
        work.write("damaged", program.read_bytes().replace(intact, bytes(damaged)))
        assert work.json_lines("list", "--json", "./damaged", "shop::*")


@pytest.mark.parametrize("opt", ["-O0", "-O2"])
def test_line_in_an_unrolled_loop_fires_once_a_turn(work: Workspace, opt: str) -> None:
    work.record("--probe", "unrolled.c:7", "--field", "i=i", "--",
                work.compile("values/unrolled.c", opt))
    assert [event["args"]["i"] for event in work.show()] == [0, 1, 2]


@pytest.mark.stress
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_bit_precise_integers_are_extended(work: Workspace, cc: str) -> None:
    source = work.write("bits.c", """struct two { _BitInt(5) a; unsigned _BitInt(37) b; };
        _BitInt(7) add(_BitInt(37) a, _BitInt(100) b, struct two c) { return a + b + c.a + c.b; }
        int main(void) { return add(-4, -5, (struct two){-6, 7}) != -8; }""")
    program = work.compile(source, "-O0", cc=str(TOOLCHAINS / cc / "bin" / cc))
    call, = calls(work, program, "-f", "add", "--filter", "a < 0")
    assert (call["args"], call["leave"]["return"]) == (
        {"a": -4, "b": -5, "c": {"a": -6, "b": 7}}, -8)
