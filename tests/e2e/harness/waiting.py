"""Tests wait for a condition, never for a length of time. The timeout only turns a hang into a
failure, so it is generous."""

import time
from typing import Callable, TypeVar

TIMEOUT_S = 120.0

T = TypeVar("T")


def wait_for(condition: Callable[[], T], what: str = "a condition",
             timeout_s: float = TIMEOUT_S) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.001
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout_s:g} s for {what}")
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.05)
    return value
