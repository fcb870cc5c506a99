"""In guests with other kernels and settings, graft gives exact counts or the documented refusal.

Each guest boots once, and runs steps of steps.sh. What they leave is read here.
"""

import functools
import re
import shutil
from collections import Counter
from pathlib import Path
from typing import Callable, Iterator

import pytest

from guest import Root, fetch_kernel, output_of
from harness import GRAFT, ROOT, Workspace

HERE = Path(__file__).resolve().parent
NEWEST = "trixie-backports"
# A suite, the start of its kernel's version, and words for the kernel's command line.
KERNELS = {
    "5.10": ("bullseye", "5.10.", ""),
    "6.1": ("bookworm", "6.1.", ""),
    "6.12": ("trixie", "6.12.", ""),
    "6.12-ptrace": ("trixie", "6.12.", "proc_mem.force_override=ptrace"),
    "newest": (NEWEST, "", ""),
    "newest-never": (NEWEST, "", "proc_mem.force_override=never"),
}
STEPS = ["doctor", "sqlite", "follow", "throw", "attach", "run"]
UNDER_YAMA = "".join(
    f"echo {scope} >/proc/sys/kernel/yama/ptrace_scope\n" +
    "".join(f"/steps.sh step {name}-{scope} {name}\n" for name in STEPS) +
    {0: "/steps.sh step killed-0 killed\n", 2: "/steps.sh step root-2 attach 0\n"}.get(scope, "")
    for scope in range(3))
GUESTS = {name: (*kernel, UNDER_YAMA) for name, kernel in KERNELS.items()} | {
    "strict": (NEWEST, "", "security=selinux", """
        echo 2 >/proc/sys/vm/memfd_noexec
        /steps.sh step noexec follow; /steps.sh step noexec-lttng to_lttng
        mount -t selinuxfs selinux /sys/fs/selinux
        dd if=/policy of=/sys/fs/selinux/load bs=1M; echo 1 >/sys/fs/selinux/enforce
        /steps.sh step execmem sqlite; /steps.sh step execmem-doctor doctor
        echo 3 >/proc/sys/kernel/yama/ptrace_scope
        /steps.sh step yama-3 sqlite 0
    """),
    "no-vdso": (NEWEST, "", "vdso=0", "/steps.sh step sqlite sqlite; /steps.sh step doctor doctor"),
}

each_kernel = pytest.mark.parametrize("kernel", KERNELS)


class Step:
    """What a step has left."""

    def __init__(self, work: Workspace, folder: Path) -> None:
        self.work, self.folder, self.trace = work, folder, folder / "trace"

    def __getitem__(self, name: str) -> str:
        assert (self.folder / name).exists(), (self.folder / "log").read_text()
        return (self.folder / name).read_text()

    def check_counts(self, **calls: int) -> None:
        assert int(self["status"]) == 0, self["said"] + self["log"][-2000:]
        report = self.work.report(trace=self.trace)
        assert {row["function"]: self.work.calls(row["function"], self.trace)
                for row in report["functions"]} == calls
        assert (report["events_lost"], report["untraced"]) == (0, [])
        # A second function of one name has its object in the names of its events.
        names = [re.fullmatch(r"graft:(\w+)(@.*)?_entry", event.name)
                 for event in self.work.ctf_events(self.trace)]
        assert Counter(name[1] for name in names if name) == calls

    def check_untraced(self, program: str, *words: str) -> None:
        assert int(self["status"]) == 125
        assert all(word in self["said"] for word in words), self["said"]
        assert f"1 untraced: {program} (process " in self["said"].splitlines()[-1]
        [row] = self.work.report(trace=self.trace)["untraced"]
        assert row["object"] == program and words[0] in row["reason"]


def make_root(work: Workspace) -> Root:
    root = Root(work / "root")
    root.add(GRAFT, "/usr/bin/graft")
    root.add(HERE / "steps.sh", "/steps.sh")
    root.add("/bin/busybox", "/bin/sh")
    for name in "sqlite3", "strace", "setpriv", "lttng", "lttng-sessiond":
        root.add(shutil.which(name, path="/usr/bin"))
    for pattern in "liblttng-ust.so.?", "liblttng-ctl.so.?", "lttng/libexec/lttng-consumerd":
        root.add(next(Path("/usr/lib").glob(f"x86_64-linux-gnu/{pattern}")))
    root.add("/usr/share/xml/lttng/session.xsd")
    root.add(work.compile("sessions/servant.c"), "/usr/bin/servant")
    root.add(work.compile("attach/obedient.cpp"), "/usr/bin/obedient")
    for name in "one.so", "two.so":
        root.add(work.compile("sessions/plugin.c", "-shared", "-fPIC"), f"/plugins/{name}")
    output_of("secilc", "-o", root.folder / "policy", "-f", work / "contexts",
              HERE / "no_execmem.cil")
    return root


Guests = Callable[[str, str], Step]


@pytest.fixture(scope="session")
def guests() -> Iterator[Guests]:
    """Gives a guest's step, and boots the guest when it is first asked for."""
    with Workspace() as work:
        root = make_root(work)
        fetch = functools.cache(lambda suite: fetch_kernel(suite, ROOT / "build" / "kernels"))

        def find(guest: str, step: str) -> Step:
            suite, version, parameters, script = GUESTS[guest]
            results = work / guest
            if not results.exists():
                results.mkdir()
                root.run(f"uname -r >/out/version\n{script}", fetch(suite), parameters, results)
                print(f"{guest}: Linux {(results / 'version').read_text()}")
            assert (results / "version").exists(), f"the guest {guest} did not finish"
            assert (results / "version").read_text().startswith(version)
            return Step(work, results / step)

        yield find


SQLITE_OUTPUT = "".join(f"{2 * n}\n" for n in range(1, 101))


@each_kernel
@pytest.mark.parametrize("scope", [0, 1])
def test_commands_are_traced(guests: Guests, kernel: str, scope: int) -> None:
    sqlite = guests(kernel, f"sqlite-{scope}")
    # A statement takes a step for its row, and one to end.
    sqlite.check_counts(sqlite3_prepare_v2=100, sqlite3_step=200)
    assert sqlite["output"] == SQLITE_OUTPUT
    guests(kernel, f"follow-{scope}").check_counts(alpha=3, plugged=3)
    throw = guests(kernel, f"throw-{scope}")
    throw.check_counts(linger=2, work=10)
    assert throw["output"].count("caught") == 1
    # Only the thunk sees these two end, so it has found room in this kernel's vDSO.
    assert [(event["event"], event.get("return")) for event in throw.work.show(trace=throw.trace)
            if event["function"] == "linger" and event["event"] != "entry"] == [
        ("unwind", None), ("return", 3)]
    assert int(guests(kernel, f"doctor-{scope}")["status"]) == 0


@each_kernel
def test_yama_2_fails_a_command(guests: Guests, kernel: str) -> None:
    remedy = "sysctl kernel.yama.ptrace_scope=0"
    sqlite = guests(kernel, "sqlite-2")
    sqlite.check_untraced("sqlite3", "ptrace_scope = 2", remedy)
    assert sqlite["output"] == SQLITE_OUTPUT
    doctor = guests(kernel, "doctor-2")
    assert int(doctor["status"]) == 1 and remedy in doctor["said"]


@each_kernel
@pytest.mark.parametrize("step", ["attach-0", "root-2"])
def test_attaching_follows_and_restores(guests: Guests, kernel: str, step: str) -> None:
    attach = guests(kernel, step)
    attach.check_counts(alpha=8, plugged=3)
    assert "done 4" in attach["debugger"]
    assert (attach["marks"], int(attach["program_status"])) == ("", 0)


@each_kernel
@pytest.mark.parametrize("scope", [1, 2])
def test_yama_refuses_attaching(guests: Guests, kernel: str, scope: int) -> None:
    attach = guests(kernel, f"attach-{scope}")
    assert (int(attach["status"]), int(attach["program_status"])) == (1, 0)
    assert f"ptrace_scope = {scope}" in attach["said"] and "sysctl" in attach["said"]


@each_kernel
def test_guardian_restores(guests: Guests, kernel: str) -> None:
    killed = guests(kernel, "killed-0")
    assert "graft: tracing" in killed["said"]
    assert (killed["marks"], int(killed["program_status"])) == ("", 0)


@each_kernel
def test_run_lets_only_its_session_in(guests: Guests, kernel: str) -> None:
    for scope, others in (0, "attached"), (1, "not permitted"):
        run = guests(kernel, f"run-{scope}")
        run.check_counts(alpha=2)
        assert others in run["attached"]
    assert "ptrace_scope = 2" in guests(kernel, "run-2")["refusal"]


def test_memory_files_need_not_be_executable(guests: Guests) -> None:
    guests("strict", "noexec").check_counts(alpha=3, plugged=3)
    guests("strict", "noexec-lttng").check_counts(alpha=3)


def test_selinux_without_execmem(guests: Guests) -> None:
    sqlite = guests("strict", "execmem")
    sqlite.check_untraced("sqlite3", "executable memory", "SELinux", "execmem")
    assert sqlite["output"] == SQLITE_OUTPUT
    assert "FAIL execmem" in guests("strict", "execmem-doctor")["said"]


def test_yama_3_stops_root_too(guests: Guests) -> None:
    guests("strict", "yama-3").check_untraced("sqlite3", "ptrace_scope = 3", "graft shim")


def test_kernel_without_a_vdso(guests: Guests) -> None:
    guests("no-vdso", "sqlite").check_untraced("sqlite3", "no vDSO", "graft shim")
    assert "FAIL vDSO" in guests("no-vdso", "doctor")["said"]
