"""The managed pooler's processes: started, replaced, and never left behind."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from harness import pgbouncer_path, wait_for
from harness.managed import ManagedPooler


@pytest.fixture
def pooler(make_server):
    server = make_server()
    server.sql("CREATE ROLE app LOGIN; ALTER ROLE app SET pool_manager.pool_mode = transaction")
    return ManagedPooler(server)


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ")[-1].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def worker_of(server):
    return wait_for(lambda: server.value(
        "SELECT pid FROM pg_stat_activity WHERE backend_type = 'pool_manager pooler'"))


def test_obstacles_become_findings_and_it_starts_once_they_are_gone(pooler):
    server = pooler.server
    assert not pooler.folder.exists()
    with socket.create_server((pooler.host, pooler.port), reuse_port=True):
        pooler.turn_on(path=server.directory / "pgbouncer", processes=2)
        assert "No such file" in pooler.wait_for_finding("pooler_binary_missing")["detail"]
        report = "\n".join(server.column("SELECT pool_manager.report()"))
        server.psql(report[report.index("/*"):report.index("pg_reload_conf();") + 17])
        (server.directory / "pgbouncer").symlink_to(pgbouncer_path("new"))
        assert pooler.wait_for_finding("pooler_port_taken")["severity"] == "critical"
    pooler.wait_until_admitted("app")
    wait_for(lambda: not pooler.findings("pooler_port_taken"))

    before = wait_for(pooler.pids)
    pooler.configure(path="no-such-program")
    pooler.wait_for_finding("pooler_binary_missing")
    assert pooler.pids() == before
    pooler.stop()
    assert all(map(is_gone, before))
    assert not [path for path in pooler.folder.rglob("*") if path.is_file()]


def test_a_hung_pooler_delays_neither_enforcement_nor_shutdown(pooler):
    server = pooler.server
    [pid] = pooler.start().pids()
    os.kill(pid, signal.SIGSTOP)
    server.sql("SELECT pool_manager.set_baseline('app', transaction_timeout => '200ms')")
    client = server.connect("app")
    client.execute("BEGIN")
    wait_for(lambda: not server.rows("SELECT 1 FROM pg_stat_activity WHERE usename = 'app'"))
    wait_for(lambda: server.value("SELECT state FROM pool_manager.managed_pooler") == "hung")
    assert pooler.findings("pooler_hung")
    server.stop("smart")
    assert is_gone(pid)


def test_a_hung_pooler_is_replaced(pooler):
    [pid] = pooler.start().pids()
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: is_gone(pid) and pooler.pids(), "a new process", timeout=90)
    assert pooler.value("SELECT 1", user="app") == 1
    assert not pooler.findings("pooler_hung")


def test_a_wrapper_that_would_leave_an_orphan_is_refused(pooler):
    wrapper = pooler.server.write_file("wrapper", f'#!/bin/sh\n{pgbouncer_path()} "$@"\nexit\n')
    wrapper.chmod(0o700)
    pooler.turn_on(path=wrapper)
    pooler.server.wait_for_log("must exec PgBouncer")
    pooler.stop()
    pooler.wait_until_refused("app")


def test_no_process_outlives_a_crash(pooler):
    server = pooler.server
    pooler.start()
    for crash in (lambda: os.kill(pid, signal.SIGKILL), server.crash,
                  lambda: server.crash(worker_of(server))):
        [pid] = wait_for(pooler.pids)
        crash()
        wait_for(lambda: is_gone(pid) and pooler.pids() not in ([], [pid]), "a new process")
        assert pooler.value("SELECT 1", user="app") == 1
    [pid] = pooler.pids()
    server.close_admin()
    os.kill(server.pid, signal.SIGKILL)
    wait_for(lambda: is_gone(pid), "the pooler to end with the postmaster")


def test_a_smart_shutdown_lets_transactions_finish_and_waits_for_no_idle_pool(pooler):
    server = pooler.server
    [pid] = pooler.start().pids()
    client = pooler.connect("app")
    client.execute("BEGIN")
    pooler.sql("SELECT 1", user="app")
    with ThreadPoolExecutor() as threads:
        stopped = threads.submit(server.stop, "smart")
        server.wait_for_log("got SIGINT")
        client.execute("COMMIT")
        stopped.result()
    assert is_gone(pid)


def test_cancel_reaches_the_right_one_of_several_processes(pooler):
    server = pooler.server
    assert len(pooler.start(processes=3).pids()) == 3
    with ThreadPoolExecutor() as threads:
        for _ in range(8):
            with pooler.connect("app") as client:
                sleeping = threads.submit(client.execute, "SELECT pg_sleep(60)")
                wait_for(lambda: server.value("SELECT true FROM pg_stat_activity"
                                              " WHERE wait_event = 'PgSleep'"))
                client.cancel()
                assert isinstance(sleeping.exception(30), psycopg.errors.QueryCanceled)

    pooler.configure(path=pgbouncer_path("old"))
    assert pooler.wait_for_finding("pooler_one_process")
    wait_for(lambda: len(pooler.pids()) == 1)
    assert pooler.admits("app")


def test_a_pause_that_one_process_misses_is_lifted_on_the_others(pooler):
    pooler.start(processes=2)
    console = max(pooler.folder.rglob(".s.PGSQL.*[0-9]"))
    console.rename(console.with_name("away"))
    with pytest.raises(psycopg.errors.ExternalRoutineException, match="did not run PAUSE"):
        pooler.server.sql("SELECT pool_manager.pgbouncer_command('PAUSE')")
    console.with_name("away").rename(console)
    pooler.server.wait_for_log("RESUME command issued")
    assert [pooler.value("SELECT 1", user="app") for _ in range(10)] == [1] * 10


def test_it_runs_on_a_standby_and_through_promotion(pooler, make_server):
    primary = pooler.server
    pooler.start()
    standby = make_server({"pool_manager.pooler_port": 0}, primary=primary)
    assert not (standby.data / "pg_stat_tmp" / "pgbouncer").exists()
    follower = ManagedPooler(standby).start()
    client = follower.connect("app")
    assert client.execute("SELECT pg_is_in_recovery()").fetchone() == (True,)
    primary.sql("CREATE ROLE late LOGIN; ALTER ROLE late SET pool_manager.pool_mode = session")
    follower.wait_until_admitted("late")
    primary.sql("ALTER ROLE late NOLOGIN")
    follower.wait_until_refused("late")
    standby.promote()
    assert client.execute("SELECT pg_is_in_recovery()").fetchone() == (False,)
