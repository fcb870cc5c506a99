"""What a language's generator provides: the ways to compile it, and a program for each seed."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

from harness import ROOT, Workspace

TOOLCHAINS = Path(os.environ.get("GRAFT_TOOLCHAINS", ROOT / "build-toolchains"))
LEVELS = ["-O0", "-O2", "LTO"]
NO_RESULT = object()
ANY = object()  # an argument that the source does not spell out, and that a trace may lack


@dataclass
class Call:
    """The values are those of the source, in the form of graft's JSON. An object may leave out
    members that have no value to compare, such as the other members of a union."""
    number: int  # of the function, whose name holds `random_NUMBER`
    args: dict[str, Any]  # all of them, in order
    result: Any = NO_RESULT


@dataclass
class Program:
    path: Path
    pattern: str  # for -f
    calls: list[Call]  # those of one function in the order in which they are made


@dataclass(frozen=True)
class Build:
    language: str  # as the table names it
    compiler: str | Path  # one of Debian's, or a file under TOOLCHAINS
    flags: str
    # Writes and compiles a program, given a seed and the number of its functions.
    make: Callable[[Workspace, "Build", int, int], Program]
    # One of LEVELS, or one with more words. Other builds are not in the table, and need only mark
    # what is wrong.
    level: str | None = None
    version_option: str = "--version"

    @property
    def is_current(self) -> bool:
        return Path(self.compiler).is_relative_to(TOOLCHAINS)

    def compiler_version(self) -> str:
        """Such as "gcc 12" or "rustc 1.63"."""
        output = subprocess.check_output([self.compiler, self.version_option], text=True)
        version = re.findall(r"(?:1\.)?\d+(?=\.\d)", output)[0]
        return f"{Path(self.compiler).name} {version}"

    def __str__(self) -> str:
        name = "current-" * self.is_current + Path(self.compiler).name
        return "-".join([name, *(flag.lstrip("-") for flag in self.flags.split())])
