"""The max_active queue beside stock PostgreSQL and PgBouncer.

neighbours  2,000 lookups a second beside 32 clients of heavy queries
tpcb        TPC-B with 800 clients
select      select-only with 800 clients
overhead    select-only under a limit that is never reached
"""

import argparse
import contextlib
import functools
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, Iterator

import plot
from common import (PgbenchResult, allow_many_files, interleave, pgbench, print_ratios,
                    print_small_differences)
from harness import Endpoint, PgBouncer, Server, wait_for
from loads import SCALE

HEAVY = "SELECT count(*) FROM generate_series(1, 500) a, generate_series(1, 1000) b WHERE a < b"
STOCK, QUEUE, POOLER = "stock", "max_active", "PgBouncer"


@contextlib.contextmanager
def loaded_server(preload: bool, clients: int) -> Iterator[Server]:
    settings = {"max_connections": clients + 50, "shared_buffers": "256MB", "fsync": "on",
                "max_wal_size": "4GB", "jit": "off", "autovacuum": "off"}
    with Server(settings, preload=preload) as server:
        server.sql("CREATE ROLE app LOGIN; CREATE ROLE reports LOGIN")
        server.sql("GRANT CREATE ON SCHEMA public TO app")
        server.run("pgbench", "--initialize", "--quiet", f"--scale={SCALE}", user="app")
        server.sql("CHECKPOINT")
        yield server


def steady(target: Endpoint, warm_up: int, seconds: int, *arguments: str,
           **options: Any) -> PgbenchResult:
    """Runs pgbench and counts what ends after the warm-up, when logins and cold caches are over."""
    with tempfile.TemporaryDirectory() as directory:
        start = time.time() + warm_up
        target.pgbench("--no-vacuum", f"--time={warm_up + seconds}", "--log",
                       f"--log-prefix={directory}/log", *arguments, **options)
        rows = [line.split() for log in Path(directory).iterdir()
                for line in log.read_text().splitlines()]
    latencies = [int(row[2]) / 1000 for row in rows
                 if 0 <= int(row[4]) + int(row[5]) / 1e6 - start < seconds]
    return PgbenchResult(len(latencies), len(latencies) / seconds, statistics.mean(latencies),
                         latencies)


class Comparison:
    """A server without the extension and one with it, loaded in turn."""

    def __init__(self, stock: Server, queued: Server, options: argparse.Namespace) -> None:
        self.stock = stock
        self.queued = queued
        self.options = options
        self.results: dict[str, dict[str, list[float]]] = {}

    def show(self, title: str, samples: dict[str, list[float]], peer: str) -> None:
        self.results[title] = samples
        print_ratios(title, samples, peer)

    def limit(self, role: str, max_active: int) -> None:
        self.queued.sql("ALTER ROLE app RESET ALL; ALTER ROLE reports RESET ALL")
        self.queued.sql(f"ALTER ROLE {role} SET pool_manager.max_active = {max_active}")

    def pooler(self, role: str, size: int) -> PgBouncer:
        return PgBouncer(self.stock, {"max_client_conn": self.options.clients + 50},
                         sections=f"[users]\n{role} = pool_size={size}")

    def settle(self) -> None:
        for server in self.stock, self.queued:
            wait_for(functools.partial(
                server.value, "SELECT count(*) < 40 FROM pg_stat_activity"), "sessions to end")

    def neighbours(self) -> None:
        def run(direct: Endpoint, heavy: Endpoint) -> tuple[PgbenchResult, PgbenchResult]:
            with ThreadPoolExecutor() as background:
                reports = background.submit(steady, heavy, 2, self.options.seconds, "--client=32",
                                            script=HEAVY, user="reports")
                lookups = steady(direct, 2, self.options.seconds, "--select-only", "--client=8",
                                 "--rate=2000", user="app")
                return lookups, reports.result()

        size = self.options.limit or 2
        self.limit("reports", size)
        with self.pooler("reports", size) as pooler:
            results = interleave({
                STOCK: lambda: run(self.stock, self.stock),
                QUEUE: lambda: run(self.queued, self.queued),
                POOLER: lambda: run(pooler, pooler),
                f"{POOLER}, lookups direct": lambda: run(self.stock, pooler),
            }, self.options.repeats)
        self.show("lookup p99, ms", {
            name: [lookups.percentile(99) for lookups, _ in runs] for name, runs in results.items()
        }, QUEUE)
        self.show("heavy queries/s", {
            name: [heavy.tps for _, heavy in runs] for name, runs in results.items()}, STOCK)

    def crowd(self, script: str) -> None:
        def run(target: Endpoint, server: Server) -> PgbenchResult:
            self.settle()
            server.sql("VACUUM FULL pgbench_branches, pgbench_tellers")
            return steady(target, 6, self.options.seconds, f"--builtin={script}",
                          f"--client={self.options.clients}", "--jobs=2", user="app")

        size = self.options.limit or 8
        self.limit("app", size)
        with self.pooler("app", size) as pooler:
            variants = {STOCK: lambda: run(self.stock, self.stock),
                        QUEUE: lambda: run(self.queued, self.queued),
                        POOLER: lambda: run(pooler, self.stock)}
            results = interleave(variants, self.options.repeats)
        self.show(f"{script}, tps", {
            name: [run.tps for run in runs] for name, runs in results.items()}, STOCK)
        self.show(f"{script}, p99 in ms", {
            name: [run.percentile(99) for run in runs] for name, runs in results.items()}, STOCK)

    def overhead(self) -> None:
        def run(max_active: int) -> float:
            self.limit("app", max_active)
            return pgbench(self.queued, "--select-only", "--client=8", "--jobs=2",
                           "--transactions=600", user="app").tps

        print_small_differences("select-only, 8 clients, tps", [interleave({
            "no limit": lambda: run(0), "max_active = 16": lambda: run(16)}, 10)
            for _ in range(4 * self.options.repeats)], "no limit")


CASES: dict[str, Callable[[Comparison], None]] = {
    "neighbours": Comparison.neighbours,
    "tpcb": lambda comparison: comparison.crowd("tpcb-like"),
    "select": lambda comparison: comparison.crowd("select-only"),
    "overhead": Comparison.overhead,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--case", action="append", choices=CASES, help="default: all")
    parser.add_argument("--seconds", type=int, default=4)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--clients", type=int, default=800)
    parser.add_argument("--limit", type=int, help="max_active and the pool's size")
    parser.add_argument("--plot", type=Path, help="an SVG or PNG file to draw the results in")
    options = parser.parse_args()
    allow_many_files()
    with loaded_server(False, options.clients) as stock, \
            loaded_server(True, options.clients) as queued:
        comparison = Comparison(stock, queued, options)
        for case in options.case or CASES:
            CASES[case](comparison)
    if options.plot:
        plot.bars(options.plot, comparison.results, QUEUE)


if __name__ == "__main__":
    main()
