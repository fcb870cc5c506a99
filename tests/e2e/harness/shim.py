"""Builds shims, and runs programs under them."""

from pathlib import Path
from typing import Any

from .process import Result
from .workspace import Json, Word, Workspace


def build_library(work: Workspace, source: str | Path, *flags: Word, name: str) -> Path:
    return work.compile(source, "-shared", "-fPIC", f"-Wl,-soname,{name}", *flags, output=name)


def link_to(library: Path) -> tuple[Word, ...]:
    return library, f"-Wl,-rpath,{library.parent}"


def build_shim(work: Workspace, library: Word, *options: Word, **run_options: Any) -> Result:
    return work.graft("shim", "--library", library, *options, "-o", "libshim.so", **run_options)


def build_shim_from_nm(work: Workspace, library: Path, *options: Word) -> Result:
    symbols = work.run("nm", "-D", "--defined-only", library).stdout
    return build_shim(work, library, "--functions-from", "-", *options, input=symbols)


def run_shimmed(work: Workspace, *command: Word, shim: Path | None = None, trace: str = "trace",
                **options: Any) -> Result:
    variables = {"LD_PRELOAD": str(shim or work / "libshim.so"), "GRAFT_OUTPUT": trace}
    return work.run(*command, env=variables, **options)


def list_calls(work: Workspace) -> list[tuple[str, Json, Any]]:
    """Each call's function, arguments and result, in order of entry."""
    events = work.show()
    results = {event["call"]: event.get("return") for event in events if event["event"] == "return"}
    return [(event["function"], event["args"], results.get(event["call"]))
            for event in events if event["event"] == "entry"]
