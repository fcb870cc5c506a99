"""graft top, on a terminal that tmux provides and without one."""

import re
from typing import Iterator

import pytest

from harness import Workspace, wait_for

pytestmark = pytest.mark.threads

PROBES = "-f often -f slowly --interval 100ms"


class Tmux:
    def __init__(self, work: Workspace) -> None:
        self.work = work
        self.run("-f", "/dev/null", "new-session", "-d", "-x", "100", "-y", "30", "bash --norc")

    def run(self, *arguments: str) -> str:
        return self.work.run("tmux", "-S", "tmux.socket", *arguments).stdout

    def type(self, *keys: str) -> None:
        self.run("send-keys", *keys)

    def expect(self, pattern: str) -> str:
        def search() -> re.Match[str] | None:
            return re.search(pattern, self.run("capture-pane", "-p"), re.S)

        return wait_for(search, f"{pattern!r} on the screen").string


@pytest.fixture
def tmux(work: Workspace) -> Iterator[Tmux]:
    session = Tmux(work)
    yield session
    work.write("stop", "")
    session.run("kill-server")


def test_sorts_chooses_and_gives_the_terminal_back(work: Workspace, tmux: Tmux) -> None:
    program = work.compile("reading/ticker.c")
    tmux.type(f"clear; {work.graft_path} top {PROBES} -- {program}; echo status $?", "Enter")
    screen = tmux.expect(r"by calls/s.* often\n.* slowly\n.*Durations of often\n.*\|#.*q quit")
    assert "the ticker runs" not in screen
    tmux.type("t")
    tmux.expect(r"sorted by total.* slowly\n.* often\n.*Durations of slowly\n.* ms +[\d,]+ \|#")
    tmux.type("Down")
    tmux.expect("Durations of often")
    tmux.type("Right", "h")
    tmux.expect("sorted by self(?!.*Durations).*q quit")
    tmux.run("resize-window", "-x", "90", "-y", "8")
    tmux.expect("slowly.*q quit")
    tmux.run("resize-window", "-x", "100", "-y", "30")

    tmux.type("q")
    tmux.expect(r"slowly.*the ticker runs.*0 events lost.*status 130")
    tmux.type("stty -a | grep -o ' icanon .* echo '", "Enter")
    tmux.expect(r"\n icanon iexten echo")


def test_quitting_leaves_a_running_process_alone(work: Workspace, tmux: Tmux) -> None:
    ticker = work.start(work.compile("reading/ticker.c"))
    ticker.wait_for_output("runs")
    tmux.type(f"{work.graft_path} top {PROBES} -p {ticker.pid}; echo status $?", "Enter")
    tmux.expect("Durations of often")
    tmux.type("q")
    tmux.expect("status 0")
    assert ticker.is_running()
    work.write("stop", "")
    ticker.wait()


def test_prints_plain_tables_elsewhere(work: Workspace) -> None:
    top = work.start_graft("top", *PROBES.split(), "--", work.compile("reading/ticker.c"))
    wait_for(lambda: top.stdout.count("slowly") >= 2)
    work.write("stop", "")
    result = top.wait()
    assert "\x1b" not in result.stdout
    often, slowly = [int(line.split()[1].replace(",", ""))
                     for line in result.stdout.strip().splitlines()[-2:]]
    assert often == 50 * slowly
    assert f"{often + slowly} calls" in result.stderr


def test_fits_80_by_24_and_shows_an_interval_alone(work: Workspace, tmux: Tmux) -> None:
    tmux.run("resize-window", "-x", "80", "-y", "24")
    program = work.compile("stat/spread.c")
    tmux.type(f"clear; {work.graft_path} top -f '*_a_*_the_*' --by kind --sum us --interval 100ms "
              f"-- {program}", "Enter")
    screen = tmux.expect(r"Sum.* 300,000 .*the_first  kind=1\n.*the_second  kind=2\n"
                         r".*Durations of.*(536.9 ms|\d s) +1 \|#\s+Up/Down.*q quit")
    assert "Self" not in screen
    assert sum(int(count.replace(",", "")) for count in re.findall(r"([\d,]+) \|", screen)) == 1001
    tmux.type("i")
    tmux.expect(r"^[\d.]+ s to [\d.]+ s: 0 calls(?!.*kind=)")
    tmux.type("i")
    tmux.expect("1,002 calls")
    tmux.type("q")
    assert "Self" not in tmux.expect("graft: 1002 calls")  # the last table fits too
