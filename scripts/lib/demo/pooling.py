"""The scenes about the pooler, and about the state that pooling would leak."""

import psycopg

from demo.stage import Stage
from harness import Endpoint, PgBouncer
from harness.managed import ManagedPooler

CLIENTS = 200
INVOICES = "SELECT string_agg(item, ', ') FROM invoices"


def pool(stage: Stage) -> None:
    stage.say("Setting pool_manager.pooler_port starts a PgBouncer. Roles are let in one by one.")
    stage.server.sql("CREATE USER web")
    stage.show("ALTER ROLE web SET pool_manager.pool_mode = 'transaction'")
    pooler = ManagedPooler(stage.server).start()
    pooler.wait_until_admitted("web")
    stage.say(f"{CLIENTS} clients run pgbench through it, on a server that has far fewer slots.")
    pooler.pgbench("--no-vacuum", f"--client={CLIENTS}", "--transactions=10", script="SELECT 1",
                   user="web")
    stage.show("""
        SELECT rolname, pool_mode, pool_size, total AS server_connections
        FROM pool_manager.managed_pools JOIN pool_manager.connections USING (rolname, datname)
        WHERE application_name = 'pgbench'""")
    pooler.stop()


def read_as_two_tenants(stage: Stage, pooler: Endpoint) -> str:
    """Returns what the first tenant reads after the second has arrived."""
    with pooler.connect("saas") as first, pooler.connect("saas") as second:
        first.execute("SET app.tenant = 'bakery'")
        second.execute("SET app.tenant = 'garage'")
        [(items,)] = first.execute(INVOICES)
    stage.say("One client sends SET app.tenant = 'bakery', another SET app.tenant = 'garage'. "
              f"The bakery then reads its invoices: {items}.")
    return str(items)


def carry(stage: Stage) -> None:
    stage.server.sql("""
        CREATE USER saas;
        ALTER ROLE saas SET pool_manager.pool_mode = 'transaction';
        ALTER ROLE saas SET pool_manager.pool_size = 1;
        CREATE TABLE invoices (tenant, item) AS VALUES ('bakery', 'flour'), ('garage', 'tyres');
        ALTER TABLE invoices ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON invoices USING (tenant = current_setting('app.tenant'));
        GRANT SELECT ON invoices TO saas""")
    stage.say("Row-level security shows each tenant its own invoices. First, a plain PgBouncer.")
    with PgBouncer(stage.server, {"default_pool_size": 1}) as plain:
        assert read_as_two_tenants(stage, plain) == "tyres"
    stage.say("Those are the garage's. The server saw the cause:")
    stage.show_row("""
        SELECT rolname, feature, count, example, replacement, verdict
        FROM pool_manager.pooling_readiness WHERE rolname = 'saas'""")

    stage.say("Now the managed pooler, also with a single server connection.")
    pooler = ManagedPooler(stage.server).start()
    pooler.wait_until_admitted("saas")
    assert read_as_two_tenants(stage, pooler) == "flour"
    stage.say("A lock cannot follow its client, so SELECT pg_advisory_lock(1) fails at once.")
    try:
        pooler.sql("SELECT pg_advisory_lock(1)", user="saas")
    except psycopg.errors.FeatureNotSupported as error:
        stage.show_error(error)
    else:
        raise AssertionError("the lock was left in the pool")
    pooler.stop()
