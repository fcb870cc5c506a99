"""Prints the table of docs/values.md, or looks into some builds."""

import argparse
import re
import shutil
from pathlib import Path

from harness import Workspace

from . import BUILDS
from .score import VERDICTS, Score


def main() -> None:
    parser = argparse.ArgumentParser(prog="random_signatures", description=__doc__)
    parser.add_argument("builds", nargs="?", help="a regular expression for names of builds, such "
                        "as ^current-gcc-O2$; without it, those of the table")
    parser.add_argument("--seed", type=int, default=100, help="the first seed")
    parser.add_argument("--seeds", type=int, default=3, help="how many programs for each build")
    parser.add_argument("--functions", type=int, default=60, help="how many in each program")
    parser.add_argument("--list", action="append", default=[], choices=VERDICTS[1:],
                        help="also print the leaves with this verdict")
    parser.add_argument("--keep", type=Path, help="copy each build's last program to this folder")
    options = parser.parse_args()

    heads = ["Language", "Compiler", "Build", "Values", *map(str.capitalize, VERDICTS), "Shown"]
    print(f"| {' | '.join(heads)} |\n|---|---|---|{'--:|' * (len(heads) - 3)}")
    for build in BUILDS:
        if not (re.search(options.builds, str(build)) if options.builds else build.level):
            continue
        score = Score()
        with Workspace() as work:
            try:
                for seed in range(options.seed, options.seed + options.seeds):
                    score.add_program(work, build, seed, options.functions)
            finally:
                if options.keep:
                    shutil.copytree(work.folder, options.keep / str(build), dirs_exist_ok=True)
        cells = [build.language, build.compiler_version(), build.level or build.flags,
                 f"{score.total:,}", *(f"{score.counts[verdict]:,}" for verdict in VERDICTS),
                 f"{score.shown / score.total:.1%}"]
        print(f"| {' | '.join(cells)} |", flush=True)
        if listing := score.listing(*options.list, limit=None):
            print(listing)


main()
