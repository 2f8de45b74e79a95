"""Talking to anything that speaks PostgreSQL's protocol."""

import os
import subprocess
import weakref
from typing import Any, Optional, Union

import psycopg
from psycopg.sql import Composed

from harness.process import HOST, Argument, program, run
from harness.wire import WireClient

Connection = psycopg.Connection[tuple[Any, ...]]
Query = Union[str, Composed]


class Endpoint:
    """A port on loopback.

    The query helpers share one session of the superuser. They bind parameters on the client, so
    `%s` works in utility statements too. Given connection options such as `user` or `dbname`, they
    use a session of their own instead.
    """

    host = HOST

    def __init__(self, port: int) -> None:
        self.port = port
        self._admin: Optional[Connection] = None
        self._clients: weakref.WeakSet[Union[Connection, WireClient]] = weakref.WeakSet()

    def conninfo(self, user: str = "postgres", dbname: str = "postgres", **options: Any) -> str:
        options = {"host": self.host, "port": self.port, "connect_timeout": 30, **options}
        return psycopg.conninfo.make_conninfo(user=user, dbname=dbname, **options)

    def environment(self, user: str = "postgres", dbname: str = "postgres") -> dict[str, str]:
        """The environment in which a libpq program connects here."""
        return {**os.environ, "PGHOST": self.host, "PGPORT": str(self.port), "PGUSER": user,
                "PGDATABASE": dbname}

    def connect(self, user: str = "postgres", dbname: str = "postgres", *, autocommit: bool = True,
                prepare_threshold: Optional[int] = None, **options: Any) -> Connection:
        """A new session. It lasts until closed, dropped, or swept up by `close_clients`."""
        connection = psycopg.connect(self.conninfo(user, dbname, **options), autocommit=autocommit,
                                     prepare_threshold=prepare_threshold)
        self._clients.add(connection)
        return connection

    def admits(self, user: str, dbname: str = "postgres", **options: Any) -> bool:
        """Whether a new client gets in."""
        try:
            self.connect(user, dbname, **options).close()
        except psycopg.OperationalError:
            return False
        return True

    def wire(self) -> WireClient:
        """An open socket that has sent nothing yet."""
        client = WireClient(self.host, self.port)
        self._clients.add(client)
        return client

    @property
    def admin(self) -> Connection:
        """The shared session, opened on first use."""
        if self._admin is None or self._admin.closed:
            self._admin = self.connect(application_name="harness")
            self._clients.discard(self._admin)
        return self._admin

    def close_admin(self) -> None:
        if self._admin is not None:
            self._admin.close()

    def close_clients(self) -> None:
        """Closes every session but the shared one."""
        for client in list(self._clients):
            client.close()

    def sql(self, query: Query, params: Any = None, **options: Any) -> None:
        self._fetch(query, params, options)

    def rows(self, query: Query, params: Any = None, **options: Any) -> list[tuple[Any, ...]]:
        return self._fetch(query, params, options)[1]

    def records(self, query: Query, params: Any = None, **options: Any) -> list[dict[str, Any]]:
        """The rows, keyed by column name."""
        names, rows = self._fetch(query, params, options)
        return [dict(zip(names, row)) for row in rows]

    def column(self, query: Query, params: Any = None, **options: Any) -> list[Any]:
        return [row[0] for row in self.rows(query, params, **options)]

    def value(self, query: Query, params: Any = None, **options: Any) -> Any:
        """The first column of the only row, or None if there is no row."""
        values = self.column(query, params, **options)
        assert len(values) <= 1, f"{query} gave {len(values)} rows"
        return values[0] if values else None

    def run(self, name: str, *arguments: Argument, user: str = "postgres", dbname: str = "postgres",
            stdin: str = "", check: bool = True) -> "subprocess.CompletedProcess[str]":
        """Runs one of PostgreSQL's client programs against this port."""
        return run(program(name), *arguments, env=self.environment(user, dbname), stdin=stdin,
                   check=check)

    def psql(self, script: str, *arguments: Argument, **options: Any) -> str:
        """The output of a script, which stops at its first error."""
        return self.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", *arguments, stdin=script,
                        **options).stdout

    def pgbench(self, *arguments: Argument, script: str = "", **options: Any) -> str:
        """The report of a pgbench run, of a built-in script or the given one."""
        source = ["--file=-"] if script else []
        return self.run("pgbench", *arguments, *source, stdin=script, **options).stdout

    def _fetch(self, query: Query, params: Any,
               options: dict[str, Any]) -> tuple[list[str], list[tuple[Any, ...]]]:
        connection = self.connect(**options) if options else self.admin
        try:
            cursor = psycopg.ClientCursor(connection).execute(query, params)
            while cursor.nextset():  # of several statements, the last gives the result
                pass
            if cursor.description is None:
                return [], []
            return [column.name for column in cursor.description], cursor.fetchall()
        finally:
            if options:
                connection.close()
