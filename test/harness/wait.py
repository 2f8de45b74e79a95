"""Waiting for a condition instead of for a time."""

import time
from typing import Any, Callable


def wait_for(condition: Callable[[], Any], what: str = "", timeout: float = 30) -> Any:
    """Polls until the condition gives a true value, and returns that value."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what or condition}; last saw {result!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result
