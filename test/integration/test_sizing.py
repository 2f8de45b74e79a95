"""Pool sizes from real traffic. The bounds are wide, since the machine may be busy with more."""

import contextlib
import os
import subprocess

import pytest

from harness import program, wait_for

CLIENT_TIME = "BEGIN;\nSELECT 1;\n\\sleep 100 ms\nCOMMIT;\n"
HOT_ROW = "BEGIN;\nUPDATE hot SET n = n + 1;\n\\sleep 20 ms\nCOMMIT;\n"


@pytest.fixture(scope="module")
def shared_server(make_module_server):
    return make_module_server({"max_connections": 100})


@contextlib.contextmanager
def traffic(server, user, script, *options):
    path = server.write_file(f"{user}.sql", script)
    with subprocess.Popen([program("pgbench"), "-n", "-T600", "-f", path, *options],
                          env=server.environment(user), stdout=subprocess.DEVNULL) as pgbench:
        try:
            yield
        finally:
            pgbench.terminate()


def size_of(server, user):
    rows = server.records("SELECT * FROM pool_manager.pool_sizes WHERE rolname = %s", [user])
    return rows[0] if rows else {}


def advice(server, user, instances=1):
    return server.records(
        "SELECT * FROM pool_manager.recommend_pool_size(%s, %s)", [user, instances])[0]


def wait_for_size(server, user, bottleneck, also):
    def settled():
        size = size_of(server, user)
        print(size)  # shown if the test fails
        return size if size.get("bottleneck") == bottleneck and also(size) else None

    return wait_for(settled, f"the bottleneck of {user} to be {bottleneck}", timeout=60)


def mostly(size, *parts):
    return sum(size[part] / size["hold_time"] for part in parts) > 0.7


def test_each_kind_of_load_gets_its_own_size_and_reason(server, role):
    starved, locked, paced, sleeper, churning = (role() for _ in range(5))
    server.sql("CREATE TABLE hot AS SELECT 0 AS n; GRANT ALL ON hot TO PUBLIC")
    with traffic(server, starved, CLIENT_TIME, "-c2"), \
            traffic(server, locked, HOT_ROW, "-c20"), \
            traffic(server, paced, CLIENT_TIME, "-c30", "-R30"), \
            traffic(server, sleeper, "SELECT pg_sleep(0.1)", "-c2"), \
            traffic(server, churning, "SELECT 1", "-C", "-R10"):
        size = wait_for_size(server, starved, "pool size", lambda size: (
            size["recommended"] > 10 and mostly(size, "client_time")))
        assert (size["current"], size["confidence"]) == (2, "low")
        assert "starved" in size["reason"] and "client work" in size["reason"]

        wait_for_size(server, locked, "locks", lambda size: (
            size["recommended"] <= 4 and mostly(size, "lock_time")))
        wait_for_size(server, paced, "demand", lambda size: (
            3 <= size["recommended"] <= 15 and 12 < size["transactions_per_second"] < 50))
        wait_for_size(server, sleeper, "pool size", lambda size: mostly(size, "other_wait_time"))
        wait_for(lambda: "connection per request" in advice(server, churning)["reason"])
        assert server.value("SELECT sum(recommended) FROM pool_manager.pool_sizes") <= 80
    server.sql("DROP TABLE hot")


def test_an_overloaded_server_is_told_to_shrink_its_pool(server, role):
    app = role()
    server.configure({"pool_manager.cores": 2})
    try:
        with traffic(server, app, "SELECT sum(g) FROM generate_series(1, 50000) g", "-c30"):
            size = wait_for_size(server, app, "CPU", lambda size: (
                size["recommended"] <= 8 and mostly(size, "cpu_time", "run_queue_time")))
    finally:
        server.configure({"pool_manager.cores": None})
    assert "2 cores (pool_manager.cores)" in size["reason"]


def test_five_replicas_get_one_total_that_fits_max_connections(server, role):
    app = role()
    with traffic(server, app, CLIENT_TIME.replace("100 ms", "500 ms"), "-c25"):
        wait_for(lambda: (advice(server, app)["total"] or 0) > 70)
    split = advice(server, app, 5)
    assert 70 <= split["total"] == 5 * split["per_instance"] <= 80  # this session is a pool too
    assert "max_connections = 100" in split["reason"]
    assert "pooler is needed" in advice(server, app, 200)["reason"]

    role("monitor", settings={"pool_manager.reserved_slots": 40})
    split = advice(server, app, 5)
    assert 45 <= split["total"] == 5 * split["per_instance"] <= 100 - 3 - 40

    server.sql(f"ALTER ROLE {app} SET pool_manager.max_slots = 12")
    assert advice(server, app)["total"] == 12
    server.sql(f"ALTER ROLE {app} CONNECTION LIMIT 7")
    assert advice(server, app)["total"] == 7

    server.sql("SELECT pool_manager.reset_stats()")
    assert advice(server, app)["confidence"] == "insufficient data"


def test_a_connected_pool_without_traffic_has_no_size(server, role):
    app = role()
    with server.connect(app):
        size = size_of(server, app)
    assert (size["recommended"], size["current"]) == (None, 1)
    assert size["confidence"] == "insufficient data"


def test_a_server_confined_to_one_cpu_counts_one_core_and_says_why(server):
    def cores():
        return server.rows("SELECT * FROM pool_manager.cores()", user="postgres")[0]

    allowed = os.sched_getaffinity(server.pid)
    unconfined = cores()
    assert 0 < unconfined[0] <= len(allowed)
    os.sched_setaffinity(server.pid, {min(allowed)})
    try:
        count, source = (1, "CPU affinity") if unconfined[0] > 1 else unconfined
        assert cores() == (count, source)
        assert f"{'core' if count == 1 else 'cores'} ({source})" in server.value(
            "SELECT reason FROM pool_manager.plan_pool_size(100, '5ms')", user="postgres")
    finally:
        os.sched_setaffinity(server.pid, allowed)
