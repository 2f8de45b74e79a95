"""The finding that proposes a max_active."""

import threading
from concurrent.futures import ThreadPoolExecutor

from harness import wait_for
from queue_support import queue_row


def test_a_crowd_of_heavy_queries_gets_a_limit_proposed_and_a_crowd_of_sleepers_none(make_server):
    server = make_server({"pool_manager.cores": 1})
    server.sql('CREATE ROLE "Reports" LOGIN; CREATE ROLE sleepers LOGIN')
    done = threading.Event()

    def repeat(user, query):
        with server.connect(user) as session:
            while not done.is_set():
                session.execute(query)

    def findings():
        return server.records("SELECT * FROM pool_manager.findings "
                              "WHERE code = 'queue_would_help'")

    # Under one lock, the crowd waits however many cores the machine really has.
    heavy = "SELECT pg_advisory_xact_lock(1); SELECT count(*) FROM generate_series(1, 20000)"
    loads = [("Reports", heavy), ("sleepers", "SELECT pg_sleep(0.02)")] * 12
    with ThreadPoolExecutor(len(loads)) as threads:
        try:
            clients = [threads.submit(repeat, *load) for load in loads]
            [finding] = wait_for(findings, timeout=90)
        finally:
            done.set()
    for client in clients:
        client.result()

    assert (finding["code"], finding["subject"]) == ("queue_would_help", "Reports")
    server.sql(finding["fix"])
    assert 1 <= queue_row(server, "Reports")["max_active"] <= 5
    assert findings() == []
