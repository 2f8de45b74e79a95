"""What carrying settings costs, against the same PgBouncer without it."""

import argparse
import contextlib
import functools
import os
import signal
from typing import Callable

from callgrind import counted, launcher
from common import interleave, pgbench, print_ratios, print_table
from harness import PgBouncer, Server
from harness.carrying import carrying_pgbouncer

CLIENTS = 16
POOL = {"default_pool_size": 4}
LOOKUP = r"""
\set aid random(1, 100000)
SELECT abalance FROM pgbench_accounts WHERE aid = :aid;
"""
ONCE = "\\if :first\nSET app.tenant = {};\n\\set first 0\n\\endif"
LOADS = {
    "nothing set": LOOKUP,
    "same value, set once": ONCE.format(7) + LOOKUP,
    "same value, set before each query": "SET app.tenant = 7;" + LOOKUP,
    "every client differs": ONCE.format(":client_id") + LOOKUP,
}
# Whether the server has the extension, and which pooler is in front of it.
SETUPS: dict[str, tuple[bool, Callable[[Server], PgBouncer]]] = {
    "stock": (False, lambda server: PgBouncer(server, POOL)),
    "plain": (True, lambda server: PgBouncer(server, POOL)),
    "carrying": (True, lambda server: carrying_pgbouncer(server, POOL)),
}


def throughput(pooler: PgBouncer, script: str, transactions: int) -> float:
    return pgbench(pooler, f"--client={CLIENTS}", f"--transactions={transactions // CLIENTS}",
                   "--define=first=1", "--random-seed=1", script=script).tps


def instructions(server: Server, setup: str, script: str, transactions: int) -> int:
    """In user space, of a new PgBouncer and its one backend together."""
    pooler = SETUPS[setup][1](server)
    pooler.settings["default_pool_size"] = 1
    pooler.launcher = launcher(pooler.directory)
    with pooler:
        throughput(pooler, script, transactions)
        backend = pooler.value("SELECT pg_backend_pid()")
        os.kill(pooler.pid, signal.SIGQUIT)
        return counted(pooler.directory, pooler.pid) + counted(server.directory, backend)


def print_instructions(servers: dict[bool, Server]) -> None:
    few, many = 10 * CLIENTS, 110 * CLIENTS
    for server in servers.values():
        server.stop()
        server.launcher = launcher(server.directory)
        server.start()
    rows = []
    for load, script in LOADS.items():
        each = {}
        for setup in SETUPS:
            count = functools.partial(instructions, servers[SETUPS[setup][0]], setup, script)
            each[setup] = (count(many) - count(few)) / (many - few)
        rows.append([load, *(f"{value:,.0f}" for value in each.values()),
                     *(f"{each['carrying'] / each[peer]:.3f}" for peer in ("stock", "plain"))])
    print_table(["instructions per transaction", *SETUPS, "ratio to stock", "ratio to plain"], rows)


def print_timings(servers: dict[bool, Server], transactions: int, repeats: int) -> None:
    with contextlib.ExitStack() as stack:
        poolers = {name: stack.enter_context(make(servers[preload]))
                   for name, (preload, make) in SETUPS.items()}
        for load, script in LOADS.items():
            runs: dict[str, Callable[[], float]] = {
                name: functools.partial(throughput, pooler, script, transactions)
                for name, pooler in poolers.items()}
            print_ratios(f"{load}, tps", interleave(runs, repeats), "stock")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transactions", type=int, default=8000)
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument("--part", choices=["timings", "instructions"], action="append")
    options = parser.parse_args()
    parts = options.part or ["timings", "instructions"]
    with Server(preload=False) as stock, Server() as extended:
        servers = {False: stock, True: extended}
        for server in servers.values():
            server.pgbench("--initialize")
            server.configure(autovacuum="off")
        if "timings" in parts:
            print_timings(servers, options.transactions, options.repeats)
        if "instructions" in parts:
            print_instructions(servers)


if __name__ == "__main__":
    main()
