"""Sessions that wait, and what became of them."""

import threading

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
