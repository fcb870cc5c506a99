"""Debug information is found wherever it lives, and only if it belongs to the file."""

import re
import tempfile
from pathlib import Path

import pytest

from harness import Workspace, wait_for


def build(work: Workspace, *flags: str, name: str = "app", parameter: str = "factor") -> Path:
    return work.compile("debug_files/scale.c", f"-DFACTOR={parameter}", *flags, output=name)


def split(work: Workspace, debug_file: str, *options: str) -> None:
    """Moves the symbols and debug information of `app` to another file."""
    (work / debug_file).parent.mkdir(parents=True, exist_ok=True)
    work.run("objcopy", "--only-keep-debug", *options, "app", debug_file)
    work.run("strip", "app")


def link(work: Workspace, debug_file: str) -> None:
    work.run("objcopy", f"--add-gnu-debuglink={debug_file}", "app")


def build_id(work: Workspace, name: str = "app") -> str:
    return re.search(r"Build ID: (\w+)", work.run("readelf", "-n", name).stdout)[1]


def signatures(work: Workspace, program: str = "./app", **env: str) -> str:
    rows = work.json_lines("list", "--json", program, env=env)
    assert rows
    return "\n".join(row["signature"] or "" for row in rows)


def has_types(listing: str) -> bool:
    return bool(re.search(r"scale\(const (struct )?tm \*when, long( int)? factor, FILE \*log\)",
                          listing))


@pytest.mark.parametrize("flag", ["-gz=zlib", "-gz=zlib-gnu", "-gsplit-dwarf"])
def test_in_another_form(work: Workspace, flag: str) -> None:
    build(work, flag)
    assert has_types(signatures(work))


@pytest.mark.parametrize("build_id_flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
@pytest.mark.parametrize("place", ["app.debug", ".debug/app.debug", ".debug/app",
                                   "mirror{folder}/app.debug"])
def test_by_link(work: Workspace, place: str, build_id_flag: str) -> None:
    build(work, build_id_flag)
    debug_file = place.format(folder=work.folder)
    split(work, debug_file, "--compress-debug-sections")
    link(work, debug_file)
    (work / "elsewhere").mkdir()
    (work / "elsewhere/alias").symlink_to(work / "app")
    assert has_types(signatures(work, "elsewhere/alias", GRAFT_DEBUG_PATH=str(work / "mirror")))


@pytest.mark.parametrize("build_id_flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_stale_file_is_ignored(work: Workspace, build_id_flag: str) -> None:
    build(work, build_id_flag)
    split(work, "app.debug")
    link(work, "app.debug")
    build(work, build_id_flag, name="app.debug", parameter="stale")
    assert "scale" not in signatures(work)


def test_by_build_id(work: Workspace) -> None:
    build(work)
    digits = build_id(work)
    split(work, f"store/.build-id/{digits[:2]}/{digits[2:]}.debug")
    assert not has_types(signatures(work))
    assert has_types(signatures(work, GRAFT_DEBUG_PATH=f"/nowhere:{work / 'store'}"))


def share_with_dwz(work: Workspace, shared_file: str, recorded_name: str) -> None:
    build(work)
    build(work, name="other", parameter="other")
    work.run("dwz", "-m", shared_file, "-M", recorded_name, "app", "other")


@pytest.mark.parametrize("recorded_name", ["common.debug", "{folder}/common.debug"])
def test_shared_by_dwz(work: Workspace, recorded_name: str) -> None:
    share_with_dwz(work, "common.debug", recorded_name.format(folder=work.folder))
    assert has_types(signatures(work))
    (work / "common.debug").unlink()
    assert "factor" not in signatures(work)


def test_from_debuginfod(work: Workspace) -> None:
    (work / "served").mkdir()
    share_with_dwz(work, "served/common.debug", "/nowhere/common.debug")
    wanted = [build_id(work), build_id(work, "served/common.debug")]
    split(work, "served/app.debug")

    # debuginfod listens on every interface, so it gets a network that has only loopback.
    server = work.start("unshare", "--map-root-user", "--net", "sh", "-c",
                        "ip link set lo up && exec debuginfod -d :memory: -p 8002 -F served")
    server.wait_for_output("started http server")
    inside = ("nsenter", "--target", server.pid, "--user", "--net", "--preserve-credentials")
    env = {"DEBUGINFOD_URLS": "http://127.0.0.1:8002", "no_proxy": "127.0.0.1"}

    def is_served(digits: str) -> bool:
        with tempfile.TemporaryDirectory() as cache:  # a cache would remember a miss
            return work.run(*inside, "debuginfod-find", "debuginfo", digits, status=None,
                            env=env | {"DEBUGINFOD_CACHE_PATH": cache}).returncode == 0

    wait_for(lambda: all(map(is_served, wanted)), "debuginfod to index its files")
    assert not has_types(signatures(work))
    assert has_types(work.run(*inside, work.graft_path, "list", "./app",
                              env=env | {"DEBUGINFOD_CACHE_PATH": str(work / "cache")}).stdout)
