"""Writes traces from docs/trace-format.md alone, so that a test chooses every time and frame.

    made = MadeTrace()
    thread = made.thread()
    with thread.call("main", 100):
        thread.leaf("work", 10)
    made.write(work / "trace")

The metadata is left to `graft repair`, which makes it from the catalog.
"""

import contextlib
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Sequence
from urllib.parse import quote

OK, CUT, NULL, UNREADABLE, UNAVAILABLE = (bytes([state]) for state in range(5))
KERNEL, AFTER_EXEC = 1, 2
STACK_TOP = 0x7FFC_0000_0000
START_NS = 1_000_000


@dataclass(frozen=True)
class Layout:
    kind: str
    size: int = 8
    signed: bool = False
    count: int = 0
    element: "Layout | None" = None
    parts: tuple[tuple[str, "Layout | int"], ...] = ()  # members or enumerators
    char: bool = False
    cut: bool = False
    showings: tuple[str, ...] = ()  # of a variant's parts


@dataclass(frozen=True)
class Field:
    name: str | bytes
    layout: Layout
    role: str = "argument"
    guessed: bool = False
    checked: bool = False


LONG = Layout("integer", signed=True)
STRING = Layout("string", count=256)
RESULT = Field("retval", LONG, "result")


def long(number: int) -> bytes:
    return struct.pack("<q", number)


def string(text: str | bytes, state: bytes = OK) -> bytes:
    return state + (text.encode() if isinstance(text, str) else text) + b"\0"


def _word(text: str | bytes | None) -> str:
    return "-" if text is None else "=" + quote(text, safe="")


class MadeTrace:
    def __init__(self, clock_offset_ns: int = 1_700_000_000 * 10**9) -> None:
        self.head = ["graft-trace 1", f"clock {clock_offset_ns:#018x}", "cost 10", "command =app"]
        self.records: list[str] = []
        self.threads: list[Thread] = []
        self.ids: dict[str | bytes, int] = {}
        self._layouts: dict[Layout, int] = {}
        self._subjects = self._classes = 0

    def _layout(self, layout: Layout | None) -> int:
        if layout and layout not in self._layouts:
            parts = [f"{_word(name)} "
                     f"{part % 2**64 if layout.kind == 'enum' else self._layout(part)}"
                     for name, part in layout.parts]
            if layout.showings:
                parts = [" ".join(pair) for pair in zip(parts, layout.showings, strict=True)]
            self.records.append(" ".join([
                f"layout {layout.kind} {layout.size} {layout.signed:d} {layout.char:d}",
                f"{layout.cut:d} {len(parts) or layout.count} {self._layout(layout.element)}",
                *parts]))
            self._layouts[layout] = len(self._layouts) + 1
        return self._layouts[layout] if layout else 0

    def _class(self, kind: str, name: str, fields: Sequence[Field]) -> None:
        words = [f"{_word(field.name)} {field.role} {self._layout(field.layout)} "
                 f"{field.guessed:d} {field.checked:d}" for field in fields]
        self.records.append(" ".join([
            f"class {self._classes} {kind} {name} {self._subjects} {len(fields)}", *words]))
        self._classes += 1

    def declare(self, name: str | bytes, fields: Sequence[Field] = (),
                results: Sequence[Field] = (), kind: str = "entry", entry_only: bool = False,
                aliases: Sequence[str] = (), overload: str | None = None) -> None:
        """Events then name it by `overload`, if it has one. Plain functions need no declaring."""
        key = overload or name
        self.ids[key] = self._classes
        self.records.append(" ".join([
            f"subject {_word(name)} {_word(key)} =app {0x1000 + self._classes:#x} {entry_only:d}",
            str(len(aliases)), *map(_word, aliases)]))
        self._subjects += 1
        self._class(kind, _word(key) + ("_entry" if kind == "entry" else ""), fields)
        if kind == "entry" and not entry_only:
            self._class("return", _word(key) + "_return", results)

    def thread(self, tid: int = 100, pid: int = 100) -> "Thread":
        self.threads.append(Thread(self, pid, tid))
        return self.threads[-1]

    def write(self, folder: Path, finished: bool = True) -> Path:
        folder.mkdir()
        size = sum((folder / f"stream_{index}").write_bytes(thread.stream())
                   for index, thread in enumerate(self.threads))
        lines = [*self.head, f"size {size if finished else 2**64 - 1:#018x}", *self.records]
        (folder / ".graft").write_text("".join(line + "\n" for line in lines))
        return folder


class Thread:
    """Each event comes `after` nanoseconds after the one before it. Frames count down from the
    top of the stack, in bytes."""

    def __init__(self, trace: MadeTrace, pid: int, tid: int) -> None:
        self.trace, self.pid, self.tid = trace, pid, tid
        self.now_ns = START_NS
        self.flags = 0
        self._depth = self._lost = 0
        self._packets: list[bytes] = []
        self._events: list[bytes] = []
        self._begin_ns = self._end_ns = self._frame = 0
        self._end_packet(always=True)

    def _end_packet(self, always: bool = False) -> None:
        if not self._events and not always:
            return
        if not self._events:
            self._begin_ns = self._end_ns = self.now_ns
        body = b"".join(self._events)
        bits = (72 + len(body)) * 8
        self._packets.append(struct.pack(
            "<4I5Q4i", 0xC1FC1FC1, 0, self.flags, len(self._events), self._begin_ns, self._end_ns,
            bits, bits, self._lost, self.pid, self.tid, self.pid, self.tid) + body)
        self._events = []
        self.flags &= KERNEL

    def stream(self) -> bytes:
        self._end_packet()
        return b"".join(self._packets)

    def event(self, name: str | bytes, frame: int = 0, payload: bytes = b"", after: int = 10,
              tail: bool = False, is_return: bool = False) -> None:
        assert frame % 8 == 0
        if name not in self.trace.ids:
            self.trace.declare(name)
        if len(self._events) == 1000:
            self._end_packet()
        number, address = self.trace.ids[name] + is_return, STACK_TOP - frame
        self.now_ns += after
        step = (address - self._frame) // 4 + tail
        if self._events and abs(step) < 2**15 and self.now_ns - self._end_ns < 2**32:
            header = struct.pack("<HIh", number, self.now_ns % 2**32, step)
        else:
            header = struct.pack("<HIQQ", 0xFFFF, number, self.now_ns, address * 2 + tail)
        if not self._events:
            self._begin_ns = self.now_ns
        self._events.append(header + payload)
        self._end_ns, self._frame = self.now_ns, address

    enter = event

    def leave(self, name: str | bytes, frame: int = 0, payload: bytes = b"",
              after: int = 10) -> None:
        self.event(name, frame, payload, after, is_return=True)

    @contextlib.contextmanager
    def call(self, name: str | bytes, after: int = 10, arguments: bytes = b"",
             result: bytes = b"") -> Iterator[None]:
        """It returns `after` nanoseconds after the last event inside it."""
        self._depth += 64
        self.enter(name, self._depth, arguments)
        yield
        self.leave(name, self._depth, result, after)
        self._depth -= 64

    def leaf(self, name: str | bytes, duration_ns: int = 10, arguments: bytes = b"",
             result: bytes = b"") -> None:
        with self.call(name, duration_ns, arguments, result):
            pass

    def lose(self, count: int) -> None:
        self._end_packet()
        self._lost += count
        self.now_ns += 1
        self._end_packet(always=True)

    def execute(self) -> None:
        self._end_packet()
        self.flags |= AFTER_EXEC
