"""What the tests of the max_active queue share."""

from harness import wait_for


def send(server, user, query):
    """A new session that has sent a query and read nothing."""
    client = server.wire().login(user)
    client.send_query(query)
    return client


def finish(client):
    """Reads to the end of a round trip, and returns the transaction status."""
    client.read_until("Z")
    return client.transaction_status


def queue_row(server, name):
    rows = server.records("SELECT * FROM pool_manager.queues WHERE rolname = %s", [name])
    return rows[0] if rows else None


def counts(server, name):
    row = queue_row(server, name)
    return row["running"], row["waiting"]


def wait_until_queued(server, client):
    wait_for(lambda: server.value(
        "SELECT queued_for IS NOT NULL AND wait_event_type = 'Extension' "
        "FROM pool_manager.sessions WHERE pid = %s", [client.backend_pid]), "a place in the queue")


def wait_until_locked_out(server, client):
    wait_for(lambda: server.value("SELECT wait_event_type = 'Lock' FROM pg_stat_activity "
                                  "WHERE pid = %s", [client.backend_pid]), "a lock wait")


class Gate:
    """Keeps sessions in the middle of a statement until it is opened."""

    WAIT = "SELECT pg_advisory_xact_lock_shared(424242)"

    def __init__(self, server):
        self.server = server
        self.keeper = server.wire().login()
        self.keeper.query("SELECT pg_advisory_lock(424242)")

    def hold(self, user, script="{}"):
        client = send(self.server, user, script.format(self.WAIT))
        wait_until_locked_out(self.server, client)
        return client

    def open(self, *clients):
        """Also waits for these clients' queries to succeed."""
        self.keeper.query("SELECT pg_advisory_unlock_all()")
        for client in clients:
            finish(client)
