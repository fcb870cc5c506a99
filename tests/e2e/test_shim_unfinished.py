"""A formatter runs on no object that is being constructed or destroyed, and inside no
initialisation that it may need itself. It does run on all others."""

import pytest

from harness import PROGRAMS, Workspace
from harness.shim import build_library, build_shim, link_to, list_calls, run_shimmed

NONE = "<unavailable>"
LOOKS = ("-f", "notes::look", "-f", "notes::read", "-f", "notes::Note::touch")
# By the step that each call of look() or read() is given.
SEEN = {
    "objects": {10: NONE, 11: NONE, 12: "whole",  # by pointer and by reference
                20: NONE, 21: "tagged", 22: NONE,  # a base
                30: NONE, 31: "whole", 32: NONE, 33: "last",  # members
                40: "inner", 41: NONE, 42: "whole", 43: NONE, 44: "whole",  # nested; other threads
                45: "touched", 90: NONE},
    "exits": {50: "thrown", 51: "jumped", 52: "exited"},
    "statics": {60: NONE, 61: NONE, 62: NONE, 63: "whole"},
    "inside": {70: NONE, 71: "inside", 72: NONE, 73: "inlined"},
    "deep": {80: NONE, 81: "top"},
}


@pytest.mark.parametrize("options", [
    pytest.param(LOOKS, id="constructors-untraced"),
    pytest.param((*LOOKS, "-f", "notes::*::*"), id="constructors-traced"),
    pytest.param((*LOOKS, "-f", "notes::Note::Note", "--filter", "this == 0"), id="filtered-out"),
])
def test_unfinished_objects(work: Workspace, options: tuple[str, ...]) -> None:
    library = build_library(work, "shim/notes.cpp", "-DLIBRARY", "-O2", name="libnotes.so")
    program = work.compile("shim/notes.cpp", *link_to(library))
    work.write("types.txt", "notes::Note = show\n")
    work.write("formatters.cpp", """
        #include "notes.h"
        #include <cstdio>
        void show(char *text, size_t size, const notes::Note *note)
        { notes::set_up(); snprintf(text, size, "%s%s", notes::prefix(), note->text); }
    """)
    build_shim(work, library, *options, "-I", PROGRAMS / "shim", "--types", "types.txt",
               "--formatters", "formatters.cpp")
    for scene, expected in SEEN.items():
        assert run_shimmed(work, program, scene).stdout == "finished\n"
        calls = list_calls(work)
        looks = [(args, result) for _, args, result in calls if "step" in args and "note" in args]
        assert {args["step"]: args["note"] for args, _ in looks} == expected
        assert all(args["step"] == result for args, result in looks)
        if scene == "objects":
            assert [args for name, args, _ in calls if name.endswith("touch")] == [{"this": NONE}]
            assert [row["returns"] for row in work.report()["functions"]
                    if row["function"].endswith("touch")] == [1]
        work.run("rm", "-r", "trace")


def test_jsoncpp(work: Workspace) -> None:
    source = work.write("user.cpp", """
        #include <json/json.h>
        #include <cstdio>
        int main() { Json::Value v; v["k"] = 5; printf("%d\\n", v["k"].asInt()); }
    """)
    program = work.compile(source, "-I/usr/include/jsoncpp", "-ljsoncpp")
    work.write("types.txt", "Json::Value = ostream\n")
    work.write("formatters.cpp", "#include <json/json.h>\n")
    build_shim(work, "libjsoncpp.so", "-f", "Json::Value::*", "-I", "/usr/include/jsoncpp",
               "--types", "types.txt", "--formatters", "formatters.cpp")
    assert run_shimmed(work, program).stdout == "5\n"
    calls = list_calls(work)
    assert ("Json::Value::asInt", {"this": "5"}, 5) in calls
    assert {args["this"] for name, args, _ in calls
            if name.endswith(("initBasic", "~Value"))} == {NONE}
