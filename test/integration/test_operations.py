"""Enforcement survives what administrators do to a server, and never stands in their way."""

import shutil

import psycopg
import pytest

from harness import Server, program, wait_for
from harness.process import run, unprivileged
from waiting import is_alive, outlast, stopped_worker, wait_for_setting

POLICY = """CREATE ROLE web; CREATE ROLE app LOGIN IN ROLE web;
SELECT pool_manager.set_baseline('web', statement_timeout => '1min', max_slots => 2,
                                 idle_in_transaction_session_timeout => '200ms')"""


@pytest.fixture
def governed(make_server):
    server = make_server()
    server.sql(POLICY)
    return server


def assert_policy_holds(server, user="app"):
    """The clamp, the cap, and a limit that only the worker can keep."""
    first = server.connect(user, options="-c statement_timeout=0")
    assert first.execute("SHOW statement_timeout").fetchone() == ("1min",)
    second = server.wire().login(user)
    with pytest.raises(psycopg.OperationalError, match="max_slots"):
        server.connect(user)
    second.execute_without_sync("SELECT 1")
    assert second.read_error().sqlstate == "25P03"
    first.close()
    wait_for(lambda: not server.rows("SELECT FROM pg_stat_activity WHERE usename = %s", [user]))


def worker_pid(server, other_than=None):
    return wait_for(lambda: server.value(
        "SELECT worker_pid FROM pool_manager.status WHERE worker_pid IS DISTINCT FROM %s",
        [other_than]), "the worker")


def test_policy_holds_from_the_first_login_after_a_restart_or_a_crash(governed):
    governed.restart()
    assert_policy_holds(governed)
    governed.crash()
    assert_policy_holds(governed)
    governed.crash(worker_pid(governed))
    assert_policy_holds(governed)


def test_a_terminated_worker_comes_back(governed):
    first = worker_pid(governed)
    governed.sql("SELECT pg_terminate_backend(%s)", [first])
    assert worker_pid(governed, other_than=first)
    assert_policy_holds(governed)


def test_logins_and_timers_need_no_worker_and_its_absence_shows(governed):
    outlast(governed, 0)
    with stopped_worker(governed):
        governed.sql("ALTER ROLE web SET pool_manager.transaction_timeout = '200ms'")
        client = governed.wire().login("app")
        client.send_query("SELECT pg_sleep(60)")
        assert client.read_error().sqlstate == "25P04"
        assert governed.value("SELECT sample_age >= '200ms' FROM pool_manager.status")


def test_a_standby_follows_policy_and_keeps_it_when_promoted(governed, make_server):
    standby = make_server(primary=governed)
    assert_policy_holds(standby)
    session = standby.connect("app")
    governed.sql("ALTER ROLE web SET lock_timeout = '7s'")
    wait_for_setting(session, "lock_timeout", "7s")
    session.close()
    wait_for(lambda: standby.value("SELECT sessions FROM pool_manager.status") == 1)
    standby.promote()
    assert_policy_holds(standby)


def test_dropping_databases_and_the_extension_leaves_enforcement_on(governed):
    governed.sql("CREATE DATABASE shop")
    governed.sql("ALTER ROLE app IN DATABASE shop SET lock_timeout = '1s'")
    governed.sql("CREATE EXTENSION pool_manager", dbname="shop")
    governed.sql("DROP DATABASE shop")
    wait_for(lambda: not governed.rows("SELECT FROM pool_manager.totals WHERE datname = 'shop'"))
    governed.sql("DROP EXTENSION pool_manager")
    assert_policy_holds(governed)
    governed.sql("CREATE EXTENSION pool_manager")


def test_policy_follows_a_renamed_role_and_goes_with_a_dropped_one(governed):
    session = governed.connect("app")
    governed.sql("ALTER ROLE web SET pool_manager.reserved_slots = 2; ALTER ROLE app RENAME TO api")
    wait_for(lambda: governed.rows("SELECT FROM pool_manager.sessions WHERE rolname = 'api'"))
    session.close()
    wait_for(lambda: governed.value("SELECT sessions FROM pool_manager.status") == 1)
    assert_policy_holds(governed, "api")

    orphan = governed.connect("api")
    governed.sql("DROP ROLE api, web")
    wait_for(lambda: governed.value("SELECT unused_reservations FROM pool_manager.status") == 0)
    assert orphan.execute("SET statement_timeout = 0").execute("SHOW statement_timeout") \
        .fetchone() == ("1min",)


@pytest.mark.parametrize("preload", [True, False])
def test_a_dump_restores_with_and_without_the_library(governed, preload):
    governed.sql("ALTER ROLE web SET pool_manager.reserved_slots = 1")
    dump = governed.run("pg_dumpall").stdout
    with Server(preload=preload) as target:
        errors = [line for line in target.run("psql", "-X", stdin=dump).stderr.splitlines()
                  if "ERROR" in line and "already exists" not in line]
        if preload:
            assert errors == []
            assert_policy_holds(target)
        else:
            assert all("pool_manager" in line for line in errors)
            assert target.value("SELECT 1", user="app") == 1
            target.configure(shared_preload_libraries="pool_manager")
            target.restart()
            assert_policy_holds(target)


def test_pg_upgrade_carries_the_extension_and_the_policy(governed):
    governed.stop()
    new = Server()
    try:
        run(*unprivileged("env", f"--chdir={new.directory}", program("pg_upgrade"),
                          "--username=postgres", "--old-bindir", program("postgres").parent,
                          "--old-datadir", governed.data, "--new-datadir", new.data,
                          "--old-port", str(governed.port), "--new-port", str(new.port)))
        shutil.rmtree(new.data / "pg_upgrade_output.d", ignore_errors=True)
        new.start()
        assert worker_pid(new)
        assert_policy_holds(new)
    finally:
        new.destroy()


def test_nothing_depends_on_track_activities_or_on_the_log_level(governed):
    governed.configure(track_activities="off", log_min_messages="fatal")
    assert_policy_holds(governed)
    governed.sql("ALTER ROLE web SET idle_in_transaction_session_timeout = '1min'")
    session = governed.connect("app")
    session.execute("BEGIN")
    assert wait_for(lambda: governed.rows(
        "SELECT state, transaction_age >= idle_for FROM pool_manager.idle_in_transaction")) \
        == [("idle in transaction", True)]


def test_turning_it_off_stops_every_action_and_on_brings_them_back(governed):
    session = governed.connect("app")
    governed.configure({"pool_manager.enabled": "off"})
    wait_for_setting(session, "statement_timeout", "0")
    extra = [governed.wire().login("app") for _ in range(3)]
    for client in extra:
        client.query("BEGIN")
    outlast(governed, 0.3)
    assert all(is_alive(governed, client.backend_pid) for client in extra)
    assert governed.column("SELECT DISTINCT action FROM pool_manager.events") == ["observe"]

    governed.configure({"pool_manager.enabled": "on"})
    assert [client.read_error().sqlstate for client in extra] == ["25P03"] * 3
    wait_for_setting(session, "statement_timeout", "1min")


def test_a_locked_catalog_does_not_stop_the_worker(governed):
    client, locker = governed.wire().login("app"), governed.connect()
    locker.execute("BEGIN; LOCK TABLE pg_db_role_setting")
    governed.reload()
    client.execute_without_sync("SELECT 1")
    assert client.read_error().sqlstate == "25P03"


def test_a_role_name_cannot_forge_a_log_line(governed):
    name = 'a"\nLOG: forged'
    governed.sql('CREATE ROLE "a""\nLOG: forged" LOGIN')
    governed.sql("SELECT pool_manager.set_baseline(%s)", [name])
    governed.sql("SET statement_timeout = 0", user=name)
    governed.wait_for_log(r'clamp: role "a"\?LOG: forged"')
    assert governed.column("SELECT rolname FROM pool_manager.events") == [name]
