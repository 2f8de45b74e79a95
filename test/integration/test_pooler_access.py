"""The managed pooler admits no one whom the server would refuse."""

import itertools
import random
import socket
import stat

import psycopg
import pytest
from psycopg.sql import SQL, Identifier

from harness import WireError, wait_for

MODE = "pool_manager.pool_mode"
POOLED = {MODE: "transaction"}
ADMIN = "host all postgres 127.0.0.1/32 trust\n"
# As Debian installs it.
PASSWORDS = ADMIN + "local all all peer\nhost all all all scram-sha-256\n"


@pytest.fixture(scope="module")
def shared_server(make_module_server):
    return make_module_server({"log_connections": "on"})


@pytest.fixture
def pooler(managed, role):
    managed.server.set_hba(PASSWORDS)
    yield managed
    managed.close_clients()


@pytest.fixture
def app(pooler, role):
    name = role(options="PASSWORD 'secret'", settings=POOLED)
    pooler.wait_until_admitted(name, password="secret")
    return name


def first_answer(endpoint, user, dbname="postgres", source="127.0.0.1"):
    """The authentication request that a client from this address gets, or None if it is refused."""
    with endpoint.wire() as client:
        client.socket.close()
        client.socket = socket.create_connection((endpoint.host, endpoint.port), 30, (source, 0))
        try:
            return client.startup(user, dbname)
        except WireError:
            return None


def test_only_roles_with_a_mode_and_their_password_get_in(pooler, role):
    other = role(options="PASSWORD 'secret'")
    group = role(options="NOLOGIN", settings=POOLED)
    member = role(options=f"PASSWORD 'secret' IN ROLE {group}")
    pooler.wait_until_admitted(member, password="secret")
    assert pooler.value("SELECT session_user", user=member, password="secret") == member
    assert not pooler.admits(member, password="wrong")
    assert not pooler.admits(other, password="secret")
    assert not pooler.admits("postgres")
    for user in (member, "pgbouncer", "postgres"):
        assert not pooler.admits(user, "pgbouncer", password="secret")


def test_changes_to_a_role_reach_a_pool_with_open_connections(server, pooler, app):
    for refuse, admit in [
        ("ALTER ROLE {} PASSWORD 'other'", "ALTER ROLE {} PASSWORD 'secret'"),
        ("ALTER ROLE {} NOLOGIN", "ALTER ROLE {} LOGIN"),
        ("ALTER ROLE {} CONNECTION LIMIT 0", "ALTER ROLE {} CONNECTION LIMIT -1"),
        ("REVOKE CONNECT ON DATABASE postgres FROM PUBLIC",
         "GRANT CONNECT ON DATABASE postgres TO PUBLIC"),
        (f"ALTER ROLE {{}} RESET {MODE}", f"ALTER ROLE {{}} SET {MODE} = 'Session'"),
    ]:
        server.sql(refuse.format(app))
        pooler.wait_until_refused(app, password="secret")
        server.sql(admit.format(app))
        pooler.wait_until_admitted(app, password="secret")


def test_a_password_expires_without_any_statement(server, pooler, app):
    soon = server.value("SELECT (now() + '300 ms')::text")
    server.sql(f"ALTER ROLE {app} VALID UNTIL %s", [soon])
    pooler.wait_until_refused(app, password="secret")
    assert app in pooler.wait_for_finding("pooler_role_locked_out")["subject"]


def test_a_dropped_role_loses_its_connections(server, pooler, app):
    backend = pooler.value("SELECT pg_backend_pid()", user=app, password="secret")
    server.sql(f"DROP ROLE {app}")
    pooler.wait_until_refused(app, password="secret")
    wait_for(lambda: not server.value(
        "SELECT true FROM pg_stat_get_activity(%s)", [backend]), "its backend to end")


def test_a_client_whose_pool_is_gone_may_finish_but_gets_no_new_backend(server, pooler, role):
    server.set_hba("")
    app = role(settings=POOLED)
    pooler.wait_until_admitted(app)
    client = pooler.connect(app)
    client.execute("BEGIN")
    server.sql(f"ALTER ROLE {app} RESET {MODE}")
    pooler.wait_until_refused(app)
    client.execute("COMMIT")
    wait_for(lambda: not server.value(
        "SELECT count(*) FROM pg_stat_activity WHERE usename = %s", [app]), "its backends to end")
    client.pgconn.send_query(b"SELECT 1")
    server.wait_for_log(f'role "{app}" may not use the pooler')


def test_trust_on_the_poolers_own_link_admits_no_client(server, pooler, role):
    server.set_hba(ADMIN + "local all all trust\nhost all all all md5\n")
    without_password = role(settings=POOLED)
    server.sql("SET password_encryption = md5")
    old = role(options="PASSWORD 'secret'", settings=POOLED)
    server.sql("RESET password_encryption")
    pooler.wait_until_admitted(old, password="secret")
    assert pooler.value("SELECT inet_client_addr()", user=old, password="secret") is None
    assert not pooler.admits(old, password="wrong")
    assert not pooler.admits(without_password, password="secret")
    assert first_answer(pooler, without_password) != 0


def test_random_rules_give_each_address_the_servers_own_answer(server, pooler, role):
    group = role("group", "NOLOGIN")
    users = [role(options=f"PASSWORD 'p' {more}", settings=POOLED)
             for more in ("", f"IN ROLE {group}")]
    server.write_file("data/listed", f"nobody, {users[0]}\n")
    choices = [
        ["host", "host", "hostnossl", "hostssl", "hostnogssenc"],
        ["all", "all", '"all"', "postgres", "sameuser,template1", "replication"],
        ["all", "all", f"+{group}", "@listed", f'"{users[1]}"', '"all"', f"/^{users[0]}$"],
        ["all", "127.0.0.3/31", "127.0.0.4 255.255.255.255", "samehost", "samenet", "::1/128"],
        ["trust", "trust", "reject", "md5", "scram-sha-256"]]
    chance = random.Random(7)
    answers = set()
    for number in range(1, 7):
        rules = "".join(" ".join(map(chance.choice, choices)) + "\n" for _ in range(8))
        marker = f"127.0.1.{number}"
        server.set_hba(f"{ADMIN}local all all trust\nhost all all {marker}/32 trust\n"
                       f"host all all 127.0.1.0/24 reject\n{rules}host all all all reject\n")
        wait_for(lambda: first_answer(pooler, users[1], source=marker) == 0, "the new rules")
        for case in itertools.product(users, ["postgres", "template1"],
                                      ["127.0.0.1", "127.0.0.2", "127.0.0.4"]):
            answers.add(answer := first_answer(server, *case))
            assert first_answer(pooler, *case) == answer, (rules, case)
    assert answers == {None, 0, 10}


@pytest.mark.parametrize("rule", ["127.0.0.2/32 ident", "client.invalid reject"])
def test_a_rule_that_pgbouncer_cannot_express_fails_closed(server, pooler, role, rule):
    name = role(settings=POOLED)
    server.set_hba(f"{ADMIN}local all all trust\nhost all all 127.0.0.1/32 trust\n"
                   f"host all {name} {rule}\nhost all all all trust\n")
    finding = pooler.wait_for_finding("pooler_hba_rule")
    wait_for(lambda: [first_answer(pooler, name, source=source)
                      for source in ("127.0.0.1", "127.0.0.2")] == [0, None], "the new rules")
    assert finding["subject"] == "line 4 of pg_hba.conf"
    server.sql(finding["fix"])


def test_rules_that_the_server_has_not_loaded_do_not_count(server, pooler, app):
    server.set_hba("host all all all trust\nhost all all all no_such_method\n")
    pooler.wait_for_finding("pooler_hba_file")
    assert first_answer(pooler, app) == 10

    server.set_hba(PASSWORDS)
    wait_for(lambda: not pooler.findings("pooler_hba_file"))
    server.write_file("data/pg_hba.conf", "host all all all trust\n")
    before = pooler.pids()
    server.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
               " WHERE backend_type = 'pool_manager pooler'")
    wait_for(lambda: pooler.pids() not in ([], before), "a new worker")
    assert first_answer(pooler, app) == 10


def test_awkward_names_stay_names(server, pooler, role):
    user, database = role('a@b "c" = é;', "PASSWORD 'secret'"), "d'b = host=x, é"
    server.sql(SQL("CREATE DATABASE {}").format(Identifier(database)))
    server.sql(SQL(f"ALTER ROLE {{}} IN DATABASE {{}} SET {MODE} = statement").format(
        Identifier(user), Identifier(database)))
    pooler.wait_until_admitted(user, database, password="secret")
    with pooler.connect(user, database, password="secret") as client:
        assert client.execute("SELECT user, current_database()").fetchone() == (user, database)
        wait_for(lambda: server.value("SELECT in_use FROM pool_manager.managed_pools"
                                      " WHERE rolname = %s", [user]))
        with pytest.raises(psycopg.Error, match="statement pooling"):
            client.execute("BEGIN")
    assert not pooler.admits(user, password="secret")
    server.sql(SQL("DROP DATABASE {}").format(Identifier(database)))


def test_secrets_stay_in_files_that_only_the_owner_reads(server, pooler, app):
    ini = (pooler.folder / "1" / "pgbouncer.ini").read_text()
    token = ini.split("application_name=")[1].split()[0]
    client = pooler.connect(app, password="secret")
    shown = [client.execute("SELECT setting, reset_val FROM pg_settings").fetchall(), server.log()]
    shown += [server.rows(f"TABLE {view}") for view in [
        "pg_stat_activity", *(f"pool_manager.{name}" for name in (
            "pgbouncer_config", "pgbouncer_databases", "pgbouncer_servers", "findings", "events"))]]
    assert token not in str(shown) and "SCRAM-SHA-256$" not in str(shown)
    for path in [pooler.folder, *pooler.folder.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    assert pooler.setting("listen_addr") == "localhost"


def test_tls_uses_the_servers_certificate(server, pooler, app):
    for _ in ("first", "renewed"):
        certificate = server.make_certificate()
        server.configure(ssl="on")
        server.set_hba(ADMIN + "hostssl all all all scram-sha-256\n"
                       "local all all reject\nhost all all all reject\n")
        verified = {"password": "secret", "sslmode": "verify-full", "sslrootcert": certificate}
        pooler.wait_until_admitted(app, **verified)
    pooler.wait_until_refused(app, password="secret", sslmode="disable")
    assert pooler.value("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", user=app,
                        **verified)
    server.configure(ssl=None)
