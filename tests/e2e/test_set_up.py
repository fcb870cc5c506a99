"""scripts/install-packages, on a pretended machine so that nothing gets installed."""

import shutil

import pytest

from harness import ROOT, Workspace


@pytest.fixture
def machine(user_work: Workspace) -> Workspace:
    """It has sqlite3, and only the settings of a libsqlite3-dev that was removed."""
    shutil.copytree(ROOT / "scripts", user_work / "scripts")
    user_work.write("scripts/packages/one", "sqlite3\n")
    user_work.write("scripts/packages/two", "# A comment\n\nsqlite3\nlibsqlite3-dev\ng++\n")
    for name, body in [("dpkg-query", "echo installed sqlite3; echo config-files libsqlite3-dev"),
                       ("sudo", 'echo "sudo $*"')]:
        user_work.write(f"bin/{name}", f"#!/bin/sh\n{body}\n").chmod(0o755)
    user_work.env["PATH"] = f"{user_work / 'bin'}:{user_work.env['PATH']}"
    return user_work


def test_nothing_happens_when_all_is_there(machine: Workspace) -> None:
    result = machine.run("scripts/install-packages", "one")
    assert result.stdout + result.stderr == ""


def test_what_is_missing_is_named_and_installed_with_sudo(machine: Workspace) -> None:
    assert machine.run("scripts/install-packages", "one", "two").stdout.splitlines() == [
        "Installing, with sudo: g++ libsqlite3-dev",
        "sudo scripts/install-packages --as-root g++ libsqlite3-dev"]


def test_check_only_names_them(machine: Workspace) -> None:
    result = machine.run("scripts/install-packages", "--check", "two")
    assert result.stdout == ""
    assert result.stderr.endswith(": g++ libsqlite3-dev\n")


def test_versions_in_names_are_those_that_get_installed(machine: Workspace) -> None:
    machine.write("scripts/packages/versioned",
                  "gcc\nlibstdc++6-@GCC@-dbg\nlibpython@PYTHON@-testsuite\n")
    machine.write("bin/sudo", '#!/bin/sh\ntouch has-gcc\n')
    machine.write("bin/dpkg-query", """#!/bin/sh
        case $3 in
        python3) echo 3.13.5-1 ;;
        gcc) test -e has-gcc && echo 4:14.2.0-1 ;;
        esac""")
    assert machine.run("scripts/install-packages", "versioned").stdout.splitlines() == [
        "Installing, with sudo: gcc libpython3.13-testsuite",
        "Installing, with sudo: libstdc++6-14-dbg"]
