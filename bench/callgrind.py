"""Counting the instructions that a process runs in user space, which noise does not change."""

import re
from pathlib import Path

from harness import wait_for


def launcher(directory: Path, *options: str) -> list[str]:
    return ["valgrind", "--quiet", "--tool=callgrind", *options,
            f"--callgrind-out-file={directory}/callgrind.%p"]


def counted(directory: Path, pid: int) -> int:
    """Waits for the process to end."""
    profile = directory / f"callgrind.{pid}"
    total = wait_for(lambda: profile.exists()
                     and re.search(r"^totals: (\d+)", profile.read_text(), re.MULTILINE))
    return int(total[1])
