"""State that cannot follow its client is listed beforehand, and warned about or rejected."""

import psycopg
import pytest
from psycopg.errors import FeatureNotSupported

from harness import wait_for
from harness.carrying import carrying_pgbouncer

STATE = "pool_manager.session_state"

SETTINGS = [
    ("SET", "SET app.tenant = 1"),
    ("SET", "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL REPEATABLE READ"),
    ("SET", "SELECT run('SET app.tenant = 1')"),
    ("set_config", "SELECT set_config('app.tenant', '1', false)"),
    ("set_config", "SELECT choose(true), choose(false)"),
    ("SET ROLE", "SET ROLE pg_signal_backend"),
]
UNCARRIED = [
    ("session advisory lock", "SELECT pg_advisory_lock(1)"),
    ("session advisory lock", "SELECT run('SELECT pg_try_advisory_lock_shared(1, 2)')"),
    ("LISTEN", "LISTEN news"),
    ("LISTEN", "SELECT run('LISTEN news')"),
    ("temporary table", "CREATE TEMP TABLE scratch (id serial PRIMARY KEY, note text)"),
    ("temporary table", "CREATE TEMP TABLE scratch (id int) ON COMMIT DELETE ROWS"),
    ("temporary table", "SELECT 1 AS id INTO pg_temp.scratch"),
    ("temporary table", "SELECT run('CREATE TEMP VIEW scratch AS SELECT 1')"),
    ("temporary table", "CREATE FUNCTION pg_temp.scratch() RETURNS int RETURN 1"),
    ("WITH HOLD cursor", "DECLARE rows CURSOR WITH HOLD FOR SELECT 1"),
    ("PREPARE", "PREPARE one AS SELECT 1"),
    ("currval", "SELECT currval('parent_id_seq')"),
    ("currval", "SELECT lastval()"),
    ("currval", "INSERT INTO child (parent) VALUES (currval('parent_id_seq'))"),
    ("currval", "INSERT INTO child (parent) VALUES (currval('parent_id_seq')), (7), (8)"),
    ("currval", "UPDATE parent SET note = '' WHERE id = currval('parent_id_seq')"),
    ("currval", "DO $$DECLARE n int := currval('parent_id_seq'); BEGIN END$$"),
]
HARMLESS = [
    "BEGIN; SET LOCAL app.tenant = 1; SET LOCAL ROLE pg_signal_backend; COMMIT",
    "BEGIN ISOLATION LEVEL SERIALIZABLE; SET TRANSACTION READ ONLY; SET CONSTRAINTS ALL DEFERRED;"
    " COMMIT",
    "SELECT set_config('app.tenant', '1', true), choose(true), run('SELECT 1')",
    "SELECT pg_advisory_xact_lock(1), pg_try_advisory_xact_lock_shared(2, 3)",
    "BEGIN; CREATE TEMP TABLE scratch (id serial PRIMARY KEY, note text) ON COMMIT DROP;"
    " CREATE INDEX ON scratch (note); ALTER TABLE scratch ADD more serial; COMMIT",
    "CREATE TEMP TABLE scratch ON COMMIT DROP AS SELECT 1",
    "SELECT run('CREATE TEMP TABLE scratch (id int); DROP TABLE scratch')",
    "BEGIN; DECLARE rows CURSOR FOR SELECT 1; FETCH rows; COMMIT",
    "NOTIFY news; SELECT pg_notify('news', '')",
    "BEGIN; INSERT INTO parent DEFAULT VALUES; SELECT lastval(), currval('parent_id_seq');"
    " INSERT INTO child (parent) VALUES (currval('parent_id_seq')), (lastval()); COMMIT",
    "SELECT nextval('child_id_seq'), currval('child_id_seq')",
    "INSERT INTO parent DEFAULT VALUES RETURNING currval('parent_id_seq')",
    "SET application_name = 'shop'; SET extra_float_digits = 3; SET DateStyle = ISO;"
    " SET client_encoding = UTF8; SET TimeZone = UTC; SET standard_conforming_strings = on",
    "SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL; RESET ROLE",
    "SET ROLE NONE; SET work_mem TO DEFAULT; DEALLOCATE ALL",
    "DISCARD ALL",
]
LEFTOVERS = """
    SELECT 'lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
    UNION ALL SELECT pg_listening_channels()
    UNION ALL SELECT relname FROM pg_class WHERE relnamespace = pg_my_temp_schema()
    UNION ALL SELECT proname FROM pg_proc WHERE pronamespace = pg_my_temp_schema()
    UNION ALL SELECT name FROM pg_cursors WHERE is_holdable
    UNION ALL SELECT name FROM pg_prepared_statements WHERE from_sql
    UNION ALL SELECT 'tenant' WHERE current_setting('app.tenant', true) <> ''
    UNION ALL SELECT 'role' WHERE current_user <> session_user"""


@pytest.fixture(scope="module")
def shared_server(make_module_server):
    server = make_module_server()
    server.sql("""
        CREATE TABLE parent (id int GENERATED ALWAYS AS IDENTITY, note text);
        CREATE TABLE child (id serial, parent int);
        GRANT ALL ON parent, child, parent_id_seq, child_id_seq TO PUBLIC;
        CREATE FUNCTION run(statement text) RETURNS void LANGUAGE plpgsql SET work_mem = '5MB'
            AS 'BEGIN EXECUTE statement; END';
        CREATE FUNCTION choose(local boolean) RETURNS text LANGUAGE plpgsql
            AS $$BEGIN RETURN set_config('app.tenant', '1', local); END$$""")
    return server


@pytest.fixture
def app(role):
    """app(session_state): a role that may run all the statements above."""
    return lambda state="auto", **settings: role(options="IN ROLE pg_signal_backend",
                                                 settings={STATE: state, **settings})


@pytest.fixture
def pooled(managed, app):
    def make(state="auto", mode="transaction"):
        name = app(state, **{"pool_manager.pool_size": 1, "pool_manager.pool_mode": mode})
        managed.wait_until_admitted(name)
        return name
    yield make
    managed.close_clients()


def connect(endpoint, user, **options):
    """A client that has a value for currval to find."""
    client = endpoint.connect(user, **options)
    client.execute("INSERT INTO parent DEFAULT VALUES")
    return client


def uses(server, user, **options):
    return server.records("SELECT * FROM pool_manager.pooling_readiness WHERE rolname = %s",
                          [user], **options)


def verdict(server, user):
    return server.value("SELECT verdict FROM pool_manager.pooling_verdicts WHERE rolname = %s",
                        [user])


def assert_rejected(client, statement):
    with pytest.raises(FeatureNotSupported) as caught:
        client.execute(statement)
    assert caught.value.diag.message_hint
    client.rollback()
    assert client.execute(LEFTOVERS).fetchall() == []


@pytest.mark.parametrize("feature, statement", SETTINGS + UNCARRIED)
def test_each_use_is_listed_with_an_example(server, app, feature, statement):
    user = app()
    for _ in range(2):
        connect(server, user, application_name="shop").execute(f"SELECT 1; {statement}")
        server.close_clients()
    [row] = uses(server, user)
    assert (row["application_name"], row["feature"], row["count"]) == ("shop", feature, 2)
    assert statement in row["example"] and row["replacement"]
    expected = "needs carried settings" if (feature, statement) in SETTINGS else "not ready"
    assert row["verdict"] == verdict(server, user) == expected


def test_load_is_listed_and_rejected(server, role):
    dba = role(options="SUPERUSER", settings={STATE: "reject"})
    assert_rejected(server.connect(dba), "LOAD 'auto_explain'")
    assert [(row["feature"], row["subject"]) for row in uses(server, dba)] \
        == [("LOAD", "auto_explain")]


@pytest.mark.parametrize("state", ["auto", "reject"])
def test_safe_statements_are_not_flagged(server, app, state):
    user = app(state)
    client = server.connect(user, prepare_threshold=0)
    assert client.execute("SELECT %s::int", [1]).fetchone() == (1,)
    assert verdict(server, user) == "unknown"
    client.prepare_threshold = None
    for statement in HARMLESS * 7:
        client.execute(statement)
    assert uses(server, user) == []
    assert verdict(server, user) == "ready"


def test_a_temporary_table_dropped_in_its_transaction_is_not_listed(server, app):
    user = app()
    server.sql("CREATE TEMP TABLE scratch (); DROP TABLE scratch", user=user)
    assert uses(server, user) == []


def test_settings_too_large_to_carry_make_a_role_not_ready(server, app):
    user = app()
    server.sql("SELECT set_config('app.token', repeat('x', 2000), false)", user=user)
    assert {row["feature"] for row in uses(server, user)} == {"set_config", "oversized settings"}
    assert verdict(server, user) == "not ready"


def test_examples_are_private(server, app, role):
    user = app()
    server.sql("SET app.token = 'secret'", user=user)
    readers = (user, role(options="IN ROLE pg_monitor"), role())
    assert [server.value("SELECT example FROM pool_manager.pooling_readiness WHERE rolname = %s",
                         [user], user=reader) for reader in readers] \
        == ["SET app.token = 'secret'"] * 2 + [None]


@pytest.mark.parametrize("in_block", [False, True])
def test_reject_acts_at_the_statement_and_leaves_nothing(server, app, in_block):
    user = app("reject")
    client = connect(server, user)
    client.autocommit = not in_block
    for _, statement in SETTINGS + UNCARRIED:
        assert_rejected(client, statement)
        client.rollback()
    assert server.value("SELECT sum(count) FROM pool_manager.events WHERE rolname = %s"
                        " AND action = 'reject' AND rule = 'session_state'", [user]) \
        == len(SETTINGS + UNCARRIED)


def test_reject_acts_at_an_extended_protocol_statement(server, app):
    client = server.connect(app("reject"), autocommit=False)
    client.execute("SELECT choose(%s)", [True])
    with pytest.raises(FeatureNotSupported):
        client.execute("SELECT choose(%s)", [False])


def test_currval_is_rejected_also_where_the_connection_has_no_value(server, app):
    assert_rejected(server.connect(app("reject")), "SELECT currval('parent_id_seq')")


def test_a_savepoint_does_not_get_currval_past_the_rejection(server, app):
    client = connect(server, app("reject"))
    client.execute("BEGIN; SAVEPOINT s")
    for sequence in ("parent_id_seq", "child_id_seq") * 2:
        with pytest.raises(FeatureNotSupported):
            client.execute(f"SELECT currval('{sequence}')")
        client.execute("ROLLBACK TO s; SELECT 1")
    client.execute("INSERT INTO parent DEFAULT VALUES; INSERT INTO child DEFAULT VALUES")
    client.execute("SELECT currval('parent_id_seq'), currval('child_id_seq')")


def test_warn_lets_the_statement_run(server, app):
    user = app("warn")
    for _, statement in SETTINGS + UNCARRIED:
        with connect(server, user) as client:
            notices = []
            client.add_notice_handler(
                lambda notice: notices.append((notice.sqlstate, bool(notice.message_hint))))
            client.execute(statement)
            assert notices == [("0A000", True)], statement


def test_nothing_is_rejected_while_actions_are_off(make_server):
    server = make_server({STATE: "reject"})
    server.sql("CREATE USER app")
    client = server.connect("app")
    assert not succeeds(client, "LISTEN news")
    server.configure({"pool_manager.enabled": "off"})
    wait_for(lambda: succeeds(client, "LISTEN news"))


def succeeds(client, statement):
    try:
        return bool(client.execute(statement))
    except FeatureNotSupported:
        return False


def test_a_dump_may_prepare_for_the_length_of_its_snapshot(server, app):
    client = server.connect(app("reject"))
    client.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; PREPARE one AS SELECT 1")
    assert client.execute("EXECUTE one").fetchone() == (1,)
    client.execute("COMMIT")
    assert client.execute(LEFTOVERS).fetchall() == []


def test_a_client_cannot_lift_the_rejection(server, app):
    client = connect(server, app("reject"))
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="first transaction"):
        client.execute("SET pool_manager.settings_follow = on")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        client.execute(f"SET {STATE} = allow")


def test_reject_spares_settings_that_another_pooler_carries(server, app):
    user = app("reject")
    with carrying_pgbouncer(server, {"default_pool_size": 1}) as pooler:
        first = pooler.connect(user)
        first.execute("DISCARD ALL")
        first.execute("SET app.tenant = 1")
        assert_rejected(pooler.connect(user), "LISTEN news")


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_the_managed_pooler_rejects_by_default(server, managed, pooled, mode):
    user = pooled(mode=mode)
    client = connect(managed, user)
    for _, statement in UNCARRIED + (SETTINGS if managed.release == "old" else []):
        assert_rejected(client, statement)
    if managed.release == "new":
        for _, statement in SETTINGS:
            client.execute(statement)

    listener = server.connect(user)
    listener.execute("LISTEN news")
    client.execute("NOTIFY news")
    assert next(listener.notifies()).channel == "news"


@pytest.mark.parametrize("state, mode", [("auto", "session"), ("allow", "transaction")])
def test_session_pools_and_allowed_roles_keep_their_state(managed, pooled, state, mode):
    client = managed.connect(pooled(state, mode))
    client.execute("LISTEN news; SET app.tenant = 1")
    assert client.execute(LEFTOVERS).fetchall() == [("news",), ("tenant",)]


def test_a_pod_cannot_leave_an_advisory_lock_in_the_pool(server, managed, pooled):
    user = pooled()
    with managed.connect(user) as pod:
        assert_rejected(pod, "SELECT pg_advisory_lock(42)")
    assert server.value("SELECT pg_try_advisory_xact_lock(42)", user=user)


def test_where_allowed_the_idle_holder_of_an_advisory_lock_is_named(server, managed, pooled):
    user = pooled("allow")
    holder = managed.value("SELECT pg_backend_pid(), pg_advisory_lock(43)", user=user)
    pod = server.connect(user)
    pod.pgconn.send_query(b"SELECT pg_advisory_lock(43)")
    wait_for(lambda: server.rows("SELECT FROM pool_manager.findings WHERE subject ~ %s"
                                 " AND code = 'idle_lock_holder'", [rf"\m{holder}\M"]))
    assert [row["feature"] for row in uses(server, user)] == ["session advisory lock"]
