"""Compares a trace with what the source passes and returns, leaf by leaf. A leaf is a number, a
text, an enumerator or an empty container."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, Iterator

from harness import Json, Workspace
from harness.cases import matches

from .build import ANY, NO_RESULT, Build, Call

UNAVAILABLE = "<unavailable>"
VERDICTS = ["right", "guessed right", "guessed wrong", "unavailable", "wrong unmarked"]
ABSENT = "<absent>"


def leaves(path: str, want: Any, got: Any) -> Iterator[tuple[str, Any, Any]]:
    """What stands in place of a whole object or list stands for each of its leaves."""
    if isinstance(want, dict) and want:
        for key, member in want.items():
            yield from leaves(f"{path}.{key}", member,
                              got.get(key, ABSENT) if isinstance(got, dict) else whole(got))
    elif isinstance(want, list) and want:
        fits = isinstance(got, list) and len(got) <= len(want)
        for i, element in enumerate(want):
            yield from leaves(f"{path}[{i}]", element,
                              whole(got) if not fits else got[i] if i < len(got) else ABSENT)
    elif want is not ANY:
        yield path, want, got


def whole(got: Any) -> Any:
    """Keeps a value of the wrong shape from being equal to one of the leaves by chance."""
    return got if got in (UNAVAILABLE, ABSENT) else (got,)


@dataclass
class Score:
    counts: Counter[str] = field(default_factory=Counter)
    notes: list[tuple[str, str]] = field(default_factory=list)  # of each leaf that is not right

    def add_value(self, where: str, event: Json, name: str, want: Any, got: Any) -> None:
        is_cut = name in event.get("truncated", [])
        for path, leaf, shown in leaves(where, want, got):
            if shown == UNAVAILABLE or (shown == ABSENT and is_cut):
                verdict = "unavailable"
            elif name in event.get("guessed", []):
                verdict = "guessed right" if matches(leaf, shown) else "guessed wrong"
            else:
                verdict = "right" if matches(leaf, shown) else "wrong unmarked"
            self.counts[verdict] += 1
            if verdict != "right":
                self.notes.append((verdict, f"{path} is {leaf!r}, shown as {shown!r}"))

    def add_call(self, where: str, call: Call, entry: Json, leave: Json) -> None:
        args = entry.get("args", {})
        # A mangled name has no names of parameters, and DWARF may lack some.
        wanted = {name: want for name, want in call.args.items()
                  if want is not ANY or len(args) == len(call.args)}
        names = args if len(args) == len(wanted) else wanted
        assert set(args) <= set(names), (where, call, entry)
        for (own_name, want), name in zip(wanted.items(), names):
            name = own_name if own_name in args else name
            self.add_value(f"{where} {own_name}", entry, name, want, args.get(name, UNAVAILABLE))
        if call.result is not NO_RESULT:
            self.add_value(f"{where} return", leave, "return", call.result,
                           leave.get("return", UNAVAILABLE))

    def add_program(self, work: Workspace, build: Build, seed: int, functions: int) -> None:
        program = build.make(work, build, seed, functions)
        untraced = work.run(program.path).stdout
        assert work.record("--force", "-f", program.pattern, "--", program.path).stdout == untraced
        work.check_babeltrace_reads()
        events: dict[tuple[int, str], list[Json]] = defaultdict(list)
        for event in work.show():
            if number := re.search(r"random_(\d+)", event.get("function", "")):
                events[int(number[1]), event["event"]].append(event)
        for call in program.calls:
            where = f"seed {seed} random_{call.number}"
            entries, returns = events[call.number, "entry"], events[call.number, "return"]
            assert entries and returns, f"{where}: a call is not in the trace"
            self.add_call(where, call, entries.pop(0), returns.pop(0))
        assert not any(events.values()), "the trace has calls that were not made"

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def shown(self) -> int:
        return self.counts["right"] + self.counts["guessed right"]

    def listing(self, *verdicts: str, limit: int | None = 30) -> str:
        return "\n".join([f"{verdict}: {note}" for verdict, note in self.notes
                          if verdict in verdicts][:limit])

    def check(self, build: Build) -> None:
        counts = self.counts
        assert self.shown, counts
        assert not counts["wrong unmarked"], f"{counts}\n{self.listing('wrong unmarked')}"
        if build.level:
            guesses = counts["guessed right"] + counts["guessed wrong"]
            assert 10 * counts["guessed wrong"] <= guesses, \
                f"{counts}\n{self.listing('guessed wrong')}"
        if build.level == "-O0":
            assert 100 * self.shown >= 99 * self.total, f"{counts}\n{self.listing('unavailable')}"
