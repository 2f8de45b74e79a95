"""A PgBouncer that the extension does not manage."""

import shutil
import signal
from pathlib import Path
from typing import Any, Mapping, Optional

from harness.client import Endpoint
from harness.process import Daemon, free_port, scratch_directory
from harness.server import Server

# Before 1.20, and 1.24 or later. On Debian, 1.18 and 1.24.
PGBOUNCERS = ("old", "new")


def pgbouncer_path(release: str = "new") -> Path:
    path = shutil.which(f"pgbouncer-{release}")
    if path is None:
        raise RuntimeError(f"pgbouncer-{release} is not on PATH: run this through scripts/test")
    return Path(path)


class PgBouncer(Endpoint):
    """`with PgBouncer(server) as pooler` starts it, and removes it afterwards.

    It pools by transaction and trusts the login roles that the server has when it starts or
    reloads. `settings` go under [pgbouncer]; `sections` is further text, which continues
    [databases] until it opens another section.
    """

    def __init__(self, server: Server, settings: Optional[Mapping[str, object]] = None, *,
                 release: str = "new", sections: str = "",
                 passwords: Optional[Mapping[str, str]] = None) -> None:
        super().__init__(free_port())
        self.server = server
        self.release = release
        self.sections = sections
        self.passwords = dict(passwords or {})
        self.directory = scratch_directory()
        self.log_file = self.directory / "pgbouncer.log"
        self.log_file.touch()
        self.ini_file = self.directory / "pgbouncer.ini"
        self.settings: dict[str, object] = {
            "listen_addr": self.host, "listen_port": self.port, "unix_socket_dir": self.directory,
            "auth_type": "trust", "auth_file": self.directory / "users.txt",
            "admin_users": "postgres", "pool_mode": "transaction", **(settings or {})}
        self.launcher: list[str] = []  # a command to run it under, such as valgrind
        self._daemon: Optional[Daemon] = None

    def __enter__(self) -> "PgBouncer":
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.destroy()

    @property
    def pid(self) -> int:
        assert self._daemon, "the pooler was never started"
        return self._daemon.process.pid

    def start(self) -> "PgBouncer":
        self._write_configuration()
        seen = len(self.log())
        self._daemon = Daemon([*self.launcher, pgbouncer_path(self.release), self.ini_file],
                              self.log_file)
        self._daemon.wait_until(lambda: "process up" in self.log()[seen:])
        return self

    def stop(self) -> None:
        self.close_admin()
        if self._daemon:
            self._daemon.stop(signal.SIGKILL)  # the one signal that ends every version at once

    def reload(self) -> None:
        self._write_configuration()
        self.console("RELOAD")

    def console(self, command: str) -> list[dict[str, Any]]:
        return self.records(command, dbname="pgbouncer", password=self.passwords.get("postgres"))

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def destroy(self) -> None:
        self.stop()
        self.close_clients()
        shutil.rmtree(self.directory, ignore_errors=True)

    def _write_configuration(self) -> None:
        roles = self.server.column("SELECT rolname FROM pg_roles WHERE rolcanlogin")
        users = {**dict.fromkeys(roles, ""), **self.passwords}
        (self.directory / "users.txt").write_text("".join(
            " ".join('"' + field.replace('"', '""') + '"' for field in user) + "\n"
            for user in users.items()))
        self.ini_file.write_text("\n".join([
            "[pgbouncer]", *(f"{name} = {value}" for name, value in self.settings.items()),
            "[databases]", f"* = host={self.server.host} port={self.server.port}",
            self.sections, ""]))
