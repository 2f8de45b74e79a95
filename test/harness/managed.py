"""The PgBouncer that the extension runs."""

from typing import Any

from harness.client import Endpoint
from harness.pgbouncer import pgbouncer_path
from harness.process import free_port
from harness.server import Server
from harness.wait import wait_for


class ManagedPooler(Endpoint):
    """`ManagedPooler(server).start()` turns it on with a reload. The server needs the extension.

    Further keywords are pool_manager.pooler_* settings without that prefix.
    """

    def __init__(self, server: Server, release: str = "new") -> None:
        super().__init__(free_port())
        self.server = server
        self.release = release
        self.folder = server.data / "pg_stat_tmp" / "pgbouncer"

    def configure(self, **settings: object) -> None:
        self.server.configure({f"pool_manager.pooler_{name}": settings[name] for name in settings})

    def turn_on(self, **settings: object) -> None:
        self.configure(**{"port": self.port, "path": pgbouncer_path(self.release), **settings})

    def start(self, **settings: object) -> "ManagedPooler":
        self.turn_on(**settings)
        wait_for(self.pids, "the pooler to run")
        return self

    def stop(self) -> None:
        self.close_clients()
        self.configure(port=0)
        wait_for(lambda: not self.server.rows("TABLE pool_manager.managed_pooler"), "the pooler")

    def pids(self) -> list[int]:
        """Of its processes, once all of them run."""
        rows = self.server.rows("SELECT pid, state FROM pool_manager.managed_pooler"
                                " WHERE port = %s ORDER BY process", [self.port])
        return [pid for pid, _ in rows] if all(state == "running" for _, state in rows) else []

    def wait_until_admitted(self, user: str, dbname: str = "postgres", **options: Any) -> None:
        wait_for(lambda: self.admits(user, dbname, **options), f"the pooler to admit {user}")

    def wait_until_refused(self, user: str, dbname: str = "postgres", **options: Any) -> None:
        wait_for(lambda: not self.admits(user, dbname, **options), f"the pooler to refuse {user}")

    def size(self, user: str, dbname: str = "postgres") -> Any:
        return self.server.value("SELECT pool_size FROM pool_manager.managed_pools"
                                 " WHERE rolname = %s AND datname = %s", [user, dbname])

    def setting(self, name: str) -> Any:
        """The value in the running process."""
        return self.server.value("SELECT max(value) FROM pool_manager.pgbouncer_config"
                                 " WHERE key = %s", [name])

    def findings(self, code: str) -> list[dict[str, Any]]:
        return self.server.records("SELECT * FROM pool_manager.findings WHERE code = %s", [code])

    def wait_for_finding(self, code: str) -> Any:
        return wait_for(lambda: self.findings(code), f"the finding {code}")[0]
