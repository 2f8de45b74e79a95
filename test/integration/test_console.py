"""Watching and commanding PgBouncers that run elsewhere."""

import contextlib
import os
import signal
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from harness import PGBOUNCERS, PgBouncer, free_port, wait_for

CONSOLES = "pool_manager.pgbouncer_consoles"
VIEWS = ["pools", "stats", "clients", "servers", "databases", "users", "config"]


@pytest.fixture(scope="module")
def shared_server(make_module_server):
    return make_module_server(log_statement="ddl")


@pytest.fixture
def watch(server):
    """watch(pooler or conninfo, ...) sets the consoles for this test."""
    def set_consoles(*consoles):
        server.configure({CONSOLES: "; ".join(
            one if isinstance(one, str) else f"host={one.host} port={one.port} user=postgres"
            for one in consoles)})

    yield set_consoles
    set_consoles()


@pytest.fixture(params=PGBOUNCERS)
def pooler(request, server, watch):
    with PgBouncer(server, release=request.param) as started:
        watch(started)
        yield started


def name_of(pooler):
    return f"{pooler.host}:{pooler.port}"


def command(server, text, **arguments):
    named = "".join(f", {name} => %s" for name in arguments)
    return server.rows(f"SELECT * FROM pool_manager.pgbouncer_command(%s{named})",
                       [text, *arguments.values()], user="postgres")


def open_transaction(endpoint, user="postgres", **options):
    """A session inside a transaction, and the pid of its backend."""
    client = endpoint.connect(user, autocommit=False, **options)
    return client, client.execute("SELECT pg_backend_pid()").fetchone()[0]


@contextlib.contextmanager
def frozen(pooler):
    os.kill(pooler.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pooler.pid, signal.SIGCONT)


@contextlib.contextmanager
def console_answering(row):
    """The port of a console that answers one query with this row."""
    def message(kind, body):
        return kind + struct.pack("!i", len(body) + 4) + body

    count = struct.pack("!h", len(row))
    ready = message(b"Z", b"I")
    description = b"".join(name.encode() + b"\0" + struct.pack("!ihihih", 0, 0, 25, -1, -1, 0)
                           for name in row)
    values = b"".join(struct.pack("!i", len(value)) + value for value in row.values())
    table = message(b"T", count + description) + message(b"D", count + values)

    def serve(listener):
        with listener.accept()[0] as client:
            for answer in message(b"R", bytes(4)), table + message(b"C", b"SHOW\0"):
                client.recv(4096)
                client.sendall(answer + ready)
            client.recv(4096)

    with socket.create_server(("127.0.0.1", free_port())) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        yield listener.getsockname()[1]


def test_the_views_hold_every_column_of_the_console(server, pooler):
    client, _ = open_transaction(pooler)
    for view in VIEWS:
        shown = pooler.console(f"SHOW {view}")
        rows = server.records(f"SELECT * FROM pool_manager.pgbouncer_{view}")
        assert list(rows[0])[0] == "pooler" and rows[0]["pooler"] == name_of(pooler)
        assert set(shown[0]) <= set(rows[0])
    assert server.rows("SELECT cl_active, sv_active, pool_mode FROM pool_manager.pgbouncer_pools"
                       " WHERE database = 'postgres'") == [(1, 1, "transaction")]
    client.close()


def test_an_upgrade_that_adds_moves_and_drops_columns_keeps_the_numbers_right(server, watch):
    row = {"novelty": b"99", "cl_waiting": b"7", "user": b"caf\xe9", "cl_active": b"3"}
    with console_answering(row) as port:
        watch(f"host=127.0.0.1 port={port} sslmode=disable")
        assert server.rows('SELECT cl_active, cl_waiting, sv_idle, "user"'
                           " FROM pool_manager.pgbouncer_pools") == [(3, 7, None, "caf?")]


def test_a_console_is_reached_by_host_name_socket_or_uri(server, watch):
    with PgBouncer(server) as pooler:
        watch(f"host=localhost port={pooler.port} user=postgres",
              f"host={pooler.directory} port={pooler.port} user=postgres",
              f"postgresql://postgres@127.0.0.1:{pooler.port}/pgbouncer")
        assert server.column("SELECT error FROM pool_manager.poolers") == [None] * 3


def test_a_hung_pooler_is_reported_and_hides_no_other(server, watch):
    with PgBouncer(server) as hung, PgBouncer(server) as healthy, frozen(hung):
        watch(hung, healthy)
        session = server.connect()
        warnings = []
        session.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
        poolers = session.execute("SELECT pooler FROM pool_manager.pgbouncer_pools UNION"
                                  " SELECT pooler FROM pool_manager.pgbouncer_config").fetchall()
        assert poolers == [(name_of(healthy),)]
        assert warnings == [f'pooler "{name_of(hung)}" is left out: no answer within 2000 ms']
        assert server.rows("SELECT FROM pool_manager.sessions WHERE pooler IS NOT NULL") == []


def test_waiting_for_a_pooler_can_be_cancelled_and_leaks_no_socket(server, watch):
    with PgBouncer(server) as hung, frozen(hung):
        watch(hung)
        session = server.connect()
        descriptors = Path(f"/proc/{session.info.backend_pid}/fd")

        def sockets():
            return [fd for fd in descriptors.iterdir() if fd.is_socket()]

        before = sockets()
        with pytest.raises(psycopg.errors.QueryCanceled, match="statement timeout"):
            session.execute("SET statement_timeout = '300ms';"
                            " SELECT pool_manager.pgbouncer_command('reload', timeout => '1h')")
        assert sockets() == before


def test_a_host_name_lookup_that_hangs_is_abandoned(make_server, server, monkeypatch):
    getent = server.write_file("getent", '#!/bin/sh\necho $$ >"$0.pid"\nexec sleep 600\n')
    getent.chmod(0o700)
    monkeypatch.setenv("PATH", f"{server.directory}:{os.environ['PATH']}")
    own = make_server({CONSOLES: f"host=localhost port={free_port()}"})
    assert own.rows("SELECT reachable, error FROM pool_manager.poolers") == [
        (False, "host name lookup did not finish within 2000 ms")]
    assert not os.path.exists(f"/proc/{(server.directory / 'getent.pid').read_text().strip()}")


def test_passwords_work_and_stay_out_of_views_and_logs(server):
    with PgBouncer(server, {"auth_type": "scram-sha-256"},
                   passwords={"postgres": "open; sesame"}) as pooler:
        conninfo = f"host={pooler.host} port={pooler.port} user=postgres password='open; sesame'"
        with pytest.raises(psycopg.errors.InvalidParameterValue) as refusal:
            server.sql(f"ALTER SYSTEM SET {CONSOLES} = %s", ["password=open sesame"])
        assert "sesame" not in str(refusal.value)
        server.sql(f"ALTER SYSTEM SET {CONSOLES} = %s", [conninfo])
        try:
            server.reload()
            assert server.value("SELECT reachable FROM pool_manager.poolers")
            shown = server.value("SELECT s::text FROM pg_settings s WHERE name = %s", [CONSOLES])
        finally:
            server.sql(f"ALTER SYSTEM RESET {CONSOLES}")
            server.reload()
    assert str(pooler.port) in shown and "sesame" not in shown
    assert f'parameter "{CONSOLES}"' in server.log() and "sesame" not in server.log()


@pytest.mark.parametrize("value, reason", [
    ("localhost", "Console 1 is not a valid connection string"),
    ("port=1; port=http", "Console 2 has an invalid port"),
    ("host='/a,/b'", "more than one host"),
    ("service=pooler", "names a service"),
    ("port=6432, user=stats", "Console 2 repeats"),
    (";".join(f"port={port}" for port in range(1, 34)), "past the limit of 32"),
])
def test_a_bad_console_list_is_refused_with_the_reason(server, value, reason):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=reason):
        server.sql(f"ALTER SYSTEM SET {CONSOLES} = %s", [value])


def test_each_command_takes_effect(server, pooler):
    def paused():
        return server.value("SELECT paused FROM pool_manager.pgbouncer_databases"
                            " WHERE name = 'postgres'")

    def limit():
        return server.value("SELECT value FROM pool_manager.pgbouncer_config"
                            " WHERE key = 'max_client_conn'")

    first_backend = pooler.value("SELECT pg_backend_pid()")
    assert command(server, "pause postgres") == [(name_of(pooler), 'PAUSE "postgres"')]
    assert paused() == 1
    command(server, "Resume;", database="postgres")
    assert paused() == 0
    second_backend = pooler.value("SELECT pg_backend_pid()")
    command(server, "RECONNECT")
    command(server, "WAIT_CLOSE")
    assert pooler.value("SELECT pg_backend_pid()") not in (first_backend, second_backend)
    command(server, "SET max_client_conn = 77")
    assert limit() == "77"
    command(server, "RELOAD")
    assert limit() == "100"
    command(server, "KILL postgres")
    with pytest.raises(psycopg.OperationalError):
        pooler.value("SELECT 1")
    with pytest.raises(psycopg.Error, match="did not run SET no_such_setting"):
        command(server, "SET no_such_setting = 1")


@pytest.mark.parametrize("ending", ["timeout", "cancel"])
def test_a_pause_that_does_not_finish_is_lifted(server, pooler, ending):
    holder, _ = open_transaction(pooler)
    session = server.connect()
    with ThreadPoolExecutor() as threads:
        pause = threads.submit(
            session.execute, "SELECT pool_manager.pgbouncer_command('PAUSE', timeout => %s)",
            ["2s" if ending == "timeout" else "1h"])
        if ending == "cancel":
            wait_for(lambda: "PAUSE command issued" in pooler.log())
            session.cancel()
        assert isinstance(pause.exception(), psycopg.errors.QueryCanceled)
    holder.commit()
    assert pooler.value("SELECT 1") == 1


def test_a_command_goes_only_to_the_pooler_that_is_meant(server, watch):
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState):
        command(server, "RELOAD")
    with PgBouncer(server) as first, PgBouncer(server) as second:
        watch(first, second)
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="several poolers"):
            command(server, "RELOAD")
        with pytest.raises(psycopg.errors.InvalidParameterValue, match=name_of(first)):
            command(server, "RELOAD", pooler="elsewhere")
        command(server, "RELOAD", pooler=name_of(second))
        assert "RELOAD command" in second.log() and "RELOAD command" not in first.log()


@pytest.mark.parametrize("release", PGBOUNCERS)
@pytest.mark.parametrize("link", ["tcp", "socket"])
def test_the_real_client_is_shown_to_those_who_may_see_it(server, role, watch, release, link):
    app, stranger, monitor = role(), role(), role(options="IN ROLE pg_monitor")
    host = server.host if link == "tcp" else server.directory
    with PgBouncer(server, release=release,
                   sections=f"postgres = host={host} port={server.port}") as pooler:
        watch(pooler)
        client, pid = open_transaction(pooler, app, application_name="checkout")
        with socket.socket(fileno=os.dup(client.fileno())) as own:
            expected = [(pid, *own.getsockname(), "checkout")]
        query = ("SELECT pid, host(client_addr), client_port, application_name"
                 " FROM pool_manager.sessions WHERE pooler IS NOT NULL")
        for viewer in app, monitor:
            wait_for(lambda: server.rows(query, user=viewer) == expected)
        assert server.rows(query, user=stranger) == []
        client.commit()
        assert server.rows(query) == []
