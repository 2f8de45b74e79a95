"""Programs, ports, directories and daemons that do not outlive this process."""

import atexit
import functools
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, Optional, Union

from harness.wait import wait_for

HOST = "127.0.0.1"
Argument = Union[str, Path]

# PostgreSQL and PgBouncer refuse to run as root.
_OWNER = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
_port_claims: list[socket.socket] = []
_port_chooser = random.SystemRandom()

# The caller's PGHOST, PGOPTIONS and the like must not lead a client to a real server.
for _name in [name for name in os.environ if name.startswith("PG") and name != "PG_CONFIG"]:
    del os.environ[_name]

# Turn termination into an ordinary exit, so that `with` blocks and atexit clean up.
for _signal in (signal.SIGTERM, signal.SIGHUP):
    signal.signal(_signal, lambda number, _: sys.exit(128 + number))


@functools.cache
def pg_config(option: str) -> str:
    if "PG_CONFIG" not in os.environ:
        raise RuntimeError("PG_CONFIG is not set: run this through scripts/test or scripts/bench")
    return subprocess.check_output([os.environ["PG_CONFIG"], option], text=True).strip()


def program(name: str) -> Path:
    """A program of the PostgreSQL installation under test."""
    return Path(pg_config("--bindir")) / name


def major_version() -> int:
    return int(pg_config("--version").split()[1].split(".")[0])


def free_port() -> int:
    """A port that neither an outgoing connection nor another run of the harness will take."""
    while True:
        port = _port_chooser.randrange(10000, 32000)  # below the kernel's ephemeral range
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0pool_manager_port_{port}")
            with socket.socket() as probe:
                probe.bind((HOST, port))
        except OSError:
            claim.close()
            continue
        _port_claims.append(claim)
        return port


def hand_over(path: Path) -> Path:
    """Gives a file to the user that the daemons run as."""
    if _OWNER:
        os.chown(path, _OWNER.pw_uid, _OWNER.pw_gid)
    return path


def scratch_directory() -> Path:
    """A daemon's directory, removed at exit. Not under TMPDIR, which may be closed to it."""
    directory = Path(tempfile.mkdtemp(prefix="pool_manager_", dir="/tmp"))
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return hand_over(directory)


def unprivileged(*command: Argument) -> list[Argument]:
    """The command as the daemons' user, told to quit should the thread that starts it die."""
    identity = [f"--reuid={_OWNER.pw_uid}", f"--regid={_OWNER.pw_gid}", "--clear-groups"] \
        if _OWNER else []
    return ["setpriv", *identity, "--pdeathsig=QUIT", *command]


def run(*command: Argument, env: Optional[dict[str, str]] = None, stdin: str = "",
        check: bool = True) -> "subprocess.CompletedProcess[str]":
    """Runs a command to its end. A failure raises an error that quotes the command's output."""
    result = subprocess.run(command, env=env, input=stdin, text=True, capture_output=True)
    if check and result.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} exited with {result.returncode}:\n"
                           f"{result.stdout}{result.stderr}")
    return result


class Daemon:
    """A server process that writes to a log file and is ended at exit."""

    def __init__(self, command: list[Argument], log_file: Path) -> None:
        self._log_file = log_file
        with log_file.open("ab") as log:
            self.process = subprocess.Popen(
                unprivileged(*command), cwd=log_file.parent, stdin=subprocess.DEVNULL,
                stdout=log, stderr=log, start_new_session=True)
        atexit.register(self.stop, signal.SIGQUIT)

    def wait_until(self, ready: Callable[[], bool]) -> None:
        wait_for(lambda: not self.running or ready(), "a daemon to start", timeout=60)
        if not self.running:
            raise RuntimeError(f"did not start:\n{self._log_file.read_text(errors='replace')}")

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def stop(self, how: signal.Signals) -> None:
        self.process.send_signal(how)
        self.process.wait(timeout=60)
