"""What a workload is made of."""

import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Callable

if TYPE_CHECKING:
    from .lab import Lab

Figures = dict[str, float]  # by unit
Contenders = dict[str, Callable[[], Figures]]  # each runs once a round, and checks its own result
Medians = dict[str, Figures]  # by contender

NS = "ns/call"
STATED = "ns/call stated"  # the overhead, as `graft report` gives it
RELATIONS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge,
             "within a factor of": lambda value, bound: 1 / bound <= value <= bound}


class Unavailable(Exception):
    """This host cannot run a peer. The message says why."""


@dataclass
class Target:
    label: str
    value: Callable[[Medians], float]
    relation: str | None = None  # without one, the value is only shown
    bound: float = 0

    def is_met(self, value: float) -> bool:
        return self.relation is None or RELATIONS[self.relation](value, self.bound)


def ratio(top: str, bottom: str, unit: str, relation: str | None = None,
          bound: float = 0) -> Target:
    return Target(f"{top} / {bottom}, {unit}",
                  lambda medians: medians[top][unit] / medians[bottom][unit], relation, bound)


def stated_overhead(traced: str, untraced: str | None = None) -> Target:
    """What the report states, over the slow-down that was measured. `traced` has the figures of
    Lab.check_and_discard() among its own. With no `untraced`, all of its time counts."""
    def value(medians: Medians) -> float:
        slow_down = medians[traced][NS] - (medians[untraced][NS] if untraced else 0)
        return medians[traced][STATED] / slow_down

    return Target(f"{traced}, stated overhead / slow-down", value, "within a factor of", 1.5)


def limit(contender: str, unit: str, relation: str, bound: float) -> Target:
    return Target(f"{contender}, {unit}", lambda medians: medians[contender][unit], relation, bound)


@dataclass
class Workload:
    name: str
    title: str
    prepare: Callable[["Lab"], Contenders]
    targets: list[Target]
    rounds: int = 5
