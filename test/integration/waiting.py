"""Sessions that wait, and what became of them."""

import contextlib
import os
import signal
import threading
from pathlib import Path

import psycopg

from harness import wait_for


class Background:
    """A statement that runs in a thread of its own."""

    def __init__(self, connection, statement):
        self.connection = connection
        self.pid = connection.info.backend_pid
        self._error = None
        self._thread = threading.Thread(target=self._run, args=[statement], daemon=True)
        self._thread.start()

    def _run(self, statement):
        try:
            self.connection.execute(statement)
        except psycopg.Error as error:
            self._error = error

    def error(self):
        """Waits for the end. None if the statement succeeded."""
        self._thread.join(60)
        assert not self._thread.is_alive(), "the statement is still running"
        return self._error


def in_wait(server, connection, statement, event_type="Lock"):
    """Starts a statement, and returns once it waits."""
    running = Background(connection, statement)
    wait_for(lambda: server.value("SELECT wait_event_type FROM pg_stat_activity WHERE pid = %s",
                                  [running.pid]) == event_type, f"{statement} to wait")
    return running


def is_alive(server, pid):
    return bool(server.value("SELECT true FROM pg_stat_activity WHERE pid = %s", [pid]))


def wait_until_gone(server, pid):
    wait_for(lambda: not is_alive(server, pid), f"session {pid} to end")


def wait_for_setting(connection, name, value):
    wait_for(lambda: connection.execute(f"SHOW {name}").fetchone()[0] == value,
             f"{name} to become {value}")


def events_of(server, role):
    return server.records("SELECT * FROM pool_manager.events WHERE rolname = %s", [role])


def outlast(server, seconds):
    """Lets a limit pass, and then lets the worker look twice, to show that nothing happens."""
    server.sql("SELECT pg_sleep(%s)", [seconds])
    for _ in range(2):
        since = server.value("SELECT now()")
        wait_for(lambda: server.value(
            "SELECT now() - sample_age > %s FROM pool_manager.status", [since]), "a sample")


@contextlib.contextmanager
def stopped_worker(server):
    """Freezes the worker in its sleep, where it holds no lock that the views take."""
    worker = wait_for(lambda: server.value("SELECT worker_pid FROM pool_manager.status"))

    def stopped_asleep():
        os.kill(worker, signal.SIGSTOP)
        wait_for(lambda: ") T " in Path(f"/proc/{worker}/stat").read_text())
        if server.value("SELECT wait_event_type = 'Extension' FROM pg_stat_activity "
                        "WHERE pid = %s", [worker]):
            return True
        os.kill(worker, signal.SIGCONT)

    try:
        wait_for(stopped_asleep)
        yield worker
    finally:
        os.kill(worker, signal.SIGCONT)
