"""The server and the steady load that the scenes play against, and how they speak."""

import contextlib
import inspect
import subprocess
import textwrap

import psycopg

from harness import Connection, Server, program, wait_for

MAX_CONNECTIONS = 40
SHOP_CLIENTS = 16
SHOP_RATE = 300


class Stage(contextlib.ExitStack):
    """Role "shop" runs pgbench throughout; "careless" misbehaves; the others suffer from it."""

    def __enter__(self) -> "Stage":
        self.server = self.enter_context(Server({
            "max_connections": MAX_CONNECTIONS}))
        self.say(f"PostgreSQL {self.server.version} is running in {self.server.directory}, with "
                 f"max_connections = {MAX_CONNECTIONS}. As role shop, pgbench sends "
                 f"{SHOP_RATE} transactions a second over {SHOP_CLIENTS} connections.")
        self.server.sql("""
            CREATE EXTENSION pool_manager;
            CREATE USER shop; CREATE USER careless; CREATE USER checkout; CREATE USER health_check;
            CREATE TABLE orders (id int);
            GRANT ALL ON orders TO PUBLIC;
            GRANT CREATE ON SCHEMA public TO shop""")
        self.server.pgbench("--initialize", user="shop")
        load = self.enter_context(subprocess.Popen(
            [program("pgbench"), "--no-vacuum", "--skip-some-updates", "--time=600",
             f"--client={SHOP_CLIENTS}", f"--rate={SHOP_RATE}"],
            env=self.server.environment("shop"), stdout=subprocess.DEVNULL))
        self.callback(load.terminate)
        self.wait(f"SELECT count(*) = {SHOP_CLIENTS} FROM pg_stat_activity WHERE usename = 'shop'")
        self._kept: list[Connection] = []
        return self

    def connect(self, user: str) -> Connection:
        """A session that stays open until it is closed or the demo ends."""
        self._kept.append(self.server.connect(user, application_name=user))
        return self._kept[-1]

    def wait(self, condition: str) -> None:
        wait_for(lambda: self.server.value(condition), condition, timeout=60)

    def heading(self, text: str) -> None:
        print(f"\n{text}\n{'=' * len(text)}\n", flush=True)

    def say(self, text: str) -> None:
        print(textwrap.fill(text, 100), end="\n\n", flush=True)

    def show(self, query: str) -> None:
        """Runs a statement as the DBA, and prints it with its result."""
        _quote(f"{inspect.cleandoc(query)};", self.server.psql(query, "--pset=footer=off"))

    def show_row(self, query: str) -> None:
        """The same for a single row that is too wide for a table."""
        lines = []
        for field in self.server.psql(query, "--no-align", "--expanded").splitlines():
            name, _, value = field.partition("|")
            lines += textwrap.wrap(value, 96, initial_indent=f" {name:16} | ",
                                   subsequent_indent=f" {'':16} | ")
        _quote(f"{inspect.cleandoc(query)};", *lines)

    def show_error(self, error: psycopg.Error) -> None:
        _quote(str(error))


def _quote(*lines: str) -> None:
    print(textwrap.indent("\n".join(lines).strip(), "    "), end="\n\n", flush=True)
