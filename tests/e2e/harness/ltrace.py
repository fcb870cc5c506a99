"""Runs ltrace, and reads its calls."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path

from .workspace import Word, Workspace

# ltrace does not escape a quote inside a string.
VALUE = re.compile(r"""(?:".*?"(?:\.\.\.)?|'.+?'|<[^>]*>|[^, ]+)(?=, |$)""")
CALL = re.compile(r"(\w+)\((.*?)(?:\) += (.*)| <(?:unfinished|no return) \.\.\.>)")
RESUMED = re.compile(r"<\.\.\. (\w+) resumed> (.*?)\) += (.*)")


@dataclass
class LtraceCall:
    function: str
    arguments: list[str]  # as printed
    result: str | None


def run(work: Workspace, *command: Word, status: int,
        within: tuple[Word, ...] = ()) -> list[LtraceCall]:
    """In the order in which they began. `within` is a command that runs ltrace."""
    work.run(*within, "ltrace", "-s", "100", "-o", "ltrace.txt", *command, status=None)
    *lines, last = (work / "ltrace.txt").read_text().splitlines()
    assert last == f"+++ exited (status {status}) +++"
    calls: list[LtraceCall] = []
    for line in lines:
        if match := RESUMED.fullmatch(line):
            call = next(call for call in reversed(calls)
                        if call.function == match[1] and call.result is None)
            call.arguments += VALUE.findall(match[2])
            call.result = match[3]
        else:
            match = CALL.fullmatch(line)
            assert match, line
            calls.append(LtraceCall(match[1], VALUE.findall(match[2]), match[3]))
    return calls


def known_functions() -> set[str]:
    """Those whose values it decodes. Of any other it prints some registers."""
    files = [*Path("/etc").glob("ltrace.conf"), *Path("/etc").glob("ltrace/*.conf"),
             *Path("/usr/share").glob("ltrace/*.conf")]
    return {name for file in files
            for name in re.findall(r"^(?!typedef)\w\S* +(\w+) ?\(", file.read_text(), re.M)}


def unquote(text: str) -> bytes:
    """The bytes of a string or a character, as far as they were printed."""
    return codecs.escape_decode(text.removesuffix("...")[1:-1])[0]
