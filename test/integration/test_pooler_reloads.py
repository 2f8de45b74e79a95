"""A reload of the managed pooler costs no client its transaction, even while a pool logs in."""

import itertools
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harness import wait_for
from harness.server import TRUST_ALL

MODE = "pool_manager.pool_mode"
SIZE = "pool_manager.pool_size"


@pytest.fixture(scope="module")
def shared_server(make_module_server):
    return make_module_server()


@pytest.fixture
def pooler(managed, role):
    yield managed
    managed.close_clients()
    managed.server.configure(pre_auth_delay=None)


def pool(server, column, user):
    return server.value(f"SELECT sum({column}) FROM pool_manager.pgbouncer_pools"
                        ' WHERE "user" = %s', [user])


def holds_logins(pooler):
    return pooler.setting("max_db_connections") == "1"


def change_during_a_login(pooler, app, change, dbname="postgres"):
    """Returns the backends that served a client before and after the change."""
    server, backend = pooler.server, "SELECT pg_backend_pid()"
    pooler.wait_until_admitted(app, dbname)
    holder, newcomer = pooler.connect(app, dbname), pooler.connect(app, dbname)
    holder.execute("BEGIN")
    before = holder.execute(backend).fetchone()
    wait_for(lambda: server.value("SELECT bool_or(in_use) FROM pool_manager.managed_pools"
                                  " WHERE rolname = %s", [app]))
    wait_for(lambda: pool(server, "sv_idle + sv_used", app) == 0)
    server.configure(pre_auth_delay=1)
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(newcomer.execute, "SELECT 1")
        wait_for(lambda: pool(server, "sv_login", app))
        ini = pooler.folder / "1" / "pgbouncer.ini"
        old_text = ini.read_text()
        server.sql(change)
        wait_for(lambda: ini.read_text() != old_text and not pool(server, "sv_login", app)
                 and not holds_logins(pooler))
        holder.execute("COMMIT")
        after = holder.execute(backend).fetchone()
        assert waiting.result().fetchone() == (1,)
    return before, after


def test_a_change_to_another_role(pooler, role):
    other = role(settings={MODE: "session"})
    app = role(settings={SIZE: 2, MODE: "transaction"})
    before, after = change_during_a_login(pooler, app, f"ALTER ROLE {other} RESET {MODE}")
    assert before != after


def test_a_resize_in_a_database_that_the_file_cannot_name(server, pooler, role):
    server.sql('CREATE DATABASE "two words"')
    app = role(settings={SIZE: 2, MODE: "transaction"})
    before, after = change_during_a_login(pooler, app, f"ALTER ROLE {app} SET {SIZE} = 3",
                                          "two words")
    assert before == after
    pooler.close_clients()
    server.sql('DROP DATABASE "two words"')


def test_a_resize_over_a_link_with_tls(server, pooler, role):
    server.make_certificate()
    server.configure(ssl="on")
    server.set_hba("host all postgres 127.0.0.1/32 trust\nhostssl all all all trust\n"
                   "local all all reject\nhost all all all reject\n")
    app = role(settings={SIZE: 2, MODE: "transaction"})
    before, after = change_during_a_login(pooler, app, f"ALTER ROLE {app} SET {SIZE} = 3")
    assert (before == after) == (pooler.release == "new")
    server.set_hba(TRUST_ALL)
    server.configure(ssl=None)


@pytest.mark.parametrize("processes", [3, 1])
def test_changes_to_other_roles_while_a_busy_pool_refills(server, pooler, role, processes):
    pooler.configure(processes=processes)
    wait_for(lambda: len(pooler.pids()) == (processes if pooler.release == "new" else 1))
    other = role(settings={MODE: "session"})
    app = role(settings={SIZE: 40, MODE: "transaction"})
    pooler.wait_until_admitted(app)
    with ThreadPoolExecutor(1) as thread:
        load = thread.submit(pooler.pgbench, "-c", "60", "-T", "3", user=app,
                             script="SELECT pg_sleep(0.01);")
        modes = itertools.cycle(("transaction", "session"))
        while not load.done():
            server.sql(f"ALTER ROLE {other} SET {MODE} = {next(modes)}")
            time.sleep(0.05)
        assert "number of clients: 60" in load.result()  # pgbench fails if any client does


@contextmanager
def logins_held(pooler, role):
    """Begins once a reload waits for a slow login, and expects the hold to end afterwards."""
    server = pooler.server
    other = role(settings={MODE: "session"})
    app = role(settings={SIZE: 2, MODE: "transaction"})
    pooler.wait_until_admitted(app)
    holder, newcomer = pooler.connect(app), pooler.connect(app)
    holder.execute("BEGIN")
    server.configure(pre_auth_delay=2)
    pids = pooler.pids()
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(newcomer.execute, "SELECT 1")
        wait_for(lambda: pool(server, "sv_login", app))
        server.sql(f"ALTER ROLE {other} RESET {MODE}")
        wait_for(lambda: holds_logins(pooler))
        yield
        wait_for(lambda: pooler.pids() == pids and not holds_logins(pooler))
        assert waiting.result().fetchone() == (1,)


def test_a_pooler_that_stalls_meanwhile_opens_connections_afterwards(pooler, role):
    with logins_held(pooler, role):
        (pid,) = pooler.pids()
        os.kill(pid, signal.SIGSTOP)
        try:
            time.sleep(2.5)  # longer than the worker waits for an answer
        finally:
            os.kill(pid, signal.SIGCONT)


def test_a_pooler_that_cannot_read_its_file_opens_connections_afterwards(server, pooler, role):
    ini = pooler.folder / "1" / "pgbouncer.ini"
    earlier = len(server.log())
    try:
        with logins_held(pooler, role):
            ini.chmod(0)
            wait_for(lambda: "config file loading failed" in server.log()[earlier:])
    finally:
        ini.chmod(0o600)


def test_the_workers_own_visits_and_reloads_stay_out_of_the_log(server, pooler, role):
    pooler.wait_until_admitted(role(settings={MODE: "transaction"}))
    assert "pgbouncer: LOG process up" in server.log()
    assert not re.search("access from unix socket|pgbouncer: LOG got SIGHUP", server.log())
