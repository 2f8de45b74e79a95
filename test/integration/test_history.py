"""History, the record of full servers, and the state file that keeps them."""

import os
import signal

import psycopg
import pytest

from harness import wait_for


def recorded(server, user, column="transactions"):
    return server.value(
        f"SELECT sum({column}) FROM pool_manager.history WHERE rolname = %s", [user])


def work(server, user, transactions):
    with server.connect(user) as connection:
        for _ in range(transactions):
            connection.execute("SELECT 1")


def fill(server, user):
    sessions = []
    with pytest.raises(psycopg.OperationalError, match="slots|too many"):
        while True:
            sessions.append(server.connect(user, application_name="greedy"))
    return sessions


def shortages(server):
    return server.records("SELECT * FROM pool_manager.slot_shortages")


def test_history_counts_exactly_and_shows_sessions_by_state(server, role):
    app = role()
    work(server, app, 25)
    wait_for(lambda: recorded(server, app) == 25)
    assert recorded(server, app, "logins") == 1

    with server.connect(app), server.connect(app) as stuck:
        stuck.execute("BEGIN")
        wait_for(lambda: recorded(server, app, "idle") and
                 recorded(server, app, "idle_in_transaction"))
    assert server.value(
        "SELECT max(peak_sessions) FROM pool_manager.history WHERE rolname = %s", [app]) >= 2
    assert recorded(server, app, "pooler_waiting") is None


def test_totals_stay_right_with_more_pools_than_entries(make_server):
    server = make_server({"pool_manager.max_pools": 16})
    for number in range(100):
        server.sql(f"CREATE ROLE r{number} LOGIN")
        work(server, f"r{number}", 3)
    wait_for(lambda: server.value(
        "SELECT sum(transactions) FROM pool_manager.history"
        " WHERE rolname IS DISTINCT FROM 'postgres'") == 300)


def test_who_held_the_slots_is_kept_through_a_crash(make_server):
    server = make_server(max_connections=12)
    server.sql("CREATE ROLE app LOGIN")
    work(server, "app", 7)
    wait_for(lambda: recorded(server, "app") == 7)
    assert not shortages(server)
    sessions = fill(server, "app")
    holders = wait_for(lambda: shortages(server))
    assert (holders[0]["rolname"], holders[0]["application_name"]) == ("app", "greedy")
    assert holders[0]["sessions"] >= len(sessions) - 1

    wait_for((server.data / "pool_manager.state").exists)
    server.crash()
    assert shortages(server)[:len(holders)] == holders
    assert recorded(server, "app") == 7
    assert server.value(
        "SELECT rolname FROM pool_manager.events WHERE rule = 'max_connections'") == "app"


def test_reservations_for_others_count_as_a_shortage(make_server):
    server = make_server(max_connections=20)
    server.sql("CREATE ROLE app LOGIN; CREATE ROLE health LOGIN;"
               "ALTER ROLE health SET pool_manager.reserved_slots = 8")
    sessions = fill(server, "app")
    assert wait_for(lambda: shortages(server))[0]["sessions"] == len(sessions) == 8


def test_history_and_sizes_survive_restarts_of_the_worker_and_the_server(make_server):
    server = make_server()
    server.sql("CREATE ROLE app LOGIN")
    done = 0

    def size():
        return server.value("SELECT total FROM pool_manager.recommend_pool_size('app')")

    def work_until_sized():
        nonlocal done
        connection.execute("SELECT 1")
        done += 1
        return size()

    with server.connect("app") as connection:
        wait_for(work_until_sized)
    worker = server.value("SELECT worker_pid FROM pool_manager.status")
    os.kill(worker, signal.SIGTERM)
    wait_for(lambda: server.value("SELECT worker_pid FROM pool_manager.status") not in
             (None, worker))
    work(server, "app", 5)
    idle = server.connect("app")
    server.restart()
    idle.close()
    assert recorded(server, "app") == done + 5
    assert size()
    assert recorded(make_server(primary=server), "app") is None  # the copy is not the standby's


def test_a_damaged_state_file_is_set_aside(make_server):
    server = make_server()
    server.sql("CREATE ROLE app LOGIN")
    state = server.data / "pool_manager.state"
    for damage, cause in [
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "its checksum is wrong"),
        (lambda data: data[:len(data) // 2], "it ends too early"),
        (lambda data: data[:8] + b"\xff" + data[9:], "it has another format version"),
    ]:
        work(server, "app", 3)
        wait_for(lambda: recorded(server, "app") == 3)
        server.stop()
        damaged = damage(state.read_bytes())
        state.write_bytes(damaged)
        server.start()
        assert recorded(server, "app") is None
        server.wait_for_log(f"is damaged: {cause}")
        assert state.with_suffix(".state.damaged").read_bytes() == damaged


def test_a_state_file_that_cannot_be_written_is_only_logged(make_server):
    server = make_server()
    worker = wait_for(lambda: server.value("SELECT worker_pid FROM pool_manager.status"))
    (server.data / "pool_manager.state.new").mkdir()
    server.sql("SELECT pool_manager.reset_stats()")
    server.wait_for_log('could not write file "pool_manager.state.new"')
    wait_for(lambda: recorded(server, "postgres"))
    assert server.value("SELECT worker_pid FROM pool_manager.status") == worker


def test_counts_reach_history_between_two_distant_samples(make_server):
    server = make_server({"pool_manager.sample_interval": "1min"})
    server.sql("CREATE ROLE app LOGIN")
    server.sql("SELECT", user="app")
    wait_for(lambda: server.value(
        "SELECT sum(transactions) = 1 FROM pool_manager.history WHERE rolname = 'app'"))
