"""The managed pooler against direct connections, and its automatic size against fixed ones."""

import argparse
import functools
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from common import allow_many_files, interleave, pgbench, print_ratios, print_table
from harness import PGBOUNCERS, Endpoint, Server, wait_for
from harness.managed import ManagedPooler
from loads import LOADS, SCALE, Load
from sizing import PGBOUNCER_DEFAULT, SETTINGS, beside_neighbour

PARTS = ("tpcb", "connect", "hold", "auto")
PASSWORD_RULE = "host all with_password 127.0.0.1/32 scram-sha-256\n"


def add_role(server: Server, name: str) -> None:
    server.sql(f"CREATE ROLE {name} LOGIN IN ROLE pg_read_all_data, pg_write_all_data")


def pooled_role(pooler: ManagedPooler, name: str) -> str:
    add_role(pooler.server, name)
    pooler.server.sql(f"ALTER ROLE {name} SET pool_manager.pool_mode = transaction")
    pooler.wait_until_admitted(name)
    return name


def resize(pooler: ManagedPooler, role: str, size: int) -> None:
    pooler.server.sql(f"ALTER ROLE {role} SET pool_manager.pool_size = {size}")
    wait_for(lambda: pooler.size(role) == size, "the new size")


def compare(title: str, pooler: ManagedPooler, repeats: int, *arguments: object, user: str,
            dbname: str = "postgres") -> None:
    def rate(target: Endpoint) -> float:
        return pgbench(target, "-j2", *arguments, user=user, dbname=dbname).tps

    print_ratios(title, interleave({"direct": lambda: rate(pooler.server),
                                    "pooler": lambda: rate(pooler)}, repeats), "direct")


def tpcb(pooler: ManagedPooler, options: argparse.Namespace) -> None:
    role = pooled_role(pooler, "tpcb")
    pgbench(pooler, "-c800", "-j2", f"-T{options.settle}", user=role)
    print(f"automatic size: {pooler.size(role)}")
    compare("TPC-B, 800 clients, tps", pooler, options.repeats, "-c800",
            f"-T{3 * options.seconds}", user=role)


def connect(pooler: ManagedPooler, options: argparse.Namespace) -> None:
    arguments = ("-S", "-C", "-c8", f"-T{options.seconds}")
    compare("connection per query, trust, tps", pooler, options.repeats, *arguments,
            user=pooled_role(pooler, "trusted"))
    add_role(pooler.server, "with_password")
    pooler.server.sql("ALTER ROLE with_password PASSWORD 'secret';"
                      "ALTER ROLE with_password SET pool_manager.pool_mode = transaction")
    pooler.wait_until_admitted("with_password", password="secret")
    compare("connection per query, SCRAM, tps", pooler, 1, *arguments, user="with_password",
            dbname="dbname=postgres password=secret")


def hold(pooler: ManagedPooler, options: argparse.Namespace) -> None:
    """pgbench fails, and with it this run, if any client meets an error."""
    server = pooler.server
    role = pooled_role(pooler, "crowd")
    server.sql("CREATE TABLE work (n int)")
    reloads = most = 0
    with ThreadPoolExecutor() as threads:
        run = threads.submit(pgbench, pooler, f"-c{options.clients}", "-j2",
                             f"-T{4 * options.seconds}", user=role,
                             script="BEGIN;\nINSERT INTO work VALUES (1);\nCOMMIT;\n")
        while not run.done():
            reloads += 1
            server.reload()
            resize(pooler, role, (4, 16, 8)[reloads % 3])
            most = max(most, server.value(
                "SELECT coalesce(sum(cl_active + cl_waiting), 0) FROM pool_manager.pgbouncer_pools"
                ' WHERE "user" = %s', [role]))
            time.sleep(1)
    print_table(["clients at once", "reloads and resizes", "committed", "rows"],
                [[most, reloads, run.result().transactions,
                  server.value("SELECT count(*) FROM work")]])


def automatic(pooler: ManagedPooler, load: Load, options: argparse.Namespace) -> None:
    """Lets one role's pool settle, finds another's best fixed size, then runs the two in turn."""
    server = pooler.server
    auto, fixed = (pooled_role(pooler, f"{load.name}_{kind}") for kind in ("auto", "fixed"))
    clients = max(100, max(load.sweep) * 5 // 4)

    def rate(role: str, seconds: int) -> float:
        return pgbench(pooler, *load.client.pgbench_arguments(server.directory), f"-c{clients}",
                       "-j2", f"-T{seconds}", user=role).tps

    def backends() -> int:
        return len(server.rows("SELECT pid FROM pg_stat_activity WHERE usename = %s", [fixed]))

    def fixed_rate(size: int, seconds: int) -> float:
        resize(pooler, fixed, size)
        wait_for(lambda: backends() <= size, "the surplus connections to close")
        for _ in range(3):
            if backends() < size - PGBOUNCER_DEFAULT:
                rate(fixed, 1)  # opens the connections
        return rate(fixed, seconds)

    if load.neighbour:
        add_role(server, load.neighbour.name)
    with beside_neighbour(server, load):
        sweep = {size: fixed_rate(size, options.sweep_seconds) for size in load.sweep}
        best = max(sweep, key=lambda size: sweep[size])
        rate(auto, options.settle)
        settled = pooler.size(auto)
        variants = {"auto": functools.partial(rate, auto, options.seconds),
                    "best": functools.partial(fixed_rate, best, options.seconds)}
        if load.name == "client_time":
            variants["default"] = functools.partial(fixed_rate, PGBOUNCER_DEFAULT, options.seconds)
        runs = interleave(variants, options.repeats)
    print("sweep:", *(f"{size}:{tps:.0f}" for size, tps in sweep.items()))
    print(f"auto: {settled} after {options.settle} s, {pooler.size(auto)} at the end; best: {best}")
    if "default" in runs:
        ratio = statistics.median(runs["auto"]) / statistics.median(runs["default"])
        print(f"auto to PgBouncer's default size: {ratio:.2f}")
    print_ratios(f"{load.name}, {clients} clients, tps", runs, "best")
    server.sql(f"ALTER ROLE {auto} NOLOGIN; ALTER ROLE {fixed} NOLOGIN")


def main() -> None:
    names = [load.name for load in LOADS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="default: all")
    parser.add_argument("--load", action="append", choices=names, help="for auto; default: all")
    parser.add_argument("--release", choices=PGBOUNCERS, default="new", help="of PgBouncer")
    parser.add_argument("--settle", type=int, default=20, help="seconds for auto to find its size")
    parser.add_argument("--seconds", type=int, default=3, help="of each measurement")
    parser.add_argument("--sweep-seconds", type=int, default=1, help="for each fixed size")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--clients", type=int, default=10000, help="for hold")
    options = parser.parse_args()
    parts = options.part or PARTS

    allow_many_files()
    with Server({**SETTINGS, "max_connections": 1000}, hba=PASSWORD_RULE) as server:
        server.sql("CREATE EXTENSION pool_manager")
        server.pgbench("-i", "-q", f"-s{SCALE}")
        server.sql("CHECKPOINT")
        pooler = ManagedPooler(server, options.release).start()
        for part in (tpcb, connect, hold):
            if part.__name__ in parts:
                part(pooler, options)
        for load in LOADS:
            if "auto" in parts and load.name in (options.load or names):
                automatic(pooler, load, options)


if __name__ == "__main__":
    main()
