"""Under enforce, a session may tighten a limit but not loosen it, by any route."""

import contextlib
import struct
import time

import psycopg
import pytest

from harness import WireError, wait_for
from waiting import events_of, in_wait, wait_until_gone

CATCH_FOR_EVER = """DO $$ BEGIN LOOP
    BEGIN PERFORM pg_sleep(60); EXCEPTION WHEN query_canceled THEN NULL; END;
END LOOP; END $$"""


def show(session, name="statement_timeout"):
    return session.execute(f"SHOW {name}").fetchone()[0]


def ending_of(client, *statements):
    """The FATAL error that ends a session which repeats the statements and ignores other errors."""
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        for statement in statements:
            with contextlib.suppress(OSError):
                client.send_query(statement)
            try:
                client.read_until("Z")
            except WireError as error:
                if error.severity == "FATAL":
                    return error
                try:
                    client.read_until("Z")
                except WireError as fatal:
                    return fatal
    raise AssertionError("the session was never ended")


@pytest.mark.parametrize("route", [
    "SET statement_timeout = 0",
    "SET Statement_Timeout = '1h'",
    "BEGIN; SET LOCAL statement_timeout = 0",
    "SELECT set_config('statement_timeout', '0', false)",
    "UPDATE pg_settings SET setting = '0' WHERE name = 'statement_timeout'",
    "RESET statement_timeout",
    "SET statement_timeout TO DEFAULT",
    "RESET ALL",
    "DISCARD ALL",
    "BEGIN; SET statement_timeout = '10s'; SAVEPOINT s; ROLLBACK",
])
def test_no_statement_lifts_a_limit(server, role, enforced, route):
    group = enforced("NOLOGIN", statement_timeout="1min")
    session = server.connect(role(options=f"IN ROLE {group}"), options="-c statement_timeout=0")
    assert show(session) == "1min"
    session.execute(route)
    assert show(session) == "1min"


def test_a_function_and_another_role_lift_no_limit(server, role, enforced):
    free = role(options="NOLOGIN", settings={"pool_manager.baseline": "exempt"})
    session = server.connect(enforced(f"IN ROLE {free}", lock_timeout="1s"))
    session.execute("CREATE FUNCTION pg_temp.inside() RETURNS text SET lock_timeout = 0 "
                    "LANGUAGE sql AS $$ SELECT current_setting('lock_timeout') $$")
    assert session.execute("SELECT pg_temp.inside()").fetchone() == ("1s",)
    session.execute(f"SET ROLE {free}; SET lock_timeout = 0")
    assert show(session, "lock_timeout") == "1s"


def test_a_session_may_tighten(server, enforced):
    app = enforced(statement_timeout="1min")
    session = server.connect(app)
    session.execute("SET statement_timeout = '100ms'")
    with pytest.raises(psycopg.errors.QueryCanceled):
        session.execute("SELECT pg_sleep(30)")
    assert events_of(server, app) == []


def test_a_driver_that_clears_the_timeout_gets_one_warning_and_one_event(server, enforced):
    app = enforced(statement_timeout="1min")
    for _ in range(5):
        session, notices = server.connect(app), []
        session.add_notice_handler(lambda notice: notices.append(notice.severity))
        for _ in range(3):
            session.execute("SET statement_timeout = 0")
        assert notices == ["WARNING"] and show(session) == "1min"
    assert [(e["action"], e["count"]) for e in events_of(server, app)] == [("clamp", 5)]
    server.wait_for_log(f'clamp: role "{app}"')
    assert server.log().count(f'clamp: role "{app}"') == 1


def test_each_timeout_has_its_sqlstate_and_names_the_rule(server, enforced, table):
    holder = server.connect()
    holder.execute(f"BEGIN; LOCK TABLE {table}")
    for rule, statement, sqlstate in [
            ("statement_timeout", "SELECT pg_sleep(60)", "57014"),
            ("lock_timeout", f"TABLE {table}", "55P03"),
            ("idle_in_transaction_session_timeout", "BEGIN", "25P03"),
            ("idle_session_timeout", None, "57P05"),
            ("transaction_timeout", "SELECT pg_sleep(60)", "25P04")]:
        app = enforced(**{rule: "200ms"})
        client = server.wire().login(app)
        if statement:
            client.send_query(statement)
        error = client.read_error()
        assert error.sqlstate == sqlstate
        assert f'Role "{app}" has {rule} = 200ms' in error.detail
        assert [(e["rule"], e["pid"]) for e in events_of(server, app)] \
            == [(rule, client.backend_pid)]


def test_a_silent_lock_holder_is_ended_and_its_victims_are_recorded(server, enforced, table):
    app = enforced(idle_in_transaction_session_timeout="1min")
    holder = server.wire().login(app)
    holder.query(f"BEGIN; LOCK TABLE {table}")
    waiters = [in_wait(server, server.connect(), f"TABLE {table}") for _ in range(2)]
    server.sql(f"ALTER ROLE {app} SET idle_in_transaction_session_timeout = '100ms'")
    assert holder.read_error().sqlstate == "25P03"
    assert [waiter.error() for waiter in waiters] == [None, None]
    assert [(e["action"], e["victims"]) for e in events_of(server, app)] == [("terminate", 2)]
    server.wait_for_log(f'terminate: role "{app}", rule idle_in_transaction_session_timeout, '
                        r".*age \S+ m?s, victims 2")


@pytest.mark.parametrize("statement", [
    CATCH_FOR_EVER,
    """DO $$ BEGIN BEGIN PERFORM pg_sleep(60); EXCEPTION WHEN query_canceled THEN NULL; END;
       LOOP COMMIT; END LOOP; END $$""",
])
def test_catching_the_cancel_buys_nothing(server, enforced, statement):
    client = server.wire().login(enforced(statement_timeout="200ms"))
    client.send_query(statement)
    assert client.read_error().sqlstate == "57014"


def test_work_deferred_to_the_commit_is_timed(server, enforced):
    client = server.wire().login(enforced(statement_timeout="500ms"))
    client.send_query("DECLARE c CURSOR WITH HOLD FOR SELECT pg_sleep(60)")
    error = client.read_error()
    assert (error.sqlstate, error.message) \
        == ("57014", "canceling statement due to statement timeout")


def test_a_fast_path_call_is_timed(server, enforced):
    client = server.wire().login(enforced(transaction_timeout="200ms"))
    function = server.value("SELECT 'pg_sleep(float8)'::regprocedure::oid")
    client.send("F", struct.pack("!Ihhi2sh", function, 0, 1, 2, b"60", 0))
    assert client.read_error().sqlstate == "25P04"


@pytest.mark.parametrize("statements", [
    ["SELECT pg_sleep(0.01)"],
    ["SAVEPOINT s; SELECT pg_sleep(0.01); SELECT 1/0", "ROLLBACK TO s"],
    ["SELECT pg_sleep(0.01); SELECT 1/0"],
])
def test_a_transaction_that_keeps_busy_is_ended(server, enforced, statements):
    client = server.wire().login(enforced(transaction_timeout="300ms"))
    client.query("BEGIN")
    assert ending_of(client, *statements).sqlstate == "25P04"


def test_the_native_transaction_limit_cannot_be_shed(server, enforced, role):
    name = "transaction_timeout" if server.version >= 17 else "pool_manager.transaction_timeout"
    client = server.wire().login(role(settings={name: "300ms", "pool_manager.baseline": "enforce"}))
    shed = "SET LOCAL transaction_timeout = 0" if server.version >= 17 else "RESET ALL"
    client.query(f"BEGIN; {shed}")
    assert ending_of(client, "SAVEPOINT s; SELECT 1/0", "ROLLBACK TO s; SELECT pg_sleep(0.01)") \
        .sqlstate == "25P04"


@pytest.mark.parametrize("stall", [
    lambda client: client.execute_without_sync("SELECT 1"),
    lambda client: (client.parse("SELECT 1"), client.bind()),
    lambda client: (client.query("BEGIN"), client.flush()),
    lambda client: client.send_query("CREATE TEMP TABLE t (i int); COPY t FROM STDIN"),
    lambda client: client.send_query("SELECT repeat('x', 100000) FROM generate_series(1, 100000)"),
], ids=["no sync", "no execute", "flush", "copy", "not reading"])
def test_a_stall_in_mid_protocol_meets_the_idle_limit(server, enforced, stall):
    app = enforced(idle_in_transaction_session_timeout="300ms")
    client = server.wire().login(app)
    stall(client)
    wait_until_gone(server, client.backend_pid)
    assert [(e["action"], e["rule"]) for e in events_of(server, app)] \
        == [("terminate", "idle_in_transaction_session_timeout")]


@pytest.mark.parametrize("setting", ["statement_timeout", "pool_manager.transaction_timeout"])
def test_a_client_that_stops_reading_loses_its_locks(server, enforced, table, setting):
    app = enforced()
    client = server.wire().login(app)
    client.send_query(f"LOCK TABLE {table}; "
                      "SELECT repeat('x', 100000) FROM generate_series(1, 100000)")
    wait_for(lambda: server.rows("TABLE pool_manager.idle_in_transaction"))
    waiter = in_wait(server, server.connect(), f"TABLE {table}")
    server.sql(f"ALTER ROLE {app} SET {setting} = '100ms'")
    assert waiter.error() is None


def test_a_role_cannot_alter_its_way_out(server, role, enforced):
    group = enforced("NOLOGIN", lock_timeout="1s")
    app = role(options=f"IN ROLE {group}", statement_timeout="1min")
    server.sql(f"GRANT {group} TO {app} WITH ADMIN OPTION")
    server.sql(f"CREATE DATABASE {app} OWNER {app}")
    try:
        server.sql(f"ALTER DATABASE {app} SET idle_session_timeout = '1h'")
        session = server.connect(app)
        for statement in [
                f"ALTER ROLE {app} RESET ALL",
                f"ALTER ROLE {app} RESET statement_timeout",
                "ALTER ROLE CURRENT_USER SET statement_timeout = 0",
                f"ALTER ROLE {app} SET lock_timeout = '2s'",
                f"ALTER ROLE {app} SET lock_timeout = '1s'",
                f"ALTER ROLE {app} IN DATABASE postgres SET statement_timeout = '1h'",
                f"ALTER ROLE {app} SET pool_manager.baseline = 'exempt'",
                f"DO $$ BEGIN EXECUTE 'ALTER ROLE {app} RESET ALL'; END $$",
                f"SET LOCAL ROLE {group}; ALTER ROLE {group} RESET ALL",
                f"ALTER DATABASE {app} RESET ALL",
                f"ALTER DATABASE {app} SET idle_session_timeout = 0"]:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                session.execute(statement)
        with contextlib.suppress(psycopg.errors.InsufficientPrivilege):
            session.execute(f"REVOKE {group} FROM {app}")  # from 16, a no-op for another's grant
        assert server.value("SELECT pg_has_role(%s, %s, 'member')", [app, group])
        session.execute(f"ALTER ROLE {app} SET statement_timeout = '30s'")
        session.execute(f"ALTER ROLE {app} SET work_mem = '8MB'")
    finally:
        server.sql(f"DROP DATABASE {app} WITH (FORCE)")


def test_a_migration_may_lift_its_lock_limit_and_nothing_else(server, role, table):
    migrator = role()
    server.sql("SELECT pool_manager.set_baseline(%s, 'migration', lock_timeout => '100ms')",
               [migrator])
    server.sql(f"ALTER TABLE {table} OWNER TO {migrator}; "
               f"GRANT CREATE ON SCHEMA public TO {migrator}")
    writer, session = server.connect(), server.connect(migrator)
    writer.execute(f"BEGIN; UPDATE {table} SET id = 2")
    session.execute("SET lock_timeout = 0; SET idle_in_transaction_session_timeout = 0")
    assert show(session, "idle_in_transaction_session_timeout") == "5min"
    index = in_wait(server, session, f"CREATE INDEX CONCURRENTLY ON {table} (id)")
    wait_for(lambda: server.value("SELECT waiting_for > '0.5s' FROM pool_manager.blocking"))
    writer.execute("COMMIT")
    assert index.error() is None
    server.sql(f"ALTER TABLE {table} OWNER TO postgres")


def test_a_privileged_session_can_tighten_the_transaction_that_it_is_in(server, enforced):
    session = server.connect(enforced("SUPERUSER", transaction_timeout="1min"))
    session.execute("BEGIN; SET LOCAL pool_manager.transaction_timeout = '50ms'")
    with pytest.raises(psycopg.Error, match="transaction timeout"):
        session.execute("SELECT pg_sleep(30)")
