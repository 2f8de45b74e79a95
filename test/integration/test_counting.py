"""The totals are exact: they count what the clients count."""

from datetime import timedelta

import psycopg
import pytest

from harness import WireError, wait_for
from waiting import outlast, wait_until_gone


def totals(server, role):
    return server.records("SELECT * FROM pool_manager.totals WHERE rolname = %s", [role])[0]


@pytest.mark.parametrize("protocol", ["simple", "extended", "prepared"])
def test_counts_equal_those_of_pgbench(server, role, protocol):
    app = role()
    server.pgbench("-n", "-c3", "-t50", "-M", protocol, user=app,
                   script="BEGIN;\nSELECT 1;\nCOMMIT;\nSELECT 2;\n")
    counted = totals(server, app)
    assert (counted["transactions"], counted["statements"], counted["rollbacks"]) == (300, 600, 0)
    assert counted["logins"] == 4  # pgbench connects once more, to set up


@pytest.mark.parametrize("statements, transactions, rollbacks", [
    (["SELECT 1; SELECT 2"], 1, 0),
    (["BEGIN; SELECT 1; COMMIT; BEGIN; ROLLBACK"], 2, 1),
    (["BEGIN", "COMMIT AND CHAIN", "ROLLBACK AND CHAIN", "COMMIT"], 3, 1),
    (["BEGIN", "SELECT 1/0", "SELECT 1", "COMMIT"], 1, 1),
    (["BEGIN", "SAVEPOINT s", "SELECT 1/0", "ROLLBACK TO s", "COMMIT"], 1, 0),
    (["SELEC"], 1, 1),
    (["DO $$ BEGIN COMMIT; ROLLBACK; COMMIT; END $$"], 1, 0),
    (["BEGIN", "PREPARE TRANSACTION 'counted'", "COMMIT PREPARED 'counted'"], 2, 0),
])
def test_a_transaction_is_what_the_client_would_call_one(server, role, statements, transactions,
                                                         rollbacks):
    app = role()
    client = server.wire().login(app)
    for statement in statements:
        try:
            client.query(statement)
        except WireError:
            client.read_until("Z")
    counted = totals(server, app)
    assert (counted["transactions"], counted["rollbacks"]) == (transactions, rollbacks)


def test_each_sync_of_a_pipeline_is_one_transaction(server, role):
    app = role()
    client = server.wire().login(app)
    for _ in range(3):
        client.execute_without_sync("SELECT 1")
        client.execute_without_sync("SELECT 2")
        client.sync()
        client.read_until("Z")
    assert totals(server, app)["transactions"] == 3


@pytest.mark.parametrize("track_activities", ["on", "off"])
def test_hold_time_includes_the_pauses_inside_a_transaction_only(server, role, track_activities):
    app = role(track_activities=track_activities)
    session = server.connect(app)
    server.sql("SELECT pg_sleep(0.2)")
    start = server.value("SELECT clock_timestamp()")
    session.execute("BEGIN; SELECT pg_sleep(0.1)")
    server.sql("SELECT pg_sleep(0.2)")
    session.execute("COMMIT")
    elapsed = server.value("SELECT clock_timestamp()") - start
    counted = totals(server, app)
    assert timedelta(seconds=0.3) <= counted["hold_time"] <= elapsed
    assert timedelta(seconds=0.2) <= counted["idle_in_transaction_time"]
    assert counted["idle_in_transaction_time"] <= counted["hold_time"] - timedelta(seconds=0.1)


def test_a_transaction_that_ends_with_its_session_is_counted(server, role):
    app = role()
    session = server.connect(app)
    session.execute("BEGIN; SELECT pg_sleep(0.05)")
    pid = session.info.backend_pid
    session.close()
    wait_until_gone(server, pid)
    counted = totals(server, app)
    assert (counted["transactions"], counted["rollbacks"], counted["sessions"]) == (1, 1, 0)
    assert counted["hold_time"] >= timedelta(seconds=0.05)


def test_totals_stay_right_with_more_roles_than_pools(make_server):
    server = make_server({"pool_manager.max_pools": 8})
    held = []
    for number in range(30):
        server.sql(f"CREATE ROLE r{number} LOGIN")
        session = server.connect(f"r{number}")
        session.execute("SELECT 1")
        held.append(session) if number % 3 == 0 else session.close()
    wait_for(lambda: server.value("SELECT sessions FROM pool_manager.status") == 11)
    assert server.rows("SELECT sum(transactions), sum(logins), count(*) <= 8 "
                       "FROM pool_manager.totals WHERE rolname IS DISTINCT FROM 'postgres'") \
        == [(30, 30, True)]

    server.sql("SELECT pool_manager.reset_stats()")
    held[0].execute("SELECT 1")
    assert server.value("SELECT sum(transactions) FROM pool_manager.totals "
                        "WHERE rolname IS DISTINCT FROM 'postgres'") == 1


def test_preview_counts_the_work_that_a_baseline_would_have_ended(server, role):
    group = role(options="NOLOGIN")
    session = server.connect(role(options=f"IN ROLE {group}"))
    preview = ("SELECT setting, would_end, recorded FROM pool_manager.preview_baseline(%s, "
               "statement_timeout => '1 S', idle_in_transaction_session_timeout => '200ms')")
    assert {row[1] for row in server.rows(preview, [group])} == {None}

    session.execute("SELECT pg_sleep(1)")
    session.execute("BEGIN")
    server.sql("SELECT pg_sleep(0.2)")
    session.execute("COMMIT")
    assert server.rows(preview, [group]) == [
        ("statement_timeout", 1, 3), ("lock_timeout", 0, 3),
        ("idle_in_transaction_session_timeout", 1, 2), ("pool_manager.transaction_timeout", 0, 2)]
    with pytest.raises(psycopg.errors.UndefinedObject):
        server.sql("SELECT * FROM pool_manager.preview_baseline('nobody')")


def test_being_ended_while_idle_is_no_work(server, role):
    app = role()
    client = server.wire().login(app)
    client.query("SELECT 1")
    before = totals(server, app)
    server.sql("SELECT pg_terminate_backend(%s)", [client.backend_pid])
    wait_until_gone(server, client.backend_pid)
    assert totals(server, app) == {**before, "sessions": 0}


def test_adopting_a_policy_while_idle_is_no_transaction(server, role):
    app = role()
    session = server.connect(app)
    server.sql(f"ALTER ROLE {app} SET lock_timeout = '1s'")
    outlast(server, 0)
    session.execute("BEGIN")
    session.execute("COMMIT")
    assert totals(server, app)["transactions"] == 1
