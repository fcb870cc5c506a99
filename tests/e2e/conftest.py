"""The fixtures: a workspace for the caller, for an ordinary user, or for each in turn."""

import collections
import contextlib
import itertools
import os
import pwd
import shutil
import signal
import tempfile
from pathlib import Path
from typing import Iterator

import pytest

pytest.register_assert_rewrite("harness")

from harness import GRAFT, Workspace  # noqa: E402
from harness.lttng import Lttng  # noqa: E402

IS_ROOT = os.geteuid() == 0

# A shell ignores it in a background job, and every program under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_sessionstart() -> None:
    if not GRAFT.is_file():
        raise pytest.UsageError(f"{GRAFT} is not built: run make, or set GRAFT")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--half-the-rows", action="store_true",
                     help="run every test, but only every second row of its parameters")


def deselect(config: pytest.Config, items: list[pytest.Item], unwanted: list[pytest.Item]) -> None:
    config.hook.pytest_deselected(items=unwanted)
    gone = set(unwanted)
    items[:] = [item for item in items if item not in gone]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not IS_ROOT:
        deselect(config, items, [item for item in items if item.get_closest_marker("root")])
    # pytest knows the option only if it is given this folder by name.
    if config.getoption("half_the_rows", default=False):
        rows = collections.defaultdict(itertools.count)
        deselect(config, items,
                 [item for item in items if next(rows[item.nodeid.partition("[")[0]]) % 2])


@pytest.fixture(scope="session")
def public_graft() -> Iterator[Path]:
    """A copy of graft and its libraries that any user can run, wherever the checkout is."""
    with tempfile.TemporaryDirectory(prefix="graft-test-") as folder:
        os.chmod(folder, 0o755)
        for file in [GRAFT, *GRAFT.parent.glob("*graft*.so"), *GRAFT.parent.glob("src/**/*.so")]:
            copy = folder / file.relative_to(GRAFT.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
        yield Path(folder) / GRAFT.name


@pytest.fixture
def work() -> Iterator[Workspace]:
    """Commands run as whoever runs the tests."""
    with Workspace() as workspace:
        yield workspace


@pytest.fixture
def user_work(public_graft: Path) -> Iterator[Workspace]:
    """Commands run as an ordinary user: nobody, if root runs the tests."""
    with Workspace(public_graft, pwd.getpwnam("nobody") if IS_ROOT else None) as workspace:
        yield workspace


@pytest.fixture(params=[pytest.param("work", id="root", marks=pytest.mark.root),
                        pytest.param("user_work", id="user")])
def each_work(request: pytest.FixtureRequest) -> Workspace:
    """The test runs as root and again as an ordinary user."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def lttng(user_work: Workspace) -> Iterator[Lttng]:
    """An ordinary user's own session daemon. Its workspace is `user_work`."""
    with contextlib.closing(Lttng(user_work)) as daemon:
        yield daemon
