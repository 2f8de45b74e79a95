"""What managed pools do: modes, sizes, settings and the statements they must not block."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import Endpoint, free_port, pgbouncer_path, program, wait_for
from harness.process import Daemon

MODE = "pool_manager.pool_mode"
SIZE = "pool_manager.pool_size"


@pytest.fixture(scope="module")
def shared_server(make_module_server):
    return make_module_server({"max_connections": 50})


@pytest.fixture
def pooler(managed, role):
    yield managed
    managed.close_clients()


@pytest.fixture
def pooled(pooler, role):
    """pooled(mode, size, **settings): a role that the pooler admits."""
    def make(mode="transaction", size="auto", **settings):
        name = role(settings={SIZE: size, **settings, MODE: mode})
        pooler.wait_until_admitted(name)
        return name
    return make


@pytest.fixture
def one_core(server):
    """Automatic pools then start at 3, whatever the machine."""
    server.configure({"pool_manager.cores": 1})
    yield
    server.configure({"pool_manager.cores": None})


def backend_of(client):
    return client.execute("SELECT pg_backend_pid()").fetchone()[0]


def backends(server, name):
    return server.value("SELECT count(*) FROM pg_stat_activity WHERE usename = %s", [name])


def slow_clients(pooler, name):
    script = pooler.server.write_file("hold.sql", "BEGIN;\nSELECT 1;\n\\sleep 100 ms\nCOMMIT;\n")
    return subprocess.Popen([program("pgbench"), "-n", "-c", "100", "-T", "100", "-f", script],
                            env=pooler.environment(name))


def test_each_role_has_its_own_mode(pooler, pooled):
    by_session, by_transaction, by_statement = (
        pooled("session"), pooled("transaction", 1), pooled("statement"))
    first, second = pooler.connect(by_session), pooler.connect(by_session)
    assert backend_of(first) != backend_of(second)
    first, second = pooler.connect(by_transaction), pooler.connect(by_transaction)
    assert backend_of(first) == backend_of(second)
    with pytest.raises(psycopg.Error, match="statement pooling"):
        pooler.connect(by_statement).execute("BEGIN")


def test_a_change_of_mode_replaces_the_connections(server, pooler, pooled):
    app = pooled("session")
    server.sql(f"ALTER ROLE {app} SET {MODE} = transaction")
    wait_for(lambda: backends(server, app) == 0)


def test_prepared_statements_follow_their_client_where_pgbouncer_can(pooler, pooled):
    if pooler.release == "old":
        assert pooler.setting("max_prepared_statements") is None
        return
    app = pooled(size=2)
    client, other = pooler.connect(app, prepare_threshold=0), pooler.connect(app)
    first = backend_of(client)
    with other.transaction():
        assert backend_of(other) == first
        assert backend_of(client) != first


def test_a_full_pool_queues_until_the_roles_timeout(pooler, pooled):
    app = pooled(size=1, **{"pool_manager.queue_timeout": "300 ms"})
    pooled_too = pooled(size=9, **{"pool_manager.queue_timeout": "300ms"})
    holder, waiter = pooler.connect(app), pooler.connect(app)
    holder.execute("BEGIN")
    with pytest.raises(psycopg.Error, match="query_wait_timeout"):
        waiter.execute("SELECT 1")
    assert pooler.admits(pooled_too)


def test_the_reserve_serves_a_client_that_has_waited(server, one_core, pooler, pooled):
    server.configure({"pool_manager.enabled": "off"})  # no resizing
    try:
        app = pooled()
        clients = [pooler.connect(app) for _ in range(pooler.size(app) + 1)]
        for client in clients:
            client.execute("BEGIN")
        assert len(set(map(backend_of, clients))) == pooler.size(app) + 1
    finally:
        server.configure({"pool_manager.enabled": None})


def test_pools_stay_within_the_budget_and_outside_reservations(server, pooler, pooled, role):
    app = pooled(size=500)
    assert pooler.size(app) == 40
    role(settings={"pool_manager.reserved_slots": 20})
    wait_for(lambda: pooler.size(app) == 50 - 3 - 20)
    server.sql(pooler.wait_for_finding("pooler_size_limited")["fix"])
    wait_for(lambda: not pooler.findings("pooler_size_limited"))


def test_resizes_under_load_lose_no_transaction(server, pooler, pooled):
    app = pooled(size=8)
    server.sql(f"CREATE TABLE work (n int); GRANT ALL ON work TO {app}")
    done = threading.Event()

    def work():
        with pooler.connect(app) as client:
            count = 0
            while not done.is_set():
                with client.transaction():
                    client.execute("INSERT INTO work VALUES (1); SELECT pg_sleep(0.01)")
                count += 1
            return count

    with ThreadPoolExecutor(12) as threads:
        counts = [threads.submit(work) for _ in range(12)]
        try:
            wait_for(lambda: backends(server, app) == 8)
            wait_for(lambda: server.value("SELECT bool_or(in_use) FROM pool_manager.managed_pools"
                                          " WHERE rolname = %s", [app]))
            for size in (2, 6):
                server.reload()
                server.sql(f"ALTER ROLE {app} SET {SIZE} = {size}")
                wait_for(lambda: backends(server, app) == size, f"{size} backends")
        finally:
            done.set()
    assert server.value("SELECT count(*) FROM work") == sum(count.result() for count in counts)
    server.sql("DROP TABLE work")
    assert server.column("SELECT detail FROM pool_manager.events WHERE rolname = %s"
                         " AND action = 'resize' ORDER BY at", [app])[-2:] == [
        "from 8 to 2: pool_size was set to 2", "from 2 to 6: pool_size was set to 6"]


def test_an_automatic_pool_grows_for_clients_that_hold_connections(server, pooler, pooled):
    app = pooled(**{"pool_manager.max_slots": 30})
    start = pooler.size(app)
    with slow_clients(pooler, app) as load:
        try:
            grew = start < 30 and wait_for(lambda: server.column(
                "SELECT detail FROM pool_manager.events WHERE rolname = %s AND action = 'resize'"
                " ORDER BY at", [app]), "a resize")
            wait_for(lambda: backends(server, app) >= min(start + 3, 30), "more backends")
            assert load.poll() is None
        finally:
            load.kill()
    assert start == 30 or "clients are waiting" in grew[0]


def test_forgotten_transactions_do_not_starve_an_automatic_pool(server, one_core, pooler, pooled):
    app = pooled()
    for client in [pooler.connect(app) for _ in range(26)]:
        client.execute("BEGIN")
    assert pooler.value("SELECT 1", user=app) == 1
    assert server.rows("SELECT 1 FROM pool_manager.events WHERE rolname = %s"
                       " AND detail LIKE '%%held by long or blocked transactions%%'", [app])


def test_an_automatic_pool_leaves_slots_to_direct_sessions(server, one_core, pooler, pooled, role):
    app, other = pooled(), role()
    direct = [server.connect(other) for _ in range(24)]
    with slow_clients(pooler, app) as load:
        try:
            wait_for(lambda: pooler.size(app) > 12)
            assert pooler.size(app) <= 40 - len(direct)
            for session in direct:
                session.close()
            wait_for(lambda: pooler.size(app) > 30)
        finally:
            load.kill()


def test_idle_pools_do_not_block_statements_that_need_a_database_alone(server, pooler, pooled):
    app = pooled()
    server.sql("CREATE DATABASE first")
    for database, statement in [("first", "CREATE DATABASE second TEMPLATE first"),
                                ("first", "ALTER DATABASE first RENAME TO third"),
                                ("second", "DROP DATABASE second")]:
        pooler.wait_until_admitted(app, database)
        pooler.sql("SELECT 1", user=app, dbname=database)
        server.sql(statement)
    server.sql("DROP DATABASE third")


def test_further_settings_pass_through_but_cannot_break_it(server, pooler, pooled):
    before = pooler.pids()
    pooler.configure(settings="server_lifetime = 77; Query_Timeout=99")
    wait_for(lambda: pooler.setting("server_lifetime") == "77")
    pooler.configure(settings="server_lifetime = 88; no_such_setting = 1")
    assert "no_such_setting" in pooler.wait_for_finding("pooler_settings_refused")["detail"]
    pooled()
    assert pooler.setting("server_lifetime") == "77"
    assert pooler.pids() == before
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="auth_type is set by"):
        server.sql("ALTER SYSTEM SET pool_manager.pooler_settings = 'auth_type = any'")
    pooler.configure(settings=None)


def test_pgbouncer_starts_with_the_generated_file(server, pooler, role):
    app = role(options="PASSWORD 'secret'", settings={MODE: "transaction", SIZE: 1})
    users = server.write_file("users.txt", f'"{app}" "secret"\n')
    own = Endpoint(free_port())
    ini = server.write_file("own.ini", server.value(
        "SELECT pool_manager.pgbouncer_ini(%s, %s, %s)",
        [own.port, str(users), {"old": "1.18", "new": "1.24"}[pooler.release]]))
    log = server.write_file("own.log", "")
    daemon = Daemon([pgbouncer_path(pooler.release), ini], log)
    try:
        daemon.wait_until(lambda: "process up" in log.read_text())
        with own.connect(app, password="secret") as one, own.connect(app, password="secret") as two:
            assert backend_of(one) == backend_of(two)
    finally:
        daemon.process.kill()
