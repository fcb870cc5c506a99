"""A path from a traced process or its files stays in its root, and leads only to regular files."""

import os
import secrets
import shutil
from pathlib import Path
from typing import Callable

import pytest

from harness import Workspace
from harness.live import Servant, Session, build


@pytest.fixture
def jail(work: Workspace) -> Path:
    (work / "jail/bin").mkdir(parents=True)
    (work / "jail/store").mkdir()
    return work / "jail"


def start_jailed(work: Workspace, *namespaces: str) -> Servant:
    return Servant(work, "unshare", "--map-root-user", *namespaces, "--root=jail", "/bin/app")


def move_debug_info(work: Workspace, program: str, debug_file: str) -> None:
    """The program's debug link is `app.debug`."""
    work.run("objcopy", "--only-keep-debug", program, "app.debug")
    work.run("objcopy", "--strip-debug", "--add-gnu-debuglink=app.debug", program)
    (work / "app.debug").rename(work / debug_file)


def has_types(work: Workspace, app: Servant, **env: str) -> bool:
    [row] = work.json_lines("list", "--json", "-p", app.pid, "alpha", env=env)
    return " n)" in (row["signature"] or "")


@pytest.mark.parametrize("namespaces", [(), ("--mount",)], ids=["chroot", "container"])
@pytest.mark.parametrize("target, place, is_found", [
    ("/store/real", "jail/store/real", True),
    ("../../../store/real", "jail/store/real", True),
    ("{folder}/outside", "outside", False),
    ("../../outside", "outside", False),
    ("app.debug", "outside", False),
], ids=["absolute", "up", "absolute_out", "up_and_out", "loop"])
def test_debug_link(work: Workspace, jail: Path, namespaces: tuple, target: str, place: str,
                    is_found: bool) -> None:
    build(work, "jail/bin/app", "-static")
    move_debug_info(work, "jail/bin/app", place)
    (jail / "bin/app.debug").symlink_to(target.format(folder=work.folder))
    assert has_types(work, start_jailed(work, *namespaces)) == is_found


def test_the_hosts_store_serves_a_container(work: Workspace, jail: Path) -> None:
    build(work, "jail/bin/app", "-static")
    (work / "store/bin").mkdir(parents=True)
    move_debug_info(work, "jail/bin/app", "store/bin/app.debug")
    assert has_types(work, start_jailed(work, "--mount"), GRAFT_DEBUG_PATH="store")


@pytest.mark.parametrize("is_inside", [True, False], ids=["inside", "outside"])
def test_dwz_file(work: Workspace, jail: Path, is_inside: bool) -> None:
    shutil.copy(build(work, "jail/bin/app", "-static"), work / "twin")
    name = work / "common"
    work.run("dwz", "-m", name, "-M", name, "jail/bin/app", "twin")
    if is_inside:
        name.rename(work.write(f"jail{name}", ""))
    assert has_types(work, start_jailed(work, "--mount")) == is_inside


def build_split(work: Workspace, program: str) -> Path:
    """Returns the .dwo file, which the program names by its absolute path."""
    work.compile("sessions/servant.c", "-c", "-gsplit-dwarf", output="app.o")
    work.run("gcc", "-static", "-pthread", "app.o", "-o", program)
    return work / "app.dwo"


@pytest.mark.parametrize("place, is_found", [("jail{folder}/app.dwo", True),
                                             ("jail/bin/app.dwo", True), ("app.dwo", False)],
                         ids=["as_named", "beside", "outside"])
def test_split_dwarf(work: Workspace, jail: Path, place: str, is_found: bool) -> None:
    split = build_split(work, "jail/bin/app")
    contents = split.read_bytes()
    split.unlink()
    work.write(place.format(folder=work.folder), contents)
    assert has_types(work, start_jailed(work, "--mount")) == is_found


def by_link(work: Workspace) -> str:
    build(work, "app")
    move_debug_info(work, "app", "app.debug")
    return "app.debug"


def by_dwz(work: Workspace) -> str:
    shutil.copy(build(work, "app"), work / "twin")
    work.run("dwz", "-m", "common", "-M", "common", "app", "twin")
    return "common"


def by_split_dwarf(work: Workspace) -> str:
    return build_split(work, "app").name


def by_need(work: Workspace) -> str:
    build(work, "libone.so", "-shared", "-fPIC", source="plugin.c")
    work.compile("sessions/servant.c", "-Wl,--no-as-needed,-rpath,$ORIGIN", f"-L{work.folder}",
                 "-lone", output="app")
    return "libone.so"


@pytest.mark.parametrize("prepare", [by_link, by_dwz, by_split_dwarf, by_need])
def test_only_a_regular_file_is_opened(work: Workspace, prepare: Callable) -> None:
    """A named pipe stands for a device, which only root could make."""
    pipe = work / prepare(work)
    pipe.unlink()
    os.mkfifo(pipe)
    work.run("strace", "-y", "-e", "trace=open,openat", "-o", "log", work.graft_path, "list",
             "./app", "alpha", "plugged",
             env={"ASAN_OPTIONS": "detect_leaks=0"})  # the leak checker needs ptrace too
    opens = [line for line in (work / "log").read_text().splitlines() if f"<{pipe}>" in line]
    assert opens and all("O_PATH" in line for line in opens)


def test_a_script_is_known_through_a_link_in_its_root(work: Workspace, jail: Path) -> None:
    name = "s" + secrets.token_hex(6)
    build(work, "jail/bin/app", "-static")
    script = work.write(f"jail/store/{name}", "#!/bin/app\n")
    script.chmod(0o755)
    (jail / "alias").symlink_to("/store")
    app = Servant(work, "unshare", "--map-root-user", "--root=jail", f"/alias/{name}")
    session = Session(work, "-f", "alpha", "--path", script)
    session.await_process(app.pid)
    app.do("w")
    session.end()
    assert work.calls("alpha") == 1


@pytest.mark.root
def test_an_exec_is_judged_by_the_file_in_its_root(user_work: Workspace) -> None:
    program = user_work.write("jail/bin/app", build(user_work, "app", "-static").read_bytes())
    program.chmod(0o4755)
    (user_work / "jail/alias").symlink_to("/bin/app")
    said = user_work.record("-f", "alpha", "--", "unshare", "--map-root-user", "--root=jail",
                            "/alias").stderr
    assert "it is setuid" in said
