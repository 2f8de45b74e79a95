"""The queue never deadlocks or stalls. No waiter here has a timeout to rescue it."""

import random
from concurrent.futures import ThreadPoolExecutor, TimeoutError

import psycopg
import pytest
from harness import wait_for
from queue_support import (Gate, counts, finish, queue_row, send, wait_until_locked_out,
                           wait_until_queued)

PARALLEL = ("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; "
            "SET min_parallel_table_scan_size = 0")


@pytest.fixture(scope="module")
def shared_server(make_module_server):
    server = make_module_server(max_prepared_transactions=20, deadlock_timeout="50ms")
    server.sql("""
        CREATE EXTENSION dblink;
        CREATE TABLE items AS SELECT id, 0 AS n FROM generate_series(1, 1000) id;
        CREATE TABLE notes (n int);
        CREATE PROCEDURE in_steps(last text) LANGUAGE plpgsql AS $$ BEGIN
            FOR i IN 1..3 LOOP INSERT INTO notes VALUES (i); COMMIT; END LOOP;
            EXECUTE last;
        END $$""")
    return server


@pytest.fixture
def app(limited):
    """A superuser, for DDL and dblink. Its own limit applies to it."""
    return limited(1, options="SUPERUSER")


def loopback(server, user, query):
    return f"SELECT * FROM dblink('{server.conninfo(user)}', $q${query}$q$) AS remote (x text)"


def test_ddl_does_not_wait_behind_a_waiters_lock(server, app):
    gate = Gate(server)
    holder = gate.hold(app)
    reader, bystander = send(server, app, "TABLE items"), send(server, app, "SELECT 1")
    wait_until_queued(server, reader)
    wait_until_queued(server, bystander)
    server.sql("ALTER TABLE items ALTER n SET DEFAULT 0")
    finish(reader)
    assert (counts(server, app), queue_row(server, app)["over_limit"]) == ((1, 1), 1)
    gate.open(holder, bystander)


def test_a_holder_may_need_a_waiters_advisory_lock(server, app):
    owner = server.wire().login(app)
    owner.query("SELECT pg_advisory_lock(1)")
    holder = send(server, app, "SELECT pg_advisory_xact_lock(1)")
    wait_until_locked_out(server, holder)
    owner.query("SELECT pg_advisory_unlock(1)")
    finish(holder)


def test_an_idle_holder_lends_its_place_and_queues_again_except_to_commit(server, app):
    first, second = server.wire().login(app), server.wire().login(app)
    first.query("BEGIN; SELECT 1")
    second.query("BEGIN; SELECT 1")
    gate = Gate(server)
    holder = gate.hold(app)
    assert queue_row(server, app)["lent"] == 2
    first.query("COMMIT")
    second.send_query("SELECT 2")
    wait_until_queued(server, second)
    gate.open(holder, second)


def test_deferred_triggers_do_not_make_a_commit_wait(server, app):
    server.sql("CREATE TABLE parents (id int PRIMARY KEY); INSERT INTO parents VALUES (1);"
               "CREATE TABLE children (id int REFERENCES parents INITIALLY DEFERRED)")
    client = server.wire().login(app)
    client.query("BEGIN; INSERT INTO children VALUES (1)")
    gate = Gate(server)
    holder = gate.hold(app)
    client.query("COMMIT")
    gate.open(holder)


@pytest.mark.parametrize("pause", ["SELECT 1", "PREPARE TRANSACTION 'pending'"])
def test_a_holder_locked_out_by_a_client_that_needs_a_second_connection(server, app, pause):
    owner = server.wire().login(app)
    owner.query(f"BEGIN; UPDATE items SET n = 1 WHERE id = 1; {pause}")
    holder = send(server, app, "UPDATE items SET n = 2 WHERE id = 1")
    wait_until_locked_out(server, holder)
    finish(send(server, app, "SELECT 'the decision'"))
    owner.query("COMMIT PREPARED 'pending'" if "PREPARE" in pause else "COMMIT")
    finish(holder)


def test_a_procedure_keeps_one_place_through_its_commits(server, app):
    first_gate = Gate(server)
    holder = first_gate.hold(app)
    server.sql("SELECT pg_advisory_lock(2)")
    procedure = send(server, app, "CALL in_steps('SELECT pg_advisory_xact_lock(2)')")
    wait_until_queued(server, procedure)
    waiter = send(server, app, "SELECT 1")
    wait_until_queued(server, waiter)
    first_gate.open(holder)
    wait_until_locked_out(server, procedure)
    assert counts(server, app) == (1, 1)
    server.sql("SELECT pg_advisory_unlock(2)")
    finish(procedure)
    finish(waiter)


def test_parallel_workers_need_no_place(server, app):
    session = server.connect(app)
    session.execute(PARALLEL)
    plan = session.execute("EXPLAIN (ANALYZE, FORMAT JSON) SELECT id FROM items").fetchone()[0]
    assert plan[0]["Plan"]["Workers Launched"] > 0
    assert queue_row(server, app)["waited"] == 0


@pytest.mark.parametrize("stall", ["no sync", "copy in", "unread result"])
def test_a_client_that_stops_halfway_does_not_hold_the_queue_up(server, app, stall):
    client = server.wire().login(app)
    if stall == "no sync":
        client.execute_without_sync("SELECT 1")
    else:
        client.send_query("COPY notes FROM STDIN" if stall == "copy in" else
                          "COPY (SELECT generate_series(1, 1e12)) TO STDOUT")
        client.read_until("G" if stall == "copy in" else "H")
    assert server.value("SELECT 1", user=app) == 1
    assert queue_row(server, app)["lent"] >= 1


def test_a_statement_that_goes_on_after_a_stall_counts_again(server, app):
    server.sql("CREATE TABLE gated (n int "
               "CHECK (pg_advisory_xact_lock_shared(424242) IS NOT NULL))")
    gate = Gate(server)
    copy = send(server, app, "COPY gated FROM STDIN")
    copy.read_until("G")
    holder = gate.hold(app)
    waiter = send(server, app, "SELECT 1")
    copy.send("d", b"1\n")
    copy.send("c")
    wait_for(lambda: counts(server, app) == (2, 1))
    gate.open(copy, holder, waiter)
    assert counts(server, app) == (0, 0)


def test_a_resumed_portal_waits_for_a_place(server, app):
    client = server.wire().login(app)
    client.query("BEGIN")
    client.parse("SELECT generate_series(1, 2)")
    client.bind(portal="rows")
    client.execute("rows", 1)
    client.sync()
    finish(client)
    gate = Gate(server)
    holder = gate.hold(app)
    client.execute("rows")
    client.sync()
    wait_until_queued(server, client)
    gate.open(holder, client)


def test_dblink_may_loop_back_twice(server, app):
    inner = loopback(server, app, "SELECT 'home'").replace("$q$", "$r$")
    assert server.value(loopback(server, app, inner), user=app) == "home"


def test_a_loopback_is_not_stuck_behind_a_holder_that_needs_its_callers_lock(server, app):
    gate = Gate(server)
    update = "UPDATE items SET n = 3 WHERE id = 1"
    caller = gate.hold(app, f"{update}; {{}}; {loopback(server, app, 'SELECT 1')}")
    rival = send(server, app, update)
    wait_until_queued(server, rival)
    gate.open(caller, rival)
    assert queue_row(server, app)["lent"] >= 2


def test_postgres_fdw_may_loop_back(server, app):
    server.sql(f"""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER home FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '{server.host}', port '{server.port}', dbname 'postgres');
        CREATE USER MAPPING FOR PUBLIC SERVER home OPTIONS (user '{app}');
        CREATE FOREIGN TABLE far (id int) SERVER home OPTIONS (table_name 'items')""")
    assert server.value("SELECT count(*) FROM far", user=app) == 1000


class Mixer:
    """One client that does a seeded series of all the things that could stall a queue."""

    def __init__(self, server, user, seed):
        self.server, self.user, self.random = server, user, random.Random(seed)
        self.name = f"mix_{seed}"
        self.session = self.connect()

    def connect(self):
        session = self.server.connect(self.user)
        session.execute(PARALLEL)
        return session

    def run(self, count):
        actions = [getattr(self, name) for name in dir(self) if name.startswith("do_")]
        for action in self.random.choices(actions, k=count):
            try:
                action()
            except (psycopg.errors.QueryCanceled, psycopg.errors.DeadlockDetected):
                self.session = self.connect()
        return self.session

    def update(self):
        self.session.execute(f"UPDATE items SET n = n + 1 WHERE id = {self.random.randint(1, 2)}")

    def elsewhere(self):
        self.server.sql("SELECT 1", user=self.user)

    def do_ddl(self):
        self.session.execute("ALTER TABLE items ALTER n SET DEFAULT 0")

    def do_parallel_query(self):
        self.session.execute("SELECT count(*) FROM items")

    def do_advisory_lock(self):
        for query in "pg_advisory_lock(7)", "pg_sleep(0.002)", "pg_advisory_unlock(7)":
            self.session.execute(f"SELECT {query}")

    def do_idle_transaction(self):
        with self.session.transaction():
            self.update()
            self.elsewhere()
            self.update()

    def do_savepoint(self):
        with self.session.transaction():
            self.update()
            with pytest.raises(psycopg.errors.DivisionByZero), self.session.transaction():
                self.session.execute("SELECT 1 / 0")

    def do_two_phase_commit(self):
        self.session.execute("BEGIN")
        self.update()
        self.session.execute(f"PREPARE TRANSACTION '{self.name}'")
        self.elsewhere()
        self.session.execute(f"COMMIT PREPARED '{self.name}'")

    def do_procedure(self):
        self.session.execute("CALL in_steps('SELECT max(n) FROM items')")

    def do_pipeline(self):
        with self.session.pipeline():
            for query in "BEGIN", "TABLE notes LIMIT 1", "COMMIT", "SELECT 1", "SELECT 2":
                self.session.execute(query)

    def do_copy(self):
        with self.session.cursor().copy("COPY notes FROM STDIN") as copy:
            self.elsewhere()
            copy.write_row([1])

    def do_dblink(self):
        self.session.execute(loopback(self.server, self.user, "SELECT max(n) FROM items"))

    def do_time_out(self):
        client = send(self.server, self.user, "SET statement_timeout = 5; SELECT pg_sleep(60)")
        assert client.read_error().sqlstate == "57014"

    def do_vanish(self):
        send(self.server, self.user, "BEGIN; SELECT count(*) FROM items").close()

    def do_change_the_limit(self):
        self.server.sql("SELECT pg_advisory_xact_lock(8); ALTER ROLE "
                        f"{self.user} SET pool_manager.max_active = {self.random.randint(1, 3)}",
                        user="postgres")


@pytest.mark.parametrize("seed", [1, 2])
def test_a_random_mix_finishes_and_leaks_no_place(server, app, seed):
    mixers = [Mixer(server, app, seed * 100 + number) for number in range(6)]
    with ThreadPoolExecutor(len(mixers)) as threads:
        runs = [threads.submit(mixer.run, 25) for mixer in mixers]
        try:
            sessions = [run.result(timeout=90) for run in runs]
        except TimeoutError:
            print(*server.rows("SELECT pid, state, wait_event, queued_for, query "
                               "FROM pool_manager.sessions"), sep="\n")
            server.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                       "WHERE usename = %s", [app])
            raise
    # The sessions are still open, so nothing was cleaned up by their end.
    wait_for(lambda: counts(server, app) == (0, 0))
    assert [session.execute("SELECT 1").fetchone() for session in sessions] == [(1,)] * len(mixers)
    assert queue_row(server, app)["waited"] > 0


def test_the_limit_holds_for_a_crowd_of_brief_transactions(server, limited):
    app = limited(1)
    gate = Gate(server)
    holder = gate.hold(app)
    with ThreadPoolExecutor() as background:
        # A statement that finds another one running divides by zero, which fails pgbench.
        crowd = background.submit(
            server.pgbench, "--no-vacuum", "--client=24", "--jobs=2", "--transactions=200",
            user=app, script="SELECT 1 / pg_try_advisory_xact_lock(1)::int")
        try:
            wait_for(lambda: counts(server, app) == (1, 24))
        finally:
            gate.open(holder)
        assert "processed: 4800/4800" in crowd.result()
    wait_for(lambda: counts(server, app) == (0, 0))
