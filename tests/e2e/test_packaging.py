"""Installed from a clone or from the package, graft works with the checkout gone."""

import re
import shutil
from pathlib import Path

import pytest

from harness import ROOT, Workspace

BUILD_S = 900
# Only these tests' own commands should steer the builds.
PLAIN_MAKE = ("env", "-u", "MAKEFLAGS", "-u", "ARGS", "make", "-C", "clone")


@pytest.fixture
def clone(work: Workspace) -> Path:
    work.run("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), "clone")
    return work / "clone"


def check_installed(work: Workspace, prefix: Path) -> None:
    for name in ["man/man1/graft.1*", "man/man1/graft-record.1*", "zsh/*/_graft",
                 "bash-completion/completions/graft"]:
        assert list(prefix.glob(f"share/{name}")), name
    work.graft_path = prefix / "bin" / "graft"
    sqlite = ("sqlite3", "-init", "/dev/null", ":memory:", "select 6 * 7")
    assert work.record("-f", "sqlite3_open_v2", "--", *sqlite).stdout == "42\n"
    assert work.calls("sqlite3_open_v2") == 1

    work.graft("shim", "--library", "libsqlite3.so.0", "--functions-from", "-", "-o", "libshim.so",
               input="sqlite3_open_v2\n")
    shimmed = work.run(*sqlite, env={"LD_PRELOAD": "./libshim.so", "GRAFT_OUTPUT": "shimmed"})
    assert shimmed.stdout == "42\n"
    assert work.calls("sqlite3_open_v2", "shimmed") == 1


@pytest.mark.unsanitized
def test_demo_and_install_from_a_clone(work: Workspace, clone: Path) -> None:
    demo = work.run(*PLAIN_MAKE, "demo", timeout_s=BUILD_S, env={"CFLAGS": "-O0 -g0"})
    assert 'zSql="select 6 * 7"' in demo.stderr
    work.run(*PLAIN_MAKE, "install", "PREFIX=/opt/graft", f"DESTDIR={work / 'stage'}",
             timeout_s=BUILD_S)
    assert work.run("git", "-C", clone, "status", "--short").stdout == ""
    shutil.rmtree(clone)
    check_installed(work, work / "stage/opt/graft")


@pytest.mark.unsanitized
def test_debian_package(work: Workspace, clone: Path) -> None:
    """It is unpacked, not installed, since the machine may have a graft of its own."""
    work.run(*PLAIN_MAKE, "deb", timeout_s=BUILD_S,
             env={"DEB_BUILD_OPTIONS": "nocheck noopt noautodbgsym parallel=2"})
    [package] = clone.glob("build/graft_*.deb")
    assert "libdw1" in work.run("dpkg-deb", "--field", package, "Depends").stdout
    version = work.run("dpkg-deb", "--field", package, "Version").stdout
    work.run("dpkg-deb", "--extract", package, "root")
    shutil.rmtree(clone)
    check_installed(work, work / "root/usr")
    assert work.graft("--version").stdout == f"graft {version}"


def test_package_build_depends_on_what_make_installs() -> None:
    declared = re.findall(r"^ ([\w.+-]+),$", (ROOT / "debian/control").read_text(), re.M)
    listed = (ROOT / "scripts/packages/build").read_text().split()
    assert set(listed) - {"gcc", "libc6-dev"} == set(declared)
