"""Each finding appears with its cause, and goes when its fix is run as printed."""

import re
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from diagnosis import cure, finding, findings
from harness import Endpoint, free_port, pgbouncer_path, wait_for
from waiting import stopped_worker


@pytest.fixture(scope="module")
def shared_server(make_module_server):
    return make_module_server({
        "max_connections": 50, "max_prepared_transactions": 2, "pool_manager.cores": 1,
        "pool_manager.idle_warn_after": "20ms"})


@pytest.fixture
def background(server):
    """background(session, query) starts a statement that may wait."""
    with ThreadPoolExecutor(8) as threads:
        yield lambda session, query: threads.submit(session.execute, query)
        server.sql("SELECT pg_terminate_backend(pid) FROM pool_manager.sessions"
                   " WHERE pid <> pg_backend_pid()")


def subject(session):
    return f"pid {session.info.backend_pid}"


def test_a_healthy_server_shows_nothing_above_notice(make_server):
    server = make_server()
    server.sql("CREATE ROLE app LOGIN; CREATE ROLE monitor LOGIN IN ROLE pg_monitor;"
               " SELECT pool_manager.set_baseline('monitor', 'monitoring')")
    for profile in "application", "interactive", "migration", "maintenance":
        server.sql(f"CREATE ROLE {profile}; CREATE ROLE {profile}_user LOGIN IN ROLE {profile};"
                   f" SELECT pool_manager.set_baseline('{profile}', '{profile}')")
    sessions = [server.connect("app") for _ in range(10)]
    assert set(server.rows("SELECT severity, code, subject FROM pool_manager.findings"
                           " WHERE code <> 'keepalives_slow'")) == {
        ("notice", "role_without_timeouts", "app"), ("notice", "missing_application_name", "app")}
    assert server.value("SELECT sessions FROM pool_manager.status") == len(sessions) + 1


def test_an_application_that_fills_the_server_is_named_at_80_percent(server, role):
    app = role()
    sessions = [server.connect(app) for _ in range(38)]
    wait_for(lambda: server.value("SELECT sessions FROM pool_manager.status") == 39)
    assert not findings(server, "slots_nearly_full")
    sessions.append(server.connect(app))
    found = finding(server, "slots_nearly_full", app)
    assert found["severity"] == "warning" and "40 of 50" in found["detail"]
    cure(server, found)
    with pytest.raises(psycopg.OperationalError, match="max_slots"):
        server.connect(app)


def test_a_mostly_idle_pool(server, role):
    app = role()
    sessions = [server.connect(app) for _ in range(25)]
    found = finding(server, "mostly_idle_pool", app)
    assert f"holds {len(sessions)} connections" in found["detail"]
    assert float(re.search(r"in the last ([\d.]+) s;", found["detail"])[1]) >= 2
    cure(server, found)


@pytest.mark.parametrize("place", ["", "IN DATABASE postgres"])
def test_more_active_sessions_than_twice_the_cores(server, role, background, place):
    app = role(settings={"pool_manager.queue_timeout": 0})
    server.sql(f"ALTER ROLE {app} {place} SET pool_manager.max_active = 50")
    sessions = [server.connect(app) for _ in range(4)]

    def start_work():
        return [background(session, "SELECT pg_sleep(100)") for session in sessions]

    work = start_work()
    server.psql(finding(server, "too_many_active", app)["fix"])
    wait_for(lambda: server.value("SELECT sum(active) FROM pool_manager.connections"
                                  " WHERE rolname = %s", [app]) == 4)
    for session, statement in zip(sessions, work):
        session.cancel()
        assert statement.exception()
    start_work()
    wait_for(lambda: server.value("SELECT waiting FROM pool_manager.queues WHERE rolname = %s",
                                  [app]))
    wait_for(lambda: not findings(server, "too_many_active"))


def test_no_limit_is_proposed_for_a_superuser(server, role, background):
    root = role(options="SUPERUSER")
    for _ in range(4):
        background(server.connect(root), "SELECT pg_sleep(100)")
    server.psql(finding(server, "too_many_active", root)["fix"])
    assert not server.rows("SELECT FROM pool_manager.queues WHERE rolname = %s", [root])


def test_a_login_storm_names_the_role_and_application_after_it_has_left(make_server):
    port = free_port()
    server = make_server({"pool_manager.pooler_port": port,
                          "pool_manager.pooler_path": pgbouncer_path()})
    server.sql("CREATE ROLE app LOGIN")

    def storm(endpoint):
        with ThreadPoolExecutor(10) as threads:
            list(threads.map(lambda _: endpoint.sql("SELECT", user="app", application_name="pod"),
                             range(120)))

    wait_for(lambda: storm(server) or findings(server, "connection_storm", "app"))
    for code in "connection_storm", "connection_churn":
        found = finding(server, code, "app")
        assert 'application "pod"' in found["detail"] and f"port {port}" in found["fix"]
    server.psql(found["fix"])
    wait_for(lambda: Endpoint(port).admits("app"))
    server.sql("SELECT pool_manager.reset_stats()")
    storm(Endpoint(port))
    assert not findings(server, "connection_storm") + findings(server, "connection_churn")


@pytest.mark.parametrize("settings", [
    {}, {"statement_timeout": "1min"}, {"idle_in_transaction_session_timeout": "1min"}])
def test_a_login_role_without_timeouts(server, role, settings):
    app = role("it's \"odd\" */ \\\n--", settings=settings)
    cure(server, finding(server, "role_without_timeouts", app))
    for name, value in settings.items():
        assert server.value(f"SHOW {name}", user=app) == value


def test_a_database_covers_only_the_roles_that_keep_to_it(make_server):
    server = make_server()
    server.sql("CREATE ROLE app LOGIN; ALTER DATABASE template1 SET statement_timeout = '9s';"
               "ALTER DATABASE template1 SET idle_in_transaction_session_timeout = '9s'")
    assert findings(server, "role_without_timeouts", "app")
    server.sql("SELECT", user="app", dbname="template1")
    assert not findings(server, "role_without_timeouts", "app")
    server.sql("SELECT", user="app")
    assert findings(server, "role_without_timeouts", "app")


def test_the_missing_timeout_is_put_in_order(server, role):
    app = role(lock_timeout="10s", idle_in_transaction_session_timeout="1min")
    cure(server, finding(server, "role_without_timeouts", app))
    assert not findings(server, "timeouts_out_of_order", app)


def test_the_servers_own_timeouts_in_the_wrong_order_are_one_finding(make_server):
    server = make_server(lock_timeout="2min", statement_timeout="1min")
    server.sql("CREATE ROLE one LOGIN; CREATE ROLE two LOGIN")
    [found] = findings(server, "timeouts_out_of_order")
    assert found["subject"] == "server"
    cure(server, found)


@pytest.mark.parametrize("shorter, longer", [
    ("lock_timeout", "statement_timeout"),
    ("statement_timeout", "pool_manager.transaction_timeout"),
    ("idle_in_transaction_session_timeout", "pool_manager.transaction_timeout")])
@pytest.mark.parametrize("place", ["", "IN DATABASE postgres"])
def test_timeouts_in_the_wrong_order(server, role, shorter, longer, place):
    app = role(settings={shorter: "5s", longer: "10s"})
    assert not findings(server, "timeouts_out_of_order", app)
    server.sql(f"ALTER ROLE {app} {place} SET {shorter} = '1min'")
    found = finding(server, "timeouts_out_of_order", app)
    assert place in found["fix"]
    cure(server, found)


def test_timeouts_on_a_group_do_nothing_until_it_is_enforced(server, role):
    group = role("group", "NOLOGIN", statement_timeout="7s")
    member = role(options=f"IN ROLE {group}")
    assert server.value("SHOW statement_timeout", user=member) == "0"
    found = finding(server, "group_settings_unused", group)
    assert found["severity"] == "warning" and "do nothing for 1 member" in found["detail"]
    cure(server, found)
    assert server.value("SHOW statement_timeout", user=member) == "7s"


def test_a_group_that_is_observed_on_purpose_is_no_finding(server, role):
    group = role("group", "NOLOGIN", {"pool_manager.baseline": "observe"}, statement_timeout="7s")
    role(options=f"IN ROLE {group}")
    assert not findings(server, "group_settings_unused", group)


def test_other_settings_on_a_group_reach_no_one(server, role):
    group = role("group", "NOLOGIN", work_mem="1MB")
    role(options=f"IN ROLE {group}")
    cure(server, finding(server, "group_settings_unused", group))


def test_sessions_without_an_application_name(server, role):
    app = role()
    with server.connect(app):
        server.psql(finding(server, "missing_application_name", app)["fix"])
    with server.connect(app):
        wait_for(lambda: not findings(server, "missing_application_name", app))


def test_no_slot_is_kept_for_monitoring(server, role):
    cure(server, finding(server, "no_monitoring_reserve", "server"))
    monitor = role(options="IN ROLE pg_monitor")
    cure(server, finding(server, "no_monitoring_reserve", monitor))
    server.sql("DROP ROLE monitoring")


@pytest.mark.parametrize("code, setting, value", [
    ("keepalives_slow", "tcp_keepalives_idle", "2h"),
    ("memory_overcommitted", "work_mem", "1TB"),
    ("enforcement_off", "pool_manager.enabled", "off")])
def test_a_server_setting_is_judged_whatever_the_reader_has_set(server, role, code, setting, value):
    monitor = role(options="IN ROLE pg_monitor", tcp_keepalives_idle=60, work_mem="1MB")
    server.configure({setting: value})
    try:
        cure(server, finding(server, code, "server", user=monitor))
    finally:
        server.sql("ALTER SYSTEM RESET ALL")
        server.configure({setting: None})


def test_a_stalled_worker(server):
    with stopped_worker(server) as worker:
        found = finding(server, "worker_stalled", "server")
        server.psql(found["fix"])
    assert found["severity"] == "critical"
    wait_for(lambda: server.value("SELECT worker_pid <> %s FROM pool_manager.status", [worker])
             and not findings(server, "worker_stalled"))


def test_an_idle_transaction_is_named_but_a_dump_is_not(server, role):
    app, dump = role(), role(settings={"pool_manager.baseline": "exempt"})
    sessions = [server.connect(name, autocommit=False) for name in (dump, app)]
    for session in sessions:
        session.execute("SELECT txid_current()")
    cure(server, finding(server, "idle_transaction", subject(sessions[1])))
    assert not findings(server, "idle_transaction")


def test_the_fix_reaches_an_exempt_role_that_blocks_others(server, role, background):
    dump = server.connect(role(settings={"pool_manager.baseline": "exempt"}), autocommit=False)
    dump.execute("SELECT pg_advisory_xact_lock(4)")
    victim = background(server.connect(), "SELECT pg_advisory_xact_lock(4)")
    cure(server, finding(server, "idle_transaction", subject(dump)))
    victim.result()


def test_a_fix_spares_the_next_transaction(server):
    session = server.connect(autocommit=False)
    session.execute("SELECT 1")
    fix = finding(server, "idle_transaction", subject(session))["fix"]
    session.commit()
    session.execute("SELECT 1")
    assert server.value(fix) is False
    session.commit()


def test_an_old_transaction_that_holds_back_vacuum(server, role, background):
    session = server.connect(role())
    keeper, victim = server.connect(), server.connect(role())
    keeper.execute("SELECT pg_advisory_lock(5)")
    background(victim, "SELECT pg_advisory_xact_lock(5)")
    wait_for(lambda: server.rows("TABLE pool_manager.blocking"))
    background(session, "SELECT pg_sleep(100)")
    cure(server, finding(server, "old_transaction", subject(session)))
    assert not findings(server, "old_transaction", subject(victim))


def test_a_forgotten_prepared_transaction(server, background):
    server.sql("BEGIN; SELECT pg_advisory_xact_lock(1); PREPARE TRANSACTION 'it''s lost'")
    assert finding(server, "prepared_transaction", "it's lost")["severity"] == "warning"
    victim = background(server.connect(), "SELECT pg_advisory_xact_lock(1)")
    found = finding(server, "prepared_transaction", "it's lost", severity="critical")
    assert "blocks 1 session" in found["detail"]
    cure(server, found)
    victim.result()


def test_an_idle_holder_of_an_advisory_lock_is_flagged_once_others_wait(server, role, background):
    holder = server.connect(role())
    holder.execute("SELECT pg_advisory_lock(2)")
    assert not findings(server, "idle_lock_holder")
    victim = background(server.connect(), "SELECT pg_advisory_xact_lock(2)")
    found = finding(server, "idle_lock_holder", subject(holder))
    assert "advisory lock that has blocked 1 session" in found["detail"]
    cure(server, found)
    victim.result()


def test_a_running_statement_that_blocks_others(server, role, background):
    holder = server.connect(role())
    background(holder, "SELECT pg_advisory_xact_lock(3), pg_sleep(100)")
    wait_for(lambda: server.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"))
    victim = background(server.connect(), "SELECT pg_advisory_xact_lock(3)")
    cure(server, finding(server, "blocking_statement", subject(holder)))
    victim.result()
