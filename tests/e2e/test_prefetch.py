"""A second thread analyses a command's libraries ahead of the loader, and changes no result."""

import os

import pytest

from harness import Workspace

pytestmark = pytest.mark.threads


def test_one_processor_gives_the_same_trace(work: Workspace) -> None:
    """With one there is no second thread. The program is large, and leaves functions by jumps."""
    def record(trace: str, *prefix: str) -> tuple:
        result = work.run(*prefix, work.graft_path, "record", "-o", trace, "-f", "Py*", "-f",
                          "libc.so.6:setlocale", "--", "/usr/bin/python3", "-V")
        assert result.stdout.startswith("Python 3")
        events = [(event["event"], event.get("function"), event.get("ending"))
                  for event in work.show(trace=trace)]
        return events, result.stderr.splitlines()[0]

    alone = record("alone", "taskset", "-c", str(min(os.sched_getaffinity(0))))
    assert {"Py_BytesMain", "setlocale"} <= {function for _, function, _ in alone[0]}
    assert record("helped") == alone


def test_the_loader_chooses_another_library(work: Workspace) -> None:
    """graft's search knows nothing of glibc-hwcaps, and finds the plain one."""
    (work / "glibc-hwcaps/x86-64-v2").mkdir(parents=True)
    for name, folder in ("alpha", "."), ("omega", "glibc-hwcaps/x86-64-v2"):
        work.compile("changing_files/named.c", "-shared", "-fPIC", f"-DFUNCTION={name}",
                     "-DCALLER=caller", "-DPARAMETER=number", output=f"{folder}/libnamed.so")
    (work / "empty.c").write_text("")  # main() is the library's
    program = work.compile(work / "empty.c", f"-L{work.folder}", "-lnamed", "-Wl,-rpath,$ORIGIN")
    work.record("-f", "*:alpha", "-f", "*:omega", "--", program)
    assert [event["function"] for event in work.show() if event["event"] == "entry"] == ["omega"]
