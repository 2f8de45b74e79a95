"""The demo, on the build under test."""

import os
import re
import signal
import subprocess
import sys

import pytest

DEMO = [sys.executable, "-m", "demo"]


def test_the_demo_shows_the_jobs():
    output = subprocess.check_output(DEMO, text=True)
    scenes = re.split(r"^=+$", output, flags=re.MULTILINE)
    watch, enforce, reserve, recommend, pool, carry = scenes[1:7]
    assert re.search(r"blocked_sessions +\| 3", watch)
    assert "canceling statement due to statement timeout" in enforce
    assert "terminate | idle_in_transaction_session_timeout" in enforce
    assert re.search(r"health_check +\| +2 \| +1 \| +0", reserve)
    assert re.search(r"careless +\|.*\| +1$", reserve, flags=re.MULTILINE)
    assert re.search(r"per_instance +\| [1-9]", recommend)
    assert re.search(r"web +\| transaction +\| +[1-9]", pool)
    assert re.findall(r"reads\s+its\s+invoices:\s+(\w+)", carry) == ["tyres", "flour"]
    assert "pg_advisory_xact_lock" in carry


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_demo_cleans_up(interruption):
    # A test run that was started in the background would pass on its deafness to SIGINT.
    command = ["env", "--default-signal=INT", *DEMO]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        directory = re.search(r"running in (\S+),", demo.stdout.readline())[1]
        next(line for line in demo.stdout if line.startswith("1."))
        with open(f"/proc/{demo.pid}/task/{demo.pid}/children") as listing:
            children = listing.read().split()
        demo.send_signal(interruption)
        demo.stdout.read()
    assert demo.returncode == 128 + interruption
    assert len(children) >= 2, "the server and pgbench"
    assert not [pid for pid in children if os.path.exists(f"/proc/{pid}")]
    assert not os.path.exists(directory)
