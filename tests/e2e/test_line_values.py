"""What variables hold at the lines of optimised code, against what the source gives them."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from harness import PROGRAMS, Workspace
from random_lines import generate
from random_signatures.build import TOOLCHAINS

SOURCE = PROGRAMS / "values/locations.c"
CURRENT = [TOOLCHAINS / "gcc/bin/gcc", TOOLCHAINS / "clang/bin/clang"]


def record(work: Workspace, program: Path, fields: dict[int, list[str]]) -> None:
    """Takes the lines out of `fields` that have no code, or where DWARF lacks a variable."""
    while True:
        options = []
        for line, names in fields.items():
            options += ["--probe", f"lines.c:{line}"]
            options += [f"--field=f{i}={name}" for i, name in enumerate(names)]
        result = work.record("--force", *options, "--", program, status=None)
        refused = set(re.findall(r"lines.c:(\d+) has no (?:code|'v)", result.stderr))
        if not refused:
            assert result.returncode == 0, result.stderr
            return
        for line in refused:
            del fields[int(line)]


def judge(work: Workspace, cc: str | Path, flags: str, seed: int) -> tuple[Counter[str], list[str]]:
    """An optimiser may merge or repeat the runs of a line, so any run's value counts as right."""
    text, fields = generate(seed, 9)
    source = work.write("lines.c", text)
    truth = defaultdict(set)
    for row in work.run(work.compile(source, "-O0", "-w", "-fwrapv", "-DTELL")).stdout.splitlines():
        line, name, value = row.split()
        truth[int(line), name].add(int(value))
    program = work.compile(source, "-w", "-fwrapv", *flags.split(), cc=str(cc))
    record(work, program, fields)
    counts, wrong = Counter[str](), []
    for event in work.show():
        line = int(event["name"].split(":")[1])
        for i, name in enumerate(fields[line]):
            got = event["args"].get(f"f{i}", "<unavailable>")
            mark = "guessed " * (f"f{i}" in event.get("guessed", []))
            is_right = type(got) is int and (got + 2**63) % 2**64 - 2**63 in truth[line, name]
            verdict = ("unavailable" if got == "<unavailable>" else
                       mark + ("right" if is_right else "wrong"))
            counts[verdict] += 1
            if verdict == "wrong":
                wrong.append(f"seed {seed} line {line}: {name}={got}, not {truth[line, name]}")
    return counts, wrong


def check(work: Workspace, cc: str | Path, flags: str, seeds: range) -> Counter[str]:
    total, wrong = Counter[str](), []
    for seed in seeds:
        counts, notes = judge(work, cc, flags, seed)
        total += counts
        wrong += notes
    # Optimised gcc drops some dead stores without saying so in DWARF.
    allowed = total["right"] // 50 if str(cc).endswith("gcc") and flags != "-O0" else 0
    assert len(wrong) <= allowed, "\n".join(wrong[:20])
    assert 3 * (total["right"] + total["guessed right"]) > total.total(), total
    return total


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_optimised_lines_show_what_the_source_has(work: Workspace, cc: str) -> None:
    total = check(work, cc, "-O2", range(1, 2))
    assert not total["wrong"]
    # Only gcc has views.
    assert cc == "clang" or total["right"] > 5 * total["guessed right"]


@pytest.mark.stress
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O3", "-Os", "-O2 -gdwarf-4",
                                   "-O2 -gsplit-dwarf"])
@pytest.mark.parametrize("cc", ["gcc", "clang", *CURRENT], ids=str)
def test_more_compilers_flags_and_seeds(work: Workspace, cc: str | Path, flags: str) -> None:
    total = check(work, cc, flags, range(10, 16))
    assert 9 * total["guessed wrong"] <= total["guessed right"], total
    assert flags != "-O0" or total["right"] == total.total(), total


def shown(work: Workspace, program: Path, comment: str, *fields: str) -> list[list[object]]:
    """The fields at each hit of the line with that comment. A guess is in a tuple."""
    line = next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
                if text.endswith(f"// {comment}"))
    work.record("--force", "--probe", f"{SOURCE.name}:{line}",
                *(f"--field=f{i}={field}" for i, field in enumerate(fields)), "--", program)
    work.check_babeltrace_reads()
    return [[(value,) if name in event.get("guessed", []) else value
             for name, value in event["args"].items() if re.fullmatch(r"f\d", name)]
            for event in work.show()]


def test_each_form_of_location(work: Workspace) -> None:
    program = work.compile(SOURCE)
    assert shown(work, program, "views", "limit") == [[50]] * 3
    assert shown(work, program, "callers", "code", "ratio") == [
        [11, 0.5], [22, 1.5], ["<unavailable>", "<unavailable>"]]
    assert shown(work, program, "implicit pointer", "*box", "box->high") == [
        [{"low": 1, "high": 9}, 9]]
    assert shown(work, program, "branch", "least") == [[1], [5]]
    assert shown(work, program, "changed at the entry", "count") == [[4]]
    assert shown(work, program, "never stored", "box.low", "box.high") == [[(1,), "<unavailable>"]]
    assert shown(work, program, "never read", "box->low", "box->high") == [[1, "<unavailable>"]]
    assert shown(work, program, "end of a branch", "code") == [[(1,)], [(2,)]]
    work.record("--force", "-f", "width", "--inlined", "--", program)
    assert [event["args"] for event in work.show()] == [{"box": {"low": 1, "high": 9}}]


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_a_variable_has_no_value_before_its_declaration(work: Workspace, cc: str) -> None:
    program = work.compile(SOURCE, "-O0", "-gsplit-dwarf", cc=cc)
    assert shown(work, program, "before", "level", "later") == [[7, "<unavailable>"]]
