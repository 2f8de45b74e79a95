"""Reservations and caps."""

import contextlib
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import WireError, wait_for
from waiting import events_of

ORDINARY_SLOTS = 17  # max_connections less the superusers' three; the test's own session takes one
PASSWORD_FOR_GUESTS = "host all guest 127.0.0.1/32 scram-sha-256\n"


@pytest.fixture(scope="module")
def shared_server(make_module_server):
    server = make_module_server(max_connections=20, hba=PASSWORD_FOR_GUESTS)
    server.sql("CREATE ROLE guest LOGIN PASSWORD 'right'")
    return server


@pytest.fixture(autouse=True)
def empty_server(server):
    wait_for(lambda: server.rows(
        "SELECT sessions, authenticating, (SELECT count(*) FROM pg_stat_activity "
        "WHERE backend_type = 'client backend') FROM pool_manager.status") == [(1, 0, 1)])


@pytest.fixture
def with_slots(role):
    return lambda options="", **slots: role(
        options=options, settings={f"pool_manager.{name}": n for name, n in slots.items()})


def attempt(server, user, **options):
    """The client if it got in, or else the error."""
    client = server.wire()
    try:
        return client.login(user, **options)
    except WireError as error:
        with contextlib.suppress(EOFError, OSError):
            client.read()  # until the backend has gone
        client.close()
        return error


def keep_trying(server, user):
    return wait_for(lambda: not isinstance(client := attempt(server, user), WireError) and client)


def fill(server, user, **options):
    """Logs in until refused. Returns the sessions and the refusal."""
    sessions = []
    while not isinstance(result := attempt(server, user, **options), WireError):
        sessions.append(result)
    return sessions, result


def slots(server, role):
    return server.rows("SELECT reserved, max_slots, in_use, refused FROM pool_manager.slots "
                       "WHERE rolname = %s AND datname IS NULL", [role])[0]


def test_a_health_check_gets_in_when_an_application_has_taken_all_it_can(server, role, with_slots):
    app, health = role(), with_slots(reserved_slots=2)
    held, refusal = fill(server, app)
    assert len(held) == ORDINARY_SLOTS - 1 - 2
    assert refusal.sqlstate == "53300" and "reserved_slots" in refusal.message
    assert app in refusal.detail
    checks, _ = fill(server, health)
    assert len(checks) == 2
    assert slots(server, health)[:3] == (2, None, 2) and slots(server, app)[3] == 1


def test_a_scraper_is_capped_and_the_cap_changes_without_a_restart(server, with_slots):
    scraper = with_slots(max_slots=3)
    held, refusal = fill(server, scraper)
    assert len(held) == 3 and refusal.sqlstate == "53300" and "max_slots = 3" in refusal.detail
    server.sql(f"ALTER ROLE {scraper} SET pool_manager.max_slots = 4")
    more, _ = fill(server, scraper)
    assert len(more) == 1 and slots(server, scraper) == (0, 4, 4, 2)
    assert [(e["action"], e["rule"], e["count"]) for e in events_of(server, scraper)] \
        == [("refuse", "max_slots", 2)]


def test_a_group_shares_its_cap_and_counts_sessions_that_are_open_already(server, role, with_slots):
    group = with_slots("NOLOGIN", max_slots=5)
    team = role(options=f"NOLOGIN IN ROLE {group}")
    early, late = role(), with_slots(f"IN ROLE {team}", max_slots=4)
    open_already = [server.connect(early) for _ in range(2)]
    server.sql(f"GRANT {team} TO {early}")
    held, refusal = fill(server, late)
    assert len(held) == 5 - len(open_already) and f'group "{group}"' in refusal.detail
    assert slots(server, group) == (0, 5, 5, 1)


def test_a_group_shares_its_reservation(server, role, with_slots):
    group = with_slots("NOLOGIN", reserved_slots=3)
    first, second = role(options=f"IN ROLE {group}"), role(options=f"IN ROLE {group}")
    one = server.connect(first)
    held, _ = fill(server, role())
    rest, _ = fill(server, second)
    assert (len(held), len(rest)) == (ORDINARY_SLOTS - 1 - 3, 2) and not one.closed


def test_a_cap_in_one_database_overrides_the_general_one(server, with_slots):
    app = with_slots(max_slots=1)
    server.sql(f"ALTER ROLE {app} IN DATABASE postgres SET pool_manager.max_slots = 3")
    elsewhere, _ = fill(server, app, dbname="template1")
    here, _ = fill(server, app)
    assert (len(elsewhere), len(here)) == (1, 3)


def test_no_policy_locks_out_a_superuser(server, with_slots):
    with_slots(reserved_slots=ORDINARY_SLOTS)
    root = with_slots("SUPERUSER", max_slots=1)
    held = [server.connect(root) for _ in range(5)]
    assert slots(server, root)[2] == len(held)


def test_postgresqls_own_reserve_stays_open_to_its_members(server, make_server):
    """Before 16 there is none, so the same role is refused."""
    has_reserve = server.version >= 16
    own = make_server({"reserved_connections": 2} if has_reserve else {}, max_connections=20)
    own.sql("CREATE ROLE health LOGIN; CREATE ROLE app LOGIN; CREATE ROLE operator LOGIN;"
            "ALTER ROLE health SET pool_manager.reserved_slots = 3")
    if has_reserve:
        own.sql("GRANT pg_use_reserved_connections TO operator")
    held, refusal = fill(own, "app")
    assert held and "reserved_slots" in refusal.message
    assert isinstance(attempt(own, "operator"), WireError) != has_reserve


def test_a_failed_login_learns_nothing_and_takes_no_slot(server, with_slots):
    server.sql("ALTER ROLE guest SET pool_manager.max_slots = 1")
    held = server.connect("guest", password="right")
    with pytest.raises(psycopg.OperationalError, match="password authentication") as error:
        server.connect("guest", password="wrong")
    assert "slots" not in str(error.value)
    with pytest.raises(psycopg.OperationalError, match="does not exist"):
        server.connect("guest", "nowhere", password="right")
    assert slots(server, "guest") == (0, 1, 1, 0) and not held.closed
    server.sql("ALTER ROLE guest RESET ALL")


def test_connections_at_the_password_prompt_are_counted_and_give_way(server, with_slots):
    prompts = [server.wire() for _ in range(19)]
    for prompt in prompts:
        assert prompt.startup("guest") != 0
    assert server.value("SELECT authenticating FROM pool_manager.status") == 19

    health = with_slots(reserved_slots=2)
    for _ in range(2):
        prompts.append(keep_trying(server, health))
    assert slots(server, health)[2] == 2
    assert server.value("SELECT authenticating FROM pool_manager.status") == ORDINARY_SLOTS - 3
    assert server.value("SELECT sum(count) FROM pool_manager.events WHERE action = 'terminate' "
                        "AND rule = 'reserved_slots'") == 5


def test_a_reserved_role_gets_in_while_others_retry_in_a_loop(server, role, with_slots):
    app, health = role(), with_slots(reserved_slots=1)
    held, _ = fill(server, app)
    done = threading.Event()

    def retry():
        refusals = 0
        while not done.is_set():
            assert isinstance(attempt(server, app), WireError)
            refusals += 1
        return refusals

    with ThreadPoolExecutor(10) as threads:
        storms = [threads.submit(retry) for _ in range(10)]
        try:
            for _ in range(5):
                keep_trying(server, health).close()
        finally:
            done.set()
    assert sum(storm.result() for storm in storms) > 0 and slots(server, app)[2] == len(held)


def test_a_cap_is_exact_in_a_storm_and_no_slot_leaks(make_server):
    server = make_server(max_connections=250)
    server.sql("CREATE ROLE app LOGIN; ALTER ROLE app SET pool_manager.max_slots = 25")

    def storm():
        start = threading.Barrier(200)
        with ThreadPoolExecutor(200) as threads:
            results = list(threads.map(lambda _: (start.wait(), attempt(server, "app"))[1],
                                       range(200)))
        assert {r.sqlstate for r in results if isinstance(r, WireError)} == {"53300"}
        admitted = [r for r in results if not isinstance(r, WireError)]
        assert len(admitted) == 25
        return admitted

    for number, client in enumerate(storm()):
        client.close() if number % 2 else os.kill(client.backend_pid, signal.SIGTERM)
    wait_for(lambda: slots(server, "app") == (0, 25, 0, 175))
    held = storm()  # a client that is dropped ends its backend
    server.crash(held[0].backend_pid)
    storm()
