"""Classes that DWARF only declares, and pointers that scripts get as addresses."""

import re
from pathlib import Path

import pytest
from harness import Workspace
from harness.lttng import Lttng, payload
from test_cxx_containers import COMPILERS

LOOK = """\
take_error(error=&Timeout{what="too late", seconds=30})
take_error(error=&std::out_of_range{what="no such row"})
take_error(error=&std::system_error{what="open: No such file or directory", ...})
take_error(error=&std::bad_alloc{...})
take_timeout(error=&{seconds=30, what="too late"})
take_plugin(plugin=&Codec{rate=48, ...}, handle=ADDRESS)
take_plugin(plugin=ADDRESS, handle=NULL)
take_shapes(shapes={&Circle{id=1, r=2}, NULL})
take_tuple(parts=&{'a', {}, 3})
take_keys(keys={{a=1, b=2}, {a=3, b=4}})
take_limit(limit=5, after=6)
take_text(text=u"ab")""".splitlines()


def build(work: Workspace, name: str, level: str) -> Path:
    cc, *flags = (str(word) for word in COMPILERS[name] if word != "-fstandalone-debug")
    flags += ["-std=c++20", level]
    hidden = work.compile("variants/declared.cpp", "-c", "-g0", "-DWITHOUT_DWARF", *flags, "-w",
                          cc=cc, output="hidden.o")
    return work.compile("variants/declared.cpp", hidden, *flags, cc=cc)


def calls(work: Workspace) -> list[str]:
    return [re.sub("0x[0-9a-f]+", "ADDRESS", line.split("] ", 1)[1])
            for line in work.graft("show", "trace").stdout.splitlines() if "] " in line]


@pytest.mark.parametrize("name, level", [
    pytest.param(name, level, marks=pytest.mark.unsanitized if (name, level) == ("libc++", "-O2")
                 else pytest.mark.stress) for name in COMPILERS for level in ("-O0", "-O2")])
def test_look(work: Workspace, name: str, level: str) -> None:
    work.record("-f", "take_*", "--", build(work, name, level))
    assert calls(work) == LOOK


def test_scripts_get_addresses(lttng: Lttng) -> None:
    work = lttng.work
    program = build(work, "gcc", "-O0")
    for options in [], ["--lttng"]:
        work.record("--force", *options, "-f", "take_*", "--", program)
        assert calls(work) == LOOK
        entries = [event for event in work.show() if event["event"] == "entry"]
        error, circle = entries[0]["args"]["error"], entries[7]["args"]["shapes"][0]
        assert entries[0]["text"] == {"error": '&Timeout{what="too late", seconds=30}'}
        fields = [payload(event) for event in work.ctf_events() if event.name.endswith("_entry")]
        assert fields[0]["error"] == int(error, 16)
        shapes = fields[7]["shapes"] if options else fields[7]["shapes"]["value"]
        assert shapes == [int(circle, 16), 0]

    for key, expected in [("error.what", {"too late", "no such row", "<unavailable>"}),
                          ("error.class", {"Timeout", "std::bad_alloc"})]:
        for report in (work.stat("-f", "take_error", "--by", key, "--", program),
                       work.report("--by", key)):
            assert expected <= {row["value"] for row in report["groups"]}
    work.run("rm", "-r", "trace")
    work.record("-f", "take_error", "--filter",
                'error.what == "no such*" || error.seconds == 30', "--", program)
    assert calls(work) == LOOK[:2]
    work.record("--force", "-f", "take_limit", "--filter",
                "limit.has_value() && limit.value() == 5", "--", program)
    assert calls(work) == ["take_limit(limit=5, after=6)"]
