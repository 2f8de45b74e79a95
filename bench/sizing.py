"""Throughput at the recommended pool size, against a sweep of sizes and two rules of thumb."""

import argparse
import contextlib
import functools
import re
import statistics
import subprocess
from pathlib import Path
from typing import Iterator

import plot
from common import interleave, print_table
from harness import Server, program
from loads import FURTHER_LOADS, LOADS, SCALE, Client, Load

SETTINGS = {"fsync": "on", "shared_buffers": "512MB", "max_connections": 500, "max_wal_size": "8GB"}
PGBOUNCER_DEFAULT = 20
TOO_LARGE = 300
TOO_SMALL = 1
ROUNDS = 3


def pgbench(server: Server, client: Client, size: int, seconds: int) -> "subprocess.Popen[str]":
    return subprocess.Popen(
        [str(program("pgbench")), *client.pgbench_arguments(server.directory), "-P1",
         f"-c{size}", f"-j{min(size, 2)}", f"-T{seconds}"],
        env=server.environment(client.name), text=True, stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT)


@contextlib.contextmanager
def beside_neighbour(server: Server, load: Load) -> Iterator[None]:
    if load.neighbour is None:
        yield
        return
    with pgbench(server, load.neighbour, load.neighbour_size, 3600) as neighbour:
        try:
            yield
        finally:
            neighbour.terminate()


def throughput(server: Server, load: Load, size: int, seconds: int) -> list[float]:
    """Transactions in each second but the first, in which new sessions fill their caches."""
    with pgbench(server, load.client, size, seconds) as process:
        output = process.communicate()[0]
    if process.returncode:
        raise RuntimeError(output)
    return [float(rate) for rate in re.findall(r"progress: .*? ([\d.]+) tps", output)[1:]]


def recommendations(server: Server, load: Load, size: int, rounds: int, seconds: int) -> list[int]:
    """Runs the load and follows the advice, again for as long as the pool is called starved."""
    server.sql("SELECT pool_manager.reset_stats()")
    sizes = []
    for _ in range(rounds):
        throughput(server, load, size, seconds)
        size, bottleneck = server.rows(
            "SELECT recommended, bottleneck FROM pool_manager.pool_sizes WHERE rolname = %s",
            [load.name])[0]
        sizes.append(size)
        if bottleneck != "pool size":
            break
    return sizes


def measure(server: Server, load: Load,
            options: argparse.Namespace) -> tuple[dict[int, float], list[int]]:
    """Returns the throughput at each size, and the two recommended sizes."""
    cores = server.value("SELECT cores FROM pool_manager.cores()")
    with beside_neighbour(server, load):
        paths = {
            f"from {TOO_LARGE}": recommendations(server, load, TOO_LARGE, 1, options.observe),
            f"from {TOO_SMALL}": recommendations(server, load, TOO_SMALL, ROUNDS, options.observe),
            "cores x 2 + 1": [round(2 * cores + 1)],
            "PgBouncer's default": [PGBOUNCER_DEFAULT],
        }
        sizes = sorted({*load.sweep, *(path[-1] for path in paths.values())})
        runs = interleave({
            str(size): functools.partial(throughput, server, load, size, options.seconds)
            for size in sizes}, options.repeats)

    seconds = {size: [rate for run in runs[str(size)] for rate in run] for size in sizes}
    rates = {size: statistics.median(values) for size, values in seconds.items()}
    best = max(rates.values())
    knee = min(size for size in sizes if rates[size] >= 0.9 * best)
    spread = statistics.median((max(v) - min(v)) / max(v) for v in seconds.values())
    print(f"{load.name}: best {best:.0f} tps, 90% of it from {knee}, spread {spread:.0%}")
    print("sweep:", *(f"{size}:{rates[size] / best:.0%}" for size in sizes))
    print_table([load.name, "size", "of best", "to smallest good size"], [
        [name, " > ".join(map(str, path)), f"{rates[path[-1]] / best:.0%}",
         f"{path[-1] / knee:.1f}"] for name, path in paths.items()])
    return rates, [path[-1] for name, path in paths.items() if name.startswith("from")]


def main() -> None:
    names = [load.name for load in LOADS + FURTHER_LOADS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--load", action="append", choices=names, help="default: all")
    parser.add_argument("--observe", type=int, default=7, help="seconds before each advice")
    parser.add_argument("--seconds", type=int, default=2, help="for each size, at least 2")
    parser.add_argument("--repeats", type=int, default=5, help="of the sweep")
    parser.add_argument("--plot", type=Path, help="an SVG or PNG file to draw the results in")
    options = parser.parse_args()

    results = {}
    with Server(SETTINGS) as server:
        server.sql("CREATE EXTENSION pool_manager")
        server.pgbench("-i", "-q", f"-s{SCALE}")
        server.sql("CHECKPOINT")
        for load in LOADS + FURTHER_LOADS:
            if load.name not in (options.load or names):
                continue
            for client in filter(None, (load.client, load.neighbour)):
                server.sql(
                    f"CREATE ROLE {client.name} LOGIN IN ROLE pg_read_all_data, pg_write_all_data")
                for setting in client.settings:
                    server.sql(f"ALTER ROLE {client.name} SET {setting}")
            results[load.name] = measure(server, load, options)
    if options.plot:
        plot.sweeps(options.plot, results)


if __name__ == "__main__":
    main()
