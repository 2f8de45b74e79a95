"""A throwaway PostgreSQL cluster."""

import functools
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Mapping, Optional

from harness.client import Endpoint
from harness.process import (HOST, Daemon, free_port, hand_over, major_version, program, run,
                             scratch_directory, unprivileged)
from harness.wait import wait_for

TRUST_ALL = f"""
local all all trust
host all all {HOST}/32 trust
local replication all trust
host replication all {HOST}/32 trust
"""

_DEFAULTS = {
    "listen_addresses": HOST,
    "fsync": "off",
    "shared_buffers": "32MB",
    "log_line_prefix": "%m [%p] %q%u@%d ",
}
_SHUTDOWN = {"smart": signal.SIGTERM, "fast": signal.SIGINT, "immediate": signal.SIGQUIT}

# Signal 9 is left out: only a test sends it.
_FAULT = re.compile(r"terminated by signal (?!9\b)|TRAP: |PANIC: |runtime error: |Sanitizer"
                    r"|terminate called"
                    r"|WARNING: .*(reference leak|was not closed|still referenced)")


@functools.cache
def _template() -> Path:
    """A fresh data directory. Copying it is much quicker than running initdb."""
    data = scratch_directory() / "data"
    run(*unprivileged("env", "--chdir=/", program("initdb"), "--no-sync", "--username=postgres",
                      "--auth=trust", "--encoding=UTF8", "--locale=C", data))
    with (data / "postgresql.conf").open("a") as conf:
        conf.write("include 'harness.conf'\n")
    return data


def _literal(value: object) -> str:
    return "'" + str(value).replace("\\", "\\\\").replace("'", "''") + "'"


class Server(Endpoint):
    """`with Server(settings) as server` starts it, and removes it afterwards.

    `hba` holds lines that go before the ones that trust every local client.
    """

    def __init__(self, settings: Optional[Mapping[str, object]] = None, *, preload: bool = True,
                 hba: str = "", primary: Optional["Server"] = None) -> None:
        super().__init__(free_port())
        self.version = major_version()
        self.directory = scratch_directory()  # also holds the Unix socket
        self.data = self.directory / "data"
        self.log_file = self.directory / "server.log"
        self.log_file.touch()
        self.launcher: list[str] = []  # a command to run the server under, such as valgrind
        self._daemon: Optional[Daemon] = None
        if primary:
            run(*unprivileged(program("pg_basebackup"), "--dbname", primary.conninfo(), "--no-sync",
                              "--checkpoint=fast", "--write-recovery-conf", "--pgdata", self.data))
        else:
            run("cp", "-a", _template(), self.data)
        self.settings: dict[str, object] = {
            **_DEFAULTS, "shared_preload_libraries": "pool_manager" if preload else ""}
        self.configure({**(settings or {}), "port": self.port,
                        "unix_socket_directories": self.directory})
        self.set_hba(hba)

    def __enter__(self) -> "Server":
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.destroy()

    def configure(self, settings: Optional[Mapping[str, object]] = None, **more: object) -> None:
        """Changes postgresql.conf and, if running, reloads. None removes a setting."""
        merged = {**self.settings, **(settings or {}), **more}
        self.settings = {name: value for name, value in merged.items() if value is not None}
        self._write_configuration("harness.conf", "".join(
            f"{name} = {_literal(value)}\n" for name, value in self.settings.items()))

    def set_hba(self, lines: str) -> None:
        """Puts these lines at the top of pg_hba.conf and, if running, reloads."""
        self._write_configuration("pg_hba.conf", lines + TRUST_ALL)

    @property
    def running(self) -> bool:
        return self._daemon is not None and self._daemon.running

    @property
    def pid(self) -> int:
        """The postmaster's."""
        assert self._daemon, "the server was never started"
        return self._daemon.process.pid

    def start(self) -> "Server":
        if not self.running:
            self._daemon = Daemon([*self.launcher, program("postgres"), "-D", self.data],
                                  self.log_file)
            self._daemon.wait_until(self._is_ready)
        return self

    def stop(self, mode: str = "fast") -> None:
        self.close_admin()
        if self._daemon:
            self._daemon.stop(_SHUTDOWN[mode])

    def restart(self, mode: str = "fast") -> None:
        self.stop(mode)
        self.start()

    def reload(self) -> None:
        """Returns once the postmaster and the shared session have read the configuration."""
        before = self.value("SELECT pg_conf_load_time()")
        os.kill(self.pid, signal.SIGHUP)
        wait_for(lambda: self.value("SELECT pg_conf_load_time()") != before, "the reload")

    def crash(self, pid: Optional[int] = None) -> None:
        """Kills a server process outright, and waits until crash recovery is over."""
        seen = len(self.log())
        os.kill(pid or self.admin.info.backend_pid, signal.SIGKILL)
        self.close_admin()
        self.wait_for_log("ready to accept", since=seen)

    def standby(self, settings: Optional[Mapping[str, object]] = None) -> "Server":
        """A streaming standby with this server's settings, not yet started."""
        return Server({**self.settings, **(settings or {})}, primary=self)

    def catch_up(self, primary: "Server") -> None:
        """Waits until this standby has replayed all that the primary has committed."""
        position = primary.value("SELECT pg_current_wal_flush_lsn()")
        wait_for(lambda: self.value("SELECT pg_last_wal_replay_lsn() >= %s", [position]), "replay")

    def promote(self) -> None:
        assert self.value("SELECT pg_promote()"), "the standby was not promoted"

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def wait_for_log(self, pattern: str, since: int = 0) -> "re.Match[str]":
        """Waits for a regular expression to match after `since`, an earlier `len(log())`."""
        match: re.Match[str] = wait_for(lambda: re.search(pattern, self.log()[since:]),
                                        f"{pattern!r} in the log")
        return match

    def check_log(self, since: int = 0) -> None:
        """Fails if the log shows a crash, a failed assertion, a leak or a sanitizer's report."""
        log = self.log()[since:]
        if fault := _FAULT.search(log):
            excerpt = log[max(0, fault.start() - 1000):fault.end() + 2000]
            raise AssertionError(f"the server log shows a fault:\n{excerpt}")

    def write_file(self, name: str, text: str) -> Path:
        """Creates a file that only the server's user can read."""
        path = self.directory / name
        path.write_text(text)
        path.chmod(0o600)
        return hand_over(path)

    def make_certificate(self) -> Path:
        """A new one for 127.0.0.1, where ssl = on looks for it."""
        certificate, key = self.data / "server.crt", self.data / "server.key"
        subprocess.run(["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:prime256v1", "-subj", "/CN=127.0.0.1", "-keyout", key,
                        "-out", certificate], check=True, capture_output=True)
        hand_over(key).chmod(0o600)
        return certificate

    def destroy(self) -> None:
        self.stop("immediate")
        self.close_clients()
        shutil.rmtree(self.directory, ignore_errors=True)

    def _write_configuration(self, name: str, text: str) -> None:
        # In one step: a process may still be reading it for the last reload.
        self.write_file("data/next.conf", text).replace(self.data / name)
        if self.running:
            self.reload()

    def _is_ready(self) -> bool:
        """Reads the postmaster's own word, since a trial login would show in the counts."""
        try:
            lines = (self.data / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return False
        return len(lines) > 7 and lines[0] == str(self.pid) and lines[7].strip() == "ready"
