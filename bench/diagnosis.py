"""What findings, report() and metrics() cost on a crowded server."""

import argparse
import functools
import resource
import time

from common import interleave, print_ratios
from harness import Server

PEER = "pg_stat_activity"
QUERIES = {
    PEER: "SELECT usename, state, count(*) FROM pg_stat_activity GROUP BY 1, 2",
    "findings": "SELECT count(*) FROM pool_manager.findings",
    "report()": "SELECT pool_manager.report()",
    "metrics()": "SELECT pool_manager.metrics()",
}


def milliseconds(server: Server, query: str) -> float:
    start = time.perf_counter()
    server.sql(query)
    return (time.perf_counter() - start) * 1000


def measure(server: Server, title: str) -> None:
    variants = {name: functools.partial(milliseconds, server, query)
                for name, query in QUERIES.items()}
    print_ratios(f"ms, {title}", interleave(variants, 7), PEER)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=2000)
    parser.add_argument("--roles", type=int, default=10000)
    options = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    with Server({"max_connections": options.sessions + 50}) as server:
        server.sql("CREATE EXTENSION pool_manager; CREATE ROLE app LOGIN")
        clients = []
        for _ in range(options.sessions):
            clients.append(server.wire())
            clients[-1].login("app")
        measure(server, f"{len(clients)} sessions")
        server.sql("CREATE ROLE team; SELECT pool_manager.set_baseline('team');" + "".join(
            f"CREATE ROLE member{number} LOGIN{' IN ROLE team' * (number % 2)};"
            for number in range(options.roles)))
        measure(server, f"and {options.roles} roles")


if __name__ == "__main__":
    main()
