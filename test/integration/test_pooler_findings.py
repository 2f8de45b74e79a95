"""Findings about PgBouncer come from its live configuration, and their fixes change it."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from diagnosis import cure, finding, findings
from harness import PGBOUNCERS, Endpoint, PgBouncer, free_port, pgbouncer_path, wait_for

SOUND = {"auth_type": "scram-sha-256", "max_client_conn": 1000, "max_db_connections": 30,
         "idle_transaction_timeout": 60}


@pytest.fixture(scope="module")
def shared_server(make_module_server):
    return make_module_server({"pool_manager.cores": 8})


@pytest.fixture
def watched(server):
    """watched(settings, ...): a sound PgBouncer but for these settings, with one pool in use."""
    consoles = []
    with contextlib.ExitStack() as cleanup:
        def start(settings=None, passwords=None, **options):
            pooler = cleanup.enter_context(PgBouncer(
                server, {**SOUND, **(settings or {})},
                passwords={"postgres": "secret", **(passwords or {})}, **options))
            pooler.name = f"{pooler.host}:{pooler.port}"
            pooler.sql("SELECT", password="secret")
            consoles.append(f"host={pooler.host} port={pooler.port} user=postgres password=secret")
            server.configure({"pool_manager.pgbouncer_consoles": ";".join(consoles)})
            return pooler

        yield start
        server.configure({"pool_manager.pgbouncer_consoles": None})


def pooler_codes(server, **options):
    return server.column("SELECT code FROM pool_manager.findings WHERE code ^@ 'pooler'", **options)


@pytest.mark.parametrize("code, settings", [
    ("pooler_client_limit_low", {"max_client_conn": 110}),
    ("pooler_no_database_limit", {"max_db_connections": 0}),
    ("pooler_prepared_statements_off", {"max_prepared_statements": 0}),
    ("pooler_reset_query_always", {"server_reset_query_always": 1}),
    ("pooler_no_idle_transaction_timeout", {"idle_transaction_timeout": 0}),
    ("pooler_weak_authentication", {"auth_type": "trust"}),
    ("pooler_pools_too_large",
     {"default_pool_size": 70, "reserve_pool_size": 11, "max_db_connections": 90}),
])
def test_one_bad_setting_gives_one_finding_and_its_fix_leaves_none(server, role, watched, code,
                                                                   settings):
    pooler = watched(settings)
    assert pooler_codes(server, user=role(options="IN ROLE pg_monitor")) == [code]
    assert "SET command" not in pooler.log()
    server.psql(finding(server, code, pooler.name)["fix"])
    assert pooler_codes(server) == []


def test_a_pooler_too_old_for_prepared_statements_is_told_to_upgrade(server, watched):
    pooler = watched(release="old")
    assert pooler_codes(server) == ["pooler_prepared_statements_off"]
    fix = finding(server, "pooler_prepared_statements_off", pooler.name)["fix"]
    assert "upgrading" in fix and "PgBouncer 1." in server.psql(fix)


def test_pools_of_several_poolers_add_up_and_those_of_other_servers_do_not(server, watched):
    large = {"default_pool_size": 50, "max_db_connections": 50}
    watched(large, sections=f"elsewhere = host={server.host} port={free_port()}")
    assert not findings(server, "pooler_pools_too_large")
    watched(large, release="old")
    both = findings(server, "pooler_pools_too_large")
    assert len(both) == 2 and "all poolers 100" in both[0]["detail"]
    server.psql("\n".join(found["fix"] for found in both))
    assert not findings(server, "pooler_pools_too_large")


def test_a_pooler_close_to_its_client_limit(server, watched):
    pooler = watched({"max_client_conn": 10})
    assert not findings(server, "pooler_clients_near_limit")
    clients = [pooler.connect(password="secret") for _ in range(7)]
    cure(server, finding(server, "pooler_clients_near_limit", pooler.name))
    assert not any(client.closed for client in clients)


def test_a_server_idle_timeout_that_fights_the_poolers(server, role, watched):
    app = role(idle_session_timeout="5min")
    pooler = watched(passwords={app: "secret"})
    pooler.sql("SELECT", user=app, password="secret")
    cure(server, finding(server, "pooler_idle_timeouts_conflict", pooler.name))


@pytest.mark.parametrize("release", PGBOUNCERS)
@pytest.mark.parametrize("cause", ["small pool", "pause"])
def test_waiting_clients_are_served_by_the_fix(server, watched, release, cause):
    pooler = watched({"default_pool_size": 1}, release=release)
    holder, waiter = (pooler.connect(password="secret") for _ in range(2))
    if cause == "pause":
        pooler.console("PAUSE postgres")
    else:
        holder.execute("BEGIN")
    with ThreadPoolExecutor() as threads, contextlib.ExitStack() as cleanup:
        cleanup.callback(pooler.stop)
        waiting = threads.submit(waiter.execute, "SELECT 1")
        cure(server, finding(server, "pooler_clients_waiting", pooler.name))
        waiting.result()


def test_an_unreachable_pooler_is_critical_until_it_is_back(server, watched):
    pooler = watched()
    pooler.stop()
    found = finding(server, "pooler_unreachable", pooler.name)
    assert found["severity"] == "critical" and "refused" in found["detail"]
    pooler.start()
    cure(server, found)


def test_the_managed_pooler_is_watched_commanded_and_fixed_through_settings(make_server):
    pooler = Endpoint(free_port())
    server = make_server({"pool_manager.pooler_port": pooler.port,
                          "pool_manager.pooler_path": pgbouncer_path(),
                          "pool_manager.pooler_processes": 2,
                          "pool_manager.pooler_settings": "server_reset_query_always = 1"})
    server.sql("CREATE ROLE app LOGIN; SELECT pool_manager.set_baseline('app');"
               " ALTER ROLE app SET pool_manager.pool_mode = 'transaction'")
    wait_for(lambda: server.value("SELECT count(DISTINCT pooler) FROM pool_manager.pgbouncer_users"
                                  " WHERE name = 'app'") == 2)
    client = pooler.connect("app", autocommit=False, application_name="checkout")
    pid = client.execute("SELECT pg_backend_pid()").fetchone()[0]
    wait_for(lambda: server.rows("SELECT pid, application_name "
                                 "FROM pool_manager.idle_in_transaction WHERE pooler IS NOT NULL")
             == [(pid, "checkout")])
    client.commit()
    cure(server, finding(server, "pooler_reset_query_always", "managed"))
    wait_for(lambda: pooler_codes(server) == [])
    assert len(server.rows("SELECT pool_manager.pgbouncer_command('RELOAD')")) == 2

    server.sql("ALTER SYSTEM SET pool_manager.pooler_path = '/nonexistent'")
    server.restart()
    assert wait_for(lambda: pooler_codes(server))
