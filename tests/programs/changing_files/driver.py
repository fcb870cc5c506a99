"""Runs each line of its input as Python, and then prints "done N"."""

import _ctypes
import ctypes
import mmap
import os
import sys
from pathlib import Path


def run(path: str) -> None:
    child = os.fork()
    if not child:
        os.execv(path, [path])
    assert os.waitpid(child, 0)[1] == 0


def overwrite(path: str, source: str) -> None:
    """Keeps the inode and the mtime."""
    before = os.stat(path)
    Path(path).write_bytes(Path(source).read_bytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def copy(source: str, path: str) -> None:
    """Makes a new file, which gets the old one's inode number where those are reused."""
    Path(path).unlink(missing_ok=True)
    Path(path).write_bytes(Path(source).read_bytes())
    os.chmod(path, 0o755)
    os.utime(path, ns=(0, 0))


def memfd(source: str) -> str:
    fd = os.memfd_create("program", 0)
    os.write(fd, Path(source).read_bytes())
    return f"/proc/self/fd/{fd}"


def map_shared(path: str) -> mmap.mmap:
    with open(path, "r+b") as file:
        return mmap.mmap(file.fileno(), 0)


def call(path: str) -> None:
    library = ctypes.CDLL(path)
    assert library.enter() == 0
    _ctypes.dlclose(library._handle)


print("done 0", flush=True)
for number, line in enumerate(sys.stdin, 1):
    exec(line)
    print("done", number, flush=True)
