"""On a system with no debug files and no compiler, --libcalls shows what ltrace shows."""

import http.server
import os
import re
import shutil
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pytest

from harness import Workspace, ltrace
from harness.workspace import Json

# Where graft's value differs from ltrace's, by function and position; the result is at -1.
DIFFERENCES = {
    ("open", 2): "ltrace shows a mode that was not passed",
    ("open64", 2): "the same",
    ("getpid", -1): "it is another process",
    ("sigprocmask", 0): "ltrace has the numbers of another processor for these names",
}
# The words before a command, which then finds no debug files and no compiler.
STOCK_SYSTEM = ("env", "CC=/nonexistent", "CXX=/nonexistent",
                "unshare", "--map-root-user", "--mount", "sh", "-c",
                '[ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug && exec "$@"', "sh")


def test_the_first_command(work: Workspace) -> None:
    lines = work.run(*STOCK_SYSTEM, work.graft_path, "trace", "--libcalls", "--",
                     "cat", "/nonexistent", status=1).stderr.splitlines()
    assert any(line.endswith('] open("/nonexistent", O_RDONLY) = -1 ENOENT') for line in lines)
    assert "cat: /nonexistent: No such file or directory" in lines
    assert len(lines) <= len(ltrace.run(work, "cat", "/nonexistent", status=1)) + 10


@dataclass
class Call:
    """Values are by name, and the result is "return"."""
    function: str
    values: Json = field(default_factory=dict)
    texts: Json = field(default_factory=dict)

    def take(self, event: Json) -> None:
        self.values |= event.get("args", {})
        self.values |= {"return": event["return"]} if "return" in event else {}
        self.values |= {name: bytes.fromhex(digits)
                        for name, digits in event.get("bytes", {}).items()}
        self.texts |= event.get("text", {})


def calls_of(events: list[Json]) -> list[Call]:
    """Those of the first thread, as ltrace follows no other."""
    calls, stack = [], []
    for event in events:
        if event["tid"] != events[0]["tid"]:
            continue
        if event["event"] == "entry":
            calls.append(Call(event["function"]))
            stack.append(calls[-1])
            calls[-1].take(event)
        else:
            stack.pop().take(event)
    return calls


def agrees(theirs: str, value: Any, text: str | None) -> bool:
    """Whether graft's value says all that ltrace printed."""
    if theirs[0] == '"':
        data = value.encode() if isinstance(value, str) else value
        wanted = ltrace.unquote(theirs)
        # Memory may hold addresses, which differ from run to run. One has no eight letters.
        is_text = re.fullmatch(rb"[\t\n -~]{8,}", wanted)
        return isinstance(data, bytes) and (data.startswith(wanted) or
                                            not is_text and not data.startswith(b"0x"))
    if theirs[0] == "'":
        return value % 256 == ltrace.unquote(theirs)[0] and text is not None
    if theirs[0] == "<":  # a set of signals
        return text is not None and text.count("SIG") == len(re.findall(r"\d+", theirs))
    if re.fullmatch(r"[A-Z_]+", theirs):
        return text == theirs
    if theirs == "nil" or theirs == "0":
        return not value
    if theirs.startswith("0x"):
        return value is not None
    number = int(theirs, 8 if theirs[0] == "0" else 10)
    return isinstance(value, int) and (number - value) % 2**32 == 0


def disagreements(theirs: ltrace.LtraceCall, ours: Call) -> Iterator[str]:
    names = dict(enumerate(name for name in ours.values if name != "return")) | {-1: "return"}
    for position, printed in [*enumerate(theirs.arguments), (-1, theirs.result)]:
        if printed in (None, "<void>") or (ours.function, position) in DIFFERENCES:
            continue
        name = names.get(position)
        if name not in ours.values or not agrees(printed, ours.values[name], ours.texts.get(name)):
            yield f"value {position} of {theirs} is not in {ours}"


def imports_of(work: Workspace, program: str, relocation: str) -> set[str]:
    listing = work.run("readelf", "--wide", "--relocs", shutil.which(program)).stdout
    return set(re.findall(rf"R_X86_64_{relocation} +\w+ (\w+)", listing))


def compare(work: Workspace, *command: str, status: int = 0) -> set[str]:
    """Returns the functions that were called."""
    untraced = work.run(*command, status=status)
    theirs = ltrace.run(work, *command, status=status, within=STOCK_SYSTEM)
    traced = work.run(*STOCK_SYSTEM, work.graft_path, "record", "-o", "trace", "--libcalls", "--",
                      *command, status=status)
    assert traced.stdout == untraced.stdout
    ours = calls_of(work.show())
    called = {call.function for call in ours}

    # ltrace stops only at the stubs that can be bound lazily. A function whose address the program
    # also takes has none, and only graft shows its calls.
    lazy = imports_of(work, command[0], "JUMP_SLOT")
    assert called - lazy <= imports_of(work, command[0], "GLOB_DAT")
    theirs = [call for call in theirs if call.function in lazy]
    ours = [call for call in ours if call.function in lazy]
    assert [call.function for call in ours] == [call.function for call in theirs]

    known = ltrace.known_functions()
    assert len(called & known) >= 10
    missing = [sentence for their_call, our_call in zip(theirs, ours) if our_call.function in known
               for sentence in disagreements(their_call, our_call)]
    assert not missing, "\n".join(missing)
    return called


def test_cat(work: Workspace) -> None:
    work.write("notes", "some lines\nof text\n")
    assert {"open", "read", "write"} <= compare(work, "cat", "-n", "notes", "absent", status=1)


def test_ls(work: Workspace) -> None:
    for name in ("second file", "the first file"):
        work.write(f"folder/{name}", name)
    assert {"readdir", "malloc"} <= compare(work, "ls", "-s", "folder")


def test_git_status(work: Workspace) -> None:
    work.env |= {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
    os.utime(work.write("repository/tracked", "text\n"), (1e9, 1e9))
    git = ("git", "-C", "repository")
    work.run(*git, "init", "-q")
    work.run(*git, "add", "tracked")
    work.run(*git, "-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "-qm", "First")
    work.write("repository/untracked", "")
    assert {"inflate", "memmove", "memcpy"} <= compare(work, *git, "--no-optional-locks", "status")


class Greeter(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 13\r\n\r\nhello, world\n")


@pytest.fixture
def url() -> Iterator[str]:
    with http.server.HTTPServer(("127.0.0.1", 0), Greeter) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_curl(work: Workspace, url: str) -> None:
    """The callback that writes the body runs inside libcurl."""
    assert {"curl_easy_perform", "fwrite"} <= compare(work, "curl", "-qs", "--noproxy", "*", url)
    performed = work.show("-f", "curl_easy_perform")[-1]
    assert performed["return"] % 2**32 == 0 and performed["guessed"] == ["return"]
