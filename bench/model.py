"""What a workload is made of."""

import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Callable

if TYPE_CHECKING:
    from .lab import Lab

Figures = dict[str, float]  # by unit
Contenders = dict[str, Callable[[], Figures]]  # each runs once a round, and checks its own result
Medians = dict[str, Figures]  # by contender

RELATIONS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge}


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


def limit(contender: str, unit: str, relation: str, bound: float) -> Target:
    return Target(f"{contender}, {unit}", lambda medians: medians[contender][unit], relation, bound)


@dataclass
class Workload:
    name: str
    title: str
    prepare: Callable[["Lab"], Contenders]
    targets: list[Target]
    rounds: int = 5
