"""Random clients get the same results through a pool of two as on direct connections.

POOL_MANAGER_TRANSACTIONS and POOL_MANAGER_SEED change the run: see docs/session-state.md.
"""

import collections
import os
import random

import pytest
from psycopg.pq import DiagnosticField, TransactionStatus

from harness import PgBouncer
from harness.managed import ManagedPooler

TRANSACTIONS = int(os.environ.get("POOL_MANAGER_TRANSACTIONS", 5000))
SEED = int(os.environ.get("POOL_MANAGER_SEED", 1))
CLIENTS = 20
POOL_SIZE = 2
TENANTS = ["acme", "ACME", "Acme", "o''hara", "back\\slash", "münchen", "x" * 200]

ORDERS = "SELECT tenant, count(*) FROM orders GROUP BY 1"
SETTINGS = """
    SELECT current_user, concat(current_setting('app.token', true)), current_setting('work_mem'),
           current_setting('search_path'), current_setting('TimeZone'), interval '1 day',
           current_setting('statement_timeout'), current_setting('transaction_isolation')"""
LEFTOVERS = """
    SELECT to_regclass('scratch'), ARRAY(SELECT pg_listening_channels()),
           ARRAY(SELECT name FROM pg_prepared_statements),
           ARRAY(SELECT name FROM pg_cursors WHERE is_holdable), pg_advisory_unlock_shared(1)"""
# With their weights.
STATEMENTS = {
    ORDERS: 30, SETTINGS: 15, LEFTOVERS: 2,
    "SET app.tenant = '{tenant}'": 6,
    "SET LOCAL app.tenant = '{tenant}'": 2,
    "SELECT set_config('app.tenant', '{tenant}', {flag})": 4,
    "SELECT public.choose('{tenant}', {flag})": 4,
    "SELECT public.choose_and_fail('{tenant}')": 1,
    "SELECT public.orders_of_acme()": 1,
    "SET app.token = '{token}'": 2,
    "SET ROLE {role}": 3, "SET LOCAL ROLE {role}": 1,
    "SET work_mem = '{number}MB'": 1, "SET LOCAL work_mem TO DEFAULT": 1,
    "SET statement_timeout = '{number}h'": 1,
    "SET search_path = s{number}, public": 1,
    "SET TimeZone = 'Etc/GMT+{number}'": 1, "SET IntervalStyle = iso_8601": 1,
    "SET default_transaction_isolation = 'repeatable read'": 1,
    "SET app.tenant = '{tenant}'; SELECT 1 / 0": 1,
    "RESET app.tenant": 1, "SELECT set_config('work_mem', NULL, false)": 1,
    "RESET ROLE": 1, "RESET ALL": 1, "DISCARD ALL": 1,
    "BEGIN": 8, "SAVEPOINT s": 2, "ROLLBACK TO s": 2, "RELEASE s": 1,
    "SELECT set_config('app.id', nextval('ids')::text, false) <> ''": 2,
}
# These alone may end in an error that the direct connection does not get.
REFUSABLE = {
    "SET app.token = '" + "x" * 1500 + "'": 0.5,
    "SELECT currval('ids')::text = current_setting('app.id', true)": 2,
    "SELECT pg_advisory_lock_shared(1)": 0.5, "LISTEN news": 0.5,
    "CREATE TEMP TABLE scratch ()": 0.5,
    "PREPARE one AS SELECT 1": 0.5, "DECLARE rows CURSOR WITH HOLD FOR SELECT 1": 0.5,
}


@pytest.fixture(scope="module")
def shared_server(make_module_server):
    server = make_module_server({"log_min_error_statement": "panic"})
    server.sql(f"""
        CREATE USER app NOINHERIT; CREATE ROLE clerk ROLE app; CREATE ROLE auditor ROLE app;
        CREATE ROLE stranger;
        ALTER ROLE app SET pool_manager.pool_mode = 'transaction';
        ALTER ROLE app SET pool_manager.pool_size = {POOL_SIZE};
        CREATE SEQUENCE ids;
        CREATE TABLE orders AS
            SELECT tenant FROM unnest(ARRAY['{"', '".join(TENANTS)}']) WITH ORDINALITY t(tenant, n),
                               generate_series(1, n);
        ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON orders USING (tenant = current_setting('app.tenant', true));
        CREATE POLICY audit ON orders TO auditor USING (true);
        GRANT ALL ON orders, ids TO PUBLIC;
        CREATE FUNCTION choose(tenant text, local boolean) RETURNS text LANGUAGE plpgsql
            AS $$BEGIN RETURN set_config('app.tenant', tenant, local); END$$;
        CREATE FUNCTION choose_and_fail(tenant text) RETURNS int LANGUAGE plpgsql
            AS $$BEGIN PERFORM choose(tenant, false); RAISE 'no';
                 EXCEPTION WHEN raise_exception THEN RETURN 0; END$$;
        CREATE FUNCTION orders_of_acme() RETURNS bigint LANGUAGE sql SET app.tenant = 'acme'
            AS 'SELECT count(*) FROM orders'""")
    return server


def execute(client, statement, extended):
    """The SQLSTATE, the rows, and whether there was a hint."""
    text = statement.encode()
    result = client.pgconn.exec_params(text, []) if extended else client.pgconn.exec_(text)
    return (result.error_field(DiagnosticField.SQLSTATE),
            sorted([result.get_value(row, column) for column in range(result.nfields)]
                   for row in range(result.ntuples)),
            bool(result.error_field(DiagnosticField.MESSAGE_HINT)))


def differences(server, pooler, weights, tally):
    """Yields each statement whose two results differ, with them."""
    rng = random.Random(SEED)
    clients = [(pooler.connect("app"), server.connect("app")) for _ in range(CLIENTS)]
    templates, chances = zip(*weights.items())
    in_transaction = []
    while tally["transactions"] < TRANSACTIONS:
        # A third open transaction would wait for ever.
        full = len(in_transaction) == POOL_SIZE or in_transaction and rng.random() < 0.4
        pooled, direct = pair = rng.choice(in_transaction if full else clients)
        [template] = rng.choices(templates, chances)
        if pair in in_transaction:
            in_transaction.remove(pair)
            if rng.random() < 0.2:
                template = rng.choice(["COMMIT", "COMMIT", "ROLLBACK"])
        statement = template.format(
            tenant=rng.choice(TENANTS), flag=rng.random() < 0.3, number=rng.randint(1, 9),
            role=rng.choice(["clerk", "auditor", "stranger", "NONE"]),
            token=rng.choice("aA") * rng.randint(0, 1024))
        extended = ";" not in statement and rng.random() < 0.5

        got = execute(pooled, statement, extended)
        if template in REFUSABLE and got[0] == b"0A000" and got[2]:
            tally["refused"] += 1
            execute(direct, "SELECT 1 / 0", False)  # fails its transaction likewise
        elif got != (expected := execute(direct, statement, extended)):
            yield statement, got, expected
        elif statement == ORDERS and got[1]:
            tally["orders seen"] += 1

        if pooled.pgconn.transaction_status != TransactionStatus.IDLE:
            in_transaction.append(pair)
        else:
            tally["transactions"] += 1


@pytest.mark.timeout(120 + TRANSACTIONS // 100)
def test_results_are_those_of_a_direct_connection_or_a_clear_error(server):
    pooler = ManagedPooler(server).start()
    pooler.wait_until_admitted("app")
    tally = collections.Counter()
    assert next(differences(server, pooler, {**STATEMENTS, **REFUSABLE}, tally), None) is None
    print(dict(tally))
    assert tally["refused"] > TRANSACTIONS / 100 and tally["orders seen"] > TRANSACTIONS / 10


def test_the_same_run_catches_plain_pgbouncer_showing_another_tenants_rows(server):
    with PgBouncer(server, {"default_pool_size": POOL_SIZE}) as plain:
        found = differences(server, plain, {**STATEMENTS, **REFUSABLE}, collections.Counter())
        assert any(statement == ORDERS and len(got[1]) == len(expected[1]) == 1
                   for statement, got, expected in found)
