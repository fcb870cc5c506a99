"""What a tracer could leave behind in a running process."""

import re
from pathlib import Path


def code_marks(pid: int) -> list[str]:
    """Each file mapping of code that differs from its file, or has a page of its own."""
    marks = []
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    pattern = r"^(\w+)-(\w+) r-xp (\w+) \S+ \d+ +(/[^\n]*)\n.*?^Anonymous: +(\d+)"
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end, offset, path, private_kb in re.findall(pattern, smaps, re.M | re.S):
            with open(path, "rb") as file:
                file.seek(int(offset, 16))
                expected = file.read(int(end, 16) - int(start, 16))
            memory.seek(int(start, 16))
            if memory.read(len(expected)) != expected:
                marks.append(f"{path} is changed")
            if int(private_kb):
                marks.append(f"{path} has {private_kb} kB of private pages")
    return marks


def status_number(pid: int, key: str) -> int:
    return int(re.search(rf"^{key}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1])


def generated_code_bytes(pid: int) -> int:
    """Executable memory that is no file's."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    return sum(int(end, 16) - int(start, 16)
               for start, end in re.findall(r"^(\w+)-(\w+) r.xp \w+ \S+ 0 *$", maps, re.M))


def children_of(pid: int) -> list[int]:
    """Those of its main thread."""
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
