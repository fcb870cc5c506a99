"""The self-checking programs under tests/cases/. The README there gives their format."""

import json
import math
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .paths import TESTS
from .workspace import Json, Workspace

CASES = TESTS / "cases"
SUFFIXES = {".c", ".cpp", ".rs", ".go"}
COMPILERS = {"gcc": "g++", "clang": "clang++"}


def matches(want: Any, got: Any) -> bool:
    """Objects match as subsets, at every depth; everything else must be equal."""
    if isinstance(want, dict):
        return isinstance(got, dict) and all(key in got and matches(value, got[key])
                                             for key, value in want.items())
    if isinstance(want, list):
        return isinstance(got, list) and len(got) == len(want) and all(map(matches, want, got))
    if isinstance(want, float):
        return type(got) in (int, float) and math.isclose(want, got, rel_tol=1e-12)
    return type(want) is type(got) and want == got


@dataclass
class Case:
    source: Path
    labels: list[str] = field(default_factory=list)  # what tells this variant from the others
    values: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return "-".join([str(self.source.relative_to(CASES).with_suffix("")), *self.labels])

    def lines(self, key: str) -> list[str]:
        return re.findall(rf"^// {key}: *(.*)$", self.source.read_text(), re.MULTILINE)

    def words(self, key: str) -> list[str]:
        return " ".join(self.lines(key)).split()

    def variants(self) -> list["Case"]:
        named = [([name], {"variant": words})
                 for name, _, words in (line.partition(" ") for line in self.lines("variant"))]
        compiled = [([cc + opt], {"cc": cc, "cxx": cxx, "opt": opt})
                    for cc, cxx in COMPILERS.items() for opt in ("-O0", "-O2")
                    if "{opt}" in " ".join(self.lines("build"))]
        return [Case(self.source, names + compilers, values | flags)
                for names, values in named or [([], {})]
                for compilers, flags in compiled or [([], {})]]

    def build(self, work: Workspace) -> list[str]:
        """Returns the command that runs the case."""
        values = self.values | {"src": shlex.quote(str(self.source)), "dir": str(work.folder),
                                "out": str(work / self.source.stem)}

        def fill(line: str) -> str:
            return re.sub(r"\{(\w+)\}", lambda name: fill(values[name[1]]), line)

        for line in self.lines("build"):
            work.run("sh", "-c", fill(line), as_caller=True)
        return shlex.split(fill(" ".join(self.lines("run")) or "{out}"))

    def options(self) -> list[str]:
        """What graft is to trace."""
        return [*shlex.split(" ".join(self.lines("options"))),
                *(word for spec in self.words("trace") for word in ("-f", spec))]

    def check_counts(self, report: Json) -> None:
        assert report["events_lost"] == 0
        skipped = {row["function"] for row in report["skipped"] if row["reason"]}
        for name, *wants in map(str.split, self.lines("expect")):
            if name in skipped and name in self.words("may-skip"):
                continue
            rows = [row for row in report["functions"]
                    if name in (row["function"], *row["aliases"])]
            for want in wants:
                key, relation, number = re.split(r"(>?=)", want)
                got = sum(row[key] for row in rows)
                holds = got == int(number) if relation == "=" else got >= int(number)
                assert holds, f"{name}: wanted {want}, got {got}"

    def check_calls(self, events: list[Json], cuts_at_nul: bool = False) -> None:
        entries = [event for event in events if event["event"] == "entry"]
        returns = {event["call"]: event for event in events if event["event"] == "return"}
        wanted = [re.split(r" (?={)", line, maxsplit=1) for line in self.lines("call")]
        assert [entry["function"] for entry in entries] == [name for name, _ in wanted]
        for (name, rest), entry in zip(wanted, entries):
            args, end = json.JSONDecoder().raw_decode(rest)
            for key, value in args.items():
                if cuts_at_nul and isinstance(value, str) and "\0" in value:
                    args[key] = value.partition("\0")[0]
                    assert key in entry["truncated"]
            assert matches(args, entry["args"]), f"{name}: wanted {args}, got {entry['args']}"
            if result := rest[end:].strip().removeprefix("->"):
                got = returns.get(entry["call"], {}).get("return", "<no return value>")
                assert matches(json.loads(result), got), f"{name}: wanted {result}, got {got}"

    def check_trace(self, work: Workspace) -> None:
        assert self.lines("expect") or self.lines("call"), "the case expects nothing"
        self.check_counts(work.report())
        if self.lines("call"):
            self.check_calls(work.show())


def find_cases(folder: str = "") -> list[Case]:
    """Every variant of every case in a folder of tests/cases/."""
    return [variant for source in sorted((CASES / folder).rglob("*")) if source.suffix in SUFFIXES
            for variant in Case(source).variants()]
