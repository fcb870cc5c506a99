"""Measures graft beside its peers. A workload's contenders take turns, round after round, so that
a slow spell of the machine falls on all of them. Exits with 1 if a run failed or lost events."""

import argparse
import os
import platform
import re
import statistics
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from .lab import Lab
from .model import Contenders, Medians, Target, Unavailable, Workload
from .workloads import WORKLOADS

Samples = dict[str, dict[str, list[float]]]  # by contender and unit


def measure(contenders: Contenders, rounds: int, tally: Counter[str]) -> Samples:
    samples: Samples = {name: defaultdict(list) for name in contenders}
    for turn in range(rounds):
        for name in list(samples)[::-1 if turn % 2 else 1]:
            try:
                for unit, value in contenders[name]().items():
                    samples[name][unit].append(value)
            except (Unavailable, AssertionError) as trouble:
                verdict = "unavailable" if isinstance(trouble, Unavailable) else "failed"
                print(f"  {name}: {verdict}: {trouble}")
                tally[verdict] += 1
                del samples[name]
    return samples


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def judge(target: Target, medians: Medians, tally: Counter[str]) -> None:
    try:
        value = target.value(medians)
    except KeyError:
        shown, verdict = "-", "not measured"
    else:
        shown, verdict = number(value), "met" if target.is_met(value) else "MISSED"
    line = f"  {target.label:<58} {shown:>9}"
    if target.relation:
        line += f"  {target.relation:>2} {target.bound:<5g} {verdict}"
        tally[verdict.lower()] += 1
    print(line)


def run(workload: Workload, scale: float, rounds: int, tally: Counter[str]) -> None:
    print(f"\n{workload.name}: {workload.title}", flush=True)
    with Lab(scale) as lab:
        samples = measure(workload.prepare(lab), rounds, tally)
    medians: Medians = {name: {} for name in samples}
    for name, by_unit in samples.items():
        for unit, values in by_unit.items():
            medians[name][unit] = statistics.median(values)
            print(f"  {name:<36} {number(medians[name][unit]):>10} {unit:<14}"
                  f" ({number(min(values))} to {number(max(values))})")
    print()
    for target in workload.targets:
        judge(target, medians, tally)


def main() -> int:
    listing = "\n".join(f"  {workload.name:<10} {workload.title}" for workload in WORKLOADS)
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__,
                                     epilog=f"workloads:\n{listing}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help="default: all")
    parser.add_argument("--rounds", type=int, help="default: each workload's own number")
    parser.add_argument("--scale", type=float, default=1, help="of the counts, for a quick try")
    parser.add_argument("--folder", default="/var/tmp", help="for traces (default: %(default)s)")
    options = parser.parse_args()
    if unknown := set(options.names) - {workload.name for workload in WORKLOADS}:
        parser.error(f"no workload is called {unknown.pop()}; there are:\n{listing}")
    tempfile.tempdir = options.folder

    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{processor[1] if processor else platform.machine()}, {os.cpu_count()} CPUs, "
          f"Linux {platform.release()}, load {os.getloadavg()[0]:.1f}. Medians (and ranges).")
    if options.scale != 1:
        print(f"Counts are scaled by {options.scale:g}; the targets are meant for full counts.")
    tally: Counter[str] = Counter(met=0, missed=0)
    for workload in WORKLOADS:
        if workload.name in options.names or not options.names:
            run(workload, options.scale, options.rounds or workload.rounds, tally)
    print("\n" + ", ".join(f"{count} {verdict}" for verdict, count in tally.items()))
    return 1 if tally["failed"] else 0


sys.exit(main())
