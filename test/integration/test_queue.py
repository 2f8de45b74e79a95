"""pool_manager.max_active: the limit, its order, its timeout and changes to it."""

import select
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from harness import wait_for
from harness.wire import WireError
from queue_support import Gate, counts, finish, queue_row, send, wait_until_queued


@pytest.fixture
def gate(server):
    return Gate(server)


def test_a_role_without_a_limit_has_no_queue(server, role, gate):
    app = role()
    holders = [gate.hold(app) for _ in range(4)]
    assert queue_row(server, app) is None
    gate.open(*holders)


def test_only_max_active_transactions_run_and_other_roles_are_not_held_up(server, limited, gate):
    app, other = limited(2), limited(1)
    holders = [gate.hold(app), gate.hold(app)]
    waiter = send(server, app, "SELECT 1")
    wait_until_queued(server, waiter)
    assert counts(server, app) == (2, 1)
    assert server.value("SELECT 7", user=other) == 7

    gate.open(*holders)
    finish(waiter)
    assert counts(server, app) == (0, 0)


def test_waiters_run_in_order_of_arrival(server, limited, gate):
    app = limited(1)
    server.sql(f"CREATE TABLE arrivals (id serial, n int); ALTER TABLE arrivals OWNER TO {app}")
    holder = gate.hold(app)
    waiters = []
    for n in range(8):
        insert = f"INSERT INTO arrivals (n) VALUES ({n})"
        waiters.append(send(server, app, f"BEGIN; {insert}; COMMIT" if n % 2 else insert))
        wait_until_queued(server, waiters[-1])
    holder.send_query("INSERT INTO arrivals (n) VALUES (8)")  # sent early, but it arrives last
    gate.open(holder, holder, *waiters)
    assert server.column("SELECT n FROM arrivals ORDER BY id") == list(range(9))


def test_each_transaction_of_a_script_takes_its_own_turn(server, limited, gate):
    app = limited(1)
    server.sql(f"CREATE TABLE turns (id serial, who text); ALTER TABLE turns OWNER TO {app}")
    script = gate.hold(app, "BEGIN; {}; COMMIT; INSERT INTO turns (who) VALUES ('script')")
    waiter = send(server, app, "INSERT INTO turns (who) VALUES ('waiter')")
    wait_until_queued(server, waiter)
    gate.open(script, waiter)
    assert server.column("SELECT who FROM turns ORDER BY id") == ["waiter", "script"]


def test_a_wait_shows_in_the_views(server, limited, gate):
    app = limited(1)
    holder = gate.hold(app)
    waiter = send(server, app, "SELECT 1")
    wait_until_queued(server, waiter)
    event = ("Extension", "PoolManagerQueue" if server.version >= 17 else "Extension")
    for view in "pg_stat_activity", "pool_manager.sessions":
        wait_for(lambda: server.rows(
            f"SELECT state, wait_event_type, wait_event FROM {view} WHERE pid = %s",
            [waiter.backend_pid]) == [("active", *event)])
    wait_for(lambda: queue_row(server, app)["longest_wait"] > timedelta(milliseconds=50))
    gate.open(holder, waiter)

    row = queue_row(server, app)
    assert (row["waited"], row["timed_out"], row["longest_wait"]) == (1, 0, None)
    assert row["wait_time"] * 0.75 < row["wait_p50"] <= row["wait_p99"] <= row["wait_time"]
    assert row["wait_time"] == server.value(
        "SELECT queue_time FROM pool_manager.totals WHERE rolname = %s", [app])
    server.sql("SELECT pool_manager.reset_stats()")
    assert (queue_row(server, app)["waited"], queue_row(server, app)["wait_p99"]) == (0, None)


def test_queue_timeout_fails_the_statement_and_keeps_the_connection(server, limited, gate):
    app = limited(1, timeout="50ms")
    holder = gate.hold(app)
    waiter = send(server, app, "SELECT 1")
    error = waiter.read_error()
    assert error.sqlstate == "53400"
    assert all(part in error.detail for part in (app, "max_active = 1", "queue_timeout = 50ms"))
    assert finish(waiter) == "I"
    assert (counts(server, app), queue_row(server, app)["timed_out"]) == ((1, 0), 1)
    assert server.column("SELECT rule FROM pool_manager.events WHERE rolname = %s",
                         [app]) == ["queue_timeout"]
    gate.open(holder)
    waiter.query("SELECT 1")


@pytest.mark.parametrize("timeout, setup, sqlstate", [
    ("50ms", "RESET ALL", "53400"), (0, "SET statement_timeout = 500", "57014")])
def test_a_begin_that_gives_up_never_lets_its_statements_commit_alone(
        server, limited, gate, timeout, setup, sqlstate):
    app = limited(1, timeout=timeout)
    server.sql(f"CREATE TABLE half_done (n int); ALTER TABLE half_done OWNER TO {app}")
    holder = gate.hold(app)
    script = server.wire().login(app)
    script.query(setup)
    script.query("BEGIN")
    gate.open(holder)
    for expected in sqlstate, "25P02":
        script.send_query("INSERT INTO half_done VALUES (1)")
        assert script.read_error().sqlstate == expected
        assert finish(script) == "E"
    script.query("COMMIT")
    assert server.value("SELECT count(*) FROM half_done") == 0
    script.query("RESET ALL; BEGIN; INSERT INTO half_done VALUES (1); COMMIT")


@pytest.mark.parametrize("query", ["SELECT 1", "BEGIN; SELECT 1"])
@pytest.mark.parametrize("how", ["cancel", "statement_timeout", "terminate", "vanish"])
def test_a_waiter_can_be_stopped(server, limited, gate, how, query):
    app = limited(1)
    holder = gate.hold(app)
    if how == "statement_timeout":
        waiter = send(server, app, f"SET statement_timeout = 100; {query}")
    else:
        waiter = send(server, app, query)
        wait_until_queued(server, waiter)
    if how == "vanish":
        waiter.close()
    else:
        if how != "statement_timeout":
            server.sql(f"SELECT pg_{how}_backend(%s)", [waiter.backend_pid])
        assert waiter.read_error().sqlstate == ("57P01" if how == "terminate" else "57014")
    wait_for(lambda: counts(server, app) == (1, 0))
    gate.open(holder)
    assert counts(server, app) == (0, 0)


@pytest.mark.parametrize("how", ["cancel", "terminate"])
@pytest.mark.parametrize("query", ["{}", "BEGIN; {}"])
def test_a_holder_that_is_stopped_passes_its_place_on(server, limited, gate, how, query):
    app = limited(1)
    holder = gate.hold(app, query)
    waiter = send(server, app, "SELECT 1")
    wait_until_queued(server, waiter)
    server.sql(f"SELECT pg_{how}_backend(%s)", [holder.backend_pid])
    finish(waiter)
    assert (counts(server, app), queue_row(server, app)["lent"]) == ((0, 0), 0)


def test_setting_a_session_up_and_preparing_do_not_wait(server, limited, gate):
    app = limited(1, timeout="10ms")
    holder = gate.hold(app)
    client = server.wire().login(app)
    for query in ("SET work_mem = '8MB'", "SHOW work_mem", "LISTEN news", "PREPARE p AS SELECT 1",
                  "DISCARD ALL", "COMMIT", "ROLLBACK"):
        client.query(query)
    client.parse("SELECT 1", "named")
    client.sync()
    finish(client)
    client.bind("named")
    client.execute()
    client.sync()
    assert client.read_error().sqlstate == "53400"
    gate.open(holder)


def test_a_session_cannot_lift_its_own_limit(server, limited, gate):
    app = limited(1, timeout="10ms")
    holder = gate.hold(app)
    client = server.wire().login(app)
    with pytest.raises(WireError, match="pool_manager.max_active"):
        client.query("SET pool_manager.max_active = 0")
    finish(client)
    client.send_query("RESET ALL; SELECT 1")
    assert client.read_error().sqlstate == "53400"
    gate.open(holder)


@pytest.mark.parametrize("change", ["SET pool_manager.max_active = 2",
                                    "RESET pool_manager.max_active",
                                    "IN DATABASE postgres SET pool_manager.max_active = 2",
                                    "RESET ALL"])
def test_a_looser_limit_frees_waiters_at_once(server, limited, gate, change):
    app = limited(1)
    holder = gate.hold(app)
    waiter = send(server, app, "SELECT 1")
    wait_until_queued(server, waiter)
    server.sql(f"ALTER ROLE {app} {change}")
    finish(waiter)
    gate.open(holder)
    assert server.value("SELECT coalesce(sum(running + waiting), 0) FROM pool_manager.queues") == 0


def test_a_new_limit_counts_what_is_running_already(server, role, gate):
    app = role()
    holders = [gate.hold(app), gate.hold(app)]
    idle = server.wire().login(app)
    server.sql(f"ALTER ROLE {app} SET pool_manager.queue_timeout = 0")
    server.sql(f"ALTER ROLE {app} SET pool_manager.max_active = 1")
    wait_for(lambda: counts(server, app) == (2, 0))
    idle.send_query("SELECT 1")
    wait_until_queued(server, idle)
    server.sql("SELECT pg_cancel_backend(%s)", [holders[0].backend_pid])
    wait_for(lambda: counts(server, app) == (1, 1))
    gate.open(holders[1], idle)


def test_a_shorter_timeout_reaches_waiters(server, limited, gate):
    app = limited(1)
    holder = gate.hold(app)
    waiter = send(server, app, "SELECT 1")
    wait_until_queued(server, waiter)
    server.sql(f"ALTER ROLE {app} SET pool_manager.queue_timeout = '1ms'")
    assert waiter.read_error().sqlstate == "53400"
    gate.open(holder)


def test_a_group_shares_one_queue_but_not_with_superusers_or_exempt_members(server, limited, role,
                                                                            gate):
    group = limited(1, timeout="20ms")
    first, second = role(options=f"IN ROLE {group}"), role(options=f"IN ROLE {group}")
    holder = gate.hold(first)
    error = send(server, second, "SELECT 1").read_error()
    assert f'Role "{second}" is in group "{group}"' in error.detail
    for free in (role(options=f"SUPERUSER IN ROLE {group}"),
                 role(options=f"IN ROLE {group}", settings={"pool_manager.baseline": "exempt"})):
        assert server.value("SELECT 1", user=free) == 1
    assert (counts(server, group), queue_row(server, first)) == ((1, 0), None)
    gate.open(holder)


def test_a_server_wide_limit_is_per_role_works_on_a_standby_and_obeys_the_switch(make_server):
    primary = make_server({"pool_manager.max_active": 1, "pool_manager.queue_timeout": 0})
    primary.sql("CREATE ROLE one LOGIN; CREATE ROLE two LOGIN")
    standby = make_server(primary=primary)
    gate = Gate(standby)
    holders = [gate.hold("one"), gate.hold("two")]
    waiter = send(standby, "one", "SELECT 1")
    wait_until_queued(standby, waiter)
    assert (counts(standby, "one"), counts(standby, "two")) == ((1, 1), (1, 0))
    assert not select.select([waiter.socket], [], [], 0)[0]
    standby.configure({"pool_manager.enabled": "off"})
    finish(waiter)
    gate.open(*holders)


def test_waiting_shows_in_history_and_metrics(server, limited, gate):
    app = limited(1)
    holder, waiter = gate.hold(app), send(server, app, "SELECT 1")
    wait_for(lambda: server.value("SELECT sum(queued) > 0 FROM pool_manager.history "
                                  "WHERE rolname = %s", [app]))
    gate.open(holder)
    finish(waiter)
    lines = server.column("SELECT pool_manager.metrics()")
    percentiles = [float(line.split()[-1]) for line in lines
                   if line.startswith("pool_manager_queue_wait_p") and f'"{app}"' in line]
    assert len(percentiles) == 3 and min(percentiles) > 0
    median, worst = wait_for(lambda: server.rows(
        "SELECT wait_p50, wait_p99 FROM pool_manager.history "
        "WHERE rolname = %s AND wait_p50 IS NOT NULL", [app]))[0]
    waited = queue_row(server, app)["wait_time"]
    assert waited / 2 <= median <= worst <= waited


def test_sizing_does_not_count_the_wait_as_work(server, limited):
    app = limited(1)
    with ThreadPoolExecutor() as background:
        background.submit(server.pgbench, "--no-vacuum", "--client=10", "--time=7", user=app,
                          script="SELECT pg_sleep(0.02)")
    held, rate = server.rows("SELECT hold_time, transactions_per_second "
                             "FROM pool_manager.pool_sizes WHERE rolname = %s", [app])[0]
    assert held.total_seconds() * rate == pytest.approx(1, abs=0.3)


def test_a_query_that_offers_its_core_gives_the_same_rows(server, limited, gate):
    query = """
        WITH RECURSIVE steps (n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM steps WHERE n < 300)
        SELECT count(*), sum((SELECT max(attnum) FROM pg_attribute WHERE attrelid = c.oid))
        FROM (SELECT oid FROM pg_class WHERE relname LIKE 'pg_a%' UNION ALL SELECT 1259) c, steps
        WHERE c.oid::int % 7 <> n % 7"""
    app = limited(1)
    holder, session = gate.hold(app), server.connect(app)
    with ThreadPoolExecutor() as background:
        result = background.submit(lambda: session.execute(query).fetchall())
        wait_for(lambda: counts(server, app) == (1, 1))
        last = send(server, app, "SELECT 1")
        wait_until_queued(server, last)
        gate.open(holder, last)
        assert result.result() == server.rows(query)


def test_the_waits_of_a_dropped_role_do_not_pass_to_the_next(server, limited, role, gate):
    app = limited(1)
    holder, waiter = gate.hold(app), send(server, app, "SELECT 1")
    wait_until_queued(server, waiter)
    gate.open(holder, waiter)
    server.close_clients()
    wait_for(lambda: not server.rows("SELECT FROM pg_stat_activity WHERE usename = %s", [app]))
    server.sql(f"DROP ROLE {app}")
    newcomer = role()
    with server.connect(newcomer):
        assert set(wait_for(lambda: server.column(
            "SELECT wait_p50 FROM pool_manager.history WHERE rolname = %s", [newcomer]))) == {None}
