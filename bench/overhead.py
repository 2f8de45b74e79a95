"""What an enforced baseline and the counting cost, against stock and pg_stat_statements."""

import argparse
import contextlib
import functools
import os
import re
from typing import Callable

from callgrind import counted, launcher
from common import interleave, pgbench, print_small_differences, print_table
from harness import Server

LIBRARIES = {"stock": "", "pool_manager": "pool_manager",
             "pg_stat_statements": "pg_stat_statements"}
TIMEOUTS = {"statement_timeout": "5s", "lock_timeout": "3s",
            "idle_in_transaction_session_timeout": "30s"}
SELECT_ONLY = ("-S", "-M", "prepared")
# Short runs, so that the variants meet the same noise.
LOADS = {"selects/s": (*SELECT_ONLY, "-c4", "-j2", "-t1500"), "logins/s": ("-S", "-C", "-t25")}


def prepare(server: Server, name: str, roles: int) -> None:
    """Every server gets the same roles and settings; only the library differs."""
    settings = {**TIMEOUTS, "pool_manager.transaction_timeout": "5min",
                "pool_manager.baseline": "enforce"}
    server.sql("CREATE ROLE app LOGIN; GRANT CREATE ON SCHEMA public TO app")
    server.pgbench("-i", "-s1", user="app")
    if name != "pool_manager":
        settings = TIMEOUTS
    for setting, value in settings.items():
        server.sql(f"ALTER ROLE app SET {setting} = '{value}'")
    server.sql(f"""DO $$ BEGIN FOR i IN 1..{roles} LOOP
        EXECUTE format('CREATE ROLE r%s LOGIN; ALTER ROLE r%1$s SET lock_timeout = 99', i);
        IF i % 500 = 0 THEN COMMIT; END IF; END LOOP; END $$""")
    server.sql("VACUUM")


def instructions(server: Server, *arguments: str) -> int:
    """In user space, of the last backend of a pgbench run."""
    seen = len(server.log())
    pgbench(server, *arguments, user="app")
    pid = re.findall(r"\[(\d+)\] app@postgres LOG:  connection authorized", server.log()[seen:])[-1]
    return counted(server.directory, int(pid))


def count_instructions(server: Server) -> tuple[float, float]:
    """For one transaction, and for a login with one transaction."""
    server.configure(log_connections="on")
    server.stop()
    server.launcher = launcher(server.directory, "--zero-before=InitProcess")
    server.start()
    login, few, many = (instructions(server, *SELECT_ONLY, "--random-seed=1", f"-t{count}")
                        for count in (1, 500, 2500))
    return (many - few) / 2000, login


def rate(server: Server, *arguments: str) -> float:
    return pgbench(server, *arguments, user="app").tps


def time_after_restart(servers: dict[str, Server], arguments: tuple[str, ...],
                       repeats: int) -> dict[str, list[float]]:
    """Where the kernel happens to place a server in memory changes its speed by a percent or so."""
    for server in servers.values():
        server.restart()
        rate(server, *arguments)
    variants: dict[str, Callable[[], float]] = {
        name: functools.partial(rate, server, *arguments) for name, server in servers.items()}
    return interleave(variants, repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=20, help="of each server")
    parser.add_argument("--repeats", type=int, default=12, help="after each start")
    parser.add_argument("--load", choices=LOADS, action="append", help="to time; default: both")
    parser.add_argument("--roles", type=int, default=10_000)
    parser.add_argument("--part", choices=["timings", "instructions"], action="append")
    parser.add_argument("--one-core", action="store_true",
                        help="confine servers and clients, so that their placement adds no noise")
    options = parser.parse_args()
    if options.one_core:
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    parts = options.part or ["timings", "instructions"]
    with contextlib.ExitStack() as stack:
        servers = {name: stack.enter_context(Server({"shared_preload_libraries": library,
                                                     "shared_buffers": "128MB"}))
                   for name, library in LIBRARIES.items()}
        for name, server in servers.items():
            prepare(server, name, options.roles)
        for load in (options.load or LOADS) if "timings" in parts else ():
            print_small_differences(load, [time_after_restart(servers, LOADS[load], options.repeats)
                                           for _ in range(options.starts)], "stock")
        if "instructions" in parts:
            counts = {name: count_instructions(server) for name, server in servers.items()}
            print_table(["instructions", "per select", "over stock", "per login", "over stock"], [
                [name, *(cell for ours, stock in zip(count, counts["stock"])
                         for cell in (f"{ours:,.0f}", f"{ours / stock - 1:+.2%}"))]
                for name, count in counts.items()])


if __name__ == "__main__":
    main()
