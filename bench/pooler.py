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
AUTO_CLIENTS = 500  # far more than any good size, so that their number sets no bound
FINALISTS = 3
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
    """Lets one role's pool settle, then runs it in turn with the sizes that led a sweep."""
    server = pooler.server
    roles: list[str] = []

    def new_role(size: object) -> str:
        roles.append(pooled_role(pooler, f"{load.name}_{size}"))
        return roles[-1]

    def rate(role: str, seconds: int) -> float:
        return pgbench(pooler, *load.client.pgbench_arguments(server.directory),
                       f"-c{AUTO_CLIENTS}", "-j2", f"-T{seconds}", user=role).tps

    def warmed(role: str, size: int, seconds: int) -> str:
        """New backends are slower until they have touched the shared buffers."""
        resize(pooler, role, size)
        rate(role, 1 + seconds * size // 100)
        return role

    if load.neighbour:
        add_role(server, load.neighbour.name)
    with beside_neighbour(server, load):
        swept = new_role("swept")
        sweep = {size: rate(warmed(swept, size, 1), options.sweep_seconds) for size in load.sweep}
        resize(pooler, swept, 1)
        sizes = sorted(sweep, key=lambda size: sweep[size])[-FINALISTS:]
        if load.name == "client_time":
            sizes.append(PGBOUNCER_DEFAULT)
        variants = {str(size): warmed(new_role(size), size, 8) for size in sorted(sizes)}
        auto = variants["auto"] = new_role("auto")
        rate(auto, options.settle)
        settled = pooler.size(auto)
        runs = interleave({name: functools.partial(rate, role, options.seconds)
                           for name, role in variants.items()}, options.repeats)
    print("sweep:", *(f"{size}:{tps:.0f}" for size, tps in sweep.items()))
    steps = server.column("SELECT substring(detail FROM 'to (\\d+)') FROM pool_manager.events"
                          " WHERE action = 'resize' AND rolname = %s ORDER BY at", [auto])
    print(f"auto: {settled} after {options.settle} s; all its steps:", *steps)
    best = max(map(str, sizes), key=lambda name: statistics.median(runs[name]))
    print_ratios(f"{load.name}, {AUTO_CLIENTS} clients, tps", runs, best)
    for role in roles:
        server.sql(f"ALTER ROLE {role} NOLOGIN")
    # Hundreds of backends that exit would take the cores from the next load.
    wait_for(lambda: not server.rows("SELECT 1 FROM pg_stat_activity WHERE usename = ANY(%s)",
                                     [roles]), "the pools to close")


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
    with Server({**SETTINGS, "max_connections": 2000}, hba=PASSWORD_RULE) as server:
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
