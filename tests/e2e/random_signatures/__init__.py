"""Programs of functions with random signatures, whose values in a trace are compared with those
that the source passes and returns.

A language is a file here that has `BUILDS`, and a name in `LANGUAGES`. build.py says what a build
provides, and score.py judges it. `make values-table` prints the table of docs/values.md.
"""

from importlib import import_module

from .build import Build

LANGUAGES = [
    "c",
    "cxx",
    "rust",
    "odd_classes",
    "go",
]

BUILDS: list[Build] = [build for language in LANGUAGES
                       for build in import_module(f".{language}", __name__).BUILDS]
