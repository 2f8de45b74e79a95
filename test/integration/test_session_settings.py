"""Settings follow their client through a transaction pool, and reach no other."""

import asyncio
import subprocess
from pathlib import Path

import asyncpg
import psycopg
import pytest

from harness import Endpoint, PgBouncer, free_port, pgbouncer_path, wait_for
from harness.carrying import CARRIERS, carrying_pgbouncer
from harness.managed import ManagedPooler
from harness.process import Daemon

LIMIT = 1480
ONE = {"default_pool_size": 1}


@pytest.fixture(scope="module")
def shared_server(make_module_server):
    server = make_module_server({"max_prepared_transactions": 2})
    server.sql("""
        CREATE USER app; CREATE ROLE reader; CREATE ROLE boss; GRANT reader TO app;
        ALTER ROLE app SET pool_manager.pool_mode = 'transaction';
        ALTER ROLE app SET pool_manager.pool_size = 1;
        CREATE USER dba SUPERUSER;
        CREATE EXTENSION pg_trgm;
        CREATE FUNCTION choose(name text, value text) RETURNS void LANGUAGE plpgsql
            AS 'DECLARE t text; BEGIN t := set_config(name, value, false); END';
        CREATE FUNCTION choose_as_owner(name text, value text) RETURNS void LANGUAGE sql
            SECURITY DEFINER AS 'SELECT choose(name, value)';
        CREATE TABLE visits (tenant text);
        CREATE FUNCTION enter() RETURNS trigger LANGUAGE plpgsql
            AS $$BEGIN RETURN CASE WHEN set_config('app.tenant', NEW.tenant, false) = ''
                              THEN NULL ELSE NEW END; END$$;
        CREATE CONSTRAINT TRIGGER enter AFTER INSERT ON visits INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION enter();
        GRANT SELECT, INSERT ON visits TO app""")
    return server


@pytest.fixture(scope="module")
def managed(shared_server):
    pooler = ManagedPooler(shared_server).start()
    pooler.wait_until_admitted("app")
    return pooler


@pytest.fixture(scope="module")
def external(shared_server):
    with carrying_pgbouncer(shared_server, ONE) as pooler:
        yield pooler


@pytest.fixture(params=["managed", "external"])
def pooler(request, server):
    """A pool of one connection, so that every client gets the previous one's."""
    return request.getfixturevalue(request.param)


def show(client, name):
    return client.execute("SELECT coalesce(current_setting(%s, true), '')", [name]).fetchone()[0]


def carriers_of(client):
    return "".join(f"SET {name} = '{show(client, name)}';" for name in CARRIERS)


@pytest.mark.parametrize("statement, name, value", [
    ("SET app.tenant = 'Ab''c\\ é'", "app.tenant", "Ab'c\\ é"),
    ("SELECT set_config('app.tenant', '7', false)", "app.tenant", "7"),
    ("SELECT choose('app.tenant', '7')", "app.tenant", "7"),
    ("DO $$BEGIN SET app.tenant = 7; END$$", "app.tenant", "7"),
    ("INSERT INTO visits VALUES ('7')", "app.tenant", "7"),
    ("SELECT set_config('work_mem', '9MB', false), set_config('work_mem', NULL, true)",
     "work_mem", "9MB"),
    ("UPDATE pg_settings SET setting = 'off' WHERE name = 'enable_sort'", "enable_sort", "off"),
    ("SELECT set_limit(0.5)", "pg_trgm.similarity_threshold", "0.5"),
    ('SET search_path = "My Schema", public', "search_path", '"My Schema", public'),
    ("SET random_page_cost = 1.25", "random_page_cost", "1.25"),
    ("SET IntervalStyle = iso_8601", "IntervalStyle", "iso_8601"),
    ("SET TimeZone = 'Asia/Tokyo'", "TimeZone", "Asia/Tokyo"),
    ("SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY", "transaction_read_only", "on"),
    ("SET ROLE reader", "role", "reader"),
])
def test_a_setting_stays_with_its_client(pooler, statement, name, value):
    first, second = pooler.connect("app"), pooler.connect("app")
    second.execute("SELECT show_limit()")
    default = show(second, name)
    first.execute(statement)
    assert default != value
    assert [show(client, name) for client in (second, first, second)] == [default, value, default]
    first.execute("DISCARD ALL")
    assert [show(client, name) for client in (second, first)] == [default, default]


def test_values_that_differ_only_in_case_stay_apart(pooler):
    clients = {value: pooler.connect("app") for value in ("acme", "ACME", "Acme")}
    for value, client in clients.items():
        client.execute(f"SET app.tenant = '{value}'")
    assert [show(client, "app.tenant") for client in clients.values()] == list(clients)


def test_what_pgbouncer_takes_from_the_startup_packet_survives_a_handover(pooler):
    clients = [pooler.connect("app", options="-c IntervalStyle=iso_8601 -c TimeZone=Asia/Tokyo")
               for _ in range(2)]
    for tenant, client in enumerate(clients):
        client.execute(f"SET app.tenant = {tenant}")
    assert [(show(client, "IntervalStyle"), show(client, "TimeZone")) for client in clients] \
        == [("iso_8601", "Asia/Tokyo")] * 2


def test_reset_all_keeps_the_role_as_on_a_direct_connection(pooler):
    first, second = pooler.connect("app"), pooler.connect("app")
    first.execute("SET ROLE reader; SET app.tenant = 1")
    first.execute("RESET ALL")
    assert show(second, "role") == "none"
    assert (show(first, "role"), show(first, "app.tenant")) == ("reader", "")


def test_a_prepared_transaction_keeps_its_settings(pooler):
    first, second = pooler.connect("app"), pooler.connect("app")
    first.execute("BEGIN; SELECT choose('app.tenant', '4'); PREPARE TRANSACTION 'four'")
    second.execute("ROLLBACK PREPARED 'four'")
    assert (show(second, "app.tenant"), show(first, "app.tenant")) == ("", "4")


def test_the_limit_is_exact_and_exceeding_it_changes_nothing(pooler):
    first, second = pooler.connect("app"), pooler.connect("app")
    value = ("É'" * LIMIT).encode()[:LIMIT - len("app.token") - 2].decode()
    first.execute("SELECT choose('app.token', %s)", [value])
    with pytest.raises(psycopg.errors.FeatureNotSupported, match=f"limit of {LIMIT} bytes"):
        first.execute("SELECT choose('app.token', %s)", [value + "x"])
    assert (show(second, "app.token"), show(first, "app.token")) == ("", value)


def test_an_undeclared_pooler_ends_the_client_that_exceeded_the_limit(server):
    with carrying_pgbouncer(server, ONE, declared=False) as pooler:
        first, second, third = (pooler.connect("app") for _ in range(3))
        third.execute("SET app.tenant = 3")
        for client in (first, second):
            client.execute("SELECT set_config('app.token', repeat('x', 2000), false)")
        assert len(show(second, "app.token")) == 2000
        with pytest.raises(psycopg.Error, match=f"(?s)could not restore.*more than {LIMIT} bytes"):
            show(first, "app.token")
        assert (show(third, "app.token"), show(third, "app.tenant")) == ("", "3")


def test_a_pooler_that_tracks_too_few_carriers_gives_an_error(server):
    with carrying_pgbouncer(server, {**ONE, "track_extra_parameters": CARRIERS[0]}) as pooler:
        first, second = pooler.connect("app"), pooler.connect("app")
        first.execute("SELECT set_config('app.token', repeat('x', 200), false)")
        with pytest.raises(psycopg.Error, match="must list all of"):
            show(second, "app.token")


def test_settings_outlive_their_server_connection(pooler, server):
    client = pooler.connect("app")
    client.execute("SET app.tenant = 5")
    pid = client.execute("SELECT pg_backend_pid()").fetchone()[0]
    server.sql("SELECT pg_terminate_backend(%s, 30000)", [pid])
    wait_for(lambda: pooler.admits("app"))
    assert show(client, "app.tenant") == "5"


def test_a_revoked_role_is_not_restored(pooler, server, role):
    group = role(options="NOLOGIN ROLE app")
    first, second = pooler.connect("app"), pooler.connect("app")
    first.execute(f"SET ROLE {group}")
    assert show(second, "role") == "none"
    server.sql(f"REVOKE {group} FROM app")
    with pytest.raises(psycopg.Error, match='(?s)could not restore.*may not set "role"'):
        first.execute("SELECT current_user")
    assert first.closed and show(second, "role") == "none"


@pytest.mark.parametrize("statement", [
    "SET ROLE boss", "SET SESSION AUTHORIZATION boss", "SET session_replication_role = replica",
    "SET pool_manager.transaction_timeout = '9h'"])
def test_carriers_copied_from_a_superuser_grant_nothing(server, statement):
    dba, client = server.connect("dba"), server.connect("app")
    dba.execute(statement)
    client.execute(carriers_of(dba))
    with pytest.raises(psycopg.Error, match="may not set"):
        client.execute("SELECT 1")


def test_carriers_lift_no_baseline(server, role):
    bound = role(statement_timeout="20s", settings={"pool_manager.baseline": "enforce"})
    free, client = server.connect("app"), server.connect(bound)
    free.execute("SET statement_timeout = 0; SET app.tenant = 1")
    client.execute(carriers_of(free))
    assert (show(client, "app.tenant"), show(client, "statement_timeout")) == ("1", "20s")


def test_a_superuser_keeps_what_it_set_before_giving_up_its_rights(external):
    first, second = external.connect("dba"), external.connect("dba")
    first.execute("SET log_temp_files = 7; SET SESSION AUTHORIZATION app; SET ROLE reader")
    query = "SELECT session_user, current_user, current_setting('log_temp_files')"
    assert second.execute(query).fetchone() == ("dba", "dba", "-1")
    assert first.execute(query).fetchone() == ("app", "reader", "7kB")


def test_a_setting_beyond_the_clients_rights_is_refused_at_once(pooler):
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="could not make itself"):
        pooler.sql("SELECT choose_as_owner('session_replication_role', 'replica')", user="app")
    assert show(pooler.connect("app"), "session_replication_role") == "origin"


def test_a_secret_setting_is_never_reported(server):
    client = server.connect("app")
    client.execute("SELECT choose_as_owner('dynamic_library_path', '$libdir:/secret')")
    assert show(client, CARRIERS[0]).startswith("!")


def test_turning_actions_off_does_not_stop_the_carrying(make_server):
    with carrying_pgbouncer(make_server({"pool_manager.enabled": "off"}), ONE) as pooler:
        first, second = pooler.connect(), pooler.connect()
        first.execute("SET app.tenant = 1")
        assert (show(second, "app.tenant"), show(first, "app.tenant")) == ("", "1")


def test_parallel_workers_see_restored_settings(pooler, server):
    first, second = pooler.connect("app"), pooler.connect("app")
    force = "debug_parallel_query" if server.version >= 16 else "force_parallel_mode"
    first.execute(f"SET {force} = on; SET app.tenant = 8")
    assert (show(second, "app.tenant"), show(first, "app.tenant")) == ("", "8")


def test_a_dump_through_the_pool_leaves_no_empty_search_path(pooler):
    bystander = pooler.connect("app")
    dump = pooler.run("pg_dump", "--schema-only", user="app").stdout
    assert "CREATE FUNCTION public.choose" in dump
    assert show(bystander, "search_path") == '"$user", public'
    assert show(bystander, "row_security") == "on"
    bystander.execute("SELECT FROM visits")


def test_without_carrying_a_dump_script_does_leave_it(server):
    with PgBouncer(server, ONE) as plain:
        plain.psql(server.run("pg_dump", "--data-only", "--table=visits").stdout, user="app")
        assert show(plain.connect("app"), "search_path") in ("", '""')


def test_the_generated_configuration_carries_settings(server):
    pooler = Endpoint(free_port())
    users = server.write_file("users.txt", '"app" ""\n')
    text = server.value("SELECT pool_manager.pgbouncer_ini(%s, %s, '1.24')",
                        [pooler.port, str(users)])
    ini = server.write_file("own.ini", text.replace("scram-sha-256", "trust"))
    daemon = Daemon([pgbouncer_path(), ini], server.write_file("own.log", ""))
    try:
        daemon.wait_until(lambda: pooler.admits("app"))
        first, second = pooler.connect("app"), pooler.connect("app")
        first.execute("SET app.tenant = 1")
        assert (show(second, "app.tenant"), show(first, "app.tenant")) == ("", "1")
        assert show(first, "pool_manager.settings_follow") == "on"
    finally:
        daemon.stop(9)


def test_carriers_do_not_flood_pg_stat_statements(make_server):
    server = make_server(shared_preload_libraries="pool_manager, pg_stat_statements")
    server.sql("CREATE EXTENSION pg_stat_statements")
    with carrying_pgbouncer(server, ONE) as pooler:
        first, second = pooler.connect(), pooler.connect()
        first.execute("SET app.tenant = 1")
        assert (show(second, "app.tenant"), show(first, "app.tenant")) == ("", "1")
    queries = server.column("SELECT query FROM pg_stat_statements WHERE query LIKE 'SET %'")
    assert queries and not [query for query in queries if "carried" in query]


def test_psycopg_with_its_defaults(managed):
    clients = [psycopg.connect(managed.conninfo("app")) for _ in range(3)]
    for tenant, client in enumerate(clients):
        client.execute("SELECT set_config('app.tenant', %s, false)", [str(tenant)])
        client.commit()
    for turn in range(12):  # it prepares a statement at its sixth use
        for tenant, client in enumerate(clients):
            assert show(client, "app.tenant") == str(tenant)
            client.rollback() if turn == 8 else client.commit()
    for client in clients:
        client.close()


def test_asyncpg_with_its_defaults(managed):
    async def work(pool, tenant):
        async with pool.acquire() as client:
            assert not await client.fetchval("SELECT current_setting('app.tenant', true)")
            await client.execute(f"SET app.tenant = {tenant}")
            for _ in range(5):
                assert await client.fetchval("SELECT current_setting($1)", "app.tenant") == tenant

    async def run():
        async with asyncpg.create_pool(host=managed.host, port=managed.port, user="app",
                                       database="postgres") as pool:
            await asyncio.gather(*(work(pool, str(tenant)) for tenant in range(30)))

    asyncio.run(run())


def test_jdbc_with_its_defaults(managed):
    output = subprocess.check_output(
        ["java", "-XX:TieredStopAtLevel=1", "-cp", "/usr/share/java/postgresql.jar",
         Path(__file__).parent / "java" / "Tenants.java",
         f"jdbc:postgresql://{managed.host}:{managed.port}/postgres?user=app"], text=True)
    assert output.split() == ["0", "1", "2"] * 12


@pytest.mark.parametrize("statement", [
    "SELECT choose_as_owner('{}', '')", "SELECT set_config('{}', '', false)",
    "DO $$BEGIN SET {} = ''; END$$", "BEGIN; SET LOCAL {} = 'x'"])
def test_only_a_plain_set_can_replace_the_carried_settings(server, statement):
    with pytest.raises(psycopg.errors.InvalidParameterValue):
        server.connect("dba").execute(statement.format(CARRIERS[0]))


def test_a_setting_hidden_behind_a_local_default_reaches_no_other(pooler):
    first, second = pooler.connect("app"), pooler.connect("app")
    default = show(second, "work_mem")
    first.execute("DO $$BEGIN SET work_mem = '77MB'; SET LOCAL work_mem TO DEFAULT; END$$")
    assert [show(client, "work_mem") for client in (second, first)] == [default, "77MB"]


def test_leaving_a_default_role_is_session_state(server, role):
    app = role(options="IN ROLE reader",
               settings={"role": "reader", "pool_manager.session_state": "reject"})
    with pytest.raises(psycopg.errors.FeatureNotSupported):
        server.connect(app).execute("SET ROLE NONE")
