"""Servers and roles for the integration tests. Every server's log is checked for faults."""

import contextlib
import itertools

import pytest
from psycopg.sql import SQL, Identifier, Literal

from harness import PGBOUNCERS, Server, wait_for
from harness.managed import ManagedPooler

_role_numbers = itertools.count(1)
_table_numbers = itertools.count(1)


@contextlib.contextmanager
def _server_factory():
    """Gives a function that starts servers, all of which are checked and removed afterwards."""
    with contextlib.ExitStack() as cleanup:
        def make(settings=None, *, preload=True, hba="", primary=None, **more):
            settings = {**(settings or {}), **more}
            server = primary.standby(settings) if primary \
                else Server(settings, preload=preload, hba=hba)
            cleanup.enter_context(server)
            cleanup.callback(server.check_log)
            cleanup.callback(server.stop)  # a clean shutdown runs the exit hooks, which may fail
            if preload and not primary:
                server.sql("CREATE EXTENSION pool_manager")
            return server

        yield make


@pytest.fixture
def make_server():
    """make_server(settings, preload=, hba=, primary=, **settings): a server for this test."""
    with _server_factory() as make:
        yield make


@pytest.fixture(scope="module")
def make_module_server():
    """The same, for a module-scoped fixture."""
    with _server_factory() as make:
        yield make


@pytest.fixture(scope="session")
def shared_server():
    """The server behind `server`. A module overrides this fixture to use one of its own."""
    with _server_factory() as make:
        yield make({"max_prepared_transactions": 10})


@pytest.fixture
def server(shared_server):
    """A server shared with other tests: leave its settings as they were."""
    seen = len(shared_server.log())
    yield shared_server
    shared_server.close_clients()
    print(shared_server.log()[seen:][-5000:])  # shown if the test fails
    shared_server.check_log(since=seen)


@pytest.fixture
def role(server):
    """role(prefix, options, settings, **settings): the name of a new login role on `server`.

    `options` is CREATE ROLE's text, such as "NOLOGIN" or "IN ROLE pg_monitor".
    """
    names = []

    def make(prefix="app", options="", settings=None, **more):
        name = f"{prefix}_{next(_role_numbers)}"
        login = "" if "LOGIN" in options.upper() else "LOGIN "
        server.sql(SQL("CREATE ROLE {} {}").format(Identifier(name), SQL(login + options)))
        names.append(name)
        for setting, value in {**(settings or {}), **more}.items():
            server.sql(SQL("ALTER ROLE {} SET {} = {}").format(
                Identifier(name), SQL(setting), Literal(str(value))))
        return name

    yield make
    server.close_clients()
    wait_for(lambda: not server.rows(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename::text = ANY(%s)",
        [names]), "the roles' sessions to end")
    for name in reversed(names):
        if server.value("SELECT true FROM pg_roles WHERE rolname = %s", [name]):
            server.sql(SQL("DROP OWNED BY {0} CASCADE; DROP ROLE {0}").format(Identifier(name)))


@pytest.fixture
def table(server):
    """A table with one row, open to all."""
    name = f"orders_{next(_table_numbers)}"
    server.sql(f"CREATE TABLE {name} AS SELECT 1 AS id; GRANT ALL ON {name} TO PUBLIC")
    yield name
    server.sql("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE relation = %s::regclass "
               "AND pid <> pg_backend_pid()", [name])
    server.sql(f"DROP TABLE {name}")


@pytest.fixture
def enforced(role):
    """enforced(options, **timeouts): a new role under enforce. Our settings need no prefix."""
    def make(options="", **limits):
        ours = ("transaction_timeout", "idle_blocker_timeout")
        settings = {f"pool_manager.{name}" if name in ours else name: value
                    for name, value in limits.items()}
        return role(options=options, settings={**settings, "pool_manager.baseline": "enforce"})

    return make


@pytest.fixture
def limited(role):
    """limited(max_active, timeout=): a role whose waiters, by default, never give up."""
    def make(max_active, timeout=0, options=""):
        return role(options=options, settings={"pool_manager.max_active": max_active,
                                               "pool_manager.queue_timeout": timeout})
    return make


@pytest.fixture(scope="module", params=PGBOUNCERS)
def managed(request, shared_server):
    """The managed pooler of the module's own `shared_server`, with each release of PgBouncer."""
    pooler = ManagedPooler(shared_server, request.param).start()
    yield pooler
    pooler.stop()
