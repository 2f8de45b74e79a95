"""An action applies to the very transaction that broke the rule, or not at all."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import WireError, wait_for
from waiting import Background, events_of, in_wait, is_alive, outlast, wait_until_gone

STRICT = {"statement_timeout": "100ms", "idle_in_transaction_session_timeout": "100ms",
          "transaction_timeout": "100ms"}


def token_of(server, pid):
    return server.value("SELECT transaction_token FROM pool_manager.sessions WHERE pid = %s", [pid])


def test_terminate_spares_the_transaction_after_the_one_that_was_read(server, role):
    session = server.connect(role())
    pid = session.info.backend_pid
    session.execute("BEGIN")
    wait_for(lambda: server.rows("TABLE pool_manager.idle_in_transaction"))
    session.execute("COMMIT; BEGIN")
    server.sql("SELECT FROM pool_manager.sessions WHERE pid = pg_backend_pid()")
    assert server.value("SELECT pool_manager.terminate(%s)", [pid]) is False
    session.execute("SELECT 1")

    assert wait_for(lambda: server.value(
        "SELECT pool_manager.terminate(pid) FROM pool_manager.idle_in_transaction")) is True
    with pytest.raises(psycopg.OperationalError, match="administrator command"):
        session.execute("SELECT 1")


def test_a_session_that_was_read_idle_is_spared_once_it_works(server, role):
    session = server.connect(role())
    pid = session.info.backend_pid
    token = token_of(server, pid)
    session.execute("BEGIN")
    assert server.value("SELECT pool_manager.terminate(%s, %s)", [pid, token]) is False
    session.execute("COMMIT")
    wait_for(lambda: server.value("SELECT pool_manager.terminate(%s, %s)",
                                  [pid, token_of(server, pid)], application_name="another"))
    wait_until_gone(server, pid)


def test_cancel_needs_a_read_and_a_running_statement(server, role):
    app = role()
    sleeper = in_wait(server, server.connect(app), "SELECT pg_sleep(60)", "Timeout")
    cancel = f"SELECT pool_manager.cancel({sleeper.pid})"
    assert server.value(cancel, application_name="has read nothing") is False
    assert server.value(f"TABLE pool_manager.sessions; {cancel}") is True
    assert sleeper.error().sqlstate == "57014"
    assert server.value(f"TABLE pool_manager.sessions; {cancel}") is False
    sleeper.connection.execute("SELECT 1")
    assert [(e["action"], e["rule"]) for e in events_of(server, app)] \
        == [("cancel", "administrator")]


def test_a_granted_terminate_does_not_reach_other_roles(server, role):
    operator, victim = role(), server.connect(role())
    server.sql(f"GRANT EXECUTE ON FUNCTION pool_manager.terminate TO {operator}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="signal"):
        server.sql("SELECT pool_manager.terminate(pid) FROM pool_manager.sessions WHERE pid = %s",
                   [victim.info.backend_pid], user=operator)


def test_maintenance_roles_and_plain_idle_sessions_are_never_touched(server, role, enforced):
    group = enforced("NOLOGIN", **STRICT)
    backup, app = role(options=f"IN ROLE {group}"), role()
    server.sql("SELECT pool_manager.set_baseline(%s, 'maintenance')", [backup])
    server.sql("SELECT pool_manager.set_baseline(%s)", [app])
    dump, idle = server.connect(backup), server.connect(app)
    superuser = server.connect(role(options=f"SUPERUSER IN ROLE {group}"))
    for session in (dump, superuser):
        session.execute("BEGIN; SELECT pg_sleep(0.3)")
    outlast(server, 0.3)
    assert server.value("SELECT pool_manager.terminate(pid) FROM pool_manager.sessions "
                        "WHERE rolname = %s", [backup]) is False
    for session in (dump, superuser, idle):
        session.execute("SELECT 1")
    assert events_of(server, backup) == []


def test_walsenders_are_neither_flagged_nor_limited(server, role, enforced):
    group = enforced("NOLOGIN", **STRICT)
    server.sql(f"ALTER ROLE {group} SET pool_manager.max_slots = 1")
    replicator = role(options=f"REPLICATION IN ROLE {group}")
    senders = [server.wire().login(replicator, replication="database") for _ in range(2)]
    senders[0].query("BEGIN; SELECT pg_sleep(0.3)")
    outlast(server, 0.3)
    assert server.rows("SELECT FROM pool_manager.sessions WHERE rolname = %s", [replicator]) == []
    senders[0].query("COMMIT")
    assert events_of(server, replicator) == []


def test_a_prepared_transaction_is_never_resolved(server, enforced, table):
    session = server.connect(enforced(transaction_timeout="1s", idle_blocker_timeout="50ms"))
    session.execute(f"BEGIN; LOCK TABLE {table}; PREPARE TRANSACTION 'kept'")
    waiter = in_wait(server, server.connect(), f"TABLE {table}")
    outlast(server, 1)
    session.execute("COMMIT PREPARED 'kept'")
    assert waiter.error() is None


def test_a_slow_but_steady_copy_is_not_a_stall(server, enforced, table):
    session = server.wire().login(enforced(idle_in_transaction_session_timeout="1s"))
    session.send_query(f"COPY {table} FROM STDIN")
    for _ in range(30):
        session.send("d", b"1\n")
        server.sql("SELECT pg_sleep(0.05)")
    session.send("c")
    session.read_until("Z")


@pytest.mark.parametrize("two_phase", [False, True])
def test_a_commit_that_waits_for_a_standby_is_never_hit(make_server, two_phase):
    server = make_server({"max_prepared_transactions": 1,
                          "synchronous_standby_names": "absent", "synchronous_commit": "local"})
    server.sql("CREATE ROLE app LOGIN; ALTER ROLE app SET pool_manager.baseline = 'enforce'")
    session = server.connect("app")
    session.execute("BEGIN; SELECT lo_create(0)")
    if two_phase:
        session.execute("PREPARE TRANSACTION 'slow'")
    session.execute("SET synchronous_commit = on")
    commit = in_wait(server, session, "COMMIT PREPARED 'slow'" if two_phase else "COMMIT", "IPC")
    server.sql("SELECT pool_manager.set_baseline('app', statement_timeout => '50ms', "
               "transaction_timeout => '100ms')")
    outlast(server, 0.3)
    token = token_of(server, commit.pid)
    assert server.rows("SELECT pool_manager.cancel(%s, %s), pool_manager.terminate(%s, %s)",
                       [commit.pid, token] * 2) == [(False, False)]
    server.configure(synchronous_standby_names="")
    assert commit.error() is None


def test_each_transaction_of_a_procedure_or_a_batch_has_its_own_limit(server, enforced):
    app = enforced(transaction_timeout="1s")
    loop = "DO $$ BEGIN FOR i IN 1..15 LOOP PERFORM pg_sleep(0.1); {}; END LOOP; END $$"
    runs = [Background(server.connect(app), statement) for statement in (
        loop.format("COMMIT"), loop.format("ROLLBACK"), "BEGIN; SELECT pg_sleep(0.1); END;" * 15)]
    assert [run.error() for run in runs] == [None] * 3
    assert is_alive(server, runs[0].pid)


@pytest.mark.timeout(600)
def test_100000_transactions_near_their_limit_hit_no_bystander(make_server):
    """Every transaction that is ended was over its limit, or was the very one an administrator
    saw; and whether it committed is exactly what its client was told."""
    limit, clients, each = 0.02, 50, 2000
    server = make_server()
    server.sql("CREATE ROLE app LOGIN; CREATE UNLOGGED TABLE done (id int);"
               "GRANT ALL ON done TO app")
    server.sql("SELECT pool_manager.set_baseline('app', transaction_timeout => '20ms')")
    committed, ended, aimed_at, finished = set(), {}, set(), threading.Event()

    def work(number):
        chance, client = random.Random(number), server.wire().login("app")
        for serial in range(number * each, (number + 1) * each):
            # Most finish just inside the limit, some on it and some just outside.
            pause = limit * (chance.uniform(0.9, 1.1) if serial % 50 == 0 else 0.6)
            start = time.monotonic()
            try:
                client.query(f"/*{serial}*/ INSERT INTO done "
                             f"SELECT {serial} FROM pg_sleep({pause})")
                committed.add(serial)
            except WireError as error:
                ended[serial] = (error.sqlstate, time.monotonic() - start)
                client.close()
                client = server.wire().login("app")

    def administer():
        admin = server.connect()
        while not finished.wait(0.02):
            for pid, query in admin.execute(
                    "SELECT pid, query FROM pool_manager.sessions WHERE rolname = 'app' "
                    "AND wait_event = 'PgSleep' ORDER BY transaction_age DESC LIMIT 1").fetchall():
                if admin.execute(f"SELECT pool_manager.terminate({pid})").fetchone()[0]:
                    aimed_at.add(int(query[2:query.index("*/")]))

    with ThreadPoolExecutor(clients + 1) as threads:
        administrator = threads.submit(administer)
        try:
            list(threads.map(work, range(clients)))
        finally:
            finished.set()
        administrator.result()

    assert set(server.column("SELECT id FROM done")) == committed
    timed_out = [age for sqlstate, age in ended.values() if sqlstate == "25P04"]
    assert len(timed_out) > 100 and min(timed_out) >= limit
    assert {serial for serial, (sqlstate, _) in ended.items() if sqlstate != "25P04"} <= aimed_at
    assert aimed_at and aimed_at.isdisjoint(committed)
