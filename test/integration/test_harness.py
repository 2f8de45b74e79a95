"""The harness itself: the other tests prove little if it hides faults or leaves servers behind."""

import os
import signal
import subprocess
import sys

import pytest

from harness import PGBOUNCERS, PgBouncer, Server, wait_for


def test_a_crashed_backend_fails_the_log_check():
    with Server() as server:
        server.crash()
        server.check_log()
        os.kill(server.admin.info.backend_pid, signal.SIGBUS)
        server.wait_for_log("terminated by signal 7")
        with pytest.raises(AssertionError, match="shows a fault"):
            server.check_log()


def test_an_interrupted_program_leaves_no_server_behind():
    program = ("import harness, time; server = harness.Server().start();"
               "print(server.pid, server.directory, flush=True); time.sleep(100)")
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as child:
        pid, directory = child.stdout.readline().decode().split()
        child.terminate()
    assert not os.path.exists(f"/proc/{pid}")
    assert not os.path.exists(directory)


def test_a_standby_follows_and_is_promoted(make_server):
    primary = make_server()
    standby = make_server(primary=primary)
    primary.sql("CREATE TABLE copied AS SELECT 7 AS n")
    standby.catch_up(primary)
    standby.promote()
    assert standby.value("UPDATE copied SET n = n + 1 RETURNING n") == 8


def test_the_wire_client_stalls_before_sync(server, role):
    client = server.wire().login(role())
    client.execute_without_sync("SELECT 1")
    wait_for(lambda: server.rows("SELECT state, wait_event FROM pg_stat_activity WHERE pid = %s",
                                 [client.backend_pid]) == [("active", "ClientRead")])
    server.sql("SELECT pg_terminate_backend(%s)", [client.backend_pid])
    assert client.read_error().sqlstate == "57P01"


@pytest.mark.parametrize("release", PGBOUNCERS)
def test_pgbouncer_passes_queries_on(server, role, release):
    name = role(work_mem="3MB")
    with PgBouncer(server, release=release) as pooler:
        assert pooler.value("SHOW work_mem", user=name) == "3MB"
        assert name in [pool["user"] for pool in pooler.console("SHOW POOLS")]
