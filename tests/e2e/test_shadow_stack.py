"""On a host with shadow stacks (CET), every return must match its call.

The program checks that itself, by stepping, so the host needs none."""

import pytest

from harness import Workspace

KEPT = ["leaf", "tail_call", "call_soon", "call_after_endbr", "indirect_call"]
UNTRACED_RETURNS = 27


def record(work: Workspace, flags: str, *options: str) -> int:
    """Where the processor has these flags. Returns how many returns did not match."""
    work.write("cpuinfo", f"processor\t: 0\nflags\t\t: fpu {flags} ibt\n")
    program = work.compile("patching/shadow_stack.c")
    assert work.run(program).stdout == f"15 {UNTRACED_RETURNS} 0 0\n"
    result = work.run("unshare", "--map-root-user", "--mount", "sh", "-c",
                      'mount --bind cpuinfo /proc/cpuinfo && "$@"', "sh", work.graft_path,
                      "record", "-o", "trace", *options,
                      *(f"--function={name}" for name in [*KEPT, "call_at_once"]), "--", program)
    total, returns, mismatches, depth = map(int, result.stdout.split())
    assert (total, depth) == (15, 0) and returns > UNTRACED_RETURNS
    assert [work.calls(name) for name in KEPT] == [12, 3, 3, 3, 3]
    return mismatches


@pytest.mark.parametrize("options", [
    (), ("--context", "backtrace"), ("--probe", "call_soon+3", "--probe", "leaf+5")])
def test_returns_match_their_calls(work: Workspace, options: tuple[str, ...]) -> None:
    del work.env["GRAFT_SHADOW_STACKS"]
    assert record(work, "user_shstk", *options) == 0
    [skipped] = work.report()["skipped"]
    assert skipped["function"] == "call_at_once"
    assert "shadow stack" in skipped["reason"] and "GRAFT_SHADOW_STACKS=off" in skipped["reason"]


@pytest.mark.parametrize("flags, choice, moves", [
    ("shstk", "", True), ("user_shstk", "off", True), ("shstk", "on", False)])
def test_a_call_moves_only_without_them(work: Workspace, flags: str, choice: str,
                                        moves: bool) -> None:
    work.env["GRAFT_SHADOW_STACKS"] = choice
    assert (record(work, flags) > 0) == moves
    assert work.calls("call_at_once") == (3 if moves else 0)
