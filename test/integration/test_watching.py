"""The views of sessions, idle transactions and lock chains."""

from datetime import timedelta

import psycopg
import pytest

from harness import wait_for
from waiting import in_wait


def idle_row(server, pid):
    return wait_for(lambda: server.records(
        "SELECT * FROM pool_manager.idle_in_transaction WHERE pid = %s", [pid]))[0]


def chain(server):
    return {row["pid"]: row for row in server.records("SELECT * FROM pool_manager.blocking")}


def test_sessions_and_connections_agree_with_pg_stat_activity(server, role, table):
    app = role()
    idle, holder, failed = (server.connect(app, application_name="web") for _ in range(3))
    holder.execute(f"BEGIN; LOCK TABLE {table}")
    with pytest.raises(psycopg.errors.DivisionByZero):
        failed.execute("BEGIN; SELECT 1/0")
    in_wait(server, server.connect(app, application_name="job"), f"TABLE {table}")

    columns = "pid, datname, application_name, client_addr, client_port, state, wait_event, query"
    expected = f"SELECT {columns} FROM pg_stat_activity WHERE usename = %s ORDER BY pid"
    ours = f"SELECT {columns} FROM pool_manager.sessions WHERE rolname = %s ORDER BY pid"
    wait_for(lambda: server.rows(ours, [app]) == server.rows(expected, [app]))
    assert server.rows("SELECT application_name, total, active, idle, idle_in_transaction, "
                       "waiting_for_lock FROM pool_manager.connections WHERE rolname = %s "
                       "ORDER BY 1", [app]) == [("job", 1, 1, 0, 0, 1), ("web", 3, 0, 1, 2, 0)]
    assert server.value("SELECT count(transaction_age) FROM pool_manager.sessions "
                        "WHERE rolname = %s", [app]) == 3

    memory = f"SELECT memory_bytes FROM pool_manager.sessions WHERE pid = {idle.info.backend_pid}"
    before = server.value(memory)
    idle.execute("SELECT set_config('app.ballast', repeat('x', 20000000), false) IS NULL")
    assert server.value(memory) - before > 15_000_000


def test_a_silent_lock_holder_comes_first_with_its_victims(server, role, table):
    app = role()
    oldest, writer, holder = (server.connect(app) for _ in range(3))
    oldest.execute("BEGIN")
    writer.execute("BEGIN; SELECT txid_current()")
    holder.execute(f"BEGIN; LOCK TABLE {table}")
    for _ in range(3):
        in_wait(server, server.connect(app), f"TABLE {table}")

    wait_for(lambda: idle_row(server, holder.info.backend_pid)["severity"] == "critical")
    rows = server.records("SELECT * FROM pool_manager.idle_in_transaction")
    assert [row["pid"] for row in rows] == [s.info.backend_pid for s in (holder, writer, oldest)]
    assert [row["blocked_sessions"] for row in rows] == [3, 0, 0]
    assert "blocks 3 sessions" in rows[0]["reason"] and "LOCK TABLE" in rows[0]["query"]
    assert rows[1]["xmin_age"] >= 1 and rows[2]["xmin_age"] is None


def test_a_transaction_aborted_under_a_savepoint_still_blocks(server, role, table):
    holder = server.connect(role())
    with pytest.raises(psycopg.errors.DivisionByZero):
        holder.execute(f"BEGIN; LOCK TABLE {table}; SAVEPOINT s; SELECT 1/0")
    in_wait(server, server.connect(), f"TABLE {table}")
    row = idle_row(server, holder.info.backend_pid)
    assert (row["state"], row["blocked_sessions"]) == ("idle in transaction (aborted)", 1)
    assert row["transaction_age"] >= row["idle_for"] > timedelta(0)


def test_clients_stalled_in_mid_protocol_are_flagged(server, role):
    app = role()
    without_sync, not_reading = server.wire().login(app), server.wire().login(app)
    without_sync.execute_without_sync("SELECT 1")
    not_reading.send_query("SELECT repeat('x', 100000) FROM generate_series(1, 100000)")
    assert "mid-protocol" in idle_row(server, without_sync.backend_pid)["reason"]
    assert "to read results" in idle_row(server, not_reading.backend_pid)["reason"]


def test_readers_behind_a_migration_have_the_first_reader_as_root(server, role, table):
    reader = server.connect(role())
    reader.execute(f"BEGIN; TABLE {table}")
    migration = in_wait(server, server.connect(), f"ALTER TABLE {table} ADD note text")
    late = [in_wait(server, server.connect(), f"TABLE {table}") for _ in range(3)]

    rows, root = chain(server), reader.info.backend_pid
    assert {row["root_pid"] for row in rows.values()} == {root} and len(rows) == 4
    assert (rows[migration.pid]["blocked_by"], rows[migration.pid]["depth"]) == ([root], 1)
    for waiter in late:
        assert (rows[waiter.pid]["blocked_by"], rows[waiter.pid]["depth"]) == ([migration.pid], 2)
    assert idle_row(server, root)["blocked_sessions"] == 4


def test_row_and_advisory_queues_match_pg_blocking_pids(server, table):
    holder = server.connect()
    holder.execute(f"SELECT pg_advisory_lock(7); BEGIN; UPDATE {table} SET id = 2")
    waiters = [in_wait(server, server.connect(), statement) for _ in range(3)
               for statement in (f"UPDATE {table} SET id = 3", "SELECT pg_advisory_xact_lock(7)")]
    rows = chain(server)
    for waiter in waiters:
        assert set(rows[waiter.pid]["blocked_by"]) \
            == set(server.value("SELECT pg_blocking_pids(%s)", [waiter.pid]))
        assert rows[waiter.pid]["root_pid"] == holder.info.backend_pid
    holder.close()
    assert [waiter.error() for waiter in waiters] == [None] * 6


def test_a_prepared_transaction_is_named_as_root(server, table):
    server.connect().execute(f"BEGIN; LOCK TABLE {table}; PREPARE TRANSACTION 'forgotten'")
    try:
        waiter = in_wait(server, server.connect(), f"TABLE {table}")
        row = chain(server)[waiter.pid]
        assert (row["root_pid"], row["root_gid"], row["root_state"], row["depth"]) \
            == (None, "forgotten", "prepared", 1)
    finally:
        server.sql("ROLLBACK PREPARED 'forgotten'")


def test_no_view_waits_for_a_locked_table(server, role, table):
    holder = server.connect()
    holder.execute(f"BEGIN; LOCK TABLE {table}")
    in_wait(server, server.connect(), f"TABLE {table}")
    scraper = server.connect(role(options="IN ROLE pg_monitor", lock_timeout="1ms"))
    views = server.column("SELECT oid::regclass::text FROM pg_class WHERE relkind = 'v' "
                          "AND relnamespace = 'pool_manager'::regnamespace "
                          "AND obj_description(oid) NOT LIKE 'Internal%'")
    assert len(views) >= 8
    for view in views:
        scraper.execute(f"TABLE {view}")


def test_only_monitors_see_the_queries_and_addresses_of_others(server, role, enforced):
    app = enforced(statement_timeout="1min")
    session = server.connect(app)
    session.execute("SET statement_timeout = 0")
    session.execute("BEGIN; SELECT 'secret'")
    idle_row(server, session.info.backend_pid)
    for user, allowed in [(role(), False), (role(options="IN ROLE pg_monitor"), True), (app, True)]:
        for view in ("sessions", "idle_in_transaction"):
            assert server.rows(
                "SELECT query IS NOT NULL, client_addr IS NOT NULL, client_port IS NOT NULL "
                f"FROM pool_manager.{view} WHERE pid = %s", [session.info.backend_pid],
                user=user) == [(allowed,) * 3]
        assert server.value("SELECT count(*) FROM pool_manager.events WHERE rolname = %s", [app],
                            user=user) == int(allowed)
