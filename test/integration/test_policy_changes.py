"""Policy reaches group members and open sessions."""

import hashlib

import psycopg
import pytest

from harness import wait_for
from waiting import Background, events_of, in_wait, is_alive, outlast, wait_for_setting


def baselines(server, role):
    return server.rows("SELECT datname, setting, value, source, enforced "
                       "FROM pool_manager.baselines WHERE rolname = %s AND duration IS NOT NULL "
                       "ORDER BY datname NULLS FIRST, setting", [role])


def test_nested_groups_reach_their_members_and_the_most_specific_wins(server, role, enforced):
    outer = enforced("NOLOGIN", statement_timeout="20s", lock_timeout="9s")
    inner = role(options=f"NOLOGIN IN ROLE {outer}", statement_timeout="30s", lock_timeout="2s")
    app = role(options=f"IN ROLE {inner}")
    server.sql(f"ALTER ROLE {app} IN DATABASE template1 SET lock_timeout = '1min'")
    assert baselines(server, app) == [
        (None, "lock_timeout", "2s", f'group "{inner}"', True),
        (None, "statement_timeout", "20s", f'group "{outer}"', True),
        ("template1", "lock_timeout", "1min", f'role "{app}" in database "template1"', True)]
    limits = "SELECT current_setting('statement_timeout'), current_setting('lock_timeout')"
    assert server.rows(limits, user=app) == [("20s", "2s")]
    assert server.rows(limits, user=app, dbname="template1") == [("20s", "1min")]


def test_open_sessions_follow_stricter_looser_and_removed_limits(server, role, enforced):
    group = enforced("NOLOGIN", statement_timeout="1min")
    app = role()
    session, chooser = server.connect(app), server.connect(app)
    chooser.execute("SET statement_timeout = '2min'; BEGIN")
    for change, default, chosen in [
            (f"GRANT {group} TO {app}", "1min", "1min"),
            (f"ALTER ROLE {group} SET statement_timeout = '10s'", "10s", "10s"),
            (f"ALTER ROLE {group} SET statement_timeout = '5min'", "5min", "2min"),
            (f"SELECT pool_manager.set_baseline('{app}')", "5s", "5s"),
            (f"SELECT pool_manager.reset_baseline('{app}')", "5min", "2min"),
            (f"REVOKE {group} FROM {app}", "0", "2min")]:
        server.sql(change)
        wait_for_setting(session, "statement_timeout", default)
        wait_for_setting(chooser, "statement_timeout", chosen)


def test_values_saved_before_a_change_are_clamped_when_they_return(server, role):
    app = role()
    session = server.connect(app)
    session.execute("SET lock_timeout = '1h'")
    session.execute("BEGIN; SET LOCAL lock_timeout = '2h'; SAVEPOINT s; SET lock_timeout = '3h'")
    server.sql("SELECT pool_manager.set_baseline(%s)", [app])
    wait_for_setting(session, "lock_timeout", "3s")
    for statement in ("ROLLBACK TO s", "COMMIT", "RESET ALL"):
        session.execute(statement)
        assert session.execute("SHOW lock_timeout").fetchone() == ("3s",)


@pytest.mark.parametrize("setting, sqlstate", [
    ("idle_in_transaction_session_timeout", "25P03"),
    ("pool_manager.transaction_timeout", "25P04"),
    ("idle_session_timeout", "57P05")])
def test_a_new_limit_reaches_a_session_that_is_already_idle(server, enforced, setting, sqlstate):
    app = enforced()
    client = server.wire().login(app)
    if sqlstate != "57P05":
        client.query("BEGIN")
    server.sql(f"ALTER ROLE {app} SET {setting} = '100ms'")
    assert client.read_error().sqlstate == sqlstate


def test_a_new_limit_reaches_running_statements(server, enforced, table):
    app = enforced()
    holder = server.connect()
    holder.execute(f"BEGIN; LOCK TABLE {table}")
    waiter = in_wait(server, server.connect(app), f"TABLE {table}")
    sleeper = in_wait(server, server.connect(app), "SELECT pg_sleep(60)", "Timeout")
    server.sql(f"ALTER ROLE {app} SET lock_timeout = '10ms'")
    assert waiter.error().sqlstate == "55P03"
    server.sql(f"ALTER ROLE {app} SET statement_timeout = '10ms'")
    assert sleeper.error().sqlstate == "57014"


def test_a_looser_limit_saves_transactions_that_are_already_open(server, role):
    native = "transaction_timeout" if server.version >= 17 else "pool_manager.transaction_timeout"
    app = role(settings={"idle_in_transaction_session_timeout": "1800ms", native: "2s",
                         "pool_manager.baseline": "enforce"})
    idle, busy = server.connect(app), server.connect(app)
    idle.execute("BEGIN")
    running = Background(busy, "SELECT pg_sleep(2.3)")
    server.sql(f"ALTER ROLE {app} SET idle_in_transaction_session_timeout = '1h'; "
               f"ALTER ROLE {app} SET {native} = '2h'")
    assert running.error() is None
    idle.execute("COMMIT")


def test_leaving_enforcement_restores_postgresqls_own_transaction_timeout(server, role):
    """Before 17 there is none, and ours keeps its value but is only observed."""
    ours = "pool_manager.transaction_timeout"
    name = "transaction_timeout" if server.version >= 17 else ours
    app = role(settings={name: "2h", ours: "1h", "pool_manager.baseline": "enforce"})
    session = server.connect(app)
    wait_for_setting(session, name, "1h")
    server.sql(f"ALTER ROLE {app} SET pool_manager.baseline = observe")
    wait_for_setting(session, name, server.value(f"SHOW {name}", user=app))
    assert server.value(f"SHOW {name}", user=app) == ("1h" if name == ours else "2h")


def test_an_uncommitted_change_does_nothing_and_a_prepared_one_waits(server, enforced):
    app = enforced()
    session, admin = server.connect(app), server.connect()
    change = f"BEGIN; ALTER ROLE {app} SET statement_timeout = '1min'"
    for ending in ("ROLLBACK", "PREPARE TRANSACTION 'policy'"):
        admin.execute(f"{change}; TABLE pool_manager.baselines")
        assert server.value("SHOW statement_timeout", user=app) == "0"
        admin.execute(ending)
        outlast(server, 0)
        assert session.execute("SHOW statement_timeout").fetchone() == ("0",)
    admin.execute("COMMIT PREPARED 'policy'")
    wait_for_setting(session, "statement_timeout", "1min")


def test_settings_too_long_for_their_catalog_row_are_read(server, enforced):
    app = enforced()
    session = server.connect(app)
    noise = "".join(hashlib.sha256(bytes([i])).hexdigest() for i in range(200))
    for limit, ballast in [("1min", noise), ("2min", noise + "x" * 100_000)]:
        server.sql(f"ALTER ROLE {app} SET app.ballast = '{ballast}'")
        server.sql("VACUUM FULL pg_db_role_setting")
        server.sql(f"ALTER ROLE {app} SET statement_timeout = '{limit}'")
        wait_for_setting(session, "statement_timeout", limit)


def test_under_observe_breaches_are_recorded_and_nothing_is_touched(server, role):
    group = role(options="NOLOGIN", statement_timeout="100ms",
                 idle_in_transaction_session_timeout="100ms",
                 settings={"pool_manager.transaction_timeout": "100ms"})
    app = role(options=f"IN ROLE {group}")
    assert {row[-1] for row in baselines(server, app)} == {False}
    session = server.connect(app)
    session.execute("BEGIN; SELECT pg_sleep(1)")
    wait_for(lambda: len(events_of(server, app)) == 3)
    session.execute("COMMIT")
    assert {(e["action"], e["rule"]) for e in events_of(server, app)} == {
        ("observe", "statement_timeout"), ("observe", "transaction_timeout"),
        ("observe", "idle_in_transaction_session_timeout")}


def test_an_idle_blocker_is_ended_only_while_others_wait(server, enforced, table):
    holder = server.wire().login(enforced(idle_blocker_timeout="200ms"))
    holder.query(f"BEGIN; LOCK TABLE {table}")
    outlast(server, 0.3)
    assert is_alive(server, holder.backend_pid)

    start = server.value("SELECT clock_timestamp()")
    waited = server.value(f"SELECT clock_timestamp() FROM {table}") - start
    assert waited.total_seconds() >= 0.2
    error = holder.read_error()
    assert error.sqlstate == "25P03" and "idle_blocker_timeout = 200ms" in error.detail


def test_a_blocker_that_is_working_is_left_alone(server, enforced, table):
    holder = server.connect(enforced(idle_blocker_timeout="100ms"))
    working = in_wait(server, holder, f"LOCK TABLE {table}; SELECT pg_sleep(0.7)", "Timeout")
    server.sql(f"TABLE {table}")
    assert working.error() is None


def test_postgresql_conf_is_the_last_resort_and_spares_superusers(make_server):
    server = make_server({"pool_manager.baseline": "enforce", "lock_timeout": "9s"})
    server.sql("CREATE ROLE app LOGIN")
    session = server.connect("app", options="-c lock_timeout=0")
    wait_for_setting(session, "lock_timeout", "9s")
    server.configure(lock_timeout="7s")
    wait_for_setting(session, "lock_timeout", "7s")
    assert baselines(server, "app") == [(None, "lock_timeout", "7s", "postgresql.conf", True)]
    server.sql("ALTER DATABASE postgres SET lock_timeout = '8s'")
    wait_for_setting(session, "lock_timeout", "8s")
    assert server.value("SET lock_timeout = 0; SHOW lock_timeout") == "0"

    server.sql("ALTER ROLE postgres SET pool_manager.baseline = 'enforce'; "
               "ALTER ROLE postgres SET statement_timeout = '200ms'")
    with pytest.raises(psycopg.errors.QueryCanceled):
        server.sql("SELECT pg_sleep(60)", options="-c statement_timeout=0")


def test_a_looser_limit_saves_statements_that_are_already_running(server, enforced, table):
    sleeps, waits = enforced(statement_timeout="2s"), enforced(lock_timeout="2s")
    holder = server.connect()
    holder.execute(f"BEGIN; LOCK TABLE {table}")
    waiter = in_wait(server, server.connect(waits), f"TABLE {table}")
    sleeper = in_wait(server, server.connect(sleeps), "SELECT pg_sleep(2.2)", "Timeout")
    server.sql(f"ALTER ROLE {sleeps} SET statement_timeout = '1min'; "
               f"ALTER ROLE {waits} SET lock_timeout = '3s'")
    assert sleeper.error() is None
    assert "lock_timeout = 3s" in waiter.error().diag.message_detail


def test_set_baseline_warns_of_settings_that_outrank_it(server, role):
    group = role(options="NOLOGIN")
    app = role(options=f"IN ROLE {group}", statement_timeout=0)
    admin, hints = server.connect(), []
    admin.add_notice_handler(lambda notice: hints.append(notice.message_hint))
    admin.execute("SELECT pool_manager.set_baseline(%s)", [group])
    server.sql(hints[0])
    assert server.value("SHOW statement_timeout", user=app) == "5s"
