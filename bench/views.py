"""Time of every view and function at 20, 200 and 2,000 sessions, and the worker's cost."""

import argparse
import functools
import statistics
import time
from pathlib import Path

from common import allow_many_files, figure, interleave, print_table
from harness import Server, WireClient, wait_for

ROLES = 20
APPLICATIONS = 5

# Each view with the query that a DBA would otherwise run.
PEERS = {
    "connections": """
        SELECT usename, datname, application_name, count(*),
               count(*) FILTER (WHERE state = 'active'), count(*) FILTER (WHERE state = 'idle'),
               count(*) FILTER (WHERE state LIKE 'idle in%')
        FROM pg_stat_activity WHERE backend_type = 'client backend' GROUP BY 1, 2, 3""",
    "idle_in_transaction": """
        SELECT pid, usename, state, now() - state_change, now() - xact_start, age(backend_xmin),
               query
        FROM pg_stat_activity WHERE state LIKE 'idle in%' ORDER BY xact_start""",
    "sessions": """
        SELECT pid, usename, datname, application_name, state, now() - xact_start, query
        FROM pg_stat_activity WHERE backend_type = 'client backend'""",
}
COLUMNS = {"sessions": "pid, rolname, datname, application_name, state, transaction_age, query"}
BLOCKING_PEER = """
    SELECT pid, pg_blocking_pids(pid) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"""
CALLS = ["report()", "metrics()", "recommend_pool_size('r0')", "plan_pool_size(2000, '5ms')",
         "preview_baseline('r0')", "pgbouncer_ini()"]


def milliseconds(server: Server, query: str) -> float:
    """A round trip through libpq, with planning and every row sent."""
    start = time.perf_counter()
    result = server.admin.pgconn.exec_(query.encode())
    elapsed = time.perf_counter() - start
    if result.error_message:
        raise RuntimeError(result.error_message.decode())
    return elapsed * 1000


def medians(server: Server, queries: dict[str, str], repeats: int) -> dict[str, float]:
    runs = interleave({name: functools.partial(milliseconds, server, query)
                       for name, query in queries.items()}, repeats)
    return {name: statistics.median(times) for name, times in runs.items()}


def compare(server: Server, view: str, peer: str, repeats: int) -> list[str]:
    ours = f"SELECT {COLUMNS.get(view, '*')} FROM pool_manager.{view}"
    times = medians(server, {"ours": ours, "peer": peer}, repeats)
    return [view, figure(times["ours"]), figure(times["peer"]),
            f"{times['peer'] / times['ours']:.1f}x"]


def grow(server: Server, clients: list[WireClient], size: int) -> None:
    """One session in a hundred sits in a transaction."""
    for number in range(len(clients), size):
        client = server.wire().login(f"r{number % ROLES}",
                                     application_name=f"app{number // ROLES % APPLICATIONS}")
        client.query("BEGIN; TABLE orders" if number % 100 == 0 else "TABLE orders")
        clients.append(client)


def worker_share(server: Server, seconds: int) -> float:
    worker = server.value("SELECT worker_pid FROM pool_manager.status")
    schedstat = Path(f"/proc/{worker}/schedstat")
    before = int(schedstat.read_text().split()[0])
    time.sleep(seconds)
    return (int(schedstat.read_text().split()[0]) - before) / 1e9 / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[20, 200, 2000])
    parser.add_argument("--repeats", type=int, default=101)
    parser.add_argument("--roles", type=int, default=10_000, help="for the last column")
    options = parser.parse_args()
    allow_many_files()
    with Server({"max_connections": max(options.sizes) + 50}) as server:
        server.sql("CREATE EXTENSION pool_manager; CREATE ROLE apps; CREATE TABLE orders (id int);"
                   "CREATE TABLE locked (); GRANT ALL ON orders, locked TO apps;"
                   "SELECT pool_manager.set_baseline('apps', 'interactive', "
                   "lock_timeout => '10min')")
        for number in range(ROLES):
            server.sql(f"CREATE ROLE r{number} LOGIN IN ROLE apps")
        views = server.column("SELECT relname FROM pg_class WHERE relkind = 'v' AND relnamespace = "
                              "'pool_manager'::regnamespace AND relname !~ '_findings' ORDER BY 1")
        everything = {name: f"SELECT * FROM pool_manager.{name}" for name in views + CALLS}

        clients: list[WireClient] = []
        times = []
        for size in options.sizes:
            grow(server, clients, size)
            times.append(medians(server, everything, 5))
        print(f"The worker uses {worker_share(server, 10):.2%} of a core.\n")

        rows = [compare(server, view, peer, options.repeats) for view, peer in PEERS.items()]
        clients[0].query("TABLE locked")
        clients[1].send_query("BEGIN; LOCK TABLE locked")
        waiting = "SELECT count(*) FROM pool_manager.blocking"
        wait_for(lambda: server.value(waiting) == 1)
        for client in clients[2:len(clients) // 2 + 1]:
            client.send_query("TABLE locked")
        wait_for(lambda: server.value(waiting) == len(clients) // 2)
        rows.append(compare(server, "blocking", BLOCKING_PEER, options.repeats))
        print_table([f"{len(clients):,} sessions", "ms", "stock query, ms", "faster by"], rows)

        clients[0].query("COMMIT")
        clients[1].send_query("COMMIT")
        wait_for(lambda: server.value(waiting) == 0)
        # Half of them share the group's baseline, and each of the others is a finding.
        server.sql("".join(f"CREATE ROLE member{number} LOGIN{' IN ROLE apps' * (number % 2)};"
                           for number in range(options.roles)))
        times.append(medians(server, everything, 5))
        print_table(["ms", *(f"{size:,} sessions" for size in options.sizes),
                     f"and {options.roles:,} roles"],
                    [[name, *(figure(column[name]) for column in times)] for name in everything])


if __name__ == "__main__":
    main()
