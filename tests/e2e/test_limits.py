"""What docs/limits.md says is refused: each refusal names its limit, and the program never runs."""

from pathlib import Path
from typing import Iterator

import pytest
from harness import Workspace

KIB = 1024
EVENT = "enable-event e -u --function serve"


@pytest.fixture(scope="module")
def program() -> Iterator[Path]:
    with Workspace() as work:
        yield work.compile("filters/requests.cpp")


def refusal(work: Workspace, *arguments: str | Path) -> str:
    result = work.record(*arguments, status=125)
    assert result.stdout == ""
    assert not (work / "trace").exists()
    assert len(result.stderr) < KIB, "the input is quoted in part at most"
    return result.stderr


# The options for a given size, the largest size that is taken, and the words of the refusal.
OPTIONS = {
    "filter length": (lambda n: ["--filter", "id".ljust(n)], 64 * KIB, "limit of 65536"),
    "filter nesting": (lambda n: ["--filter", "(" * (n - 1) + "id" + ")" * (n - 1)], 100,
                       "limit of 100"),
    "field name": (lambda n: ["--field", "n" * n + "=id"], 128, "128"),
    "clauses": (lambda n: ["--filter", "id"] * n, 128, "at most 128"),
    "captured bytes": (lambda n: ["--max-string", str(n)], 16 * KIB, "16384"),
    "buffer size": (lambda n: ["--subbuf-size", str(n)], 16 * KIB * KIB, "16M"),
    "buffer count": (lambda n: ["--num-subbuf", str(n)], 8192, "8192"),
}


@pytest.mark.parametrize("name", OPTIONS)
def test_option(work: Workspace, program: Path, name: str) -> None:
    options, limit, words = OPTIONS[name]
    assert words in refusal(work, "-f", "serve", *options(limit + 1), "--", program)
    work.record("-f", "serve", *options(limit), "--", program)
    assert work.calls("serve") == 3


@pytest.mark.parametrize("text", ["(" * 60000, "!" * 60000 + "id", "id" + "+1" * 30000],
                         ids=["brackets", "prefixes", "sums"])
def test_nesting_far_beyond_the_limit(work: Workspace, program: Path, text: str) -> None:
    assert "limit of 100" in refusal(work, "-f", "serve", "--filter", text, "--", program)


def test_compiled_depth(work: Workspace, program: Path) -> None:
    text = "req" + "->next" * 20 + "->id"
    assert "limit of 32" in refusal(work, "-f", "serve", "--filter", text, "--", program)


def test_pattern_length(work: Workspace, program: Path) -> None:
    assert "limit of 65536" in refusal(work, "-f", "a" * (64 * KIB + 1), "--", program)


@pytest.mark.parametrize("padding, limit", [(" ", 64 * KIB), ("\n", KIB * KIB)],
                         ids=["line", "file"])
def test_script_size(work: Workspace, program: Path, padding: str, limit: int) -> None:
    work.write("script", EVENT.ljust(limit + 1, padding))
    assert f"limit of {limit}" in refusal(work, "--script", "script", "--", program)
    work.write("script", EVENT.ljust(limit, padding))
    work.record("--script", "script", "--", program)
    assert len(work.show()) == 6


@pytest.mark.parametrize("option, limit", [("--script", 1 << 20), ("--functions-from", 256 << 20)])
def test_endless_file(work: Workspace, program: Path, option: str, limit: int) -> None:
    assert f"limit of {limit}" in refusal(work, option, "/dev/zero", "--", program)


@pytest.mark.stress
def test_probe_count(work: Workspace) -> None:
    program = work.compile("limits/many_functions.S", "-g0", "-DCOUNT=1000001")
    said = refusal(work, "--", program)
    assert "limit of 1000000" in said and "choose fewer" in said
