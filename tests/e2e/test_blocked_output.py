"""An output that nobody reads keeps graft neither from following a program nor from leaving it."""

import contextlib
import fcntl
import os
import re
import signal
import termios
import time
from pathlib import Path
from typing import Callable, Iterator

import pytest

from harness import Process, Workspace, wait_for
from harness.crowd import Crowd, read_totals
from harness.live import is_untouched
from harness.marks import children_of, code_marks

pytestmark = pytest.mark.threads

PAGE = 4096
SYS_WRITE = 1
BLOCKED_S = 2  # an output that takes nothing for so long counts as blocked
MOST_UNREAD_PROGRAMS = 256
GAVE_UP = "the output was not being read"
TRACE = ("trace", "-o", "-")
SMALL_BUFFERS = ("--on-full", "wait", "--subbuf-size", "4k", "--num-subbuf", "8")


class Output:
    """A full FIFO or a paused terminal. It takes nothing until it is read."""

    def __init__(self, work: Workspace, is_terminal: bool) -> None:
        self._is_terminal = is_terminal
        self._taken = bytearray()
        if is_terminal:
            self._reader, self.fd = os.openpty()
            termios.tcflow(self.fd, termios.TCOOFF)
        else:
            os.mkfifo(work / "fifo")
            self._reader = os.open(work / "fifo", os.O_RDONLY | os.O_NONBLOCK)
            self.fd = os.open(work / "fifo", os.O_WRONLY)
            os.write(self.fd, b"\n" * fcntl.fcntl(self.fd, fcntl.F_SETPIPE_SZ, PAGE))
        os.set_blocking(self._reader, False)

    def close(self) -> None:
        os.close(self._reader)
        os.close(self.fd)

    def _take_page(self) -> bool:
        with contextlib.suppress(BlockingIOError):
            self._taken += os.read(self._reader, PAGE)
            return True
        return False

    def read_slowly(self, until: Callable[[], object]) -> None:
        def read() -> object:
            self._take_page()
            time.sleep(0.05)
            return until()

        wait_for(read, "the end of the slow reading")

    def read_all(self, until: Callable[[], object]) -> str:
        """Returns all that it has ever taken."""
        if self._is_terminal:
            termios.tcflow(self.fd, termios.TCOON)
        else:
            fcntl.fcntl(self.fd, fcntl.F_SETPIPE_SZ, 64 * PAGE)

        def read() -> object:
            is_over = until()
            while self._take_page():
                pass
            return is_over

        wait_for(read, "the end of the output")
        return self._taken.decode()

    def read_to_end(self, graft: Process) -> str:
        return self.read_all(until=lambda: not graft.is_running())


# graft's words, and which of its descriptors lead to the blocked output.
BLOCKAGES = {
    "stdout": (TRACE, ["stdout"]),
    "stderr": (TRACE, ["stderr"]),
    "both": (TRACE, ["stdout", "stderr"]),
    "fifo": (("trace", "-o", "fifo"), []),
    "terminal": (("trace",), ["stdin", "stdout", "stderr"]),
    "top": (("top", "--interval", "100ms"), ["stdout"]),
    "top-terminal": (("top", "--interval", "100ms"), ["stdin", "stdout", "stderr"]),
}


@pytest.fixture
def blockage() -> str:
    return "stdout"


@pytest.fixture
def output(work: Workspace, blockage: str) -> Iterator[Output]:
    with contextlib.closing(Output(work, "terminal" in blockage)) as opened:
        yield opened


@pytest.fixture
def crowd(work: Workspace) -> Crowd:
    return Crowd(work)


Attach = Callable[..., Process]


@pytest.fixture
def attach(work: Workspace, crowd: Crowd, output: Output, blockage: str) -> Attach:
    """Starts graft on the crowd, writing to the blocked output."""
    words, descriptors = BLOCKAGES[blockage]
    # A terminal becomes graft's own by being opened, and only then does `top` take the screen.
    opening = f": <{os.ttyname(output.fd)}; " if "terminal" in blockage else ""
    return lambda *options: work.start(
        "sh", "-c", opening + 'exec env --default-signal "$@"', "sh",
        work.graft_path, *words, "-f", "step", *options, "-p", crowd.pid,
        env={"TERM": "xterm", "NO_COLOR": "1"}, **dict.fromkeys(descriptors, output.fd))


def wait_until_left(graft: Process, crowd: Crowd) -> None:
    """graft has a guardian from before it enters a process until it has left the last."""
    wait_for(lambda: not is_untouched(crowd.pid), "graft to enter the program")
    wait_for(lambda: not graft.is_running() or not children_of(graft.pid), "graft to leave")
    assert code_marks(crowd.pid) == []


def block(graft: Process, crowd: Crowd) -> None:
    """Makes one call, and waits until graft is stuck with its line."""
    crowd.do("await-probe")
    crowd.do("call", 1)
    wait_for(lambda: any(task.read_text().startswith(f"{SYS_WRITE} 0x1 ")
                         for task in Path(f"/proc/{graft.pid}/task").glob("*/syscall")),
             "graft to write")


def without_messages(text: str) -> str:
    """Where the two share an output, a message can land in the middle of an event's line."""
    return re.sub(r"graft: .*\n", "", text)


def steps(text: str) -> list[int]:
    return [int(n) for n in re.findall(r"step\(n=(\d+)\)", without_messages(text))]


@pytest.mark.parametrize("blockage", BLOCKAGES)
def test_duration_restores_and_loses_nothing(crowd: Crowd, output: Output, attach: Attach,
                                             blockage: str) -> None:
    crowd.do("tick")
    graft = attach("--duration", "300ms")
    wait_until_left(graft, crowd)
    if blockage == "both":
        time.sleep(BLOCKED_S + 0.5)  # after a signal, graft would give up by now
        assert graft.is_running()
    text = output.read_to_end(graft) + graft.wait().stdout + graft.stderr
    calls, lost = read_totals(text)
    assert lost == 0
    if "top" not in blockage:
        seen = steps(text)
        assert len(seen) == calls
        assert all(later == earlier + 1 for earlier, later in zip(seen, seen[1:]))


@pytest.mark.parametrize("blockage, name", [
    ("stdout", "SIGINT"), ("stderr", "SIGTERM"), ("both", "SIGHUP"), ("fifo", "SIGQUIT"),
    ("terminal", "SIGTERM"), ("top", "SIGINT"), ("top-terminal", "SIGTERM")])
def test_signal_restores_and_ends(crowd: Crowd, attach: Attach, blockage: str, name: str) -> None:
    graft = attach()
    crowd.do("await-probe")
    crowd.do("call", 10)
    graft.send_signal(signal.Signals[name])
    result = graft.wait(0 if blockage == "stderr" else 1)
    assert code_marks(crowd.pid) == []
    if blockage == "stderr":
        assert steps(result.stdout) == list(range(10))
    elif "stderr" not in BLOCKAGES[blockage][1]:
        assert GAVE_UP in result.stderr
    crowd.do("call", 10)


@pytest.mark.parametrize("blockage", ["top-terminal"])
def test_top_gives_a_paused_terminal_its_modes_back(crowd: Crowd, output: Output,
                                                    attach: Attach) -> None:
    modes = termios.tcgetattr(output.fd)
    graft = attach()
    output.read_all(until=lambda: termios.tcgetattr(output.fd) != modes)
    termios.tcflow(output.fd, termios.TCOOFF)
    graft.send_signal(signal.SIGTERM)
    graft.wait(1)
    assert code_marks(crowd.pid) == []
    assert termios.tcgetattr(output.fd) == modes


def test_signal_restores_at_once_and_a_further_one_ends_a_slow_output(
        crowd: Crowd, output: Output, attach: Attach) -> None:
    graft = attach()
    block(graft, crowd)
    crowd.do("call", 100_000)
    signalled = time.monotonic()
    graft.send_signal(signal.SIGTERM)
    output.read_slowly(until=lambda: not graft.is_running() or not children_of(graft.pid))
    assert code_marks(crowd.pid) == []
    output.read_slowly(until=lambda: graft.send_signal(signal.SIGTERM) or not graft.is_running())
    assert time.monotonic() - signalled >= BLOCKED_S
    assert GAVE_UP in graft.wait(1).stderr


@pytest.mark.parametrize("blockage", ["both"])
def test_libraries_and_programs_are_followed(work: Workspace, crowd: Crowd, output: Output,
                                             attach: Attach) -> None:
    work.compile("attach/plugin.c", "-shared", "-fPIC", output="plugin.so")
    graft = attach("-f", "brief", "-f", "hammered_loaded")
    block(graft, crowd)
    crowd.do("load", 6)
    crowd.do("in-turn", 3)
    crowd.process.wait()
    text = output.read_to_end(graft)
    graft.wait()
    events = without_messages(text)
    assert (events.count("hammered_loaded(x=6)"), events.count("brief(n=0)")) == (1, 3)
    assert text.endswith("graft: 5 calls, 0 events lost\n")


def test_slow_output_loses_nothing(crowd: Crowd, output: Output, attach: Attach) -> None:
    graft = attach(*SMALL_BUFFERS)
    block(graft, crowd)
    crowd.begin("flood")
    slow_until = time.monotonic() + BLOCKED_S + 1
    output.read_slowly(until=lambda: time.monotonic() > slow_until)
    crowd.process.close_input()
    seen = steps(output.read_to_end(graft))
    calls, sleeps = map(int, crowd.process.wait_for_output(r"made (\d+) .* (\d+) times").groups())
    assert read_totals(graft.wait().stderr) == (calls + 1, 0)
    assert seen == list(range(calls + 1)) and sleeps > 0


def test_waiting_threads_sleep_and_then_drop(crowd: Crowd, output: Output, attach: Attach) -> None:
    threads, calls = 50, 50_001
    graft = attach(*SMALL_BUFFERS)
    block(graft, crowd)
    crowd.do("threads", threads)
    # A thread wakes a few times a second to see whether graft lives. To poll takes thousands.
    sleeps = int(crowd.process.wait_for_output(r"slept (\d+)")[1])
    assert threads <= sleeps <= threads * 100
    crowd.process.wait()
    text = output.read_to_end(graft)
    recorded, lost = read_totals(graft.wait().stderr)
    assert lost > 0 and len(steps(text)) == recorded
    # The last call that a thread records may lack its return.
    assert 0 <= 2 * recorded + lost - 2 * calls <= threads


def count_pools(graft: Process) -> int:
    maps = Path(f"/proc/{graft.pid}/maps").read_text()
    return len(set(re.findall(r"(\d+) +/memfd:graft", maps)))


def test_programs_wait_for_a_slow_output(crowd: Crowd, output: Output, attach: Attach) -> None:
    programs = MOST_UNREAD_PROGRAMS + 30
    graft = attach("-f", "brief", "--on-full", "wait")
    block(graft, crowd)
    crowd.do("call", 100_000)
    crowd.begin("in-turn", programs)
    pools = []

    def has_stayed_full() -> bool:
        pools.append(count_pools(graft))
        return crowd.is_done() or sum(count > MOST_UNREAD_PROGRAMS for count in pools) > 15

    output.read_slowly(until=has_stayed_full)
    assert 0 < max(pools) < MOST_UNREAD_PROGRAMS + 10
    crowd.process.close_input()
    assert output.read_to_end(graft).count("brief(n=0)") == programs
    assert graft.wait().stderr.endswith(f"graft: {100_001 + programs} calls, 0 events lost\n")


@pytest.mark.parametrize("policy", ["wait", "drop"])
def test_programs_run_untraced_past_a_blocked_output(crowd: Crowd, output: Output,
                                                     attach: Attach, policy: str) -> None:
    programs = MOST_UNREAD_PROGRAMS + 30
    graft = attach("-f", "brief", "--on-full", policy)
    block(graft, crowd)
    crowd.do("in-turn", programs)
    crowd.process.wait()
    traced = output.read_to_end(graft).count("brief(n=0)")
    said = graft.wait().stderr
    assert MOST_UNREAD_PROGRAMS <= traced < programs
    assert "graft's output is blocked" in said
    assert f"0 events lost, {programs - traced} untraced" in said
